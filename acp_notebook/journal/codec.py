"""A turn's entries as journal lines, and back."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from acp_notebook import limits
from acp_notebook.engine.prompting import AskedAgain
from acp_notebook.journal.file import LINES
from acp_notebook.masking import secrets
from acp_notebook.shapes import Json, as_dict, as_dicts, as_number, as_text, clip, well_formed
from acp_notebook.transcript.diffs import UNKNOWN_PLACE, trimmed
from acp_notebook.transcript.entries import (
    Compaction,
    Entry,
    Form,
    Media,
    Message,
    Notice,
    Plan,
    Subagent,
    ViewFailure,
)
from acp_notebook.transcript.runs import Run
from acp_notebook.transcript.states import FormOutcome, Kind, Outcome, Role, Severity, ToolStatus
from acp_notebook.transcript.tool_calls import Action, Question, ToolCall, Unsaved
from acp_notebook.transcript.unsaved import (
    edits_credentials,
    saves_diff,
    text_of_block,
    unsaved_result,
)
from acp_notebook.workspace.kernel import output_text

ROOT = "${ACP_ROOT}"
_ASKED_AGAIN_IN_FORMAT_1 = "The answer does not fit the schema."
"""Format 1 has no field for this notice, so these words are part of that format."""


def _map_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


@dataclass
class PortablePaths:
    """Takes secrets and this machine's folder out of what is stored, and puts the folder back."""

    root: str

    def without_root(self, text: str) -> str:
        text = text.replace("${ACP_ROOT", "${ACP_ROOT_")
        if len(self.root) <= 3 or self.root not in text:
            return text
        return re.sub(rf"(?<![\w.-]){re.escape(self.root)}(?![\w-]|\.\w)", ROOT, text)

    def stored(self, value: Any) -> Any:
        def change(text: str) -> str:
            return self.without_root(well_formed(secrets.by_name(secrets.mask(text))))

        return _map_text(value, change)

    def restored(self, value: Any) -> Any:
        return _map_text(
            value, lambda text: text.replace(ROOT, self.root).replace("${ACP_ROOT_", "${ACP_ROOT")
        )


def filled(line: Json) -> Json:
    """Returns the line without its empty fields, but for those that its kind must have."""
    needed = LINES.get(next(iter(line)), {})
    return {key: value for key, value in line.items() if value or key in needed}


def _brief(value: Any) -> Any:
    return _map_text(
        value, lambda text: clip(secrets.mask_source(text), limits.JOURNAL_DETAIL_CHARACTERS)
    )


def _small(block: Json) -> Json:
    data = as_text(block.get("data")) or as_text(as_dict(block.get("resource")).get("blob"))
    if len(data) > limits.JOURNAL_MEDIA_CHARACTERS:
        return {"type": "resource_link", "uri": "", "name": "(too large for the journal)"}
    return block if data else _brief(block)


def _diff(shown: Json) -> Json:
    path = as_text(shown.get("path"))
    old, new, cut = trimmed(as_text(shown.get("oldText")), as_text(shown.get("newText")))
    skipped = as_number(shown.get("skipped")) or 0
    if skipped != UNKNOWN_PLACE:
        skipped += cut
    diff = {"type": "diff", "path": path, "oldText": old, "newText": new, "skipped": skipped}
    return dict(_brief(diff))


def _ran(order: int, run: Run) -> Json:
    ran: Json = {"order": order, "ok": run.ok}
    if run.failure:
        ran["error"] = run.failure.signature
        if run.failure.completed is not None:
            ran["completed"] = run.failure.completed
            ran["traceback"] = _brief(run.failure.traceback)
    elif not run.ok:
        ran["stopped"] = True
    where = {"looked": run.only_looked, "cell": run.cell_id, "above": run.is_above}
    return ran | {key: value for key, value in where.items() if value}


def _action(action: Action) -> Json:
    return filled(
        {
            "kind": action.kind,
            "title": secrets.mask_source(action.title),
            "code": secrets.mask_source(action.code),
            "language": action.language,
            "path": action.path,
        }
    )


def _tool(call: ToolCall, runs: dict[int, tuple[int, Run]]) -> Json:
    action = call.action
    is_kernel = bool(action and action.kind == Kind.KERNEL)
    content: list[Json] = []
    if not (action and (call.outputs or is_kernel)):
        blocks = (as_dict(item["content"]) for item in call.content if "content" in item)
        content += [{"type": "content", "content": _small(block)} for block in blocks]
    if left_out := unsaved_result(call):
        content = [item for item in content if not text_of_block(item["content"])]
    content += (_diff(each) for each in call.shown_diffs if saves_diff(as_text(each.get("path"))))
    order, run = runs.get(id(action), (0, None))
    is_made_again = run is not None and (run.ok or run.failure is not None)
    if run and any(other.cell_id and earlier <= order for earlier, other in runs.values()):
        is_made_again = False  # A replay leaves it to its cell, or has it wait for one.
    # A result stands in for content that is missing. Of the rest only the exit code is shown.
    result = call.raw_output if not (call.content or call.outputs or left_out) else None
    if code := as_number(as_dict(as_dict(call.raw_output).get("metadata")).get("exit")):
        result = result or {"metadata": {"exit": code}}
    return {
        "tool": secrets.mask_source(call.title),
        "id": call.id,
        "name": call.name,
        "kind": call.kind,
        "status": call.status,
        "action": action and _action(action),
        "ran": run and _ran(order, run),
        "decisions": [
            {"kind": q.kind, "outcome": q.outcome or Outcome.CANCELLED, "note": q.note}
            for q in call.questions
        ],
        "locations": call.locations[:100],
        "input": None if is_kernel or edits_credentials(call) else _brief(call.raw_input),
        "content": content,
        "output": ""
        if is_made_again or left_out
        else _brief("".join(map(output_text, call.outputs))),
        "unsaved": left_out and asdict(left_out),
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
        case Notice() if not isinstance(entry, ViewFailure):
            return {
                "notice": entry.severity,
                "title": entry.title,
                "detail": entry.detail,
                "again": isinstance(entry, AskedAgain),
            }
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
            outcome = entry.outcome or FormOutcome.CANCEL
            return {"form": entry.message, "url": site, "outcome": outcome, "note": entry.note}
    return None


def to_lines(entries: list[Entry], runs: list[Run]) -> list[Json]:
    ordered = {id(run.action): (order, run) for order, run in enumerate(runs, 1) if run.began}
    lines = ((entry, _line(entry, ordered)) for entry in entries)
    return [filled(line | {"source": entry.source}) for entry, line in lines if line]


def _call(line: Json) -> ToolCall:
    def text(key: str, of: Any = line) -> str:
        return as_text(as_dict(of).get(key))

    call = ToolCall(text("id"), text("tool"), text("name"))
    call.kind = Kind.read(text("kind"))
    call.status = ToolStatus.read(text("status"))
    call.locations = as_dicts(line.get("locations"))
    call.content = as_dicts(line.get("content"))
    call.raw_input = line.get("input")
    call.raw_output = line.get("result")
    call.exit = text("exit")
    if left_out := as_dict(line.get("unsaved")):
        call.unsaved = Unsaved(int(as_number(left_out.get("lines")) or 0), text("digest", left_out))
    if action := line.get("action"):
        call.action = Action(
            kind=Kind.read(text("kind", action)),
            title=text("title", action),
            code=text("code", action),
            language=text("language", action),
            path=text("path", action),
        )
        if call.action.kind == Kind.KERNEL:
            call.raw_input = {"code": call.action.code}
    for decision in as_dicts(line.get("decisions")):
        outcome = Outcome.read(text("outcome", decision)) or Outcome.CANCELLED
        kind = Kind.read(text("kind", decision))
        call.questions.append(Question("", kind, [], outcome, text("note", decision)))
    if output := text("output"):
        call.write(output)
    return call


def to_entry(line: Json) -> Entry:
    def text(key: str) -> str:
        return as_text(line.get(key))

    entry: Entry
    match next(iter(line)):
        case "message":
            entry = Message(Role.read(text("message")), chunks=[text("text")])
        case "media":
            entry = Media(line["media"])
        case "plan":
            entry = Plan(items=as_dicts(line["plan"]), markdown=text("markdown"))
        case "notice":
            is_again = line.get("again") or text("title") == _ASKED_AGAIN_IN_FORMAT_1
            kind = AskedAgain if is_again else Notice
            entry = kind(Severity.read(text("notice")), text("title"), text("detail"))
        case "compaction":
            entry = Compaction("", text("compaction"), [text("text")], text("error"))
        case "subagent":
            entry = Subagent("", text("subagent"), text("detail"), text("state"))
        case "form":
            outcome = FormOutcome.read(text("outcome")) or FormOutcome.CANCEL
            entry = Form("", text("form"), url=text("url"), outcome=outcome, note=text("note"))
        case _:
            entry = _call(line)
    entry.source = text("source")
    return entry
