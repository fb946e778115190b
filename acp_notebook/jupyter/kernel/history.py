"""Remembers the cells that ran lately and how they failed, for the next prompt."""

from __future__ import annotations

import re
import sys
import traceback
from collections import deque
from dataclasses import dataclass
from typing import Any

from acp_notebook import limits
from acp_notebook.errors import AcpError
from acp_notebook.masking import secrets
from acp_notebook.shapes import clip, counted, well_formed

CELL_TEXT = 2000
ERROR_TEXT = 3000
_OURS = re.compile(r"\s*(%acp\b|%(re)?load_ext acp_notebook)")


@dataclass
class _Cell:
    number: int
    source: str
    error: str = ""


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
        self.running: object | None = True
        """A token for the running cell, or None between cells."""
        for source in shell.history_manager.input_hist_raw[-limits.RECENT_CELLS - 1 : -1]:
            self._add(source, None)
        if self._cells and isinstance(error := getattr(sys, "last_value", None), Exception):
            self._cells[-1].error = clip(format_error(error), 100_000)
        shell.events.register("pre_run_cell", self._before)
        shell.events.register("post_run_cell", self._after)

    def _before(self, info: object) -> None:
        self.running = object()

    def _after(self, result: Any) -> None:
        self.running = None
        if result is not None:
            self._add(result.info.raw_cell, result.error_before_exec or result.error_in_exec)

    def _add(self, source: str, error: BaseException | None) -> None:
        lines = [line for line in source.splitlines() if line.strip() and not line.startswith("#")]
        if not lines or lines[0].lstrip().startswith("%%prompt") or all(map(_OURS.match, lines)):
            return
        self._count += 1
        failed = error is not None and not isinstance(error, AcpError)
        text = clip(format_error(error), 100_000) if error is not None and failed else ""
        self._cells.append(_Cell(self._count, clip(source, 100_000), text))

    def since(self, number: int) -> tuple[str, str, int]:
        cells = [cell for cell in self._cells if cell.number > number]
        parts: list[str] = []
        for cell in reversed(cells):
            source = clip(secrets.mask_source(cell.source), CELL_TEXT)
            if sum(map(len, parts)) + len(source) > limits.RECENT_CELLS_CHARACTERS:
                break
            heading = "# Cell (failed)" if cell.error else "# Cell"
            parts.insert(0, f"{heading}\n{source}")
        if not parts:
            return "", "", self._count
        label = counted(len(parts), "recent cell")
        parts.insert(0, "For context, the notebook cells that the user ran since the last prompt:")
        if error := next((cell.error for cell in reversed(cells) if cell.error), ""):
            parts.append(f"# The last error\n{clip(secrets.mask_source(error), ERROR_TEXT)}")
            label += " and the last error"
        return well_formed("\n\n".join(parts)), label, self._count
