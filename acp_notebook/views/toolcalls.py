"""A tool call as HTML, with its question or the decision on it."""

from __future__ import annotations

import base64

from acp_notebook import limits
from acp_notebook.shapes import as_text, counted, dig
from acp_notebook.transcript.diffs import shortened
from acp_notebook.transcript.questions import Question
from acp_notebook.transcript.states import OptionKind, Outcome
from acp_notebook.transcript.tool_calls import Display, Failure, Output, ToolCall
from acp_notebook.transcript.unsaved import edits_credentials, saves_diff, unsaved, unsaved_result
from acp_notebook.views import markdown
from acp_notebook.views.describe import CallView, about_always, cautions, short
from acp_notebook.views.fragments import (
    clean,
    code,
    console,
    content_block,
    details,
    escape,
    excerpt,
    foreign_html,
    media,
    revealed,
    tag,
    tail_so_far,
)
from acp_notebook.views.held import place_for

RESULT_LIMIT = 50_000
LIVE_OUTPUT = 10_000
TABLE_LIMIT = 2_000_000
_OPTION_CLASSES: dict[str, str] = {
    kind: f"acp-{kind}"
    for kind in (OptionKind.ALLOW_ONCE, OptionKind.ALLOW_AND_RUN, OptionKind.REJECT_ONCE)
}
"""By these the extension finds the button for a key."""

# Inline, so that they survive in an untrusted notebook; translucent, so that they suit any theme.
_DIFF_STYLES = {
    "+": ' class="acp-added" style="background-color:rgba(46,160,67,0.2)"',
    "-": ' class="acp-removed" style="background-color:rgba(248,81,73,0.2)"',
    "@": ' class="acp-muted"',
}


def diff_block(lines: list[str], width: int = 4000) -> str:
    rows = [
        f"<span{_DIFF_STYLES.get(line[:1], '')}>{escape(line)}\n</span>"
        for line in (revealed(excerpt(line, width)) for line in lines)
    ]
    return tag("pre", "".join(rows), "acp-diff")


def _diff(path: str, lines: list[str], *, asking: bool, is_saved: bool) -> str:
    if asking:
        block = diff_block(shortened(lines, limits.ASKED_DIFF_LINES), RESULT_LIMIT)
    else:
        block = diff_block(shortened(lines, limits.SHOWN_DIFF_LINES))
    if not is_saved:
        block = details("Diff", place_for(unsaved("\n".join(lines)), block, "diff"), "acp-fold")
    return tag("div", escape(path), "acp-path") + block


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
        return markdown.to_html(excerpt(text, RESULT_LIMIT))
    return console(excerpt(data.get("text/plain", ""), TABLE_LIMIT))


def _output(output: Output, *, streaming: bool) -> str:
    if isinstance(output, Display):
        return _display(output)
    if isinstance(output, Failure):
        return console(output.traceback, "acp-traceback")
    return console(tail_so_far(output.text, LIVE_OUTPUT) if streaming else output.text)


def _result(view: CallView) -> tuple[str, str]:
    """Returns the call's text, and its pictures."""
    texts: list[str] = []
    pictures: list[str] = []
    for block in view.blocks[:100]:
        if block.get("type") != "text":
            is_text = dig(block, "resource", "text") is not None
            (texts if is_text else pictures).append(content_block(block))
            continue
        text = excerpt(as_text(block.get("text")), RESULT_LIMIT)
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
    return _buttons(question, title) + _other_answers(question, question.editable)


def _buttons(question: Question, title: str) -> str:
    buttons = ""
    for index, option in enumerate(question.options):
        is_primary = option.kind == OptionKind.ALLOW_ONCE and not question.is_multiple_choice
        css_class = _OPTION_CLASSES.get(option.kind, "") + " acp-primary" * is_primary
        # By position: an option's id is the agent's text, and may be masked on the way.
        buttons += button(option.name, "answer", question.id, str(index), css_class.strip())
    classes = "acp-question" + " acp-proposal" * question.is_a_proposal
    label = f"Permission for {escape(title)}"
    notices = (tag("div", escape(line), "acp-notice acp-warning") for line in cautions(question))
    return (
        "".join(notices)
        + f'<div class="{classes}" role="group" aria-label="{label}">{buttons}</div>'
        + tag("div", escape(about_always(question)), "acp-muted")
    )


def is_as_it_looks(source: str) -> bool:
    """Says whether an editor would show all of it. Otherwise it must not be put in one."""
    return source == revealed(clean(source))


def question_at_its_cell(call: ToolCall, cwd: str, agent: str, *, has_a_diff: bool) -> str:
    """Returns a call's open question. With `has_a_diff`, the cell shows the change itself."""
    who = tag("div", f"<b>{escape(agent)}</b> is waiting for you", "acp-head")
    question = call.open_questions[0]
    if not has_a_diff:
        return who + tool_call(call, cwd, live=True)
    title = revealed(CallView(call, cwd).title)
    if question.is_a_proposal:
        return _buttons(question, title)
    line = tag("div", escape(title), "acp-title")
    return who + line + _buttons(question, title) + _other_answers(question, None)


def _other_answers(question: Question, editable: str | None) -> str:
    """Returns the folded forms to reject with a reason, and to correct the code.

    What is typed in them goes with whichever button of the question is clicked.
    """
    positions = {option.kind: str(index) for index, option in enumerate(question.options)}
    owner = f'data-question="{question.id}"'
    folds = ""
    if position := positions.get(OptionKind.REJECT_ONCE):
        field = f'<input name="reason" {owner} aria-label="Reason" autocomplete="off">'
        form = field + button("Reject and tell the agent", "answer", question.id, position)
        folds += details("Reject with a reason", tag("form", form, "acp-field"), "acp-fold")
    if editable is not None and is_as_it_looks(editable):
        rows = min(20, editable.count("\n") + 2)
        start = f'<textarea name="edited" {owner} aria-label="Code" rows="{rows}"'
        form = f'{start} spellcheck="false">\n{escape(editable)}</textarea>'
        form += button("Allow my version", "answer", question.id, positions[OptionKind.ALLOW_ONCE])
        folds += details("Edit the code first", tag("form", form, "acp-field"), "acp-fold")
    return tag("div", folds, "acp-more")


def _locations(view: CallView) -> str:
    diffed = {as_text(diff.get("path")) for diff in view.call.shown_diffs}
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
    view = CallView(call, cwd)
    asking = bool(call.open_questions)
    status = view.status
    title = revealed(view.title)
    summary = (
        f'<span class="acp-kind">{escape(view.label)}</span> '
        f'<span class="acp-title">{escape(title)}</span> '
        f'<span class="acp-status acp-{view.tone}">({escape(status)})</span>'
    )
    allowed = [question for question in call.questions if question.outcome == Outcome.ALLOWED]
    for question in allowed:
        summary += f' <span class="acp-decision acp-allowed">{escape(question.note)}</span>'
    folded = ""
    shown = ""
    diffs = ""
    if not brief:
        source, language = view.source
        text, pictures = _result(view)
        text += "".join(_output(o, streaming=live and call.active) for o in call.outputs)
        if not live and (result := unsaved_result(call)):
            text = place_for(result, text, f"result of {counted(result.lines, 'line')}")
        start = int(bool(asking and call.action and call.action.adds_a_cell))  # No "line 1" for it.
        diffs = "".join(
            _diff(path, lines[start:], asking=asking and live, is_saved=live or saves_diff(path))
            for path, lines in view.diffs
        )
        given = code(source, language) if source and (live or not edits_credentials(call)) else ""
        folded = _locations(view) + given + ("" if view.shows_output else text)
        shown = (text if view.shows_output else "") + pictures
        if (call.is_a_proposal or (call.action and call.action.in_a_cell)) and diffs and not asking:
            folded = diffs  # The cell itself is in sight.
        else:
            shown = diffs + shown
    head = (
        details(summary, folded, open=asking and not diffs)
        if folded
        else tag("div", summary, "acp-line")
    )
    others = (question for question in call.questions if question not in allowed)
    questions = "".join(_question(question, title, live=live) for question in others)
    state = "acp-asking" if asking else "acp-settled" if view.is_settled else ""
    state = state or ("acp-working" if live and view.is_our_work else "")
    return tag("div", head + shown + questions, f"acp-tool {state}".strip())
