"""The terminals that an agent has us start: processes, and code in the kernel."""

from __future__ import annotations

import asyncio
import codecs
import contextlib
import os
import shlex
import sys
import uuid
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from acp_notebook import limits
from acp_notebook.errors import Refused, RpcError, invalid
from acp_notebook.masking import Unresolved, secrets
from acp_notebook.permissions import matching
from acp_notebook.permissions.gate import Gate
from acp_notebook.permissions.subjects import Subject
from acp_notebook.protocol.v1.client_requests import CreateTerminal, TerminalOutput
from acp_notebook.transcript.conversation import ConversationState
from acp_notebook.transcript.states import Kind, ToolStatus
from acp_notebook.transcript.tool_calls import (
    Action,
    Display,
    ExitStatus,
    Failure,
    ToolCall,
    describe_exit,
    output_text,
)
from acp_notebook.wire.process import Process, join_command, signal_name
from acp_notebook.workspace.kernel import (
    Event,
    KernelAccess,
    WatchFiles,
    kernel_action,
    record,
)
from acp_notebook.workspace.roots import Roots
from acp_notebook.workspace.writes.naming import changed_by, in_command

_MASK_MARGIN = 10_000
"""Kept beyond the limit, so that a secret at the cut is still whole when it is masked."""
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

    def on_data(self, fd: int, data: bytes) -> None:
        self.on_event(self._decoder.decode(data))

    def on_event(self, event: Event) -> None:
        self._show(event)
        if isinstance(event, Display | Failure):
            self._keep(output_text(event))
        elif isinstance(event, str):
            self._keep(event)

    def _keep(self, text: str) -> None:
        self._kept += text.encode(errors="replace")
        needed = self._limit + _MASK_MARGIN
        if len(self._kept) > 2 * needed:
            del self._kept[:-needed]
            self._was_cut = True

    def output(self) -> TerminalOutput:
        """Returns the end of the output so far, with its secrets masked."""
        assert self.task
        data = secrets.mask_source(self._kept.decode(errors="ignore")).encode()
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


def _with_secrets(request: CreateTerminal) -> CreateTerminal:
    """Returns the request with each secret in the place of its placeholder."""
    try:
        words = [secrets.unmask_code(word, "bash") for word in request.words]
        env = {name: secrets.unmask(value) for name, value in request.env.items()}
    except Unresolved as why:
        raise invalid(f"Not run: {why}. Have the command read it from where it is kept.") from None
    return replace(request, words=words, env=env)


class Terminals:
    """One session's terminals, by id."""

    def __init__(
        self,
        roots: Roots,
        gate: Gate,
        conversation: ConversationState,
        kernel: KernelAccess,
        watch_files: WatchFiles,
    ) -> None:
        self._watch_files = watch_files
        self._roots = roots
        self._gate = gate
        self._kernel = kernel
        self._conversation = conversation
        self._open: dict[str, Terminal] = {}
        self._this_turn: list[Terminal] = []
        self._starting = 0
        self.env: Mapping[str, str] = {}
        """The variables that the user gave with --env."""

    async def create(self, request: CreateTerminal) -> str:
        """Starts a command once it is permitted, and returns its terminal's id."""
        if len(self._open) + self._starting >= limits.TERMINALS:
            raise invalid(f"{limits.TERMINALS} terminals are open already. Release one first.")
        self._starting += 1
        try:
            return await self._create(request)
        finally:
            self._starting -= 1

    def find(self, id: str) -> Terminal:
        """Returns an open terminal, or raises the error for the agent."""
        if id not in self._open:
            raise RpcError(RpcError.NOT_FOUND, f"There is no terminal {id!r}, or it was released.")
        return self._open[id]

    async def release(self, id: str) -> None:
        """Ends a terminal's command, and forgets its id."""
        await self.find(id).kill()
        self._open.pop(id, None)

    def begin_turn(self) -> None:
        """Forgets which calls showed the terminals that earlier turns released."""
        self._this_turn = []
        shown_in = self._conversation.terminals
        for id in shown_in.keys() - self._open.keys():
            del shown_in[id]

    async def stop_turn(self) -> None:
        """Ends the commands that the running turn started."""
        await asyncio.gather(*(terminal.kill() for terminal in self._this_turn))

    async def close(self) -> None:
        """Ends the commands of all turns."""
        terminals = self._open
        self._open = {}
        await asyncio.gather(*(terminal.kill() for terminal in terminals.values()))

    async def _create(self, request: CreateTerminal) -> str:
        secrets.keep_named(request.env)
        cwd = self._roots.resolve(request.cwd or str(self._roots.cwd))
        if not cwd.is_dir():
            raise invalid(f"{cwd} is not a folder.")
        action = self._action(request, cwd)
        # A placeholder that stands for nothing is refused before the user is asked.
        command = _with_secrets(request) if action.kind == Kind.EXECUTE else None
        call = await self._permit(action, request, cwd)
        id = uuid.uuid4().hex
        self._conversation.terminals[id] = call
        view = _TerminalView(self._conversation, id, call)
        terminal = Terminal(request.output_bytes, view.show)
        async with contextlib.AsyncExitStack() as watching:
            if command:
                files = await watching.enter_async_context(self._watch_files())
                await asyncio.to_thread(
                    lambda: files.expect(in_command(action.code, self._roots.cwd))
                )
                await self._spawn(terminal, command, cwd, call)
            to_the_end = self._watch(terminal, action, view, watching.pop_all())
        terminal.task = asyncio.create_task(to_the_end)
        self._open[id] = terminal
        self._this_turn.append(terminal)
        return id

    def _action(self, request: CreateTerminal, cwd: Path) -> Action:
        """Returns what the user is shown. The command `kernel` runs its arguments as Python."""
        command, *args = request.words
        program, _, rest = command.partition(" ")
        if program == "kernel":
            self._kernel.require()
            return kernel_action(" ".join(part for part in (rest, *args) if part))
        line = join_command(request.words) if args else command
        script = []
        if cwd != self._roots.cwd:
            script.append(f"cd {shlex.quote(str(cwd))}")
        for name, value in request.env.items():
            script.append(f"export {name}={shlex.quote(value)}")
        script.append(line)
        return Action(Kind.EXECUTE, line, "\n".join(script), "bash")

    async def _permit(self, action: Action, request: CreateTerminal, cwd: Path) -> ToolCall:
        def is_about_it(call: ToolCall) -> bool:
            return matching.names_command(call, request.words)

        def showed_it(call: ToolCall) -> bool:
            default_cwd = str(self._roots.cwd)
            return matching.describes_command(
                call, request.words, request.env, str(cwd), default_cwd
            )

        subject = Subject(
            action.title if action.kind == Kind.EXECUTE else "",
            matching.is_harmless_environment(request.env),
            root=self._roots.cwd,
            added_roots=self._roots.extra,
            folder=str(cwd),
            changed_by=changed_by,
        )
        return await self._gate.permit(
            action, about=is_about_it, approved=showed_it, subject=subject
        )

    async def _spawn(
        self, terminal: Terminal, request: CreateTerminal, cwd: Path, call: ToolCall
    ) -> None:
        env = {"PYTHONUNBUFFERED": "1", **os.environ, **self.env, **request.env}
        env["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), env.get("PATH", "")])
        command, *args = request.words
        is_a_program = os.path.isabs(command) and os.path.isfile(command)
        is_shell_line = not args and not is_a_program
        process = Process(terminal.on_data)
        try:
            await process.start(
                command if is_shell_line else request.words, env, cwd, terminal=True
            )
        except (OSError, ValueError) as error:
            reason = "it was not found" if isinstance(error, FileNotFoundError) else repr(error)
            message = f"{command} could not be started: {reason}."
            call.write(message)
            self._gate.finish(call, ToolStatus.FAILED)
            raise invalid(message) from None
        terminal.process = process

    async def _watch(
        self,
        terminal: Terminal,
        action: Action,
        view: _TerminalView,
        watching: contextlib.AsyncExitStack,
    ) -> ExitStatus:
        async with watching:
            status = await self._run_to_the_end(terminal, action)
        call = view.call
        call.exit = describe_exit(status.code, status.signal)
        self._gate.finish(call, ToolStatus.COMPLETED if status.is_success else ToolStatus.FAILED)
        view.turn.changed(call)
        return status

    async def _run_to_the_end(self, terminal: Terminal, action: Action) -> ExitStatus:
        if terminal.process:
            code = await asyncio.shield(terminal.process.exited)
            return ExitStatus(signal=signal_name(code)) if code < 0 else ExitStatus(code)
        try:
            run = await self._kernel.run(action, terminal.on_event)
        except (Refused, asyncio.CancelledError):
            return ExitStatus(signal="SIGINT")
        return ExitStatus(0 if run.ok else 1)


class _TerminalView:
    """Where the user sees a terminal's output: a tool call of the turn that started it."""

    def __init__(self, conversation: ConversationState, id: str, first_call: ToolCall) -> None:
        self.turn = conversation.turn
        self._shown_in = conversation.terminals
        self._id = id
        self._first_call = first_call

    @property
    def call(self) -> ToolCall:
        """The call that shows it now. The agent can move it to a call of its own by naming it."""
        return self._shown_in.get(self._id, self._first_call)

    def show(self, event: Event) -> None:
        call = self.call
        record(call, event)
        self.turn.changed(call)
