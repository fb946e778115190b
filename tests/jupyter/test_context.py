"""What goes along with a prompt."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from acp_notebook import UsageError
from acp_notebook.prompts.mentions import mentioned

pytestmark = pytest.mark.usefixtures("in_process")

RICH = 'CAN["promptCapabilities"] = dict(image=True, embeddedContext=True)'


def test_mentions_follow_the_agents_capabilities(kernel, sent, work):
    (work / "my notes.md").write_bytes("\ufeffa\r\nb".encode())
    (work / "data.bin").write_bytes(b"\0\1")
    kernel.run("import matplotlib.pyplot as plt\nfig, ax = plt.subplots()\nn = [1]")
    text = '%%prompt --no-context\nSee @n, @fig, @"my notes.md" and @data.bin.'
    kernel.connect(setup=[RICH])
    assert (
        "Attached: n (list, length 1), fig (matplotlib.Figure), my notes.md"
        in kernel.run(text).text
    )
    kernel.connect("--no-journal")
    assert "takes no images" in kernel.run(text).text
    rich, plain = (params["prompt"] for params in sent("session/prompt"))
    assert [b["type"] for b in rich] == [
        "text",
        "resource",
        "resource",
        "image",
        "resource",
        "resource_link",
        "text",
    ]
    assert [b["type"] for b in plain] == ["text"] * 4 + ["resource_link", "text"]
    assert rich[4]["resource"]["text"] == "a\nb"


def test_the_api_takes_the_same_objects(puppet, sent, work):
    (work / "a.png").write_bytes(b"picture")
    agent = puppet(RICH)
    agent.prompt("Look", pd.DataFrame({"units": [3]}), work / "a.png", "more")
    _, frame, image, more = sent("session/prompt")[0]["prompt"]
    assert "units (int64)" in frame["resource"]["text"]
    assert (image["mimeType"], more["resource"]["text"]) == ("image/png", "more")
    with pytest.raises(UsageError, match="cannot be attached"):
        agent.prompt("Look", work / "absent")


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("@df's gaps (@a.csv), @df.head() and @df?", ["df", "a.csv"]),
        ("write to me@df.com or x+@df", []),
        ("`@df` and ``a ` @df``", []),
        ("```python\nx = a @df\n```\n@a.csv", ["a.csv"]),
        ("@df\n@df.more(1)\ndef f(): pass", []),
        ("Look at @./, please", ["./"]),
        ("@df\nclassify it", ["df"]),
        ("A @ B, @someone, @df/package, @.", []),
        ("@“a.csv”", ["a.csv"]),
    ],
)
def test_what_counts_as_a_mention(work, text, found):
    (work / "a.csv").touch()
    assert [item.label.split()[0] for item in mentioned(text, {"df": 1}, work)[0]] == found


def test_a_mistyped_mention_is_pointed_out(work):
    assert 'Did you mean "sales"' in mentioned("@sale", {"sales": 1}, work)[1][0]
    with pytest.raises(UsageError, match="There is no file"):
        mentioned('@"absent file"', {}, work)


def test_recent_cells_and_the_last_error_go_along_once(kernel, sent):
    kernel.connect()
    kernel.run("big = '" + "x" * 50_000 + "'")
    kernel.fail("def f(): return {}['march']\nf()")
    kernel.run("%%prompt --no-context\none")
    assert "recent cells and the last error" in kernel.run("%%prompt\nwhy did that fail?").text
    kernel.run("%%prompt\nthree")
    one, two, three = (params["prompt"] for params in sent("session/prompt"))
    assert len(one) == len(three) == 1
    assert "def f():" in two[1]["text"] and "KeyError: 'march'" in two[1]["text"]
    assert len(two[1]["text"]) < 12_000


def test_secrets_are_masked_in_all_that_reaches_the_agent_or_the_output(kernel, sent, work):
    kernel.connect("--allow all")
    kernel.run(
        "import os\nos.environ['SVC_TOKEN'] = 'hidden-env'\napi_key = 'hidden-variable'\n"
        "settings = {'db': {'password': 'hidden'}, 'url': 'pg://me:hidden-in-url@db'}\n"
        "message = 'uses ' + api_key\nmax_tokens = 'visible-1'"
    )
    (work / "a.env").write_text("KEY=hidden-variable\n")
    script = """
tell([
    python("print(api_key, os.environ['SVC_TOKEN'], max_tokens)"),
    python("late_secret = 'hid' + 'den-late'; raise ValueError(late_secret)"),
    tool("inspect_variable", name="settings"),
    run("echo $SVC_TOKEN; cat a.env"),
    call("fs/read_text_file", path=os.path.abspath("a.env")),
])  # @api_key @message @settings @a.env"""
    cell = kernel.run(f"%%prompt\ndo{script}")
    everything = json.dumps([sent(), cell.outputs]).replace("overflow:hidden", "")
    assert "hidden" not in everything
    assert "visible-1" in cell.text and "[secret:api_key]" in cell.text


REVIEW = "It came late. " * 500 + "But I love it."


@pytest.mark.parametrize(
    "source",
    [
        "review",
        "{'id': 7, 'review': review}",
        "pd.Series({'id': 7, 'review': review})",
        "pd.DataFrame({'review': ['short'] * 50 + [review]})",
        "next(pd.DataFrame({'review': [review]}).itertuples())",
        "[['short'] * 50 + [{'deep': {'deeper': review}}]]",
        "np.array(['short'] * 50 + [review], dtype=object)",
        "Row(review)",
    ],
)
def test_a_value_that_fits_goes_whole(puppet, sent, source):
    @dataclass
    class Row:
        review: str

    value = eval(source, {"pd": pd, "np": np, "Row": Row, "review": REVIEW})
    (attachment,), warnings = mentioned("@row", {"row": value}, Path.cwd())
    assert REVIEW in attachment.text and not warnings and "summary" not in attachment.label
    puppet().prompt("Classify", value)
    assert REVIEW in sent("session/prompt")[0]["prompt"][1]["text"]


def test_the_user_and_the_model_are_told_of_a_value_that_does_not_fit(kernel, sent):
    kernel.connect()
    kernel.run("fits, long = 'a ' * 50_000, 'b ' * 150_000")
    text = kernel.run("%%prompt --no-context\nCompare @fits and @long").text
    assert "long is over 200 kB, so the agent was sent only its start" in text
    _, fits, long = (block["text"] for block in sent("session/prompt")[0]["prompt"])
    assert fits.endswith("a " * 50_000) and "This is not the whole value" in long


def test_a_program_is_warned_of_a_value_that_does_not_fit(puppet, sent):
    with pytest.warns(UserWarning, match="over 200 kB, so the agent was sent only a summary"):
        turn = puppet().prompt("Look", pd.DataFrame({"n": range(100_000)}))
    assert turn._turn.attachments[0].endswith("(as a summary)")
    assert "This is not the whole value" in sent("session/prompt")[0]["prompt"][1]["text"]


def test_only_a_sessions_first_prompt_tells_of_the_kernel(kernel, sent):
    for flags in ("", "--no-kernel"):
        kernel.connect(f"{flags} --no-journal")
        for _ in range(2):
            kernel.run("%%prompt\nhello")
    told = ["run_python" in str(each) for each in sent("session/prompt", with_hint=True)]
    assert told == [True, False, False, False]
