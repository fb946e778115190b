"""Answers read as the model meant them: live, saved, and as Markdown for other renderers."""

import asyncio
import html
import json
import re

import pandas as pd
import pytest

from acp_notebook.transcript.entries import Message
from acp_notebook.transcript.turn import Transcript
from acp_notebook.views import live, markdown
from acp_notebook.views.fragments import foreign_html
from acp_notebook.views.text import bundle
from tests.support import ROOT
from tests.support.kernel import apply_ops

CASES = json.loads((ROOT / "tests/fixtures/markdown.json").read_bytes())["cases"]


def streamed(text):
    async def stream():
        turn, view = Transcript(), {}
        shown = live.LiveTurn(turn, lambda patch: apply_ops(view, patch["ops"]), pytest.fail)
        message = turn.add(Message("agent"))
        shown.sync()
        for character in text:
            message.chunks.append(character)
            shown.changed(message)
            shown._texts[message]._budget = 1e9
            shown._flush()
        shown.close()
        return "".join(view[0][1:])

    return asyncio.run(stream())


def formulas_in(page):
    return [html.unescape(tex) for tex in re.findall(r'(?s)class="acp-tex[^>]*>(.*?)</code>', page)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_the_corpus(case):
    page = markdown.to_html(case["text"])
    assert formulas_in(page) == case["formulas"]
    words = html.unescape(re.sub("<[^>]*>", "", page))
    assert [part for part in case["shows"] if part not in words] == []
    assert {tag: len(re.findall(rf"<{tag}\b", page)) for tag in case["tags"]} == case["tags"]
    assert streamed(case["text"] + " 🙂") == markdown.to_html(case["text"] + " 🙂")
    rewritten = markdown.to_html(markdown.to_safe_markdown(case["text"]))
    assert len(formulas_in(rewritten)) == len(case["formulas"])


def saved(text):
    turn = Transcript()
    turn.add(Message("agent", chunks=[text]))
    turn.finish("end_turn")
    return bundle(turn)


@pytest.mark.parametrize(
    "text",
    [
        "*" * 500 + "a$" + "*" * 500,
        "".join("  " * n + "- x\n" for n in range(300)),
        ">" * 2000 + " a$",
        "[" * 2000 + "$",
    ],
    ids=["asterisks", "list", "quotation", "brackets"],
)
def test_extreme_nesting_loses_nothing(text):
    output = saved(f"{text}\n\nThe end.")
    assert all("The end." in output[mime] for mime in ("text/html", "text/markdown", "text/plain"))
    assert output["text/html"].count("x") >= text.count("x")


def test_a_long_reference_is_not_repeated_at_each_use():
    text = f"[a]: http://e/{'x' * 10_000}\n\n" + "[a] " * 1000
    assert len(markdown.to_html(text)) < 2 * len(text)


@pytest.mark.parametrize("text", ["", " \n"])
def test_a_turn_with_nothing_said_says_so(text):
    assert all("The turn ended with no text." in shown for shown in saved(text).values())


def test_a_styler_keeps_its_colours_and_fetches_nothing():
    styles = {1: "background-color: red; position: fixed", 2: "background: url(http://e/x)"}
    shown = foreign_html(pd.DataFrame({"a": [1, 2]}).style.map(styles.get).to_html())
    assert re.findall(r'style="([^"]+)"', shown) == ["background-color:red"]
