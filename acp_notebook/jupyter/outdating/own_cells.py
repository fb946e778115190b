"""Compares what the cells that hold a turn's code show with what the agent saw."""

from __future__ import annotations

from dataclasses import dataclass

from acp_notebook.shapes import clip, one_line
from acp_notebook.transcript.showing import Showing, what_differs, what_is_missing
from acp_notebook.transcript.tool_calls import Shown
from acp_notebook.transcript.turn import Transcript


@dataclass(frozen=True, eq=False)
class Piece:
    """A piece of the turn's code that a cell holds."""

    cell_id: str
    code: str
    shown: Shown | None
    is_above: bool = False


def _masked(source: str) -> str:
    """Returns a cell's source in the form that a record has."""
    return clip(source, len(source) * 100).strip()


def _difference(piece: Piece, source: str, now: Shown) -> str:
    code = piece.code.strip()
    if piece.shown is None:
        return ""
    if source == code:
        return what_differs(piece.shown, now)
    if source in code:  # The cell was split, and the rest of the output is in the next one.
        return ""
    # The cell was merged or edited. Only its last expression is displayed.
    return what_is_missing(piece.shown, now, with_result=source.endswith(code.split("\n")[-1]))


class OwnCells:
    """The cells of one finished turn. Use it on the main thread."""

    def __init__(self, turn: Transcript) -> None:
        self._turn = turn
        self._replayed = [
            Piece(call.holder.cell_id, call.action.code, call.ran.shown, call.holder.is_above)
            for call in turn.tool_calls
            if call.holder and call.ran and call.action
        ]
        self.awaited = self._replayed[:]
        """The code that a replay has left to a cell, which has not run since."""
        self.of_the_replay: dict[str, str] = {}
        """By cell, a difference that showed when it first ran after the replay."""
        self.later: dict[str, str] = {}
        """By cell, any other difference."""

    @property
    def holds_code(self) -> bool:
        return bool(self._replayed or self._turn.runs)

    def _pieces_in(self, cell_id: str, source: str) -> list[Piece]:
        # A run can be put in a cell at any time, with "Keep as cells".
        runs = (run for run in self._turn.runs if run.cell_id == cell_id)
        pieces = [each for each in self._replayed if each.cell_id == cell_id]
        pieces += (Piece(cell_id, run.action.code, run.shown) for run in runs)
        if not (cell_id and pieces):
            source = _masked(source) if self.awaited else ""
            return [each for each in self.awaited if each.code.strip() == source][-1:]
        source = _masked(source)
        # The agent may have run the cell several times, and edited it between them.
        latest = {each.code.strip(): each for each in pieces}
        if source in latest:
            return [latest[source]]
        return [each for code, each in latest.items() if code in source] or pieces[-1:]

    def note_run(self, cell_id: str, showing: Showing) -> bool:
        """Compares a cell that has run, if it is the turn's. Says whether the replay awaited it."""
        if not (pieces := self._pieces_in(cell_id, showing.code)):
            return False
        key = pieces[0].cell_id
        was_awaited = any(each.cell_id == key for each in self.awaited)
        self.awaited = [each for each in self.awaited if each.cell_id != key]
        source = _masked(showing.code)
        now = showing.shown()
        found = (_difference(each, source, now) for each in pieces)
        differences = self.of_the_replay if was_awaited or key in self.of_the_replay else self.later
        if difference := next(filter(None, found), ""):
            differences[key] = f'its cell "{one_line(source, 30)}" {difference}'
        else:
            differences.pop(key, None)
        return was_awaited
