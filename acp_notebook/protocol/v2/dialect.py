"""ACP v2 on one connection: its requests, and a turn that ends with an update.

The engine builds its calls in v1's shapes. This dialect rewrites what differs, and ends a turn at
the agent's `idle`.
"""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from acp_notebook.errors import AcpError, RpcError
from acp_notebook.protocol.v1.agent_requests import Call
from acp_notebook.protocol.v1.capabilities import Hello
from acp_notebook.protocol.v1.client_requests import RequestPermission
from acp_notebook.protocol.v1.dialect import Dialect
from acp_notebook.protocol.v1.methods import Method
from acp_notebook.protocol.v2 import capabilities, updates
from acp_notebook.shapes import Json, as_dict, as_text, pretty
from acp_notebook.transcript.states import Kind, StopReason

RENAMED: dict[str, str] = {
    Method.AUTHENTICATE: "auth/login",
    Method.LOGOUT: "auth/logout",
    Method.LOAD_SESSION: Method.RESUME_SESSION,
}


def state_in(update: Json) -> str:
    """Returns `running`, `requires_action` or `idle` for a state update, and otherwise nothing."""
    return as_text(update.get("state")) if update.get("sessionUpdate") == "state_update" else ""


def _tool_call_in(params: Json) -> Json:
    """Returns whatever a permission request is about as the fields of a tool call."""
    subject = as_dict(params.get("subject"))
    if subject.get("type") == "tool_call":
        return updates.tool_fields(as_dict(subject.get("toolCall")))
    fields = {"toolCallId": subject.get("toolCallId") or uuid.uuid4().hex}
    if subject.get("type") == "command":
        given = {"command": subject.get("command"), "cwd": subject.get("cwd")}
        return fields | {"kind": Kind.EXECUTE, "rawInput": given}
    about = [as_text(params.get("description")), pretty(subject) if subject else ""]
    blocks = [{"type": "text", "text": text} for text in about if text]
    return fields | {"content": [{"type": "content", "content": block} for block in blocks]}


@dataclass
class _OpenTurn:
    ending: asyncio.Future[Json | AcpError]
    has_begun: bool = False


class DialectV2(Dialect):
    version = capabilities.VERSION
    folds = updates.FOLDS
    has_files_and_terminals = False

    def __init__(self) -> None:
        self._turns: dict[str, _OpenTurn] = {}

    def initialize(self, *, local_files: bool) -> Call:
        return capabilities.initialize()

    def read_hello(self, result: Json) -> Hello:
        return capabilities.HelloV2(result)

    def outgoing(self, call: Call) -> Call:
        params = dict(call.params)
        if call.method == Method.LOAD_SESSION:
            params["replayFrom"] = {"type": "start"}
        if call.method == Method.SET_CONFIG_OPTION:
            params.setdefault("type", "id")
        if "mcpServers" in params:
            params["mcpServers"] = [{"type": "stdio"} | each for each in params["mcpServers"]]
        return Call(RENAMED.get(call.method, call.method), params)

    def read_result(self, result: Json) -> Json:
        return updates.with_option_ids(result)

    def read_permission_request(self, params: Json) -> RequestPermission:
        request = RequestPermission.read(params | {"toolCall": _tool_call_in(params)})
        return RequestPermission(request.tool_call, request.options, as_text(params.get("title")))

    async def until_turn_ends(self, session_id: str, send: Callable[[], Awaitable[Json]]) -> Json:
        turn = _OpenTurn(asyncio.get_running_loop().create_future())
        self._turns[session_id] = turn
        try:
            await send()
            turn.has_begun = True
            ending = await turn.ending
        finally:
            if self._turns.get(session_id) is turn:
                del self._turns[session_id]
        if isinstance(ending, AcpError):
            raise ending
        return ending

    def error_in(self, ending: Json) -> RpcError | None:
        if ending.get("stopReason") != StopReason.ERROR:
            return None
        error = as_dict(ending.get("error"))
        code = error["code"] if type(error.get("code")) is int else RpcError.INTERNAL
        return RpcError(code, as_text(error.get("message")) or "no reason given", error.get("data"))

    def on_update(self, session_id: str, update: Json) -> None:
        turn = self._turns.get(session_id)
        if turn is None or turn.ending.done():
            return
        state = state_in(update)
        if state == "running":
            turn.has_begun = True
        # Before that, an idle agent is still reporting on the time before this prompt.
        is_ours = turn.has_begun or update.get("stopReason") not in (None, StopReason.CANCELLED)
        if state == "idle" and is_ours:
            turn.ending.set_result(update)

    def on_lost(self, error: AcpError) -> None:
        for turn in self._turns.values():
            if not turn.ending.done():
                turn.ending.set_result(type(error)(*error.args))
