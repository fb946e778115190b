"""The terminals that an actor has open, each with its command and the end of its output."""

from __future__ import annotations

import asyncio
import codecs
import contextlib
from collections.abc import Callable, Coroutine, Iterator
from pathlib import Path
from typing import Any

from acp_notebook import limits
from acp_notebook.errors import RpcError, invalid
from acp_notebook.masking import MaskedStream, secrets
from acp_notebook.shapes import CUT_MARGIN
from acp_notebook.transcript.bundles import text_of
from acp_notebook.transcript.requests import TerminalOutput
from acp_notebook.transcript.screen import as_shown, with_repeats_counted
from acp_notebook.transcript.tool_calls import Display, ExitStatus, Failure, ToolCall, output_text
from acp_notebook.wire.process import Process
from acp_notebook.workspace.results import Event

_KILL_SECONDS = 3
"""How long a kill waits for the command to end."""


class Terminal:
    """One command, and the end of its output, which the agent can ask for."""

    def __init__(self, output_bytes: int | None, show: Callable[[Event], None]) -> None:
        """`show` is given all of the output, for the user."""
        wanted = limits.TERMINAL_BYTES if output_bytes is None else output_bytes
        self._limit = min(wanted, limits.TERMINAL_BYTES_AT_MOST)
        self._show = show
        self._kept = bytearray()
        self._was_cut = False
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.process: Process | None = None
        """None for code in the kernel."""
        self.task: asyncio.Task[ExitStatus] | None = None
        """Sees the command to its end. It is set before the agent hears of the terminal."""

    async def spawn(self, command: str | list[str], env: dict[str, str], cwd: Path) -> None:
        process = Process(self.on_data)
        await process.start(command, env, cwd, terminal=True)
        self.process = process

    def follow(self, to_the_end: Coroutine[Any, Any, ExitStatus]) -> None:
        self.task = asyncio.create_task(to_the_end)

    def on_data(self, fd: int, data: bytes) -> None:
        self.on_event(self._decoder.decode(data))

    def on_event(self, event: Event) -> None:
        self._show(event)
        if isinstance(event, Display):
            self._keep(f"{text_of(event.for_the_agent or event.data)}\n")
        elif isinstance(event, Failure):
            self._keep(output_text(event))
        elif isinstance(event, str):
            self._keep(event)

    def _keep(self, text: str) -> None:
        self._kept += text.encode(errors="replace")
        needed = self._limit + CUT_MARGIN
        if len(self._kept) > 2 * needed:
            del self._kept[:-needed]
            self._was_cut = True

    def output(self) -> TerminalOutput:
        """Returns the end of the output so far as the user sees it, with its secrets masked."""
        assert self.task
        shown = with_repeats_counted(as_shown(self._kept.decode(errors="ignore")))
        masked = secrets.mask_source(shown)
        data = MaskedStream().feed(masked, last=self.task.done()).encode()
        excess = max(0, len(data) - self._limit)
        # All of it is valid UTF-8, so what `ignore` drops is the character that was cut.
        text = data[excess:].decode(errors="ignore")
        status = self.task.result() if self.task.done() else None
        return TerminalOutput(text, self._was_cut or excess > 0, status)

    async def wait(self) -> ExitStatus:
        """Waits for the command to end. Cancelling the wait leaves the command running."""
        assert self.task
        return await asyncio.shield(self.task)

    async def kill(self) -> None:
        """Ends the command and all that it started. Its output can still be read."""
        assert self.task
        if self.process:
            await self.process.end()
        else:
            await asyncio.sleep(0)  # A task that has not begun cannot report that it was stopped.
            self.task.cancel()
        await asyncio.wait([self.task], timeout=_KILL_SECONDS)


class Terminals:
    """One actor's open terminals, by id. They outlast the activities that started them."""

    def __init__(self) -> None:
        self.shown_in: dict[str, ToolCall] = {}
        """The tool call that shows each."""
        self._open: dict[str, Terminal] = {}
        self._starting = 0

    @contextlib.contextmanager
    def starting(self) -> Iterator[None]:
        """Holds a place for a terminal while the user is asked about it."""
        if len(self._open) + self._starting >= limits.TERMINALS:
            raise invalid(f"{limits.TERMINALS} terminals are open already. Release one first.")
        self._starting += 1
        try:
            yield
        finally:
            self._starting -= 1

    def add(self, id: str, terminal: Terminal) -> None:
        self._open[id] = terminal

    def find(self, id: str) -> Terminal:
        """Returns an open terminal, or raises the error for the agent."""
        if id not in self._open:
            raise RpcError(RpcError.NOT_FOUND, f"There is no terminal {id!r}, or it was released.")
        return self._open[id]

    async def release(self, id: str) -> None:
        """Ends a terminal's command, and forgets its id."""
        await self.find(id).kill()
        self._open.pop(id, None)

    def forget_released(self) -> None:
        """Forgets which calls showed the terminals that have been released."""
        for id in self.shown_in.keys() - self._open.keys():
            del self.shown_in[id]

    async def close(self) -> None:
        """Ends the commands of all of them."""
        terminals = self._open
        self._open = {}
        await asyncio.gather(*(terminal.kill() for terminal in terminals.values()))
