"""A tool call as HTML, with its question or the decision on it."""

from __future__ import annotations

import base64

from acp_notebook.shapes import as_text, clip
from acp_notebook.transcript.entries import Display, Failure, Output, Question, ToolCall
from acp_notebook.views import markdown
from acp_notebook.views.describe import CallView, short
from acp_notebook.views.fragments import (
    clean,
    code,
    console,
    content_block,
    details,
    escape,
    foreign_html,
    media,
    revealed,
    tag,
)

DIFF_LINES = 2000
RESULT_LIMIT = 50_000
LIVE_OUTPUT = 10_000
TABLE_LIMIT = 2_000_000

# Inline, so that they survive in an untrusted notebook; translucent, so that they suit any theme.
_DIFF_STYLES = {
    "+": ' class="acp-added" style="background-color:rgba(46,160,67,0.2)"',
    "-": ' class="acp-removed" style="background-color:rgba(248,81,73,0.2)"',
    "@": ' class="acp-muted"',
}


def _diff(path: str, lines: list[str]) -> str:
    rows = [
        f"<span{_DIFF_STYLES.get(line[:1], '')}>{escape(line)}\n</span>"
        for line in (revealed(clip(clean(line), 4000)) for line in lines[:DIFF_LINES])
    ]
    if len(lines) > DIFF_LINES:
        rows.append(f"[... {len(lines) - DIFF_LINES:,} more lines of changes ...]")
    return tag("div", escape(path), "acp-path") + tag("pre", "".join(rows), "acp-diff")


def _display(display: Display) -> str:
    data = {mime: as_text(value) for mime, value in display.data.items()}
    for mime in ("image/png", "image/jpeg", "image/gif"):
        if data.get(mime):
            return media(mime, data[mime])
    if svg := data.get("image/svg+xml"):
        return media("image/svg+xml", base64.b64encode(clean(svg).encode()).decode())
    if 0 < len(data.get("text/html", "")) < TABLE_LIMIT:
        return tag("div", foreign_html(data["text/html"]), "acp-table")
    if text := data.get("text/markdown") or data.get("text/latex"):
        return markdown.to_html(clip(text, RESULT_LIMIT))
    return console(clip(data.get("text/plain", ""), TABLE_LIMIT))


def _output(output: Output, *, streaming: bool) -> str:
    if isinstance(output, Display):
        return _display(output)
    if isinstance(output, Failure):
        return console(output.traceback, "acp-traceback")
    return console(clean(output.text)[-LIVE_OUTPUT:] if streaming else output.text)


def _result(view: CallView) -> tuple[str, str]:
    """The call's text, and its pictures."""
    texts, pictures = [], []
    for block in view.blocks[:100]:
        if block.get("type") != "text":
            pictures.append(content_block(block))
            continue
        text = clip(clean(as_text(block.get("text"))), RESULT_LIMIT)
        texts.append(markdown.to_html(text) if text.startswith("```") else console(text))
    return "".join(texts), "".join(pictures)


def button(label: str, act: str, id: str = "", value: str = "", css_class: str = "") -> str:
    return (
        f'<button type="button" class="acp-button {css_class}" data-act="{act}" '
        f'data-id="{escape(id)}" data-value="{escape(value)}">{escape(label)}</button>'
    )


def _question(question: Question, title: str, *, live: bool) -> str:
    if question.outcome or not live:
        note = question.note if question.outcome else "Waiting for permission."
        return tag("div", escape(note), f"acp-decision acp-{question.outcome}")
    buttons = "".join(
        # By position: an option's id is the agent's text, and may be masked on the way.
        button(option.name, "answer", question.id, str(index), "acp-primary" * primary)
        for index, option in enumerate(question.options)
        for primary in [option.kind == "allow_once"]
    )
    label = f"Permission for {escape(title)}"
    return f'<div class="acp-question" role="group" aria-label="{label}">{buttons}</div>'


def _locations(view: CallView) -> str:
    diffed = {as_text(diff.get("path")) for diff in view.call.diffs}
    return "".join(
        f'<div class="acp-path" title="{escape(short(path, view.cwd))}">'
        f"{escape(short(path, view.cwd))}{f':{line}' if line else ''}</div>"
        for path, line in view.locations
        if line or path not in diffed
    )


def tool_call(call: ToolCall, cwd: str, *, live: bool = False, brief: bool = False) -> str:
    """`brief` leaves out all but the title and the decision."""
    if call.merged:
        return ""
    view, asking = CallView(call, cwd), bool(call.open_questions)
    status, title = view.status, revealed(view.title)
    tone = {"done": "good", "running": "busy", "pending": "busy", "needs permission": "busy"}
    summary = (
        f'<span class="acp-kind">{escape(view.kind)}</span> '
        f'<span class="acp-title">{escape(title)}</span> '
        f'<span class="acp-status acp-{tone.get(status, "bad")}">({escape(status)})</span>'
    )
    folded = shown = diffs = ""
    if not brief:
        source, language = view.source
        text, pictures = _result(view)
        text += "".join(_output(o, streaming=live and call.active) for o in call.outputs)
        diffs = "".join(_diff(*diff) for diff in view.diffs)
        given = code(source, language) if source else ""
        folded = _locations(view) + given + ("" if view.shows_output else text)
        shown = diffs + (text if view.shows_output else "") + pictures
    head = (
        details(summary, folded, open=asking and not diffs)
        if folded
        else tag("div", summary, "acp-line")
    )
    questions = "".join(_question(question, title, live=live) for question in call.questions)
    return tag("div", head + shown + questions, "acp-tool" + " acp-asking" * asking)
