"""A child process whose whole tree ends with it, and never outlives the kernel."""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from acp_notebook.proxies import with_loopback_exempt
from acp_notebook.threads.interrupting import detached

_REAPER = str(Path(__file__).with_name("reaper.py"))
_IN_UTF8 = str(Path(__file__).with_name("in_utf8.py"))
_reaper_pipes: set[int] = set()

# Its own session keeps a child out of reach of the kernel's interrupt.
_DETACHED: dict[str, Any]
if sys.platform == "win32":
    _DETACHED = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
else:
    _DETACHED = {"start_new_session": True}

    def _drop_reaper_pipes() -> None:
        """Closes a forked worker's copies of the pipes, which would keep agents alive."""
        while _reaper_pipes:
            os.close(_reaper_pipes.pop())

    os.register_at_fork(after_in_child=_drop_reaper_pipes)


def _names(program: str, env: Mapping[str, str]) -> list[str]:
    """npm puts a shell script beside each `.cmd`, which some Pythons would choose on Windows."""
    endings = env.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").lower().split(";")
    if os.name != "nt" or program.lower().endswith(tuple(filter(None, endings))):
        return [program]
    return [program + ending for ending in endings if ending]


def locate(argv: Sequence[str], env: Mapping[str, str], cwd: Path) -> list[str]:
    """`argv` with the program's full path, which is how Windows finds a `.cmd` shim."""
    program = os.path.expanduser(argv[0])
    # Given a bare name, Windows would look in the current folder first.
    folders = [str(cwd)] if os.path.dirname(program) else os.get_exec_path(env)
    names = _names(program, env)
    paths = (shutil.which(os.path.join(each or ".", name)) for each in folders for name in names)
    found = next(filter(None, paths), None)
    if found is None:
        is_a_file = os.path.dirname(program) and os.path.isfile(cwd / program)
        raise (PermissionError if is_a_file else FileNotFoundError)(argv[0])
    if found.lower().endswith((".cmd", ".bat")) and re.search(r'[&|<>^%"\n]', "".join(argv[1:])):
        raise ValueError(f'{argv[0]} is a batch file, so its arguments cannot hold & | < > ^ % "')
    return [os.path.abspath(found), *argv[1:]]


def _in_a_utf8_console(
    command: Sequence[str] | str, env: Mapping[str, str], cwd: Path
) -> list[str]:
    if not isinstance(command, str):
        line = subprocess.list2cmdline(locate(command, env, cwd))
    elif "\n" in command.strip():
        raise ValueError("cmd.exe would run only its first line. Join them with &&, or use a file")
    else:
        line = f'"{os.environ["COMSPEC"]}" /d /s /c "{command.strip()}"'
    return [sys.executable, "-I", "-S", _IN_UTF8, line]


class Process(asyncio.SubprocessProtocol):
    """Calls `on_data(fd, bytes)` with its output; `exited` holds its return code."""

    def __init__(self, on_data: Callable[[int, bytes], None]) -> None:
        self._on_data = on_data
        self._loop = asyncio.get_running_loop()
        self.exited: asyncio.Future[int] = self._loop.create_future()
        self.stdout_closed = asyncio.Event()
        self._ending: asyncio.Task[None] | None = None
        self._last_output_timer: asyncio.TimerHandle | None = None

    async def start(
        self,
        command: Sequence[str] | str,
        env: Mapping[str, str],
        cwd: Path,
        *,
        terminal: bool = False,
    ) -> None:
        """Starts the process. A string is run by the shell.

        A terminal has no stdin, and its stderr is merged into its stdout.
        """
        mark = f"ACP_NOTEBOOK_TREE_{uuid.uuid4().hex[:12].upper()}"
        env = with_loopback_exempt(env)
        options: dict[str, Any] = {"env": {**env, mark: "1"}, "cwd": cwd, **_DETACHED}
        if terminal:
            options |= {"stdin": subprocess.DEVNULL, "stderr": subprocess.STDOUT}
        if terminal and sys.platform == "win32":
            command = _in_a_utf8_console(command, env, cwd)
        if isinstance(command, str):
            bash = shutil.which("bash")
            spawn = self._loop.subprocess_shell(lambda: self, command, executable=bash, **options)
        else:
            spawn = self._loop.subprocess_exec(lambda: self, *locate(command, env, cwd), **options)
        await spawn
        self.pid = self._transport.get_pid()
        self.env = env
        detached.add(self.pid)
        watched, self._reaper_pipe = os.pipe()
        _reaper_pipes.add(self._reaper_pipe)
        try:
            self._reaper = subprocess.Popen(
                [sys.executable, "-P", _REAPER, str(self.pid), mark],
                stdin=watched,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                **_DETACHED,
            )
            detached.add(self._reaper.pid)
        finally:
            os.close(watched)

    @property
    def stdin(self) -> asyncio.WriteTransport:
        return self._transport.get_pipe_transport(0)  # type: ignore[return-value]

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        self._on_data(fd, data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.stdout_closed.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._settle()

    def process_exited(self) -> None:
        # Its last output may still be in the pipes, but a grandchild can hold them open for ever.
        self._last_output_timer = self._loop.call_later(0.2, self._settle)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        self._transport = transport

    def _settle(self) -> None:
        # A timer that is still waiting would keep this process, and its agent, in memory.
        if self._last_output_timer:
            self._last_output_timer.cancel()
        if not self.exited.done():
            self.exited.set_result(self._transport.get_returncode() or 0)

    async def end(self) -> None:
        """Ends the process and all of its descendants."""
        if self._ending is None:
            self._ending = asyncio.create_task(self._end())
        await asyncio.shield(self._ending)

    async def _end(self) -> None:
        _reaper_pipes.discard(self._reaper_pipe)
        os.close(self._reaper_pipe)
        while self._reaper.poll() is None:
            await asyncio.sleep(0.01)
        if self._reaper.returncode:
            with contextlib.suppress(ProcessLookupError):
                self._transport.kill()
        await asyncio.wait([self.exited], timeout=2)
        self._transport.close()
        detached.difference_update((self.pid, self._reaper.pid))


def signal_name(code: int) -> str | None:
    """Returns the signal that a return code stands for, if any."""
    try:
        return signal.Signals(-code).name if code < 0 else None
    except ValueError:
        return f"signal {-code}"
