"""Listens to what the user's cells show, since any of them may hold a turn's code."""

from __future__ import annotations

import sys
import threading
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

from acp_notebook.shapes import Json, as_text, dig
from acp_notebook.transcript.showing import Showing

_REMEMBERED_CELLS = 1000
_REMEMBERED_CHARACTERS = 8_000_000


class Listening:
    """Copies one cell's output into a `Showing` until it is closed. The output itself goes on."""

    def __init__(self, shell: Any, code: str) -> None:
        self.showing = Showing(code)
        self._other_threads = {each.ident for each in threading.enumerate()}
        self._other_threads.discard(threading.get_ident())
        self._is_open = True
        self._patches: list[tuple[object, str, object, object]] = []
        self._overhear(sys.stdout, "write", self._write)
        self._overhear(sys.stderr, "write", partial(self._write, is_stderr=True))
        self._overhear(shell.display_pub, "publish", self._publish)
        self._overhear(shell.display_pub, "clear_output", lambda *_, **__: self.showing.clear())
        self._overhear(shell.displayhook, "write_format_data", self._write_result)

    def _overhear(self, owner: object, name: str, hear: Callable[..., None]) -> None:
        if not (hasattr(owner, "__dict__") and hasattr(owner, name)):
            return  # The user has put an object of their own in the place of a stream.
        original = getattr(owner, name)

        def both(*args: Any, **options: Any) -> Any:
            result = original(*args, **options)
            if self._is_open and threading.get_ident() not in self._other_threads:
                hear(*args, **options)
            return result

        self._patches.append((owner, name, both, vars(owner).get(name)))
        setattr(owner, name, both)

    def _write(self, text: str = "", *_: object, is_stderr: bool = False, **__: object) -> None:
        self.showing.write(as_text(text), is_stderr=is_stderr)

    def _publish(self, data: Json, *_: object, **options: object) -> None:
        self.showing.display(data, as_text(dig(options, "transient", "display_id")))

    def _write_result(self, format_dict: Json, *_: object, **__: object) -> None:
        self.showing.display(format_dict, is_result=True)

    def close(self, error: BaseException | None) -> None:
        self._is_open = False
        if error:
            self.showing.fail("".join(traceback.format_exception_only(error)))
        for owner, name, ours, before in reversed(self._patches):
            # IPython 9 wraps `write` too, and has by now restored what was under both wrappers.
            if vars(owner).get(name) is ours and before is None:
                delattr(owner, name)
            elif vars(owner).get(name) is ours:
                setattr(owner, name, before)


class LatestOutputs:
    """What each cell showed when it last ran. A turn's cell above its prompt runs before it."""

    def __init__(self) -> None:
        self._by_cell: dict[str, Showing] = {}
        self._size = 0

    def add(self, cell_id: str, showing: Showing) -> None:
        """Where the front end gives no ids, a cell goes by its code."""
        key = cell_id or showing.code.strip()
        self._forget(key)
        self._by_cell[key] = showing
        self._size += showing.size
        while len(self._by_cell) > _REMEMBERED_CELLS or self._size > _REMEMBERED_CHARACTERS:
            self._forget(next(iter(self._by_cell)))

    def _forget(self, key: str) -> None:
        if showing := self._by_cell.pop(key, None):
            self._size -= showing.size

    def find(self, cell_id: str, code: str) -> Showing | None:
        return self._by_cell.get(cell_id) or self._by_cell.get(code.strip())
