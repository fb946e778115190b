"""The front ends that a turn can come from: any of IPython's, or a window with the extension."""

from __future__ import annotations

import asyncio
import os
import uuid
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

from acp_notebook.capabilities.front import NO_EXTENSION, Absent, Front
from acp_notebook.client.turn import Control
from acp_notebook.jupyter.cell_kinds import as_python
from acp_notebook.jupyter.link import Link, Window
from acp_notebook.jupyter.tap import Origin
from acp_notebook.shapes import Json, as_text
from acp_notebook.transcript.turn import Transcript


def notebook_file(shell: Any) -> Path | None:
    """The notebook that VS Code or Jupyter's server started this kernel for."""
    for name in (shell.user_ns.get("__vsc_ipynb_file__"), os.environ.get("JPY_SESSION_NAME")):
        if as_text(name).endswith(".ipynb") and os.path.isfile(as_text(name)):
            return Path(as_text(name))
    return None


def root_of(window: Window) -> Path | None:
    """The server's root, which is worked out from the notebook's path unless the page knows it.

    Notebook 7 does not tell its pages, and JupyterLab's "~" need not be the kernel's.
    """
    started = Path(os.environ.get("JPY_SESSION_NAME", "")).parent
    folders = PurePosixPath(window.path).parent.parts
    above = len(started.parts) - len(folders)
    if (
        not os.path.isabs(window.root)
        and started.is_absolute()
        and started.parts[above:] == folders
    ):
        return Path(*started.parts[:above]).resolve()
    return Path(os.path.realpath(os.path.expanduser(window.root))) if window.root else None


class ShellFront(Front):
    def __init__(self, shell: Any, control: Control, *, attended: bool) -> None:
        self._shell, self.control, self._attended = shell, control, attended
        self.prompt_kernel = bool(getattr(getattr(shell, "kernel", None), "takes_prompts", False))

    def saved_notebook(self) -> Path | None:
        return notebook_file(self._shell)

    def as_python(self, code: str) -> str:
        return as_python(code) if self.prompt_kernel else code

    def offer(self, source: str) -> bool:
        # It travels with the reply of the cell that is running.
        if possible := self._attended and self.control.in_its_cell():
            self._shell.set_next_input(source)
        return possible


class Seat(ShellFront):
    """A turn's place in a notebook. If its window goes, another one of that notebook takes over."""

    def __init__(
        self, shell: Any, link: Link, origin: Origin, turn: Transcript, control: Control
    ) -> None:
        super().__init__(shell, control, attended=origin.attended)
        self._link, self.origin, self.turn = link, origin, turn
        self.id, self.cell_id, self.window = uuid.uuid4().hex, origin.cell_id, origin.client
        self.on_message: Callable[[Json], None] | None = None
        """Takes what is clicked in a window that took over. Set once there is a live view."""
        self._heirs: list[str] = []
        self._checking: asyncio.Task[str] | None = None

    async def ask(self, op: str, **args: Any) -> Json:
        if not await self._link.has_extension(self.origin.client):
            raise Absent(NO_EXTENSION)
        if not (client := await self._find()):
            raise Absent("no browser window that shows the notebook is answering")
        return await self._link.request(client, op, args)

    def server_root(self) -> Path | None:
        return root_of(self._link.windows[self.window])

    def heard_widget(self) -> None:
        self._link.stop_expecting(self.origin.client)

    def check(self) -> None:
        """Hands the turn over, if its window has gone and there is another."""
        fellows, showing = (
            self._link.fellows(self.origin.client),
            [self.origin.client, *self._heirs],
        )
        others = len(fellows) > 1 or set(fellows) - set(showing)
        if others and (self._checking is None or self._checking.done()):
            self._checking = asyncio.create_task(self._find())

    async def _find(self) -> str:
        client = await self._link.find(self.origin.client, self.window)
        self.window = client or self.window
        if self.on_message and client not in ("", self.origin.client, *self._heirs):
            self._heirs.append(client)
            self._link.send("adopt", self._adoption(), to=client)
        return client

    def _adoption(self) -> Json:
        return {
            "turn": self.id,
            "cell": self.cell_id,
            "source": self.origin.code,
            "alone": self.control.alone,
            "fallback": f"{self.turn.agent} is working.",
        }

    def patch(self, patch: Json) -> None:
        for client in self._heirs:
            self._link.send("patch", {"turn": self.id, "patch": patch}, to=client)

    def finish(self, data: Json) -> None:
        self.on_message = None
        fellows = self._link.fellows(self.origin.client)
        for client in self._heirs or ([] if self.origin.client in fellows else fellows[-1:]):
            self._link.send("finish", self._adoption() | {"data": data}, to=client)
