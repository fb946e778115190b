"""Keeps the files that an agent reads and writes in step with the editors that have them open.

A file gets exactly what the agent wrote, since some agents write it themselves as well. Its editor
gets that together with the user's unsaved changes.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
from dataclasses import dataclass
from pathlib import Path

from acp_notebook.capabilities import textfiles
from acp_notebook.capabilities.front import Absent, Front
from acp_notebook.capabilities.merging import merge
from acp_notebook.capabilities.textfiles import BOM, normalised
from acp_notebook.errors import RpcError
from acp_notebook.permissions.gate import Refused
from acp_notebook.shapes import as_list, as_text

_TRIES = 5


@dataclass
class Editor:
    name: str
    """Its path on the server."""
    shown: str
    saved: str
    """The text when the editor last loaded or saved it."""
    dirty: bool
    reloads: bool
    """It takes a change only by loading its file again: a notebook, or a very long text."""

    @property
    def text(self) -> str:
        return normalised(self.shown)


class Editors:
    def __init__(self) -> None:
        self._front = Front()
        self._known: dict[Path, str] = {}
        """What the agent takes each open file to say."""
        self._updating = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()

    def begin(self, front: Front) -> None:
        self._front, self._known = front, {}

    async def find(self, path: Path) -> Editor | None:
        try:
            names = as_list((await self._front.ask("documents")).get("paths"))
            root = self._front.server_root()
            for name in map(as_text, names):
                if root and Path(os.path.realpath(root / name)) == path:
                    found = await self._front.ask("document", path=name)
                    text, saved = as_text(found.get("text")), as_text(found.get("saved"))
                    flags = bool(found.get("dirty")), bool(found.get("reloads"))
                    return Editor(name, text, normalised(saved), *flags)
        except Absent:
            pass
        except Refused as error:
            raise Refused(f"{path} is open in an editor that could not be read. {error}") from None
        return None

    async def unsaved(self, path: Path) -> str | None:
        """The text to give the agent, if the file's is out of date."""
        editor = await self.find(path)
        self._known.pop(path, None)
        if editor and not editor.reloads:
            self._known[path] = editor.text
        return editor.text if editor and editor.dirty else None

    def basis(self, path: Path, editor: Editor | None, on_disk: str | None) -> str | None:
        """The editor's text that the agent has worked from, if it has."""
        if editor and normalised(on_disk or "") == editor.saved:
            return self._known.get(path)
        return None

    async def merged(self, path: Path, editor: Editor, basis: str | None, new: str) -> str:
        """What the editor should say once the file says `new`. Refuses if an edit would be lost."""
        if editor.reloads and editor.dirty:
            raise Refused(
                f"Not written: {path} is open, with unsaved changes. If it is the notebook that "
                "you work in, use edit_cell and insert_cell. Otherwise ask the user to save it."
            )
        if basis is None and not editor.dirty:
            return normalised(new)
        base = editor.saved if basis is None else basis
        text = await asyncio.to_thread(merge, base, editor.text, normalised(new))
        if text is None:
            raise Refused(
                f"Not written: the user has changed the same lines of {path} in an editor. "
                "Read it again, or ask the user to save it."
            )
        return text

    async def update(self, path: Path, basis: str | None = None) -> None:
        """Brings an editor up to date with its file.

        If that cannot be done, it keeps its text, and Jupyter asks about it at the next save.
        """
        async with self._updating:
            with contextlib.suppress(RpcError):
                for _ in range(_TRIES):  # The user may be typing.
                    if await self._try_update(path, basis):
                        return

    async def _try_update(self, path: Path, basis: str | None) -> bool:
        editor = await self.find(path)
        if editor is None or (on_disk := textfiles.read_exact(path)) is None:
            return True
        if editor.reloads:
            await self._front.ask("reload", path=editor.name)
            return True
        text, bom = await self.merged(path, editor, basis, on_disk), BOM * on_disk.startswith(BOM)
        saved = self._known[path] = normalised(on_disk)
        change = {"old": editor.shown, "text": bom + text, "saved": bom + saved}
        return bool((await self._front.ask("update", path=editor.name, **change)).get("done"))

    def update_soon(self, path: Path) -> None:
        """For a file that the agent has written by itself."""
        self._tasks.add(task := asyncio.create_task(self.update(path)))
        task.add_done_callback(self._tasks.discard)
