"""ACP over a child process's stdin and stdout, one message to a line."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from acp_notebook import limits
from acp_notebook.errors import ConnectionLost, LimitExceeded
from acp_notebook.wire.process import Process, signal_name
from acp_notebook.wire.transport import Lines, Log, Receiver


class StdioTransport:
    def __init__(self, argv: Sequence[str], env: Mapping[str, str], cwd: Path) -> None:
        self._argv = argv
        self._env = env
        self._cwd = cwd
        self._lines = Lines()
        self.log = Log()
        self.process: Process | None = None

    async def open(self, receiver: Receiver) -> None:
        self._receiver = receiver
        process = Process(self._on_data)
        await process.start(self._argv, self._env, self._cwd)
        self.process = process
        self._watcher = asyncio.create_task(self._watch(process))

    def _on_data(self, fd: int, data: bytes) -> None:
        if fd == 2:
            return self.log.feed(data)
        try:
            for line in self._lines.feed(data):
                self._receiver.received(line)
        except LimitExceeded as error:
            self._receiver.lost(error)

    async def _watch(self, process: Process) -> None:
        mute = asyncio.create_task(process.stdout_closed.wait())
        either: list[asyncio.Future[Any]] = [process.exited, mute]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        mute.cancel()
        await asyncio.wait([process.exited], timeout=1)
        self._on_data(1, b"\n")
        if not process.exited.done():
            how = "closed its output"
        elif name := signal_name(code := process.exited.result()):
            how = f"was killed by {name} (exit code {code})"
        else:
            how = f"exited with code {code}"
        self._receiver.lost(ConnectionLost(f"The agent {how}."))

    def send(self, text: str) -> None:
        assert self.process
        stdin = self.process.stdin
        if stdin.is_closing():
            return
        if stdin.get_write_buffer_size() > limits.MESSAGE_BYTES:
            unread = f"The agent left over {limits.MESSAGE_BYTES >> 20} MB of its input unread."
            return self._receiver.lost(LimitExceeded(unread))
        stdin.write(text.encode() + b"\n")

    async def close(self) -> None:
        if self.process:
            self.process.stdin.close()
            await asyncio.wait([self.process.exited], timeout=0.5)
            await self.process.end()
