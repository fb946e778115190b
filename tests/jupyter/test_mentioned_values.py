"""Pictures that a prompt mentions."""

import base64
import io

from PIL import Image

from tests.support import PIXEL

SEES_IMAGES = ["CAN['promptCapabilities'] = {'image': True}"]


def images_in(sent):
    blocks = sent("session/prompt")[-1]["prompt"]
    return [base64.b64decode(block["data"]) for block in blocks if block["type"] == "image"]


def test_a_large_picture_is_scaled_down_and_its_true_size_is_told(kernel, sent):
    kernel.connect(setup=SEES_IMAGES)
    kernel.run("from PIL import Image; photo = Image.new('RGB', (3200, 100))")
    kernel.run("%%prompt\nDescribe @photo")
    assert [Image.open(io.BytesIO(png)).size for png in images_in(sent)] == [(1600, 50)]
    assert "3200 x 100 pixels, mode RGB" in str(sent("session/prompt"))


def test_an_object_that_draws_itself_is_sent_as_its_picture(kernel, sent):
    kernel.connect(setup=SEES_IMAGES)
    kernel.run(f"class Chart:\n    def _repr_png_(self): return {PIXEL!r}, {{}}\nchart = Chart()")
    kernel.run("%%prompt\nDescribe @chart")
    assert images_in(sent) == [base64.b64decode(PIXEL)]
