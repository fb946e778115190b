"""A turn's entries as journal lines, and back."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from acp_notebook.capabilities.kernel import Run, output_text
from acp_notebook.client.journal.file import LINES
from acp_notebook.masking import secrets
from acp_notebook.shapes import Json, as_dict, as_dicts, as_number, as_text, clip, well_formed
from acp_notebook.transcript.changes import trimmed
from acp_notebook.transcript.entries import (
    Action,
    Compaction,
    Entry,
    Form,
    Media,
    Message,
    Notice,
    Plan,
    Question,
    Subagent,
    ToolCall,
)

DETAIL_LIMIT = 50_000
MEDIA_LIMIT = 1_000_000
ROOT = "${ACP_ROOT}"


def _map_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


@dataclass
class Place:
    """Takes secrets and this machine's folder out of what is stored, and puts the folder back."""

    root: str

    def stored(self, value: Any) -> Any:
        pattern = re.compile(rf"(?<![\w.-]){re.escape(self.root)}(?![\w-]|\.\w)")

        def change(text: str) -> str:
            text = well_formed(secrets.mask(text)).replace("${ACP_ROOT", "${ACP_ROOT_")
            return pattern.sub(ROOT, text) if len(self.root) > 3 and self.root in text else text

        return _map_text(value, change)

    def restored(self, value: Any) -> Any:
        return _map_text(
            value, lambda text: text.replace(ROOT, self.root).replace("${ACP_ROOT_", "${ACP_ROOT")
        )


def filled(line: Json) -> Json:
    """Without the empty fields, other than those that its kind of line must have."""
    needed = LINES.get(next(iter(line)), {})
    return {key: value for key, value in line.items() if value or key in needed}


def _brief(value: Any) -> Any:
    return _map_text(value, lambda text: clip(secrets.mask(text), DETAIL_LIMIT))


def _small(block: Json) -> Json:
    data = as_text(block.get("data")) or as_text(as_dict(block.get("resource")).get("blob"))
    if len(data) > MEDIA_LIMIT:
        return {"type": "resource_link", "uri": "", "name": "(too large for the journal)"}
    return block if data else _brief(block)


def _diff(path: str, old: str, new: str) -> Json:
    old, new, skipped = trimmed(old, new)
    diff = {"type": "diff", "path": path, "oldText": old, "newText": new, "skipped": skipped}
    return dict(_brief(diff))


def _tool(call: ToolCall, runs: dict[int, tuple[int, Run]]) -> Json:
    action, content = call.action, []
    is_kernel = bool(action and action.kind == "kernel")
    for item in call.content:
        if item.get("type") == "diff":
            content.append(_diff(*(as_text(item.get(k)) for k in ("path", "oldText", "newText"))))
        elif "content" in item and not (action and (call.outputs or is_kernel)):
            content.append({"type": "content", "content": _small(as_dict(item["content"]))})
    if action and action.new is not None and len(call.diffs) < 2:
        content = [item for item in content if item["type"] != "diff"]
        content.append(_diff(action.path, action.old or "", action.new))
    order, run = runs.get(id(action), (0, None))
    # A result stands in for content that is missing. Of the rest only the exit code is shown.
    result = call.raw_output if not (call.content or call.outputs) else None
    if code := as_number(as_dict(as_dict(call.raw_output).get("metadata")).get("exit")):
        result = result or {"metadata": {"exit": code}}
    return {
        "tool": call.title,
        "id": call.id,
        "name": call.name,
        "kind": call.kind,
        "status": call.status,
        "action": action and filled(asdict(action) | {"old": None, "new": None}),
        "ran": run and run.ok is not None and {"order": order, "ok": run.ok},
        "decisions": [
            {"kind": q.kind, "outcome": q.outcome or "cancelled", "note": q.note}
            for q in call.questions
        ],
        "locations": call.locations[:100],
        "input": None if is_kernel else _brief(call.raw_input),
        "content": content,
        "output": ""
        if run and run.ok is not None
        else _brief("".join(map(output_text, call.outputs))),
        "result": _brief(result),
        "exit": call.exit,
    }


def _line(entry: Entry, runs: dict[int, tuple[int, Run]]) -> Json | None:
    match entry:
        case Message():
            return {"message": entry.role, "text": entry.text}
        case ToolCall() if not entry.merged:
            return _tool(entry, runs)
        case Media():
            return {"media": _small(entry.block)}
        case Plan() if not entry.removed:
            return {"plan": entry.items, "markdown": entry.markdown}
        case Notice():
            return {"notice": entry.severity, "title": entry.title, "detail": entry.detail}
        case Compaction():
            return {
                "compaction": entry.status,
                "text": "".join(entry.summary),
                "error": entry.error,
            }
        case Subagent():
            return {"subagent": entry.title, "detail": entry.description, "state": entry.state}
        case Form():
            # A sign-in address is good for one use, and its path may be a secret.
            site = "/".join(entry.url.split("/")[:3]).partition("?")[0]
            outcome = entry.outcome or "cancel"
            return {"form": entry.message, "url": site, "outcome": outcome, "note": entry.note}
    return None


def to_lines(entries: list[Entry], runs: list[Run]) -> list[Json]:
    ordered = {id(run.action): (order, run) for order, run in enumerate(runs, 1)}
    lines = ((entry, _line(entry, ordered)) for entry in entries)
    return [filled(line | {"source": entry.source}) for entry, line in lines if line]


def _call(line: Json) -> ToolCall:
    def text(key: str, of: Any = line) -> str:
        return as_text(as_dict(of).get(key))

    call = ToolCall(text("id"), text("tool"), text("name"), text("kind"), text("status"))
    call.locations, call.content = as_dicts(line.get("locations")), as_dicts(line.get("content"))
    call.raw_input, call.raw_output, call.exit = line.get("input"), line.get("result"), text("exit")
    if action := line.get("action"):
        call.action = Action(
            *(text(k, action) for k in ("kind", "title", "code", "language", "path"))
        )
        if call.action.kind == "kernel":
            call.raw_input = {"code": call.action.code}
    call.questions = [
        Question("", text("kind", q), [], text("outcome", q) or "cancelled", text("note", q))
        for q in as_dicts(line.get("decisions"))
    ]
    if output := text("output"):
        call.write(output)
    return call


def to_entry(line: Json) -> Entry:
    def text(key: str) -> str:
        return as_text(line.get(key))

    entry: Entry
    match next(iter(line)):
        case "message":
            entry = Message(text("message"), chunks=[text("text")])
        case "media":
            entry = Media(line["media"])
        case "plan":
            entry = Plan(items=as_dicts(line["plan"]), markdown=text("markdown"))
        case "notice":
            entry = Notice(text("notice"), text("title"), text("detail"))
        case "compaction":
            entry = Compaction("", text("compaction"), [text("text")], text("error"))
        case "subagent":
            entry = Subagent("", text("subagent"), text("detail"), text("state"))
        case "form":
            outcome = text("outcome") or "cancel"
            entry = Form("", text("form"), url=text("url"), outcome=outcome, note=text("note"))
        case _:
            entry = _call(line)
    entry.source = text("source")
    return entry
