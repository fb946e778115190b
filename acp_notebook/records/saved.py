"""The store in an output's metadata, for `verify` and `export`. See docs/reference.md."""

from __future__ import annotations

import ast
import json
from dataclasses import replace
from typing import Any

from acp_notebook.errors import UsageError
from acp_notebook.records import codec
from acp_notebook.records.capturing import recorded_entries
from acp_notebook.records.effects import Effects, effects_from, effects_of
from acp_notebook.records.portable import PortablePaths
from acp_notebook.records.record import Query, TurnRecord
from acp_notebook.shapes import Json, as_dict, as_dicts, as_list, as_text, dig
from acp_notebook.transcript.entries import AskedAgain, Entry, Message, RowProgress
from acp_notebook.transcript.states import Kind, Role, StopReason, ToolStatus
from acp_notebook.transcript.tool_calls import Action, ToolCall
from acp_notebook.transcript.turn import Transcript

VERSION = 1
"""The version of all our metadata in a notebook."""
PATHS = PortablePaths("")
"""A saved output keeps its paths as they were shown."""
_ONLY_FOR_A_JOURNAL = ("cell", "session", "prompts", "settable", "rewound", "left")
_DOES_NOTHING = (Kind.READ, Kind.SEARCH, Kind.THINK, Kind.SWITCH_MODE)


def _essence(entry: Entry) -> Entry | None:
    """Returns what a replay or an export needs of an entry. The output itself shows the rest."""
    match entry:
        case Message(role=Role.AGENT, source="") | AskedAgain():
            return entry
        case ToolCall(action=Action(variable=name)) if name and entry.unsaved:
            inspection = ToolCall("", entry.title, kind=entry.kind, status=entry.status)
            return replace(inspection, action=entry.action, unsaved=entry.unsaved)
        case ToolCall(action=action, kind=kind, status=status, ran=ran) if entry.was_permitted:
            if (action.kind if action else kind) not in _DOES_NOTHING:
                return ToolCall("", entry.title, kind=kind, status=status, action=action, ran=ran)
    return None


def _without_quotes(entry: Entry) -> Entry:
    """Leaves only the digest of what code showed."""
    if isinstance(entry, ToolCall) and entry.ran and (shown := entry.ran.shown) and shown.start:
        shown = replace(shown, start="", is_cut=True)
        return replace(entry, ran=replace(entry.ran, shown=shown))
    return entry


def _literal_or_json(value: Any) -> tuple[str, str]:
    """Returns the value as a Python literal if it is one, and otherwise as JSON."""
    from pydantic_core import to_jsonable_python

    try:
        same = ast.literal_eval(repr(value))
        if type(same) is type(value) and same == value:
            return repr(value), ""
    except (ValueError, SyntaxError):
        pass  # It holds an instance of a class.
    return "", json.dumps(to_jsonable_python(value, fallback=repr))


def _stop_reason(turn: Transcript) -> str:
    """An agent may say that it has ended a turn which was stopped, or in which its model failed."""
    said = turn.stop_reason or StopReason.END_TURN
    has_failed = turn.error or turn.model_failed
    return StopReason.ERROR if has_failed and said == StopReason.END_TURN else said


def to_save(turn: Transcript, *, is_displayed: bool = True) -> Json:
    """Returns the metadata for a turn's output. A quiet or a folded turn is not displayed."""
    entries = filter(None, map(_essence, recorded_entries(turn)))
    literal, as_json = ("", "") if turn.value is None else _literal_or_json(turn.value)
    record = TurnRecord(
        id="saved",
        query=Query(turn.agent, turn.prompt),
        entries=tuple(entries if is_displayed else map(_without_quotes, entries)),
        stop_reason=_stop_reason(turn),
        value_literal=literal,
        value_json=as_json,
        was_rewound=bool(turn.changes.rewound),
        rows=next((each.saved for each in turn.entries if isinstance(each, RowProgress)), {}),
        effects=effects_of(turn),
        out_of_date=tuple(turn.reasons_out_of_date),
        changed_since=tuple(each.clause for each in turn.later_changes if not each.outdates),
    )
    return to_metadata(replace(PATHS.store(record), asked=turn.asked))


def asked_of(record: TurnRecord) -> Json:
    """Returns what an output keeps of its journal's record, so that it can stand in for that."""
    if record.is_migrated or not record.date:
        return {}
    head = codec.encode(replace(record, stamp=record.key.partition(".")[2]))[0]
    kept = {key: value for key, value in head.items() if key not in _ONLY_FOR_A_JOURNAL}
    return kept | {"stop": str(record.stop_reason)}


def _as_it_first_ended(entry: Entry) -> Entry:
    """The output may be of a replay that did not get as far as this code."""
    if isinstance(entry, ToolCall) and entry.ran:
        return replace(entry, status=ToolStatus.COMPLETED if entry.ran.ok else ToolStatus.FAILED)
    return entry


def as_recorded(turn: TurnRecord, paths: PortablePaths) -> TurnRecord | None:
    """Returns a saved turn as a journal would hold it, or None if it never gave an answer."""
    asked = turn.asked
    turn = paths.store(PATHS.restore(turn))
    turn = replace(turn, entries=tuple(map(_as_it_first_ended, turn.entries)))
    left = Effects(variables=turn.effects.variables if turn.was_rewound else ())
    if asked:
        recorded = codec.decode([asked, asked])
        return replace(recorded, entries=turn.entries, was_rewound=turn.was_rewound, effects=left)
    if turn.stop_reason in (StopReason.CANCELLED, StopReason.ERROR):
        return None
    query = replace(turn.query, prompt=turn.query.prompt.replace("\r\n", "\n").strip())
    return replace(turn, id="", query=query, effects=left, is_migrated=True)


def to_metadata(record: TurnRecord) -> Json:
    lines = codec.map_text(codec.encode_briefly(record), str)  # Enums become plain strings.
    saved: Json = {"version": VERSION, "lines": lines}
    if record.asked:
        saved["asked"] = record.asked
    if record.rows:
        saved["rows"] = record.rows
    if record.value_literal:
        saved["value"] = {"literal": record.value_literal}
    elif record.value_json:
        saved["value"] = {"json": record.value_json}
    if record.was_rewound:
        saved["rewound"] = True
    if effects := record.effects.to_json():
        saved["effects"] = effects
    if record.out_of_date:
        saved["out_of_date"] = list(record.out_of_date)
    if record.changed_since:
        saved["changed_since"] = list(record.changed_since)
    return saved


def from_metadata(saved: Json) -> list[TurnRecord]:
    """Returns the turn in an output's metadata, or the several in the summary of a loop."""
    if saved.get("version", VERSION) != VERSION:
        raise UsageError("This notebook was saved by a later release. Upgrade acp-notebook.")
    return [
        replace(
            codec.decode(lines),
            value_literal=as_text(dig(turn, "value", "literal")),
            value_json=as_text(dig(turn, "value", "json")),
            asked=as_dict(turn.get("asked")),
            rows=as_dict(turn.get("rows")),
            was_rewound=bool(turn.get("rewound")),
            effects=effects_from(as_dict(turn.get("effects"))),
            out_of_date=tuple(map(as_text, as_list(turn.get("out_of_date")))),
            changed_since=tuple(map(as_text, as_list(turn.get("changed_since")))),
        )
        for turn in as_dicts(saved.get("turns", [saved]))
        if (lines := as_dicts(turn.get("lines")))
    ]
