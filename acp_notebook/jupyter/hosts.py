"""The places that a turn can be shown in: a script, terminal IPython, or a kernel."""

from __future__ import annotations

import getpass
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from acp_notebook.client.agents import Agents
from acp_notebook.console.bar import Bar
from acp_notebook.console.console import Console
from acp_notebook.engine.control import Control
from acp_notebook.engine.host import Host, View
from acp_notebook.errors import UsageError
from acp_notebook.jupyter.display.cell import CellView
from acp_notebook.jupyter.display.folding import FoldedTurns
from acp_notebook.jupyter.display.outputs import Slot
from acp_notebook.jupyter.kernel.executor import Executor
from acp_notebook.jupyter.kernel.history import History
from acp_notebook.jupyter.kernel.idleness import Idleness
from acp_notebook.jupyter.kernel.queue import RequestQueue
from acp_notebook.jupyter.kernel.tap import Origin, Tap, keep_output_on_its_thread
from acp_notebook.jupyter.lab.front_ends import NotebookTurn, ShellFrontEnd, file_in, notebook_file
from acp_notebook.jupyter.lab.link import Link
from acp_notebook.jupyter.lab.redrawing import Drawing, Drawings
from acp_notebook.jupyter.lab.statusbar import StatusBar
from acp_notebook.jupyter.outdating.watcher import Watcher
from acp_notebook.jupyter.panel.panel import Panel
from acp_notebook.jupyter.parts import Parts
from acp_notebook.messages.front_end import FrontEnd
from acp_notebook.notebooks.saved_answers import answers_for_this_process
from acp_notebook.shapes import one_line
from acp_notebook.snapshots.tracking import free_what_the_user_replaced
from acp_notebook.threads import event_loop
from acp_notebook.threads.mainthread import free_import_lock, main_thread, on_main_thread
from acp_notebook.transcript.entries import Entry
from acp_notebook.transcript.turn import Transcript
from acp_notebook.views.fragments import plain
from acp_notebook.workspace.kernel import Kernel

if TYPE_CHECKING:
    from acp_notebook.jupyter.lending.lending import Lending


class ScriptHost(Host):
    """Prints nothing but questions, and what was rejected for want of anyone to ask."""

    def __init__(self, kernel: Kernel | None = None) -> None:
        super().__init__(kernel)
        self.saved_answers = answers_for_this_process()

    def has_terminal(self) -> bool:
        return sys.stdin is not None and not sys.stdin.closed and sys.stdin.isatty()

    def is_attended(self) -> bool:
        return self.has_terminal()

    def ask(self, prompt: str, *, secret: bool = False) -> str | None:
        try:
            return (getpass.getpass if secret else input)(prompt) if self.is_attended() else None
        except EOFError:
            return None

    def lending(self) -> Lending:
        """Returns what shares the kernel."""
        raise UsageError(
            "Only a Jupyter kernel can be shared, since an agent's code runs between its cells. "
            "Run this in a notebook."
        )

    def _can_ask(self, control: Control) -> bool:
        return on_main_thread() and not control.options.background and self.is_attended()

    def _writer(self) -> Callable[[str], None] | None:
        return None

    def watch(self, turn: Transcript, control: Control) -> View:
        if self._can_ask(control):
            control.questions.attend()
        write = None if control.options.quiet else self._writer()

        def report_rejections(entry: Entry | None) -> None:
            if turn.done:
                turn.listeners = [each for each in turn.listeners if each is not report_rejections]
                for call in turn.tool_calls:
                    for note in (q.note for q in call.questions if q.had_nobody_to_ask):
                        print(
                            plain(f"acp-notebook: {one_line(call.title)}: {note}"), file=sys.stderr
                        )

        def start() -> None:
            if control.options.is_a_batch:
                turn.listeners.append(Bar().changed)
            elif write or control.questions.attended:
                turn.listeners.append(Console(turn, control, write, local=True).changed)
            if not write:
                turn.listeners.append(report_rejections)

        return View(start)


class ShellHost(ScriptHost):
    """Terminal IPython."""

    def __init__(self, shell: Any, history: History) -> None:
        self.shell = shell
        self._history = history
        self.executor = Executor(shell, history)
        super().__init__(self.executor)
        self.agents = Agents(self)
        budget = self.workspace.budget
        shell.events.register("post_run_cell", lambda result: free_import_lock())
        shell.events.register("post_run_cell", lambda result: self._between_cells())
        shell.events.register(
            "post_run_cell", lambda _: free_what_the_user_replaced(budget, shell.user_ns)
        )

    def _between_cells(self) -> None:
        """Lets background turns use the kernel."""
        main_thread.drain()

    def _writer(self) -> Callable[[str], None]:
        # Bound now, so that the agent's own code, which patches the stream, cannot capture it.
        write = sys.stdout.write
        flush = sys.stdout.flush

        def print_now(text: str) -> None:
            write(text)
            flush()

        return print_now

    def _is_this_cell_running(self) -> Callable[[], bool]:
        cell = self._history.running
        return lambda: self._history.running is cell

    def watch(self, turn: Transcript, control: Control) -> View:
        in_its_cell = self._is_this_cell_running()
        front_end = ShellFrontEnd(self.shell, turn, in_its_cell, attended=self.is_attended())
        return View(super().watch(turn, control).start, front_end, in_its_cell)

    def front_end(self) -> FrontEnd:
        """Returns the front end that ran this cell, for a command that is no turn."""
        return ShellFrontEnd(self.shell, Transcript(), lambda: True, attended=self.is_attended())

    def asks_again(self) -> bool:
        """Says whether the "Ask again" button has run this cell."""
        return False

    def notebook_path(self) -> Path | None:
        return notebook_file(self.shell)

    def status_rows(self) -> list[list[str]]:
        """Returns what `%acp status` says about the front end."""
        return []

    def display(self) -> Callable[[Mapping[str, object], bool], None]:
        """Returns a place for one output. The flag says that it is final, and not just progress."""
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
    """A Jupyter kernel, with any front end."""

    def __init__(self, shell: Any, history: History) -> None:
        super().__init__(shell, history)
        self.tap = Tap(shell.kernel)
        keep_output_on_its_thread(shell.kernel)
        main_thread.wakers.append(self._between_cells)
        self._folded: FoldedTurns | None = None
        shell.events.register("post_run_cell", lambda result: self._end_folding())
        self._link = Link(self.tap)
        self._drawings = Drawings(self._link)
        self._client = ""
        """The window that last ran a cell."""
        shell.events.register("pre_run_cell", lambda info: self._note_use())
        self._queue = RequestQueue(shell.kernel)
        self._watcher = Watcher(shell, self.executor, self.tap.call_soon)
        self.executor.before_counting = self._queue.keep_the_running_cells_count
        self._lending: Lending | None = None
        self._bar = StatusBar(
            self._link,
            self.agents,
            lambda: history.running is not None,
            lambda: self._lending.status() if self._lending else None,
        )
        self._parts = Parts(
            shell,
            self.executor,
            self.tap,
            self._link,
            self._queue,
            Idleness(shell, self.tap, is_free=history.running is None),
            self._drawings,
            self._watcher,
            self.agents,
            self._bar,
        )
        self._panel = Panel(
            self._parts, lambda: self._lending.changing_turn if self._lending else None
        )
        shell.events.register("post_run_cell", lambda result: self._send_status())
        self._send_status()

    def _note_use(self) -> None:
        origin = Origin(self.shell.kernel)
        if origin.is_in_a_notebook:
            self._client = origin.client
            self.notebook.note_run(origin.cell_id, origin.deleted_cells)
            event_loop.soon(self._link.note_use, origin.client)

    def _send_status(self) -> str:
        """Sends the status if a notebook has run this cell, and returns that front end's id."""
        origin = Origin(self.shell.kernel)
        if origin.is_in_a_notebook:
            event_loop.soon(self._bar.announce_to, origin)
        return origin.client

    def status_rows(self) -> list[list[str]]:
        client = self._send_status()

        async def extension() -> str:
            is_active = client in self._link.windows
            return "active" if is_active else _why_no_extension(tapped=self.tap.installed)

        rows = [["Extension", event_loop.block(extension)]]
        if self._lending and self._lending.is_shared:
            rows.append(["Shared", self._lending.policy])
        return rows

    def lending(self) -> Lending:
        from acp_notebook.jupyter.lending.lending import Lending

        self._lending = self._lending or Lending(self._parts)
        self._send_status()
        return self._lending

    async def end_outside_work(self) -> None:
        if self._lending:
            self._lending.calls.require_no_call()
            await self._lending.calls.end_entry()

    def _between_cells(self) -> None:
        if main_thread.busy:
            self.tap.call_soon(lambda: None if self._history.running else main_thread.drain())

    def has_terminal(self) -> bool:
        return False

    def is_attended(self) -> bool:
        return Origin(self.shell.kernel).attended

    def running_cell(self) -> tuple[str, object]:
        return Origin(self.shell.kernel).cell_id, self._history.running

    def is_in_a_notebook(self) -> bool:
        return Origin(self.shell.kernel).is_in_a_notebook

    def notebook_path(self) -> Path | None:
        window = self._link.windows.get(self._client)
        return (window and file_in(window)) or super().notebook_path()

    def front_end(self) -> FrontEnd:
        self._send_status()
        return self._front_end(Origin(self.shell.kernel), Transcript(), Control(), lambda: True)

    def _front_end(
        self, origin: Origin, turn: Transcript, control: Control, in_its_cell: Callable[[], bool]
    ) -> NotebookTurn:
        drawing = self._drawing(origin)
        return NotebookTurn(
            self.shell, self._link, self._queue, origin, drawing, turn, control, in_its_cell
        )

    def _drawing(self, origin: Origin) -> Drawing:
        return Drawing(self._drawings, is_in_a_notebook=origin.is_in_a_notebook)

    def asks_again(self) -> bool:
        return Origin(self.shell.kernel).asks_again

    def slot(self) -> Slot:
        return Slot(Origin(self.shell.kernel))

    def _place_for(self, control: Control) -> tuple[Slot, FoldedTurns | None]:
        slot = self.slot()
        if control.options.alone or control.options.background or self._history.running is None:
            return slot, None
        self._folded = self._folded or FoldedTurns(slot.origin, self._drawing(slot.origin))
        slot, is_folded = self._folded.next_slot()
        return slot, self._folded if is_folded else None

    def _end_folding(self) -> None:
        if self._folded:
            self._folded.close()
        self._folded = None

    def watch(self, turn: Transcript, control: Control) -> View:
        slot, folding = self._place_for(control)
        view = self._view_in(slot, folding, self._is_this_cell_running(), turn, control)
        background = control.options.background
        self._watcher.follow(turn, view.front_end, is_shown=not folding, background=background)
        return view

    def _watch_follow_up(self, origin: Origin, turn: Transcript, control: Control) -> View:
        return self._view_in(Slot(origin), None, lambda: False, turn, control)

    def _view_in(
        self,
        slot: Slot,
        folding: FoldedTurns | None,
        in_its_cell: Callable[[], bool],
        turn: Transcript,
        control: Control,
    ) -> View:
        origin = slot.origin
        front_end = self._front_end(origin, turn, control, in_its_cell)
        view = CellView(front_end, slot, self.tap, folding, ask=self._can_ask(control))

        def start() -> None:
            view.start()
            if origin.is_in_a_notebook:
                self._bar.announce_to(origin)
                self._bar.follow(front_end)

        follow_up = partial(self._watch_follow_up, origin) if origin.is_in_a_notebook else None
        return View(start, front_end, in_its_cell, follow_up)

    def display(self) -> Callable[[Mapping[str, object], bool], None]:
        slot = self.slot()

        def show(data: Mapping[str, object], final: bool) -> None:
            if final and not slot.origin.cell_id:  # A console ignores updates.
                slot.show_anew(data, alone=False)
            elif final or slot.origin.attended:
                slot.show(data)

        return show
