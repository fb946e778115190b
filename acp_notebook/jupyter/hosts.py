"""The places that a turn can be shown in: a script, terminal IPython, or a kernel."""

from __future__ import annotations

import getpass
import json
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from acp_notebook.capabilities.mainthread import free_import_lock, main_thread, on_main_thread
from acp_notebook.client import runtime
from acp_notebook.client.host import Host
from acp_notebook.client.turn import Control
from acp_notebook.jupyter.cell import CellView
from acp_notebook.jupyter.console import Console
from acp_notebook.jupyter.executor import Executor
from acp_notebook.jupyter.fronts import Seat, ShellFront, notebook_file
from acp_notebook.jupyter.history import History
from acp_notebook.jupyter.link import Link
from acp_notebook.jupyter.outputs import Slot
from acp_notebook.jupyter.state import state_of
from acp_notebook.jupyter.statusbar import StatusBar
from acp_notebook.jupyter.tap import Origin, Tap
from acp_notebook.shapes import as_dicts, as_text, dig
from acp_notebook.transcript.entries import Entry
from acp_notebook.transcript.turn import Transcript
from acp_notebook.views.fragments import plain


class ScriptHost(Host):
    """Prints nothing but questions, and what was rejected for want of anyone to ask."""

    def has_terminal(self) -> bool:
        return sys.stdin is not None and not sys.stdin.closed and sys.stdin.isatty()

    def _attended(self) -> bool:
        return self.has_terminal()

    def ask(self, prompt: str, *, secret: bool = False) -> str | None:
        try:
            return (getpass.getpass if secret else input)(prompt) if self._attended() else None
        except EOFError:
            return None

    def _can_ask(self, control: Control) -> bool:
        return self._attended() and on_main_thread() and not control.background

    def _writer(self) -> Callable[[str], None] | None:
        return None

    def watch(self, turn: Transcript, control: Control) -> Callable[[], None]:
        control.desk.attended, write = self._can_ask(control), self._writer()

        def report_rejections(entry: Entry | None) -> None:
            if turn.done:
                turn.listeners = [each for each in turn.listeners if each is not report_rejections]
                for call in turn.tool_calls:
                    for note in (q.note for q in call.questions if "nobody" in q.note):
                        print(plain(f"acp-notebook: {call.title[:200]}: {note}"), file=sys.stderr)

        def start() -> None:
            if write or control.desk.attended:
                turn.listeners.append(Console(turn, control, write, local=True).changed)
            if not write:
                turn.listeners.append(report_rejections)

        return start


class ShellHost(ScriptHost):
    """Terminal IPython."""

    def __init__(self, shell: Any, history: History) -> None:
        self.shell, self._history = shell, history
        self.kernel = Executor(shell, history)
        shell.events.register("post_run_cell", lambda result: free_import_lock())
        shell.events.register("post_run_cell", lambda result: self._between_cells())

    def _between_cells(self) -> None:
        """Background turns use the kernel here."""
        main_thread.drain()

    def _writer(self) -> Callable[[str], None]:
        # Bound now, so that the agent's own code, which patches the stream, cannot capture it.
        write, flush = sys.stdout.write, sys.stdout.flush

        def print_now(text: str) -> None:
            write(text)
            flush()

        return print_now

    def watch(self, turn: Transcript, control: Control) -> Callable[[], None]:
        cell = self._history.running
        control.in_its_cell = lambda: self._history.running is cell
        return self._view(turn, control)

    def _view(self, turn: Transcript, control: Control) -> Callable[[], None]:
        control.front = ShellFront(self.shell, control, attended=self._attended())
        return super().watch(turn, control)

    def status_rows(self) -> list[list[str]]:
        """What `%acp status` says about the front end."""
        return []

    def display(self) -> Callable[[Mapping[str, object], bool], None]:
        """A place for one output. The flag says that it is final, and not just progress."""
        return lambda data, final: print(data["text/plain"], flush=True)


def _why_no_extension(*, tapped: bool) -> str:
    from jupyter_core.paths import jupyter_path

    if not any(Path(path, "acp-notebook").is_dir() for path in jupyter_path("labextensions")):
        return (
            "not installed: acp-notebook was built without it. To get it, install a wheel, "
            "or install again with Node 20.19 or later on PATH."
        )
    if not tapped:
        return "not active: this version of ipykernel cannot take its messages."
    return (
        "not active in this front end. It needs JupyterLab 4 or Notebook 7, with the same version "
        "of acp-notebook in the server's environment, and a page loaded since that was installed."
    )


class KernelHost(ShellHost):
    def __init__(self, shell: Any, history: History) -> None:
        super().__init__(shell, history)
        self.tap = Tap(shell.kernel)
        main_thread.wakers.append(self._between_cells)
        self._link = Link(self.tap)
        self._bar = StatusBar(self._link, lambda: state_of(shell).current)
        shell.events.register("post_run_cell", lambda result: self._greet())
        self._greet()

    def _greet(self) -> str:
        """Sends the status if a notebook has run this cell, and returns that front end's id."""
        origin = Origin(self.shell.kernel)
        if origin.attended and origin.cell_id:
            runtime.soon(self._bar.greet, origin.client)
        return origin.client

    def status_rows(self) -> list[list[str]]:
        client = self._greet()
        if runtime.block(lambda: self._link.has_extension(client, patience=2)):
            return [["Extension", "active"]]
        return [["Extension", _why_no_extension(tapped=self.tap.installed)]]

    def _between_cells(self) -> None:
        if main_thread.busy:
            self.tap.call_soon(lambda: None if self._history.running else main_thread.drain())

    def has_terminal(self) -> bool:
        return False

    def _attended(self) -> bool:
        return Origin(self.shell.kernel).attended

    def running_cell(self) -> tuple[str, object]:
        return Origin(self.shell.kernel).cell_id, self._history.running

    def saved_cells(self) -> list[str] | None:
        if (path := notebook_file(self.shell)) is None:
            return None
        try:
            notebook = json.loads(path.read_bytes())
        except (OSError, ValueError):
            return None
        return [as_text(cell.get("id")) for cell in as_dicts(dig(notebook, "cells"))]

    def slot(self) -> Slot:
        return Slot(Origin(self.shell.kernel))

    def _view(self, turn: Transcript, control: Control) -> Callable[[], None]:
        slot = self.slot()
        control.front = seat = Seat(self.shell, self._link, slot.origin, turn, control)
        view = CellView(seat, slot, self.tap, alone=control.alone, ask=self._can_ask(control))

        def start() -> None:
            view.start()
            if slot.origin.attended and slot.origin.cell_id:
                self._bar.follow(seat)

        return start

    def display(self) -> Callable[[Mapping[str, object], bool], None]:
        slot = self.slot()

        def show(data: Mapping[str, object], final: bool) -> None:
            if final and not slot.origin.cell_id:  # A console ignores updates.
                slot.again(data, alone=False)
            elif final or slot.origin.attended:
                slot.show(data)

        return show
