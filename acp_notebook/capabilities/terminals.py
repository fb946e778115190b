"""ACP's `terminal/*` methods: processes, and code in the kernel."""

from __future__ import annotations

import asyncio
import codecs
import os
import shlex
import sys
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path

from acp_notebook.capabilities.files import count_of
from acp_notebook.capabilities.kernel import Event, KernelAccess, output_text, record
from acp_notebook.capabilities.roots import Roots
from acp_notebook.errors import RpcError, invalid
from acp_notebook.masking import secrets
from acp_notebook.permissions import matching
from acp_notebook.permissions.gate import Gate, Refused
from acp_notebook.shapes import Json, as_dicts, as_text
from acp_notebook.transcript.entries import Action, Display, Failure, ToolCall
from acp_notebook.transcript.reducer import Conversation, describe_exit
from acp_notebook.wire.process import Process, join_command, signal_name

TERMINAL_LIMIT = 32
DEFAULT_BYTES, MOST_BYTES = 2**20, 16 * 2**20
_MASK_MARGIN = 10_000
"""Kept beyond the limit, so that a secret at the cut is still whole when it is masked."""


class Terminal:
    def __init__(self, limit: int, show: Callable[[Event], None]) -> None:
        self._limit, self._show = limit, show
        self._kept, self._cut = bytearray(), False
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self.process: Process | None = None
        self.task: asyncio.Task[Json] | None = None

    def on_data(self, fd: int, data: bytes) -> None:
        self.on_event(self._decode(data))

    def on_event(self, event: Event) -> None:
        self._show(event)
        text = output_text(event) if isinstance(event, Display | Failure) else event
        if isinstance(text, str):
            self._kept += text.encode(errors="replace")
            if len(self._kept) > 2 * (keep := self._limit + _MASK_MARGIN):
                del self._kept[:-keep]
                self._cut = True

    def output(self) -> Json:
        data = secrets.mask(self._kept.decode(errors="ignore")).encode()
        excess = max(0, len(data) - self._limit)
        # All of it is valid UTF-8, so what `ignore` drops is the character that was cut.
        return {
            "output": data[excess:].decode(errors="ignore"),
            "truncated": self._cut or excess > 0,
        }

    async def kill(self) -> None:
        assert self.task
        if self.process:
            await self.process.end()
        else:
            await asyncio.sleep(0)  # A task that has not begun cannot report that it was stopped.
            self.task.cancel()
        await asyncio.wait([self.task], timeout=3)


def _words(params: Json) -> list[str]:
    words = [params.get("command"), *(args if (args := params.get("args")) else [])]
    if not isinstance(args or [], list) or not all(isinstance(word, str) for word in words):
        raise invalid('"command" must be a string, and "args" a list of strings.')
    if not as_text(words[0]).strip():
        raise invalid('"command" is empty.')
    return list(map(as_text, words))


class Terminals:
    def __init__(
        self, roots: Roots, gate: Gate, conversation: Conversation, kernel: KernelAccess
    ) -> None:
        self._roots, self._gate, self._kernel = roots, gate, kernel
        self._conversation = conversation
        self._open: dict[str, Terminal] = {}
        self._this_turn: list[Terminal] = []
        self._starting = 0
        self.env: Mapping[str, str] = {}
        """What the user gave with --env."""

    async def create(self, params: Json) -> Json:
        if len(self._open) + self._starting >= TERMINAL_LIMIT:
            raise invalid(f"{TERMINAL_LIMIT} terminals are open already. Release one first.")
        self._starting += 1
        try:
            return {"terminalId": await self._create(params)}
        finally:
            self._starting -= 1

    async def _create(self, params: Json) -> str:
        words, limit = _words(params), count_of(params, "outputByteLimit")
        env = {as_text(v.get("name")): as_text(v.get("value")) for v in as_dicts(params.get("env"))}
        secrets.keep_named(env)
        cwd = self._roots.resolve(params.get("cwd") or str(self._roots.cwd))
        if not cwd.is_dir():
            raise invalid(f"{cwd} is not a folder.")
        action = self._action(words, env, cwd)
        call = await self._gate.permit(
            action,
            about=lambda call: matching.names_command(call, words),
            approved=lambda call: matching.describes_command(
                call, words, env, str(cwd), str(self._roots.cwd)
            ),
        )
        id, turn, shown_in = uuid.uuid4().hex, self._conversation.turn, self._conversation.terminals
        shown_in[id] = call

        def show(event: Event) -> None:
            record(current := shown_in.get(id, call), event)
            turn.changed(current)

        async def watch() -> Json:
            status = await self._finish(terminal, action)
            current = shown_in.get(id, call)
            current.exit = describe_exit(status["exitCode"], status["signal"])
            self._gate.finish(current, "failed" if current.exit else "completed")
            turn.changed(current)
            return status

        terminal = Terminal(min(DEFAULT_BYTES if limit is None else limit, MOST_BYTES), show)
        if action.kind == "execute":
            await self._spawn(terminal, words, env, cwd, call)
        terminal.task = asyncio.create_task(watch())
        self._open[id] = terminal
        self._this_turn.append(terminal)
        return id

    def _action(self, words: list[str], env: dict[str, str], cwd: Path) -> Action:
        program, _, rest = words[0].partition(" ")
        if program == "kernel":
            self._kernel.require()
            code = " ".join(filter(None, [rest, *words[1:]]))
            return Action("kernel", "Run in the kernel", code, "python")
        line = words[0] if len(words) == 1 else join_command(words)
        setup = [f"cd {shlex.quote(str(cwd))}"] * (cwd != self._roots.cwd)
        setup += [f"export {name}={shlex.quote(value)}" for name, value in env.items()]
        return Action("execute", line, "\n".join([*setup, line]), "bash")

    async def _spawn(
        self, terminal: Terminal, words: list[str], env: dict[str, str], cwd: Path, call: ToolCall
    ) -> None:
        env = {"PYTHONUNBUFFERED": "1", **os.environ, **self.env, **env}
        env["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), env.get("PATH", "")])
        is_line = len(words) == 1 and not (os.path.isabs(words[0]) and os.path.isfile(words[0]))
        process = Process(terminal.on_data)
        try:
            await process.start(words[0] if is_line else words, env, cwd, terminal=True)
        except (OSError, ValueError) as error:
            reason = "it was not found" if isinstance(error, FileNotFoundError) else repr(error)
            call.write(message := f"{words[0]} could not be started: {reason}.")
            self._gate.finish(call, "failed")
            raise invalid(message) from None
        terminal.process = process

    async def _finish(self, terminal: Terminal, action: Action) -> Json:
        if terminal.process:
            code = await asyncio.shield(terminal.process.exited)
            return {"exitCode": None if code < 0 else code, "signal": signal_name(code)}
        try:
            ok = await self._kernel.run(action, terminal.on_event)
        except (Refused, asyncio.CancelledError):
            return {"exitCode": None, "signal": "SIGINT"}
        return {"exitCode": 0 if ok else 1, "signal": None}

    def _find(self, params: Json) -> Terminal:
        if terminal := self._open.get(id := as_text(params.get("terminalId"))):
            return terminal
        raise RpcError(RpcError.NOT_FOUND, f"There is no terminal {id!r}, or it was released.")

    async def output(self, params: Json) -> Json:
        terminal = self._find(params)
        ended = terminal.task and terminal.task.done()
        return terminal.output() | ({"exitStatus": await self.wait(params)} if ended else {})

    async def wait(self, params: Json) -> Json:
        task = self._find(params).task
        assert task
        return await asyncio.shield(task)

    async def kill(self, params: Json) -> Json:
        await self._find(params).kill()
        return {}

    async def release(self, params: Json) -> Json:
        await self._find(params).kill()
        self._open.pop(params["terminalId"], None)
        return {}

    def begin_turn(self) -> None:
        self._this_turn = []
        shown_in = self._conversation.terminals
        for id in shown_in.keys() - self._open.keys():
            del shown_in[id]

    async def stop_turn(self) -> None:
        await asyncio.gather(*(terminal.kill() for terminal in self._this_turn))

    async def close(self) -> None:
        terminals, self._open = self._open, {}
        await asyncio.gather(*(terminal.kill() for terminal in terminals.values()))
