"""Reads turns that earlier releases stored. No other module knows their formats.

A migration runs on reading and changes no file. It marks its records with `is_migrated`.
"""

from __future__ import annotations

import html
import re
from dataclasses import replace

from acp_notebook.records import codec
from acp_notebook.records.record import Query, TurnRecord
from acp_notebook.shapes import Json, as_dict
from acp_notebook.transcript.entries import Entry, Message
from acp_notebook.transcript.states import Kind, Role, ToolStatus
from acp_notebook.transcript.tool_calls import Action, RunOutcome, ToolCall

# These formats have no fields for what follows, so their wording and markup are the format.
_ASKED_AGAIN = "The answer does not fit the schema."
_KERNEL_CALL = re.compile(
    r'<span class="acp-kind">kernel</span>.*?<span class="acp-status[^>]*>\((?P<status>[^<]*)\)'
    r'</span></summary><pre class="acp-code"><code[^>]*>(?P<code>.*?)</code>',
    re.DOTALL,
)
_NOT_THE_ANSWER = re.compile(
    r"^(Attached: .*|Replayed from the journal.*|Plan|\[[a-z_]+\] .*)(\n    .*)*(\n\n|\Z)",
    re.MULTILINE,
)


def from_journal(lines: list[Json]) -> TurnRecord:
    """Returns the record of a journal's turn, whatever its format.

    Format 1 has digests of summaries in words that we no longer use, so only the names of its
    attachments are kept. It says only whether there was a schema, and nothing of the options.
    """
    head, *rest = lines
    if "format" in head:
        return codec.decode(lines)
    known = {
        "attached": [{"name": name} for name in as_dict(head.get("attached"))],
        "schema": "unknown" if head.get("value") else "",
    }
    rest = [line | {"again": line.get("title") == _ASKED_AGAIN} for line in rest]
    return replace(codec.decode([head | known, *rest]), is_migrated=True)


def from_displayed_output(prompt: str, page: str, text: str) -> TurnRecord | None:
    """Reads a turn from its HTML and plain text, since the first release saved no metadata."""
    if 'class="acp-head"' not in page:
        return None
    entries: list[Entry] = []
    for order, call in enumerate(_KERNEL_CALL.finditer(page), 1):
        if call["status"] in ("done", "failed"):
            code = html.unescape(re.sub("<[^>]*>", "", call["code"]))
            action = Action(Kind.KERNEL, "Run in the kernel", code)
            ran = RunOutcome(order, ok=call["status"] == "done")
            entries.append(
                ToolCall("", action.title, status=ToolStatus.COMPLETED, action=action, ran=ran)
            )
    entries.append(Message(Role.AGENT, chunks=[_NOT_THE_ANSWER.sub("", text).strip("\n")]))
    return TurnRecord(id="saved", query=Query("", prompt), entries=tuple(entries), is_migrated=True)
