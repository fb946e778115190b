import asyncio
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from acp_notebook.masking import MaskedStream, secrets
from acp_notebook.protocol.v1.updates import FOLDS, Conversation
from acp_notebook.transcript.diffs import diff_lines
from acp_notebook.transcript.entries import Message
from acp_notebook.transcript.tool_calls import Display, ToolCall
from acp_notebook.views import markdown, turns
from acp_notebook.views.live import LiveTurn
from acp_notebook.views.text import Printer, bundle
from acp_notebook.views.toolcalls import tool_call
from tests.support.kernel import apply_ops

PIECES = [
    *[
        "\n",
        "\n\n",
        " ",
        "word",
        "`",
        "```",
        "~~~",
        "$",
        "$$",
        "\\",
        "|",
        "|-|",
        "- ",
        "1. ",
        "> ",
        "# ",
    ],
    *["    ", "!", "[a]", "(http://e/x)", "*", '"', "\ud83d", "\x1b[31m", "\r", "]: http://e/x"],
    "<script>",
    "<img src=http://e/x onerror=x>",
    "![i](http://e/x)",
    "[l](javascript:x)",
    '"><svg onload=x>',
    "$\\text{<img src=http://e/x>}\\href{javascript:x}{y}$",
]
texts = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
KEYS = (
    "content text type title kind status toolCallId messageId entries plan locations path line "
    "rawInput rawOutput oldText newText uri name data mimeType resource used size cost amount "
    "severity description summary state sessionId configOptions command _meta"
)
words = st.sampled_from(
    ["text", "diff", "content", "image", "resource_link", "resource", "execute"]
)
junk = st.recursive(
    texts | words | st.none() | st.integers() | st.floats(),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=5)
    ),
    max_leaves=8,
)
blocks = st.fixed_dictionaries(
    {"type": words} | dict.fromkeys(["text", "uri", "path", "newText", "mimeType", "data"], texts)
)
updates = st.builds(
    lambda kind, shaped, loose: {"sessionUpdate": kind, **shaped, **loose},
    st.sampled_from(sorted(FOLDS)),
    st.fixed_dictionaries({"content": blocks | st.lists(blocks, max_size=2), "title": texts}),
    st.dictionaries(st.sampled_from(KEYS.split()), junk, max_size=4),
)


class Inspector(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert tag not in ("script", "svg", "iframe", "object", "link", "style", "button")
        for name, value in attributes:
            assert not name.startswith("on")
            assert name != "src" or value.startswith("data:")
            assert name != "href" or not value.lower().startswith(("javascript", "data:text"))


def assert_inert(html):
    html.encode()
    Inspector().feed(html)


def as_another_renderer_would(text):
    return MarkdownIt("commonmark").enable("table").render(text)


@given(st.lists(updates, max_size=6))
def test_no_updates_crash_a_view_or_become_active_html(sequence):
    conversation = Conversation()
    for update in sequence:
        conversation.apply(update)
    turn = conversation.turn
    printer = Printer(turn, lambda text: text.encode())
    for entry in turn.entries:
        printer.show(entry)
    turn.finish("end_turn")
    saved = bundle(turn)
    assert_inert(turns.turn_html(turn))
    assert_inert(as_another_renderer_would(saved["text/markdown"]))
    assert "\x1b" not in saved["text/plain"]


@given(texts)
def test_no_markdown_becomes_active_html(text):
    assert_inert(markdown.to_html(text))
    assert_inert(as_another_renderer_would(markdown.to_safe_markdown(text)))


@given(st.lists(st.sampled_from([*PIECES[:7], *PIECES[10:17], "1", "\r\n"]), max_size=25))
def test_the_live_view_agrees_with_the_saved_one(chunks):
    async def stream():
        turn, view = Conversation().turn, {}
        live = LiveTurn(turn, lambda patch: apply_ops(view, patch["ops"]), pytest.fail)
        message = turn.add(Message("agent"))
        live.sync()
        for chunk in chunks:
            message.chunks.append(chunk)
            live.changed(message)
            live._flush()
        live.close()
        return "".join(view[0][1:])

    assert asyncio.run(stream()) == markdown.to_html("".join(chunks))


@pytest.mark.parametrize(
    ("text", "formulas"),
    [
        ("$5 and $10, or $5-$10", 0),
        ("5$ and 6$", 0),
        ("It is $5, so $x^2$ and \\(y\\)", 2),
        ("$$\na\n$$\n\n\\[b\\]", 2),
        ("`$x$`", 0),
    ],
)
def test_prices_stay_prices(text, formulas):
    assert markdown.to_html(text).count("<math") == formulas


def test_saved_markdown_keeps_its_structure():
    text = "# Cost\n\n1. **$5** for `a`\n   - [x](<http://e/x>)\n\n| a |\n| --- |\n| $y$ |\n\n```py\n<b>\n```"
    assert markdown.to_safe_markdown(text) == text.replace("$5", "<span>\\$</span>5").replace(
        "`a`\n", "`a`\n   \n"
    )


def test_html_that_code_displays_runs_and_fetches_nothing():
    html = '<table onclick=x><tr><td>1<img src="http://e/x"><img src=x><a href="data:text/html,x">'
    shown = tool_call(ToolCall("t", kind="execute", outputs=[Display({"text/html": html})]), "")
    assert_inert(shown)
    assert "<td>1" in shown


def test_a_command_cannot_hide_part_of_itself():
    call = ToolCall("t", raw_input={"command": "rm -rf x\r\x1b[2Kls \u202e"})
    assert all(
        escape in tool_call(call, "").replace('<span class="se">', "").replace("</span>", "")
        for escape in ("\\r", "\\x1b", "\\u202e")
    )


def test_a_diff_names_the_right_line():
    old = "".join(f"{n}\n" for n in range(1, 100))
    assert diff_lines(old, old.replace("50\n", "x\n"))[:5] == [
        "@@ line 47 @@",
        " 47",
        " 48",
        " 49",
        "-50",
    ]


@given(st.lists(st.integers(0, 30)))
def test_a_secret_is_masked_wherever_the_chunks_are_cut(cuts):
    secrets.keep("key", "sesame-1234")
    text, stream, edges = "so sesame-1234, see? ses", MaskedStream(), [0, *sorted(cuts), 30]
    shown = "".join(stream.feed(text[a:b]) for a, b in zip(edges, edges[1:], strict=False))  # noqa: RUF007
    shown += stream.feed("", last=True)
    secrets.forget("sesame-1234")
    assert shown.endswith("[secret:key], see? ses") and "sesa" not in shown
