"""The kernel code of a recorded turn, and where each piece belongs when it is run again."""

from __future__ import annotations

from dataclasses import dataclass, replace

from acp_notebook.shapes import Json, as_dict, as_number, as_text, dig
from acp_notebook.transcript.states import Kind


@dataclass(frozen=True)
class RecordedRun:
    """Kernel code that ran, and how it ended."""

    line: int
    """Which of the turn's lines it is."""
    code: str
    ok: bool
    was_stopped: bool
    error: str
    """The exception's type and line. Format 1 does not have it."""
    traceback: str
    completed: int | None
    """How many statements ran, if the one that failed is known to have done nothing."""
    only_looked: bool
    cell_id: str
    """The cell that holds it. That cell runs it, so a replay does not."""
    follows: tuple[str, str] | None = None
    """The id and the source of the last cell under the prompt that ran before it."""


def _read(number: int, line: Json) -> RecordedRun:
    ran = as_dict(line["ran"])
    completed = as_number(ran.get("completed"))
    return RecordedRun(
        number,
        as_text(dig(line, "action", "code")),
        bool(ran.get("ok")),
        bool(ran.get("stopped")),
        as_text(ran.get("error")),
        as_text(ran.get("traceback")),
        None if completed is None else int(completed),
        bool(ran.get("looked")),
        as_text(ran.get("cell")),
    )


def recorded_runs(lines: list[Json]) -> list[RecordedRun]:
    """Returns the runs in a turn's lines, in the order in which they ran."""
    found = [
        _read(number, line)
        for number, line in enumerate(lines)
        if line.get("ran") and dig(line, "action", "kind") == Kind.KERNEL
    ]
    found.sort(key=lambda run: as_number(dig(lines[run.line], "ran", "order")) or 0)
    final_sources = {run.cell_id: run.code for run in found}
    runs = []
    follows = None
    for run in found:
        runs.append(replace(run, follows=follows))
        if run.cell_id and not dig(lines[run.line], "ran", "above"):
            follows = run.cell_id, final_sources[run.cell_id]
    return runs


def with_cells(lines: list[Json], cell_ids: dict[int, str]) -> list[Json]:
    """Returns the lines with the cell that each run is in now. `cell_ids` goes by their order."""
    return [
        line | {"ran": line["ran"] | {"cell": cell_ids[order]}} if order in cell_ids else line
        for line in lines
        for order in [dig(line, "ran", "order")]
    ]
