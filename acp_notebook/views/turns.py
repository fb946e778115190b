"""A turn as HTML. The live view and the saved output are both made from these functions."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

from acp_notebook.shapes import as_text, clip
from acp_notebook.transcript.entries import (
    Compaction,
    Entry,
    Form,
    Media,
    Message,
    Notice,
    Plan,
    Subagent,
    ToolCall,
)
from acp_notebook.transcript.turn import Transcript
from acp_notebook.views import describe, forms, markdown
from acp_notebook.views.fragments import clean, content_block, details, escape, tag
from acp_notebook.views.toolcalls import button, tool_call

MESSAGE_LIMIT = 1_000_000
SAVED_LIMIT = 12_000_000
"""Characters of HTML after which a saved turn's tool calls keep only their titles."""
STATIC = Path(__file__).with_name("static")
_ROLES = {"thought": "Thinking", "user": "User", "relay": "Message between agents"}


@cache
def stylesheet(name: str) -> str:
    css = re.sub(r"/\*.*?\*/", "", (STATIC / name).read_text(encoding="utf-8"), flags=re.DOTALL)
    return re.sub(r"\s*([{};,])\s*", r"\1", " ".join(css.split()))


def document(body: str) -> str:
    """The classes keep the notebook's MathJax away from prices."""
    classes = "acp tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}"><style>{stylesheet("turn.css")}</style>{body}</div>'


def message_frame(message: Message, body: str) -> str:
    body = f'<div class="acp-text">{body}</div>'
    if message.role in _ROLES or message.source:
        label = ": ".join(filter(None, [message.source, _ROLES.get(message.role, "Answer")]))
        return details(escape(label), body, "acp-fold", open=message.role == "user")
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
    tone = notice.severity if notice.severity in ("warning", "error") else "info"
    label = f"<b>{tone.title()}:</b> " if tone != "info" else ""
    detail = tag("div", escape(clip(notice.detail, 10_000)), "acp-muted")
    return tag("div", label + escape(clip(notice.title, 10_000)) + detail, f"acp-notice acp-{tone}")


def entry_html(entry: Entry, cwd: str, *, live: bool = False, brief: bool = False) -> str:
    match entry:
        case Message():
            text = clip(clean(entry.text), 2000 if brief else MESSAGE_LIMIT)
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
        case Form():
            html = forms.form(entry, live=live)
        case Compaction():
            label = f"Compacting the context: {entry.status.replace('_', ' ')} {entry.error}"
            summary = markdown.to_html(clip("".join(entry.summary), MESSAGE_LIMIT))
            html = details(escape(label.strip()), summary, "acp-fold")
        case Subagent():
            state = f" ({entry.state.replace('_', ' ')})" if entry.state else ""
            html = _notice(Notice("info", f"Subagent {entry.title}{state}", entry.description))
        case _:
            raise TypeError(entry)
    if entry.source and html:
        return tag("div", tag("div", escape(entry.source), "acp-muted") + html, "acp-sub")
    return html


def head(turn: Transcript, *, live: bool = False) -> str:
    facts = [turn.state] if not turn.done else []
    line = f"<b>{escape(turn.agent)}</b>" + "".join(
        f" · {escape(fact)}" for fact in facts + describe.facts(turn)
    )
    if live:
        line = f'<span>{line}<span class="acp-clock"></span></span>{button("Stop", "stop")}'
    attached = ", ".join(turn.attachments)
    replayed = tag("div", escape(describe.replay_mark(turn)), "acp-replayed")
    return (
        tag("div", line, "acp-head")
        + replayed
        + tag("div", attached and f"Attached: {escape(attached)}", "acp-attached")
    )


def turn_html(turn: Transcript, *, with_prompt: bool = False) -> str:
    parts, size = [head(turn)], 0
    if with_prompt:
        parts.insert(0, tag("blockquote", escape(clip(turn.prompt, 20_000)), "acp-prompt"))
    for entry in turn.entries:
        brief = size > SAVED_LIMIT and not (
            isinstance(entry, Message) and entry is turn.entries[-1]
        )
        parts.append(entry_html(entry, turn.cwd, brief=brief))
        size += len(parts[-1])
    if size > SAVED_LIMIT:
        parts.append(tag("p", "This turn is large, so detail is left out of its end.", "acp-muted"))
    if turn.done and not turn.entries and turn.stop_reason == "end_turn":
        parts.append(tag("p", "The turn ended with no text.", "acp-muted"))
    parts.append(tag("p", tag("b", escape(describe.ending(turn))), "acp-ending"))
    return "".join(parts)
