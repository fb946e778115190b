"""Keeps the files that an agent reads and writes in step with the editors that have them open.

A file gets exactly what the agent wrote, since some agents write it themselves as well. Its editor
gets that together with the user's unsaved changes.
"""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from acp_notebook import textfiles
from acp_notebook.errors import Refused, RpcError
from acp_notebook.log import log
from acp_notebook.messages.documents import (
    IsDocumentOutdated,
    ListDocuments,
    ReadDocument,
    ReloadDocument,
    UpdateDocument,
)
from acp_notebook.messages.front_end import FrontEnd, NoWindow
from acp_notebook.spelling import real_path
from acp_notebook.textfiles import BOM, normalised
from acp_notebook.workspace.files.merging import merge

_TRIES = 5
_COMPARE_SECONDS = 2.0
"""How long the result of a command or of code waits for the browser."""
_CATCH_UP_SECONDS = 5.0
"""How long the end of a turn waits for the browser. A clash that is found later is still shown."""


class Clash(Refused):
    """The user's unsaved changes cannot be joined with the agent's."""


@dataclass
class Editor:
    """A file that is open in the front end, as it stood when we asked."""

    name: str
    """Its path on the server."""
    shown: str
    """The text in the editor, with its own BOM and line endings."""
    saved: str
    """The text when the editor last loaded or saved it."""
    dirty: bool
    """Whether the editor has unsaved changes."""
    reloads: bool
    """It takes a change only by loading its file again: a notebook, or a very long text."""

    @property
    def text(self) -> str:
        return normalised(self.shown)


class Editors:
    """The open editors, as one activity meets them."""

    def __init__(self, front_end: FrontEnd, on_clash: Callable[[Path], None]) -> None:
        """`on_clash` is given each changed file whose editor cannot take the change in."""
        self._on_clash = on_clash
        self._front_end = front_end
        self._read_unsaved: dict[Path, str] = {}
        self._known: dict[Path, str] = {}
        """What the agent takes each open file to say."""
        self._updating = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()

    def text_read_unsaved(self, path: Path) -> str | None:
        """Returns the editor's text, if that and not the file's is what the agent last read."""
        return self._read_unsaved.get(path)

    async def find(self, path: Path) -> Editor | None:
        """Returns the editor that has this file open, if there is one."""
        try:
            name = (await self._open_documents()).get(path)
            return await self._read_editor(name) if name else None
        except NoWindow:
            return None
        except Refused as error:
            raise Refused(f"{path} is open in an editor that could not be read. {error}") from None

    async def _open_documents(self) -> dict[Path, str]:
        """Returns the server's path for each real path that is open."""
        names = await self._front_end.ask(ListDocuments())
        root = self._front_end.server_root()
        return {real_path(root / name): name for name in names} if root else {}

    async def _read_editor(self, name: str) -> Editor:
        found = await self._front_end.ask(ReadDocument(name))
        return Editor(
            name=name,
            shown=found["text"],
            saved=normalised(found["saved"]),
            dirty=found["dirty"],
            reloads=found["reloads"],
        )

    async def unsaved(self, path: Path) -> str | None:
        """Returns the editor's text if it has unsaved changes, and notes that the agent read it."""
        editor = await self.find(path)
        self._known.pop(path, None)
        self._read_unsaved.pop(path, None)
        if editor and not editor.reloads:
            self._known[path] = editor.text
            if editor.dirty:
                self._read_unsaved[path] = editor.text
        return editor.text if editor and editor.dirty else None

    def basis(self, path: Path, editor: Editor | None, on_disk: str | None) -> str | None:
        """Returns the editor's text that the agent has worked from, if it has."""
        if editor and normalised(on_disk or "") == editor.saved:
            return self._known.get(path)
        return None

    async def merged(self, path: Path, editor: Editor, basis: str | None, new: str) -> str:
        """Returns the editor's text once the file says `new`. Raises Clash if one would be lost."""
        if editor.reloads and editor.dirty:
            raise Clash(
                f"Not written: {path} is open, with unsaved changes. If it is the notebook that "
                "you work in, use edit_cell and insert_cell. Otherwise ask the user to save it."
            )
        if basis is None and not editor.dirty:
            return normalised(new)
        base = editor.saved if basis is None else basis
        text = await asyncio.to_thread(merge, base, editor.text, normalised(new))
        if text is None:
            raise Clash(
                f"Not written: the user has changed the same lines of {path} in an editor. "
                "Read it again, or ask the user to save it."
            )
        return text

    async def update(self, path: Path, basis: str | None = None) -> None:
        """Brings an editor up to date with its file.

        If that cannot be done, it keeps its text, and Jupyter asks about it at the next save.
        """
        self._read_unsaved.pop(path, None)
        async with self._updating:
            try:
                if not await self._keep_trying(path, basis):
                    self._on_clash(path)
            except (RpcError, OSError) as error:
                log.warning("An editor could not be brought up to date: %s", type(error).__name__)

    async def _keep_trying(self, path: Path, basis: str | None) -> bool:
        """Returns False if the user's changes clash with the file's, or the user keeps typing."""
        with contextlib.suppress(Clash):
            for _ in range(_TRIES):
                if await self._try_update(path, basis):
                    return True
        return False

    async def _try_update(self, path: Path, basis: str | None) -> bool:
        """Returns False if the editor's text changed between our reading it and replacing it."""
        editor = await self.find(path)
        if editor is None:
            return True
        on_disk = textfiles.read_exact(path)
        if on_disk is None:
            return True
        if editor.reloads and not editor.dirty:
            await self._front_end.ask(ReloadDocument(editor.name))
            return True
        text = await self.merged(path, editor, basis, on_disk)
        bom = BOM if on_disk.startswith(BOM) else ""
        saved = normalised(on_disk)
        self._known[path] = saved
        return await self._front_end.ask(
            UpdateDocument(editor.name, old=editor.shown, text=bom + text, saved=bom + saved)
        )

    def follow(self, paths: Collection[Path]) -> None:
        """Starts to update the editors of files that have been written or put back."""

        async def update_all() -> None:
            for path in await self._open_documents():
                if path in paths:
                    await self.update(path)

        if paths:
            self._start(update_all())

    async def follow_run(self, paths: Collection[Path]) -> list[Path]:
        """Updates the editors of the files that changed while a command or code ran.

        Returns those that need no update, since they hold what their editors have saved.
        """
        saved: list[Path] = []

        async def compare() -> None:
            outdated: list[Path] = []
            for path, name in (await self._open_documents()).items():
                if path in paths and path.exists():
                    is_outdated = await self._front_end.ask(IsDocumentOutdated(name))
                    (outdated if is_outdated else saved).append(path)
            self.follow(outdated)

        if paths:
            await asyncio.wait([self._start(compare())], timeout=_COMPARE_SECONDS)
        return list(saved)

    def _start(self, work: Awaitable[None]) -> asyncio.Task[None]:
        """Does work in the background. `catch_up` waits for it."""

        async def run() -> None:
            with contextlib.suppress(Refused):  # The window is gone, or has closed the document.
                await work

        task = asyncio.create_task(run())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def catch_up(self) -> None:
        """Waits for the updates under way."""
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_CATCH_UP_SECONDS)
