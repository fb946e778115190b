"""Checks an agent against the protocol, one row at a time."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from acp_notebook.client.launch import Launch
from acp_notebook.errors import RpcError
from acp_notebook.shapes import Json, as_dict, as_text, clip, counted, dig, pretty
from acp_notebook.teaching import official
from acp_notebook.teaching.lifecycle import CAPABILITIES, Lifecycle
from acp_notebook.teaching.probe import Failed, NotTried, Probe
from acp_notebook.views.cards import Card
from acp_notebook.wire.stdio import StdioTransport
from acp_notebook.wire.trace import Message, redacted

STRAGGLER_SECONDS = 0.5
"""How long to listen for what should have come before a response."""
EXIT_SECONDS = 5.0
STOP_REASONS = ("end_turn", "max_tokens", "max_turn_requests", "refusal", "cancelled")
SHORT_PROMPT = "Say hello. Use no tools."
LONG_PROMPT = "Count slowly from 1 to 500, one number to a line. Use no tools."
_IN_ORDER = ("session/list", "session/resume", "session/fork", "session/close", "session/delete")
_NEEDS_PROMPT = "It spends tokens, so it needs --prompt."


@dataclass(frozen=True)
class Row:
    name: str
    verdict: str
    """`pass`, `fail` or `not tried`."""
    detail: str = ""
    evidence: str = ""
    """The offending message."""


def _is_conversation(kind: str) -> bool:
    return kind.endswith("_chunk") or kind.startswith("tool_call")


class Check:
    def __init__(self, launch: Launch, timeout: float, *, prompt: bool) -> None:
        self._launch, self._timeout, self._may_prompt = launch, timeout, prompt
        self._agent = Probe(launch, timeout)
        self._hello: Json | None = None
        self._session, self._no_session = "", "The handshake failed."
        self._turn: Message | None = None
        self._setup = {"cwd": launch.roots.named[0], "mcpServers": []}

    async def run(self, progress: Callable[[str], None] = lambda name: None) -> list[Row]:
        checks: dict[str, Callable[[], Awaitable[str | None]]] = {
            "Version negotiation": self._version,
            "A new session": self._new_session,
            "Streaming": self._streaming,
            "Stop reason": self._stop_reason,
            "Load replays before it answers": self._load,
            "Cancel": self._cancel,
            **{f"Advertised: {m}": partial(self._advertised, m) for m in _IN_ORDER},
            "Unknown methods": self._unknown,
            "Exit when stdin closes": self._exit,
            "Valid against the schema": self._schema,
            "Clean stdout": self._stdout,
        }
        rows = []
        await self._agent.open()
        try:
            for name, check in checks.items():
                progress(name)
                rows.append(await self._row(name, check))
        finally:
            await self._agent.peer.close()
        return rows

    async def _row(self, name: str, check: Callable[[], Awaitable[str | None]]) -> Row:
        try:
            return Row(name, "pass", await check() or "")
        except NotTried as why:
            return Row(name, "not tried", str(why))
        except Failed as failure:
            evidence = "" if failure.evidence is None else pretty(redacted(failure.evidence))
            return Row(name, "fail", str(failure), clip(evidence, 3000))

    def _need_handshake(self) -> None:
        if self._hello is None:
            raise NotTried("The handshake failed.")
        if self._agent.peer.error:
            raise NotTried("The agent is gone.")

    def _need_session(self, *capability: str) -> Json:
        self._need_handshake()
        if capability and not Lifecycle(as_dict(self._hello), [], []).offers(*capability):
            raise NotTried("It is not advertised.")
        if not self._session:
            raise NotTried(self._no_session)
        return {"sessionId": self._session}

    async def _version(self) -> None:
        reply = await self._agent.result("initialize", {"protocolVersion": 1})
        if dig(reply.body, "result", "protocolVersion") != 1:
            raise Failed("Offered version 1, it answered with another.", reply.body)
        self._hello = reply.body["result"]
        other = Probe(self._launch, self._timeout)
        await other.open()
        try:
            reply = await other.ask("initialize", {"protocolVersion": 65535})
        finally:
            await other.peer.close()
        version = dig(reply.body, "result", "protocolVersion")
        if type(version) is not int or version == 65535:
            wrong = "Offered a version that does not exist, it must answer with its own latest."
            raise Failed(wrong, reply.body)

    async def _new_session(self) -> None:
        self._need_handshake()
        self._no_session = "There is no session to try it in."
        reply = await self._agent.result("session/new", self._setup)
        self._session = as_text(dig(reply.body, "result", "sessionId"))
        if not self._session:
            raise Failed("The answer has no sessionId.", reply.body)

    def _prompt(self, text: str) -> Awaitable[Message]:
        if not self._may_prompt:
            raise NotTried(_NEEDS_PROMPT)
        params = self._need_session() | {"prompt": [{"type": "text", "text": text}]}
        return self._agent.result("session/prompt", params, 4 * self._timeout)

    async def _streaming(self) -> str:
        start = self._agent.count
        reply = await self._prompt(SHORT_PROMPT)
        self._turn = reply
        await asyncio.sleep(STRAGGLER_SECONDS)
        if late := self._agent.updates(reply.number, _is_conversation):
            raise Failed("An update came after the turn had ended.", late[0].body)
        if not (chunks := self._agent.updates(start, lambda kind: kind == "agent_message_chunk")):
            raise Failed("The turn had no agent_message_chunk.", reply.body)
        if strays := [m for m in chunks if m.body["params"].get("sessionId") != self._session]:
            raise Failed("A chunk named another session.", strays[0].body)
        return counted(len(chunks), "chunk")

    async def _stop_reason(self) -> str:
        if self._turn is None:
            raise NotTried("No turn ended." if self._may_prompt else _NEEDS_PROMPT)
        reason = dig(self._turn.body, "result", "stopReason")
        if reason not in STOP_REASONS[:-1]:
            wrong = f"A turn that nobody cancelled ends with one of {', '.join(STOP_REASONS[:-1])}."
            raise Failed(wrong, self._turn.body)
        return str(reason)

    async def _load(self) -> None:
        params, start = self._need_session("loadSession") | self._setup, self._agent.count
        reply = await self._tolerant("session/load", params)
        await asyncio.sleep(STRAGGLER_SECONDS)
        if late := self._agent.updates(reply.number, _is_conversation):
            raise Failed("Some of the replay came after the response.", late[0].body)
        if not self._agent.updates(start, _is_conversation):
            if self._turn is None:
                raise NotTried("It loads, but only --prompt gives it something to replay.")
            raise Failed("It replayed nothing of a session that has had a turn.", reply.body)

    async def _cancel(self) -> None:
        agent, start = self._agent, self._agent.count
        turn = asyncio.ensure_future(self._prompt(LONG_PROMPT))
        try:
            for _ in range(100):  # Until it has begun to answer, or for 5 seconds.
                if turn.done() or agent.updates(start, _is_conversation):
                    break
                await asyncio.wait([turn], timeout=0.05)
            if (await asyncio.wait([turn], timeout=0.2))[0]:
                turn.result()
                raise NotTried("The turn was over before it could be cancelled.")
            agent.peer.notify("session/cancel", {"sessionId": self._session})
            if not (await asyncio.wait([turn], timeout=self._timeout))[0]:
                raise Failed(f"The turn went on for {self._timeout:g} s after session/cancel.")
            if dig(turn.result().body, "result", "stopReason") != "cancelled":
                raise Failed('After session/cancel it must say "cancelled".', turn.result().body)
        finally:
            turn.cancel()

    async def _tolerant(self, method: str, params: Json) -> Message:
        """Many agents store a session only once it has had a turn."""
        reply = await self._agent.ask(method, params)
        if reply.kind == "error":
            missing = dig(reply.body, "error", "code") == RpcError.METHOD_NOT_FOUND
            if missing or self._turn or method == "session/list":
                raise Failed(f"{method} is advertised, but gave an error.", reply.body)
            raise NotTried("It refused a session with no turns; --prompt gives it one.")
        return reply

    async def _advertised(self, method: str) -> None:
        params = self._need_session(*CAPABILITIES[method])
        if method == "session/list":
            params = {"cwd": self._setup["cwd"]}
        elif method in ("session/resume", "session/fork"):
            params |= self._setup
        reply = await self._tolerant(method, params)
        result = reply.body.get("result")
        if wrong := official.problems(method, "Response", result):
            raise Failed(f"Its answer is not valid: {wrong[0]}", reply.body)
        if method == "session/list" and self._turn and self._session not in pretty(result):
            raise Failed("The list lacks the session that has just had a turn.", reply.body)
        if method == "session/fork" and as_dict(result).get("sessionId") == self._session:
            raise Failed("The fork has its parent's id.", reply.body)

    async def _unknown(self) -> None:
        self._need_handshake()
        self._agent.peer.notify("_acp_notebook/unknown", {})
        for method in ("no/such_method", "_acp_notebook/no_such_method"):
            reply = await self._agent.ask(method, {})
            if dig(reply.body, "error", "code") != RpcError.METHOD_NOT_FOUND:
                raise Failed(f"{method} must be answered with error -32601.", reply.body)
        if extra := [
            m for m in self._agent.heard if m.kind in ("error", "response") and not m.answers
        ]:
            raise Failed("It answered something that was no request.", extra[0].body)

    async def _exit(self) -> None:
        transport = self._agent.transport
        if not isinstance(transport, StdioTransport) or transport.process is None:
            raise NotTried("A remote agent has no stdin.")
        if self._agent.peer.error:
            raise NotTried("The agent is gone.")
        transport.process.stdin.close()
        seconds = min(EXIT_SECONDS, self._timeout)
        if not (await asyncio.wait([transport.process.exited], timeout=seconds))[0]:
            raise Failed(f"It was still running {seconds:g} s later.")

    async def _schema(self) -> None:
        if not self._agent.heard:
            raise NotTried("It sent no message.")
        for message in self._agent.heard:
            body = message.body
            if body.get("jsonrpc") != "2.0":
                raise Failed('Every message has "jsonrpc": "2.0".', body)
            if message.kind == "error":
                code, text = (dig(body, "error", key) for key in ("code", "message"))
                if type(code) is not int or not isinstance(text, str):
                    raise Failed("An error has a whole-number code and a message.", body)
                continue
            value = body.get("result" if message.kind == "response" else "params")
            if wrong := official.problems(message.method, message.kind.title(), value):
                raise Failed(f"{message.method}: {wrong[0]}", body)

    async def _stdout(self) -> None:
        if self._launch.url:
            raise NotTried("A remote agent has no stdout.")
        if strays := self._agent.peer.strays:
            raise Failed("Stdout is for ACP messages alone. Logs go to stderr.", strays[0])


def report(label: str, rows: list[Row]) -> Card:
    counts = {v: sum(row.verdict == v for row in rows) for v in ("pass", "fail", "not tried")}
    title = "{}: {} passed, {} failed, {} not tried".format(label, *counts.values())
    marks = {"pass": "✓ pass", "fail": "✗ FAIL", "not tried": "not tried"}
    table = [[row.name, marks[row.verdict], row.detail] for row in rows]
    evidence = "\n\n".join(f"{row.name}:\n{row.evidence}" for row in rows if row.evidence)
    return Card(title, table, ["Check", "Result", ""], text=evidence)
