"""Checks an agent against the protocol, one row at a time."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from acp_notebook.agents.launch import Launch
from acp_notebook.check.probe import Failed, NotTried, Probe, stop_reason_of
from acp_notebook.errors import RpcError
from acp_notebook.protocol import official
from acp_notebook.protocol.v1.capabilities import Hello
from acp_notebook.protocol.v1.methods import Method
from acp_notebook.protocol.v2 import capabilities
from acp_notebook.protocol.v2.dialect import DialectV2
from acp_notebook.shapes import Json, as_dict, as_text, clip, counted, dig, pretty
from acp_notebook.transcript.states import Word
from acp_notebook.views.cards import Card
from acp_notebook.wire.stdio import StdioTransport
from acp_notebook.wire.trace import Message, MessageKind, redacted

STRAGGLER_SECONDS = 0.5
"""How long to wait for updates that should have come before a response."""
EXIT_SECONDS = 5.0
STOP_REASONS = ("end_turn", "max_tokens", "max_turn_requests", "refusal", "cancelled")
SHORT_PROMPT = "Say hello. Use no tools."
LONG_PROMPT = "Count slowly from 1 to 500, one number to a line. Use no tools."
_IN_ORDER = (
    Method.LIST_SESSIONS,
    Method.RESUME_SESSION,
    Method.FORK_SESSION,
    Method.CLOSE_SESSION,
    Method.DELETE_SESSION,
)
_NEEDS_PROMPT = "It spends tokens, so it needs --prompt."


class Verdict(Word):
    PASS = "pass"
    FAIL = "fail"
    NOT_TRIED = "not tried"


@dataclass(frozen=True)
class Row:
    """The result of one check."""

    name: str
    verdict: Verdict
    detail: str = ""
    evidence: str = ""
    """The offending message."""


def _is_conversation(kind: str) -> bool:
    return kind.endswith("_chunk") or kind.startswith(("tool_call", "agent_message"))


class Check:
    def __init__(self, launch: Launch, timeout: float, *, prompt: bool) -> None:
        self._launch = launch
        self._timeout = timeout
        self._may_prompt = prompt
        self._agent = Probe(launch, timeout)
        self._hello: Hello | None = None
        self._session = ""
        self._no_session = "The handshake failed."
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
            return Row(name, Verdict.PASS, await check() or "")
        except NotTried as why:
            return Row(name, Verdict.NOT_TRIED, str(why))
        except Failed as failure:
            evidence = "" if failure.evidence is None else pretty(redacted(failure.evidence))
            return Row(name, Verdict.FAIL, str(failure), clip(evidence, 3000))

    def _need_handshake(self) -> None:
        if self._hello is None:
            raise NotTried("The handshake failed.")
        if self._agent.peer.error:
            raise NotTried("The agent is gone.")

    def _need_session(self, method: Method | None = None) -> Json:
        self._need_handshake()
        if method and self._hello and not self._hello.offers(method):
            raise NotTried("It is not advertised.")
        if not self._session:
            raise NotTried(self._no_session)
        return {"sessionId": self._session}

    async def _version(self) -> str:
        offered = self._launch.protocol
        params = capabilities.initialize().params if offered > 1 else {"protocolVersion": 1}
        reply = await self._agent.result(Method.INITIALIZE, params)
        result = as_dict(reply.body.get("result"))
        if offered > 1 and capabilities.is_v2(result):
            self._agent.dialect = DialectV2()
        elif result.get("protocolVersion") != 1:
            raise Failed(f"Offered version {offered}, it answered with another.", reply.body)
        self._hello = self._agent.dialect.read_hello(result)
        other = Probe(self._launch, self._timeout)
        await other.open()
        try:
            reply = await other.ask(Method.INITIALIZE, params | {"protocolVersion": 65535})
        finally:
            await other.peer.close()
        version = dig(reply.body, "result", "protocolVersion")
        if type(version) is not int or version == 65535:
            wrong = "Offered a version that does not exist, it must answer with its own latest."
            raise Failed(wrong, reply.body)
        return f"version {self._agent.dialect.version}" if offered > 1 else ""

    async def _new_session(self) -> None:
        self._need_handshake()
        self._no_session = "There is no session to try it in."
        reply = await self._agent.result(Method.NEW_SESSION, self._setup)
        self._session = as_text(dig(reply.body, "result", "sessionId"))
        if not self._session:
            raise Failed("The answer has no sessionId.", reply.body)

    def _prompt(self, text: str) -> Awaitable[Message]:
        if not self._may_prompt:
            raise NotTried(_NEEDS_PROMPT)
        params = self._need_session() | {"prompt": [{"type": "text", "text": text}]}
        return self._agent.prompt(params, 4 * self._timeout)

    async def _streaming(self) -> str:
        start = self._agent.count
        reply = await self._prompt(SHORT_PROMPT)
        self._turn = reply
        await asyncio.sleep(STRAGGLER_SECONDS)
        if late := self._agent.updates(reply.number, _is_conversation):
            raise Failed("An update came after the turn had ended.", late[0].body)
        if not (
            chunks := self._agent.updates(start, lambda kind: kind.startswith("agent_message"))
        ):
            raise Failed("The turn had no agent_message_chunk.", reply.body)
        if strays := [m for m in chunks if m.body["params"].get("sessionId") != self._session]:
            raise Failed("A chunk named another session.", strays[0].body)
        return counted(len(chunks), "chunk")

    async def _stop_reason(self) -> str:
        if self._turn is None:
            raise NotTried("No turn ended." if self._may_prompt else _NEEDS_PROMPT)
        reason = stop_reason_of(self._turn)
        if reason not in STOP_REASONS[:-1]:
            wrong = f"A turn that nobody cancelled ends with one of {', '.join(STOP_REASONS[:-1])}."
            raise Failed(wrong, self._turn.body)
        return str(reason)

    async def _load(self) -> None:
        params = self._need_session(Method.LOAD_SESSION) | self._setup
        start = self._agent.count
        reply = await self._tolerant(Method.LOAD_SESSION, params)
        await asyncio.sleep(STRAGGLER_SECONDS)
        if late := self._agent.updates(reply.number, _is_conversation):
            raise Failed("Some of the replay came after the response.", late[0].body)
        if not self._agent.updates(start, _is_conversation):
            if self._turn is None:
                raise NotTried("It loads, but only --prompt gives it something to replay.")
            raise Failed("It replayed nothing of a session that has had a turn.", reply.body)

    async def _cancel(self) -> None:
        agent = self._agent
        start = self._agent.count
        turn = asyncio.ensure_future(self._prompt(LONG_PROMPT))
        try:
            for _ in range(100):  # Until it has begun to answer, or for 5 seconds.
                if turn.done() or agent.updates(start, _is_conversation):
                    break
                await asyncio.wait([turn], timeout=0.05)
            if (await asyncio.wait([turn], timeout=0.2))[0]:
                turn.result()
                raise NotTried("The turn was over before it could be cancelled.")
            agent.peer.notify(Method.CANCEL, {"sessionId": self._session})
            if not (await asyncio.wait([turn], timeout=self._timeout))[0]:
                raise Failed(f"The turn went on for {self._timeout:g} s after session/cancel.")
            if stop_reason_of(turn.result()) != "cancelled":
                raise Failed('After session/cancel it must say "cancelled".', turn.result().body)
        finally:
            turn.cancel()

    async def _tolerant(self, method: str, params: Json) -> Message:
        """Sends a request that may be refused, since many agents store no empty session."""
        reply = await self._agent.ask(method, params)
        if reply.kind == MessageKind.ERROR:
            missing = dig(reply.body, "error", "code") == RpcError.METHOD_NOT_FOUND
            if missing or self._turn or method == Method.LIST_SESSIONS:
                raise Failed(f"{method} is advertised, but gave an error.", reply.body)
            raise NotTried("It refused a session with no turns; --prompt gives it one.")
        return reply

    async def _advertised(self, method: Method) -> None:
        params = self._need_session(method)
        if method == Method.LIST_SESSIONS:
            params = {"cwd": self._setup["cwd"]}
        elif method in (Method.RESUME_SESSION, Method.FORK_SESSION):
            params |= self._setup
        reply = await self._tolerant(method, params)
        result = reply.body.get("result")
        if wrong := official.problems(method, "Response", result, self._agent.dialect.version):
            raise Failed(f"Its answer is not valid: {wrong[0]}", reply.body)
        if method == Method.LIST_SESSIONS and self._turn and self._session not in pretty(result):
            raise Failed("The list lacks the session that has just had a turn.", reply.body)
        if method == Method.FORK_SESSION and as_dict(result).get("sessionId") == self._session:
            raise Failed("The fork has its parent's id.", reply.body)

    async def _unknown(self) -> None:
        self._need_handshake()
        self._agent.peer.notify("_acp_notebook/unknown", {})
        for method in ("no/such_method", "_acp_notebook/no_such_method"):
            reply = await self._agent.ask(method, {})
            if dig(reply.body, "error", "code") != RpcError.METHOD_NOT_FOUND:
                raise Failed(f"{method} must be answered with error -32601.", reply.body)
        if extra := [
            m
            for m in self._agent.heard
            if m.kind in (MessageKind.ERROR, MessageKind.RESPONSE) and not m.answers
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
            if message.kind == MessageKind.ERROR:
                code, text = (dig(body, "error", key) for key in ("code", "message"))
                if type(code) is not int or not isinstance(text, str):
                    raise Failed("An error has a whole-number code and a message.", body)
                continue
            value = body.get("result" if message.kind == MessageKind.RESPONSE else "params")
            version = self._agent.dialect.version
            if wrong := official.problems(message.method, message.kind.title(), value, version):
                raise Failed(f"{message.method}: {wrong[0]}", body)

    async def _stdout(self) -> None:
        if self._launch.url:
            raise NotTried("A remote agent has no stdout.")
        if strays := self._agent.peer.strays:
            raise Failed("Stdout is for ACP messages alone. Logs go to stderr.", strays[0])


def report(label: str, rows: list[Row]) -> Card:
    counts = [sum(row.verdict is verdict for row in rows) for verdict in Verdict]
    title = "{}: {} passed, {} failed, {} not tried".format(label, *counts)
    marks = {Verdict.PASS: "✓ pass", Verdict.FAIL: "✗ FAIL", Verdict.NOT_TRIED: "not tried"}
    table = [[row.name, marks[row.verdict], row.detail] for row in rows]
    evidence = "\n\n".join(f"{row.name}:\n{row.evidence}" for row in rows if row.evidence)
    return Card(title, table, ["Check", "Result", ""], text=evidence)
