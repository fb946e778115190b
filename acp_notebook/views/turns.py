"""A turn as HTML. The live view and the saved output are both made from these functions."""

from __future__ import annotations

import re
from functools import cache
from itertools import groupby
from pathlib import Path

from acp_notebook import limits
from acp_notebook.shapes import as_text
from acp_notebook.transcript.entries import (
    Compaction,
    Entry,
    Form,
    Media,
    Message,
    Notice,
    Plan,
    RowProgress,
    Subagent,
)
from acp_notebook.transcript.states import Role, Severity, TurnState
from acp_notebook.transcript.tool_calls import ToolCall
from acp_notebook.transcript.turn import Transcript
from acp_notebook.views import describe, forms, markdown, out_of_date
from acp_notebook.views.batches import progress_html
from acp_notebook.views.changes import footer_html
from acp_notebook.views.fragments import content_block, details, escape, excerpt, tag
from acp_notebook.views.toolcalls import button, tool_call

STATIC = Path(__file__).with_name("static")
FOLDED_RUN = 4
_ROLES: dict[str, str] = {
    Role.THOUGHT: "Thinking",
    Role.USER: "User",
    Role.RELAY: "Message between agents",
}


@cache
def stylesheet(name: str) -> str:
    css = re.sub(r"/\*.*?\*/", "", (STATIC / name).read_text(encoding="utf-8"), flags=re.DOTALL)
    return re.sub(r"\s*([{};,])\s*", r"\1", " ".join(css.split()))


def document(body: str) -> str:
    """Wraps HTML with its styles. The classes keep the notebook's MathJax away from prices."""
    classes = "acp tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}"><style>{stylesheet("turn.css")}</style>{body}</div>'


def message_frame(message: Message, body: str) -> str:
    body = f'<div class="acp-text">{body}</div>'
    if message.role in _ROLES or message.source:
        label = ": ".join(filter(None, [message.source, _ROLES.get(message.role, "Answer")]))
        classes = "acp-fold acp-aside" if message.role == Role.THOUGHT else "acp-fold"
        return details(escape(label), body, classes, open=message.role == Role.USER)
    return body


def _plan(plan: Plan) -> str:
    if plan.removed:
        return ""
    items = "".join(
        f'<li class="acp-{"muted" if status == "completed" else "step"}">'
        f"{describe.PLAN_MARKS.get(status, '☐')} {escape(as_text(item.get('content')))}</li>"
        for item in plan.items
        for status in [as_text(item.get("status"))]
    )
    done = sum(item.get("status") == "completed" for item in plan.items)
    count = f" ({done} of {len(plan.items)} done)" if plan.items else ""
    body = tag("ul", items) + markdown.to_html(plan.markdown)
    return details(f"Plan{count}", body, "acp-fold acp-plan", open=True) if body else ""


def _notice(notice: Notice) -> str:
    tone = notice.severity if notice.severity in (Severity.WARNING, Severity.ERROR) else ""
    label = f"<b>{tone.title()}:</b> " if tone else ""
    detail = tag("div", escape(excerpt(notice.detail, 10_000)), "acp-muted")
    body = label + escape(excerpt(notice.title, 10_000)) + detail
    return tag("div", body, f"acp-notice acp-{tone or Severity.INFO}")


def entry_html(entry: Entry, cwd: str, *, live: bool = False, brief: bool = False) -> str:
    match entry:
        case Message():
            text = excerpt(entry.text, 2000 if brief else limits.SHOWN_MESSAGE_CHARACTERS)
            return message_frame(entry, markdown.to_html(text))
        case ToolCall():
            html = tool_call(entry, cwd, live=live, brief=brief)
        case Media():
            html = (
                tag("p", "Left out to keep the notebook small.")
                if brief
                else content_block(entry.block)
            )
        case Plan():
            html = _plan(entry)
        case Notice():
            html = _notice(entry)
        case RowProgress():
            html = progress_html(entry)
        case Form():
            html = forms.form(entry, live=live)
        case Compaction():
            label = f"Compacting the context: {entry.status.replace('_', ' ')} {entry.error}"
            summary = markdown.to_html(
                excerpt("".join(entry.summary), limits.SHOWN_MESSAGE_CHARACTERS)
            )
            html = details(escape(label.strip()), summary, "acp-fold")
        case Subagent():
            state = f" ({entry.state.replace('_', ' ')})" if entry.state else ""
            title = f"Subagent {entry.title}{state}"
            html = _notice(Notice(Severity.INFO, title, entry.description))
        case _:
            raise TypeError(entry)
    if entry.source and html:
        return tag("div", tag("div", escape(entry.source), "acp-muted") + html, "acp-sub")
    return html


def head(turn: Transcript, *, live: bool = False, again: str = "") -> str:
    """`again` is the HTML that follows the mark of a replay."""
    state = tag("span", "" if turn.done else f" · {escape(turn.state)}", "acp-state")
    facts = "".join(f" · {escape(fact)}" for fact in describe.facts(turn))
    line = f"<b>{escape(turn.agent)}</b>{state}{facts}"
    if live:
        skip = tag("span", button("Skip the checkpoint", "skip"), "acp-skip") if turn.skip else ""
        awaits = " acp-awaits" * (turn.state == TurnState.WORKING)
        clock = f'<span class="acp-clock{awaits}"></span>'
        line = f"<span>{line}{clock}</span>{skip}{button('Stop', 'stop')}"
    attached = ", ".join(turn.attachments)
    replayed = tag("div", escape(describe.replay_mark(turn)), "acp-replayed")
    return (
        tag("div", line, "acp-head")
        + replayed
        + again
        + tag("div", attached and f"Attached: {escape(attached)}", "acp-attached")
    )


def _is_foldable(entry: Entry) -> bool:
    if isinstance(entry, ToolCall):
        return entry.merged or describe.CallView(entry, "").is_settled
    return isinstance(entry, Message) and entry.role == Role.THOUGHT


def _steps(run: list[tuple[Entry, str]]) -> str:
    """Folds a long run of finished tool calls. canvas.js does so in the live view."""
    body = "".join(html for _, html in run)
    calls = [entry for entry, _ in run if isinstance(entry, ToolCall) and not entry.merged]
    if len(calls) < FOLDED_RUN:
        return body
    failed = sum(describe.CallView(call, "").tone == "bad" for call in calls)
    label = f"{len(calls):,} steps, {failed:,} failed" if failed else f"{len(calls):,} steps"
    return details(label, body, "acp-fold acp-steps")


def marks(turn: Transcript) -> str:
    """Returns what a running turn shows of being out of date."""
    old = (entry for entry in turn.entries if out_of_date.is_old_words(turn, entry))
    return out_of_date.marks_html(turn, "".join(entry_html(entry, turn.cwd) for entry in old))


def turn_html(turn: Transcript, *, with_prompt: bool = False, advice: str = "") -> str:
    """`advice` says how to ask again. The extension puts a button in its place."""
    again = tag("div", tag("span", escape(advice)), "acp-again")
    is_out_of_date = bool(turn.reasons_out_of_date)
    parts = [head(turn, again="" if is_out_of_date else again)]
    drawn = []
    old_words = []
    size = 0
    if with_prompt:
        parts.insert(0, tag("blockquote", escape(excerpt(turn.prompt, 20_000)), "acp-prompt"))
    for entry in turn.entries:
        brief = size > limits.SAVED_TURN_CHARACTERS and not (
            isinstance(entry, Message) and entry is turn.entries[-1]
        )
        html = entry_html(entry, turn.cwd, brief=brief)
        if out_of_date.is_old_words(turn, entry):
            old_words.append(html)
        else:
            drawn.append((entry, html))
        size += len(html)
    for is_foldable, group in groupby(drawn, lambda pair: _is_foldable(pair[0])):
        run = list(group)
        parts.append(_steps(run) if is_foldable else "".join(html for _, html in run))
    parts.append(out_of_date.marks_html(turn, "".join(old_words)))
    parts.append(again if is_out_of_date else "")
    if size > limits.SAVED_TURN_CHARACTERS:
        parts.append(tag("p", "This turn is large, so detail is left out of its end.", "acp-muted"))
    parts.append(tag("p", tag("b", escape(describe.ending(turn))), "acp-ending"))
    parts.append(footer_html(turn))
    return "".join(parts)
