"""Converts between a `TurnRecord` and its JSON lines. docs/reference.md describes the format.

Decoding accepts any JSON, since people edit and merge these files: a field of the wrong type
reads as empty. `capturing.py` decides what is left out of a record, and this module only spells it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, fields, replace
from typing import Any

from acp_notebook.records.effects import Effects
from acp_notebook.records.record import FORMAT, Attached, Query, TurnRecord
from acp_notebook.shapes import Json, as_dict, as_dicts, as_list, as_number, as_text
from acp_notebook.transcript.entries import (
    AskedAgain,
    Compaction,
    Entry,
    Form,
    Media,
    Message,
    Notice,
    Plan,
    Subagent,
)
from acp_notebook.transcript.questions import Question
from acp_notebook.transcript.states import (
    FormOutcome,
    Kind,
    Outcome,
    Role,
    Severity,
    StopReason,
    ToolStatus,
)
from acp_notebook.transcript.tool_calls import (
    Action,
    RunOutcome,
    Shown,
    Stream,
    ToolCall,
    Unsaved,
    output_text,
)
from acp_notebook.transcript.turn import Usage

LINES: dict[str, dict[str, type]] = {
    "turn": {"turn": str, "prompt": str, "agent": str, "date": str},
    "message": {"message": str, "text": str},
    "media": {"media": dict},
    "plan": {"plan": list},
    "notice": {"notice": str, "title": str},
    "compaction": {"compaction": str},
    "subagent": {"subagent": str},
    "form": {"form": str},
    "tool": {"tool": str},
    "end": {"end": str, "stop": str},
    "row": {"row": str, "text": str},
}
"""The fields that each kind of line must have."""


def kind_of(line: Json) -> str:
    """Returns the key that names the line's kind. We write it first, but nbformat sorts keys."""
    return next((key for key in line if key in LINES), "")


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """Returns a copy of a JSON value, with `change` applied to each string."""
    if isinstance(value, dict):
        return {key: map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def with_text(record: TurnRecord, change: Callable[[str], str]) -> TurnRecord:
    """Returns a deep copy of the record, with `change` applied to each string."""
    return replace(
        decode(map_text(encode(record), change)),
        is_migrated=record.is_migrated,
        value_literal=change(record.value_literal),
        value_json=change(record.value_json),
        rows=record.rows,
        effects=record.effects.with_text(change),
        out_of_date=tuple(map(change, record.out_of_date)),
        changed_since=tuple(map(change, record.changed_since)),
    )


def _without_empty(line: Json) -> Json:
    needed = LINES.get(kind_of(line), {})
    return {key: value for key, value in line.items() if value or key in needed}


def _encode_shown(shown: Shown) -> Json:
    texts = {"digest": shown.digest, "start": shown.start, "cut": shown.is_cut}
    pictures = {"figures": shown.figures, "renderer": shown.renderer}
    return _without_empty(texts | {"result": shown.result_lines, "error": shown.error} | pictures)


def _encode_outcome(outcome: RunOutcome) -> Json:
    ran: Json = {"order": outcome.order, "ok": outcome.ok}
    if outcome.error:
        ran["error"] = outcome.error
    if outcome.completed is not None:
        ran |= {"completed": outcome.completed, "traceback": outcome.traceback}
    marks = {
        "stopped": outcome.was_stopped,
        "looked": outcome.only_looked,
        "cell": outcome.cell_id,
        "above": outcome.is_above,
        "replaced": outcome.was_replaced,
        "shown": outcome.shown and _encode_shown(outcome.shown),
    }
    return ran | _without_empty(marks)


def _encode_call(call: ToolCall) -> Json:
    action = call.action
    action_fields = ("kind", "title", "code", "language", "path", "in_a_cell", "variable", "wrote")
    return {
        "tool": call.title,
        "id": call.id,
        "name": call.name,
        "kind": call.kind,
        "status": call.status,
        "action": action and _without_empty({key: getattr(action, key) for key in action_fields}),
        "ran": call.ran and _encode_outcome(call.ran),
        "decisions": [
            {"kind": q.kind, "outcome": q.outcome or Outcome.CANCELLED, "note": q.note}
            for q in call.questions
        ],
        "locations": call.locations,
        "input": None if action and action.kind == Kind.KERNEL else call.raw_input,
        "content": call.content,
        "output": "".join(map(output_text, call.outputs)),
        "unsaved": call.unsaved and asdict(call.unsaved),
        "result": call.raw_output,
        "exit": call.exit,
    }


def _encode_entry(entry: Entry) -> Json:
    match entry:
        case Message():
            return {"message": entry.role, "text": entry.text}
        case ToolCall():
            return _encode_call(entry)
        case Media():
            return {"media": entry.block}
        case Plan():
            return {"plan": entry.items, "markdown": entry.markdown}
        case Notice():
            notice = {"notice": entry.severity, "title": entry.title, "detail": entry.detail}
            return notice | {"again": isinstance(entry, AskedAgain)}
        case Compaction():
            summary = "".join(entry.summary)
            return {"compaction": entry.status, "text": summary, "error": entry.error}
        case Subagent():
            return {"subagent": entry.title, "detail": entry.description, "state": entry.state}
        case Form():
            outcome = entry.outcome or FormOutcome.CANCEL
            return {"form": entry.message, "url": entry.url, "outcome": outcome, "note": entry.note}
    raise TypeError(f"A record cannot hold a {type(entry).__name__}.")


def encode(record: TurnRecord) -> list[Json]:
    """Returns the record's `turn` line, a line for each entry, and its `end` line."""
    query = record.query
    head = _without_empty(
        {
            "turn": record.id,
            "prompt": query.prompt,
            "agent": query.agent,
            "format": FORMAT,
            "attached": [
                {"name": each.name, "digest": each.digest, "table": each.is_table}
                for each in query.attached
            ],
            "schema": query.schema,
            "options": [list(pair) for pair in query.options],
            "unmasked": query.unmasked,
            "before": record.before,
            "after": record.after,
            "cell": record.cell,
            "repeat": record.repeat,
            "stamp": record.stamp,
            "rewound": record.was_rewound,
            "left": list(record.effects.variables) if record.was_rewound else [],
            "masked": list(record.masked),
            "date": record.date,
            "by": record.agent_title,
            "labels": list(record.labels),
            "session": record.session,
            "prompts": record.prompts_sent,
            "settable": list(record.option_names),
        }
    )
    if record.earlier is not None:
        head["earlier"] = list(record.earlier)
    if record.above != record.before:
        head["above"] = record.above
    entries = [_without_empty(_encode_entry(e) | {"source": e.source}) for e in record.entries]
    usage = {name: value for name, value in vars(record.usage).items() if value is not None}
    end = {"end": record.id, "stop": record.stop_reason, "seconds": record.seconds}
    return [head, *entries, end | {"usage": usage, "title": record.title}]


def encode_briefly(record: TurnRecord) -> list[Json]:
    """Returns the lines for a saved output, whose first and last have only the required fields."""
    head, *entries, end = encode(record)
    return [{key: head[key] for key in LINES["turn"]}, *entries, {k: end[k] for k in LINES["end"]}]


class _Fields:
    """Reads the fields of one JSON object by their type."""

    def __init__(self, value: Any) -> None:
        self.get = as_dict(value).get

    def text(self, key: str) -> str:
        return as_text(self.get(key))

    def texts(self, key: str) -> tuple[str, ...]:
        return tuple(map(as_text, as_list(self.get(key))))

    def integer(self, key: str) -> int:
        return int(as_number(self.get(key)) or 0)

    def objects(self, key: str) -> list[_Fields]:
        return [_Fields(each) for each in as_dicts(self.get(key))]


def _decode_shown(shown: _Fields) -> Shown | None:
    names = ("digest", "start", "error", "figures", "renderer")
    digest, start, error, figures, renderer = map(shown.text, names)
    is_cut = bool(shown.get("cut"))
    found = Shown(digest, start, is_cut, shown.integer("result"), error, figures, renderer)
    return found if digest else None


def _decode_outcome(ran: _Fields) -> RunOutcome:
    return RunOutcome(
        order=ran.integer("order"),
        ok=bool(ran.get("ok")),
        was_stopped=bool(ran.get("stopped")),
        error=ran.text("error"),
        completed=None if as_number(ran.get("completed")) is None else ran.integer("completed"),
        traceback=ran.text("traceback"),
        only_looked=bool(ran.get("looked")),
        cell_id=ran.text("cell"),
        is_above=bool(ran.get("above")),
        was_replaced=bool(ran.get("replaced")),
        shown=_decode_shown(_Fields(ran.get("shown"))),
    )


def _decode_action(action: _Fields) -> Action:
    texts = map(action.text, ("title", "code", "language", "path"))
    title, code, language, path = texts
    kind = Kind.read(action.text("kind"))
    if kind == Kind.EDIT and not path:  # How a cell's change was stored before it had a kind.
        kind = Kind.CELLS
    # Before this was stored, only code that ran in a cell had a title of its own.
    in_a_cell = bool(action.get("in_a_cell")) or (kind == Kind.KERNEL and "cell" in title.lower())
    variable = action.text("variable")
    return Action(
        kind,
        title,
        code,
        language,
        path,
        in_a_cell=in_a_cell,
        variable=variable,
        wrote=action.text("wrote"),
    )


def _decode_decision(decision: _Fields) -> Question:
    outcome = Outcome.read(decision.text("outcome")) or Outcome.CANCELLED
    return Question("", Kind.read(decision.text("kind")), [], outcome, decision.text("note"))


def _decode_call(line: _Fields) -> ToolCall:
    action = _decode_action(_Fields(line.get("action"))) if line.get("action") else None
    is_kernel = action and action.kind == Kind.KERNEL
    unsaved = _Fields(line.get("unsaved")) if line.get("unsaved") else None
    return ToolCall(
        line.text("id"),
        line.text("tool"),
        line.text("name"),
        Kind.read(line.text("kind")),
        ToolStatus.read(line.text("status")),
        locations=as_dicts(line.get("locations")),
        content=as_dicts(line.get("content")),
        raw_input={"code": action.code} if action and is_kernel else line.get("input"),
        raw_output=line.get("result"),
        action=action,
        ran=_decode_outcome(_Fields(line.get("ran"))) if line.get("ran") else None,
        unsaved=Unsaved(unsaved.integer("lines"), unsaved.text("digest")) if unsaved else None,
        outputs=[Stream(line.text("output"))] if line.text("output") else [],
        exit=line.text("exit"),
        questions=[_decode_decision(each) for each in line.objects("decisions")],
        source=line.text("source"),
    )


def _decode_entry(json: Json) -> Entry:
    line = _Fields(json)
    text = line.text
    source = text("source")
    match kind_of(json):
        case "message":
            return Message(Role.read(text("message")), chunks=[text("text")], source=source)
        case "media":
            return Media(as_dict(json["media"]), source=source)
        case "plan":
            return Plan(items=as_dicts(json["plan"]), markdown=text("markdown"), source=source)
        case "notice":
            notice = AskedAgain if line.get("again") else Notice
            severity = Severity.read(text("notice"))
            return notice(severity, text("title"), text("detail"), source=source)
        case "compaction":
            return Compaction("", text("compaction"), [text("text")], text("error"), source=source)
        case "subagent":
            return Subagent("", text("subagent"), text("detail"), text("state"), source=source)
        case "form":
            outcome = FormOutcome.read(text("outcome")) or FormOutcome.CANCEL
            return Form("", text("form"), {}, text("url"), outcome, "", text("note"), source=source)
    return _decode_call(line)


def _decode_query(head: _Fields) -> Query:
    attached = tuple(
        Attached(each.text("name"), each.text("digest"), bool(each.get("table")))
        for each in head.objects("attached")
    )
    pairs = map(as_list, as_list(head.get("options")))
    options = tuple((str(pair[0]), str(pair[1])) for pair in pairs if len(pair) == 2)
    agent = head.text("agent")
    prompt = head.text("prompt")
    return Query(agent, prompt, attached, head.text("schema"), options, head.text("unmasked"))


def _decode_usage(usage: _Fields) -> Usage:
    numbers = (each.name for each in fields(Usage) if each.name != "currency")
    read: Json = {name: as_number(usage.get(name)) for name in numbers}
    return Usage(**read, currency=usage.text("currency") or None)


def decode(lines: list[Json]) -> TurnRecord:
    """Reverses `encode`. Lines of an older format go through `migrations.py` first."""
    head = _Fields(lines[0])
    end = _Fields(lines[-1])
    return TurnRecord(
        id=head.text("turn"),
        query=_decode_query(head),
        entries=tuple(map(_decode_entry, lines[1:-1])),
        stop_reason=StopReason.read(end.text("stop")),
        before=head.text("before"),
        above=head.text("above" if "above" in lines[0] else "before"),
        after=head.text("after"),
        cell=head.text("cell"),
        repeat=head.integer("repeat"),
        earlier=head.texts("earlier") if "earlier" in lines[0] else None,
        stamp=head.text("stamp"),
        was_rewound=bool(head.get("rewound")),
        effects=Effects(variables=head.texts("left")),
        session=head.text("session"),
        prompts_sent=head.integer("prompts"),
        option_names=head.texts("settable"),
        date=head.text("date"),
        agent_title=head.text("by"),
        labels=head.texts("labels"),
        masked=head.texts("masked"),
        seconds=as_number(end.get("seconds")),
        usage=_decode_usage(_Fields(end.get("usage"))),
        title=end.text("title"),
    )
