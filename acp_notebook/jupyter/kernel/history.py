"""Remembers the cells that ran lately and how they failed, for the next prompt."""

from __future__ import annotations

import re
import traceback
from collections import deque
from dataclasses import dataclass
from typing import Any

from acp_notebook import limits
from acp_notebook.errors import AcpError
from acp_notebook.shapes import clip, counted, well_formed
from acp_notebook.workspace.kernel import RecentCells

CELL_TEXT = 2000
ERROR_TEXT = 3000
RUNS = 200
_CELL_ID = re.compile(r"[\w-]{1,64}")
_OURS = re.compile(r"\s*(%acp\b|%(re)?load_ext acp_notebook)")


def _bounded(text: str) -> str:
    """Limits what is kept of a cell. It is searched for secrets only if a prompt takes it along."""
    return clip(text, 100_000, known_only=True)


@dataclass
class _Cell:
    number: int
    source: str
    error: str = ""
    id: str = ""


def format_error(error: BaseException, *, start: str = "") -> str:
    """Returns a plain traceback without IPython's frames, or those before the file `start`."""
    frames = error.__traceback__
    while frames:
        name = frames.tb_frame.f_code.co_filename
        if name.startswith(start) and not name.endswith("interactiveshell.py"):
            break
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()


class History:
    def __init__(self, shell: Any) -> None:
        self._cells: deque[_Cell] = deque(maxlen=limits.RECENT_CELLS)
        self._count = 0
        self.runs: deque[tuple[str, bool]] = deque(maxlen=RUNS)
        """The source of each cell, ours too, and whether it succeeded. The latest is last."""
        self.running: object | None = True
        """A token for the running cell, or None between cells."""
        for source in shell.history_manager.input_hist_raw[-limits.RECENT_CELLS - 1 : -1]:
            self._add(source, None)
        if self._cells and (last := shell.last_execution_result) and not last.success:
            self._cells.pop()
            self._add_result(last)
        shell.events.register("pre_run_cell", self._before)
        shell.events.register("post_run_cell", self._after)

    def _before(self, info: object) -> None:
        self.running = object()

    def _after(self, result: Any) -> None:
        self.running = None
        if result is not None:
            self.runs.append((result.info.raw_cell[:CELL_TEXT], result.success))
            self._add_result(result)

    def _add_result(self, result: Any) -> None:
        id = getattr(result.info, "cell_id", None) or ""
        self._add(result.info.raw_cell, result.error_before_exec or result.error_in_exec, id)

    def forget(self, id: str, source: str = "") -> None:
        """Drops a cell's failure, since the cell has been run again."""
        same = (c for c in self._cells if (id and c.id == id) or c.source == source)
        for cell in [cell for cell in same if cell.error]:
            self._cells.remove(cell)

    def _add(self, source: str, error: BaseException | None, id: str = "") -> None:
        source = _bounded(source)
        self.forget(id, source)
        lines = [line for line in source.splitlines() if line.strip() and not line.startswith("#")]
        if not lines or lines[0].lstrip().startswith("%%prompt") or all(map(_OURS.match, lines)):
            return
        self._count += 1
        failed = error is not None and not isinstance(error, AcpError)
        text = _bounded(format_error(error)) if error is not None and failed else ""
        self._cells.append(_Cell(self._count, source, text, id))

    def since(self, number: int) -> RecentCells:
        cells = [cell for cell in list(self._cells) if cell.number > number]
        parts: list[str] = []
        sources: dict[str, str] = {}
        for cell in reversed(cells):
            source = clip(cell.source, CELL_TEXT)
            if sum(map(len, parts)) + len(source) > limits.RECENT_CELLS_CHARACTERS:
                break
            heading = "# Cell (failed)" if cell.error else "# Cell"
            if cell.error and _CELL_ID.fullmatch(cell.id):  # The agent can then fix it at once.
                heading += f", id {cell.id}"
                if len(cell.source) <= CELL_TEXT:
                    sources.setdefault(cell.id, cell.source)
            parts.insert(0, f"{heading}\n{source}")
        if not parts:
            return RecentCells(mark=self._count)
        label = counted(len(parts), "recent cell")
        parts.insert(0, "For context, the notebook cells that the user ran since the last prompt:")
        if failed := next((cell for cell in reversed(cells) if cell.error), None):
            after = len(cells) - 1 - cells.index(failed)
            since = f", {counted(after, 'cell')} before the end. It may have been fixed since"
            parts.append(f"# The last error{since * bool(after)}\n{clip(failed.error, ERROR_TEXT)}")
            label += " and an earlier error" if after else " and the last error"
        return RecentCells(well_formed("\n\n".join(parts)), label, self._count, sources)
