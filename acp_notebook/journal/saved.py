"""A turn as it is saved in its output's metadata, for `verify` and `export`."""

from __future__ import annotations

import ast
import json
from typing import Any

from acp_notebook.journal.codec import PortablePaths, to_lines
from acp_notebook.notebooks.reading import VERSION
from acp_notebook.shapes import Json, dig
from acp_notebook.transcript.states import Kind, Role, StopReason
from acp_notebook.transcript.turn import Transcript

_DOES_NOTHING = (Kind.READ, Kind.SEARCH, Kind.THINK, Kind.SWITCH_MODE)


def _essence(line: Json) -> Json | None:
    """Returns what a replay or an export needs of a line. The output itself shows the rest."""
    if "tool" not in line:
        is_answer = line.get("message") == Role.AGENT and not line.get("source")
        return line if is_answer or line.get("again") else None
    kind = dig(line, "action", "kind") or line.get("kind")
    was_refused = any(each["outcome"] != "allowed" for each in line.get("decisions", []))
    if was_refused or kind in _DOES_NOTHING:
        return None
    return {key: line[key] for key in ("tool", "kind", "status", "action", "ran") if key in line}


def _value_of(value: Any) -> Json:
    """Returns the value as a Python literal if it is one, and otherwise as JSON."""
    from pydantic_core import to_jsonable_python

    try:
        same = ast.literal_eval(repr(value))
        if type(same) is type(value) and same == value:
            return {"literal": repr(value)}
    except (ValueError, SyntaxError):
        pass  # It holds an instance of a class.
    return {"json": json.dumps(to_jsonable_python(value, fallback=repr))}


def to_save(turn: Transcript) -> Json:
    """Returns lines like those of a journal, with the turn's value."""
    paths = PortablePaths("")
    lines = turn.record[1:-1] if turn.record else to_lines(turn.entries, turn.runs)
    kept = [essence for line in lines if (essence := _essence(line))]
    head = {"turn": "saved", "prompt": turn.prompt, "agent": turn.agent, "date": ""}
    end = {"end": "saved", "stop": str(turn.stop_reason or StopReason.END_TURN)}
    saved: Json = {"version": VERSION, "lines": [head, *kept, end]}
    if turn.value is not None:
        saved["value"] = _value_of(turn.value)
    if turn.changes.rewound:
        saved["rewound"] = True
    return dict(paths.stored(saved))
