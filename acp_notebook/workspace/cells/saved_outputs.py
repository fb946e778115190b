"""Reads a cell's outputs, as a notebook's file or its window holds them, for the agent."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping
from typing import Any

from acp_notebook.errors import UsageError
from acp_notebook.notebooks.reading import MARK
from acp_notebook.records.record import TurnRecord
from acp_notebook.records.saved import from_metadata
from acp_notebook.shapes import (
    Json,
    as_dict,
    as_dicts,
    as_joined,
    as_list,
    as_text,
    dig,
    first_items,
    one_line,
)
from acp_notebook.transcript.states import StopReason
from acp_notebook.transcript.tool_calls import Display, Failure, ToolCall
from acp_notebook.transcript.turn import answer_text
from acp_notebook.workspace.results import ErrorText, Event, Outputs

_BAR = re.compile(r"[^\n]*(%\||it/s|s/it)")
"""The page removes the carriage return that a redrawn bar began with."""


def _turn_text(turn: TurnRecord) -> str:
    """Returns a turn's words. What its tools printed would crowd out its conclusion."""
    notes = []
    if titles := [one_line(each.title, 60) for each in turn.entries if isinstance(each, ToolCall)]:
        notes.append(f"It did: {'; '.join(first_items(list(dict.fromkeys(titles)), 5))}.")
    if turn.stop_reason != StopReason.END_TURN:
        notes.append(f"It did not finish ({turn.stop_reason}).")
    if turn.was_rewound:
        notes.append("The user has taken back what it changed.")
    if turn.out_of_date:
        notes.append(f"It is out of date, and the user was told: {'; '.join(turn.out_of_date)}.")
    heading = " ".join(["An agent's answer.", *notes])
    return f"[{heading}]\n{answer_text(turn.entries)}"


def _event_of(output: Json) -> Event:
    with contextlib.suppress(UsageError):  # A later release wrote it.
        if turns := from_metadata(as_dict(dig(output, "metadata", MARK))):
            return Display({"text/plain": "\n".join(map(_turn_text, turns))})
    if text := as_joined(output.get("text")):
        if output.get("name") != "stderr":
            return text
        return ErrorText(f"\r{text}" if _BAR.match(text) else text)
    if traceback := "\n".join(map(as_text, as_list(output.get("traceback")))):
        return Failure(traceback)
    data = as_dict(output.get("data")).items()
    return Display(
        {mime: value if mime.endswith("json") else as_joined(value) for mime, value in data}
    )


def outputs_of(cell: Mapping[str, Any]) -> Outputs:
    outputs = Outputs()
    for output in as_dicts(cell.get("outputs")):
        outputs.add(_event_of(output))
    return outputs
