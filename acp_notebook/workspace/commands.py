"""Starts an agent's commands in terminals: as processes, or as code in the kernel."""

from __future__ import annotations

import asyncio
import contextlib
import os
import sys
import uuid
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from acp_notebook import command_lines
from acp_notebook.command_lines import join_command
from acp_notebook.errors import Refused, invalid
from acp_notebook.masking import Unresolved, secrets
from acp_notebook.permissions import matching
from acp_notebook.permissions.gate import Gate
from acp_notebook.permissions.subjects import Subject
from acp_notebook.transcript.requests import CreateTerminal
from acp_notebook.transcript.states import Kind, ToolStatus
from acp_notebook.transcript.tool_calls import Action, ExitStatus, ToolCall, describe_exit
from acp_notebook.transcript.turn import Transcript
from acp_notebook.wire.process import signal_name
from acp_notebook.workspace.actor import Actor
from acp_notebook.workspace.kernel import KernelAccess, WatchFiles, kernel_action, record
from acp_notebook.workspace.results import Event
from acp_notebook.workspace.terminals import Terminal
from acp_notebook.workspace.writes.naming import changed_by, in_command

_DEFAULT_ENV = {"PYTHONUNBUFFERED": "1"}
if sys.platform == "win32":
    _DEFAULT_ENV["PYTHONIOENCODING"] = "utf-8"
    # Otherwise a rule for `git status` would allow a git.bat in the working folder.
    _DEFAULT_ENV["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"


def _with_secrets(request: CreateTerminal) -> CreateTerminal:
    """Returns the request with each secret in the place of its placeholder."""
    try:
        words = [secrets.unmask_code(word, "bash") for word in request.words]
        env = {name: secrets.unmask(value) for name, value in request.env.items()}
    except Unresolved as why:
        raise invalid(f"Not run: {why}. Have the command read it from where it is kept.") from None
    return replace(request, words=words, env=env)


class Commands:
    """The terminals that one activity starts."""

    def __init__(
        self,
        actor: Actor,
        gate: Gate,
        turn: Transcript,
        kernel: KernelAccess,
        watch_files: WatchFiles,
    ) -> None:
        self._roots = actor.roots
        self._env = actor.env
        self._terminals = actor.terminals
        self._gate = gate
        self._turn = turn
        self._kernel = kernel
        self._watch_files = watch_files
        self._started: list[Terminal] = []
        self._terminals.forget_released()

    async def create(self, request: CreateTerminal) -> str:
        """Starts a command once it is permitted, and returns its terminal's id."""
        with self._terminals.starting():
            return await self._create(request)

    async def stop(self) -> None:
        """Ends the commands that this activity started."""
        await asyncio.gather(*(terminal.kill() for terminal in self._started))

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
        self._terminals.shown_in[id] = call

        def shown_in() -> ToolCall:
            """The agent can move the terminal to a call of its own, by naming it there."""
            return self._terminals.shown_in.get(id, call)

        def show(event: Event) -> None:
            record(shown_in(), event)
            self._turn.changed(shown_in())

        terminal = Terminal(request.output_bytes, show)
        async with contextlib.AsyncExitStack() as watching:
            if command:
                files = await watching.enter_async_context(self._watch_files())
                await asyncio.to_thread(
                    lambda: files.expect(in_command(action.code, self._roots.cwd))
                )
                await self._spawn(terminal, command, cwd, call)
            to_the_end = self._watch(terminal, action, shown_in, watching.pop_all())
        terminal.follow(to_the_end)
        self._terminals.add(id, terminal)
        self._started.append(terminal)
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
            script.append(join_command(["cd", str(cwd)]))
        setter = "set" if command_lines.WINDOWS else "export"
        for name, value in request.env.items():
            script.append(f"{setter} {name}={join_command([value])}")
        script.append(line)
        return Action(Kind.EXECUTE, line, "\n".join(script), command_lines.LANGUAGE)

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
        env = {**_DEFAULT_ENV, **os.environ, **self._env, **request.env}
        env["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), env.get("PATH", "")])
        command, *args = request.words
        is_a_program = os.path.isabs(command) and os.path.isfile(command)
        is_shell_line = not args and not is_a_program
        try:
            await terminal.spawn(command if is_shell_line else request.words, env, cwd)
        except (OSError, ValueError) as error:
            reason = "it was not found" if isinstance(error, FileNotFoundError) else error
            message = f"{command} could not be started: {reason}."
            call.write(message)
            self._gate.finish(call, ToolStatus.FAILED)
            raise invalid(message) from None

    async def _watch(
        self,
        terminal: Terminal,
        action: Action,
        shown_in: Callable[[], ToolCall],
        watching: contextlib.AsyncExitStack,
    ) -> ExitStatus:
        async with watching:
            status = await self._run_to_the_end(terminal, action)
        call = shown_in()
        call.exit = describe_exit(status.code, status.signal)
        self._gate.finish(call, ToolStatus.COMPLETED if status.is_success else ToolStatus.FAILED)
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
