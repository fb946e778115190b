"""Random work on a notebook, in a real kernel with a simulated page."""

import pytest

from tests.support import slow
from tests.support.notebooks import written
from tests.support.page import Page
from tests.support.sequences import Sequence


@pytest.mark.parametrize("seed", [*range(8), *map(slow, range(8, 100))])
def test_run_all_verify_and_the_export_agree_or_name_what_differs(work, tmp_path, seed):
    sequence = Sequence(lambda cells: Page(written(work / "n.ipynb", cells)), tmp_path, seed)
    try:
        sequence.play(14)
    finally:
        sequence.page.close()
