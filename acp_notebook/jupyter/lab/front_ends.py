"""The front ends that a turn can come from: any of IPython's, or a window with the extension."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from acp_notebook.engine.control import Control
from acp_notebook.jupyter.kernel.queue import RequestQueue
from acp_notebook.jupyter.kernel.tap import Origin
from acp_notebook.jupyter.lab.link import Link, Window
from acp_notebook.jupyter.lab.redrawing import Drawing, display_data
from acp_notebook.messages.base import Command, Output, Reply, Request
from acp_notebook.messages.canvas import CanvasMessage, Patch
from acp_notebook.messages.front_end import NO_EXTENSION, FrontEnd, NoWindow
from acp_notebook.messages.turns import AdoptTurn, FinishTurn, PatchTurn, ShowBeside, TurnPlace
from acp_notebook.notebooks.cell_kinds import as_python
from acp_notebook.records.saved import to_save
from acp_notebook.shapes import Json, as_text
from acp_notebook.transcript.turn import Transcript
from acp_notebook.views.fragments import clean


def notebook_file(shell: Any) -> Path | None:
    """Returns the notebook that VS Code or Jupyter's server started this kernel for."""
    for name in (shell.user_ns.get("__vsc_ipynb_file__"), os.environ.get("JPY_SESSION_NAME")):
        if as_text(name).endswith(".ipynb") and os.path.isfile(as_text(name)):
            return Path(as_text(name))
    return None


def root_of(window: Window) -> Path | None:
    """Returns the root folder of the Jupyter server.

    If the page gives no absolute path for it, it is worked out from the notebook's path.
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


def file_in(window: Window) -> Path | None:
    """Returns the notebook that a window shows. Unlike the kernel, it hears of a rename."""
    root = root_of(window)
    return root / window.path if root and (root / window.path).is_file() else None


class ShellFrontEnd(FrontEnd):
    """A front end without the extension. It may have a saved file, and take a next input."""

    def __init__(
        self, shell: Any, turn: Transcript, in_its_cell: Callable[[], bool], *, attended: bool
    ) -> None:
        self._shell = shell
        self.turn = turn
        self._in_its_cell = in_its_cell
        self._attended = attended
        self.prompt_kernel = bool(getattr(getattr(shell, "kernel", None), "takes_prompts", False))

    def saved_notebook(self) -> Path | None:
        return notebook_file(self._shell)

    def turn_so_far(self) -> Json:
        return to_save(self.turn)

    def as_python(self, code: str) -> str:
        return as_python(code) if self.prompt_kernel else code

    def offer(self, source: str) -> bool:
        # It travels with the reply of the cell that is running.
        if possible := self._attended and self._in_its_cell():
            self._shell.set_next_input(source)
        return possible


class LinkedFrontEnd(ShellFrontEnd):
    """The notebook that a turn was asked in, through whichever of its windows answers."""

    def __init__(
        self,
        shell: Any,
        link: Link,
        queue: RequestQueue,
        client: str,
        turn: Transcript,
        in_its_cell: Callable[[], bool] = lambda: False,
        *,
        attended: bool = True,
    ) -> None:
        super().__init__(shell, turn, in_its_cell, attended=attended)
        self._link = link
        self._queue = queue
        self.client = client
        """The window that asked."""
        self.window = client

    def saved_notebook(self) -> Path | None:
        windows = self._link.windows
        clients = [self.window, *self._link.windows_beside(self.client)]
        files = (file_in(windows[client]) for client in clients if client in windows)
        return next(filter(None, files), None) or super().saved_notebook()

    async def ask(self, request: Request[Reply]) -> Reply:
        if not self.has_extension:
            raise NoWindow(NO_EXTENSION)
        if not (client := await self._find()):
            raise NoWindow("no browser window that shows the notebook is answering")
        return await self._link.request(client, request)

    @property
    def has_extension(self) -> bool:
        return self.client in self._link.windows

    def tell(self, command: Command) -> None:
        self._link.send(command, to=self.window)

    def amend_queued(self, queued: list[str], source: str, count: int | None = None) -> None:
        for request in queued:
            self._queue.amend(request, source, count)

    def fail_queued(self, queued: list[str]) -> None:
        for request in queued:
            self._queue.fail(request)

    def server_root(self) -> Path | None:
        return root_of(self._link.windows[self.window])

    async def _find(self) -> str:
        client = await self._link.find(self.client, self._preferred_windows())
        self.window = client or self.window
        return client

    def _preferred_windows(self) -> list[str]:
        return [self.client, self._link.in_use, self.window]


class WindowInUse(LinkedFrontEnd):
    """The notebook of a turn with no prompt cell, through the window that the user works in."""

    has_prompt = False

    def _preferred_windows(self) -> list[str]:
        return [self._link.in_use, self.window]


class NotebookTurn(LinkedFrontEnd):
    """A turn's place in a notebook. If its window goes, another one of that notebook takes over."""

    is_aside = False

    def __init__(
        self,
        shell: Any,
        link: Link,
        queue: RequestQueue,
        origin: Origin,
        drawing: Drawing,
        turn: Transcript,
        control: Control,
        in_its_cell: Callable[[], bool],
    ) -> None:
        client = origin.client
        super().__init__(shell, link, queue, client, turn, in_its_cell, attended=origin.attended)
        self.origin = origin
        self.control = control
        self.has_made_cells = origin.has_made_cells
        self.drawing = drawing
        self.id = drawing.id
        self.cell_id = origin.cell_id
        self.request_id = origin.request_id
        self._on_message: Callable[[CanvasMessage], None] | None = None
        """Handles the clicks in a window that took over. Set once there is a live view."""
        self._successors: list[str] = []
        """The windows that have taken the turn over."""
        self._beside: dict[str, Output] = {}
        """The interactive outputs of its code, by their ids, until it ends."""
        self._started = time.time()
        self._checking: asyncio.Task[str] | None = None
        self._delivering: asyncio.Task[None] | None = None
        self.widget_id = ""
        """The id of the widget that shows it, once there is one."""

    def holds_up_the_queue(self) -> bool:
        return not self.control.options.background and self._in_its_cell()

    def go_live(self, widget_id: str, on_message: Callable[[CanvasMessage], None]) -> None:
        """Records that the turn has a live view, which another window can now take over."""
        self.widget_id = widget_id
        self._on_message = on_message
        self.tick()

    def on_message(self, message: CanvasMessage) -> None:
        if self._on_message:
            self._on_message(message)

    def tick(self) -> None:
        """Hands the turn over, if its window has gone and there is another."""
        windows = self._link.windows_beside(self.client)
        showing = [self.client, *self._successors]
        others = len(windows) > 1 or set(windows) - set(showing)
        if others and (self._checking is None or self._checking.done()):
            self._checking = asyncio.create_task(self._find())

    def _preferred_windows(self) -> list[str]:
        # A finished turn's cells are kept and rewound in the window in which the user asks for it.
        return [self.drawing.window_in_use, *super()._preferred_windows()]

    async def _find(self) -> str:
        client = await super()._find()
        if self._on_message and client not in ("", self.client, *self._successors):
            self._successors.append(client)
            self._link.send(AdoptTurn(self._place()), to=client)
        return client

    def _place(self) -> TurnPlace:
        return {
            "turn": self.id,
            "cell": self.cell_id,
            "source": self.origin.code,
            "started": self._started,
            "alone": self.control.options.alone,
            "fallback": f"{self.turn.agent} is working.",
            "beside": list(self._beside.values()),
        }

    def patch(self, patch: Patch) -> None:
        for client in self._successors:
            self._link.send(PatchTurn(self.id, patch), to=client)

    def show_beside(self, id: str, output: Output) -> None:
        self._beside[id] = output
        for client in self._successors:
            self._link.send(ShowBeside(self.id, output), to=client)

    def show_again(self, client: str) -> None:
        """Has a window draw the turn, after its output or its cell was removed there."""
        if self._on_message:
            if client not in self._successors:
                self._successors.append(client)
            self._link.send(AdoptTurn(self._place()), to=client)

    def finish(self, data: Json, metadata: Json) -> None:
        """Gives the final output to the windows that Jupyter itself will not give it to."""
        was_live = self._on_message is not None
        self._on_message = None
        ending = FinishTurn(self._place(), display_data(data, metadata))
        self._beside = {}
        # Jupyter sends the count and the error only to the window that ran the cell.
        for_others = replace(ending, count=self.origin.execution_count, error=self._error())
        for client in self._successors:
            self._link.send(ending if client == self.client else for_others, to=client)
        if was_live and self.has_extension:
            self._delivering = asyncio.create_task(self._deliver(for_others))

    def _error(self) -> Json | None:
        """Returns the output for the exception with which a prompt cell ends."""
        error = self.turn.error
        if error is None or self.control.options.background:
            return None
        name = type(error).__name__
        message = clean(str(error))
        traceback = [f"\x1b[31m{name}\x1b[0m: {message}"]
        return {"output_type": "error", "ename": name, "evalue": message, "traceback": traceback}

    async def _deliver(self, ending: FinishTurn) -> None:
        client = await self._link.find(self.client, (self.client, self.window))
        if not client:
            self._link.send_later(self.client, ending)
        elif client not in (self.client, *self._successors):
            self._link.send(ending, to=client)
