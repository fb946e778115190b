"""The two requests that every conversation makes, whether it is a session's or a row's."""

from __future__ import annotations

from collections.abc import Callable

from acp_notebook.engine.connection import Connection
from acp_notebook.engine.connector import Connector
from acp_notebook.errors import RpcError
from acp_notebook.masking import secrets
from acp_notebook.protocol.v1 import agent_requests
from acp_notebook.protocol.v1.agent_requests import Call
from acp_notebook.protocol.v1.methods import Method
from acp_notebook.shapes import Json, end_of, one_line
from acp_notebook.transcript.turn import Transcript, Usage


def opening_call(
    connection: Connection,
    connector: Connector,
    method: Method,
    servers: list[Json],
    source: str = "",
) -> Call:
    """Returns the request that opens a session. `source` is the one to load, resume or fork."""
    cwd, *added = connector.launch.roots.named
    if not connection.hello.takes_added_folders:
        added = []
    call = agent_requests.open_session(method, cwd, added, servers, source)
    if meta := connection.preset.session_meta:
        call = call.with_meta(meta)
    instructions = connector.options.standing_instructions
    if instructions and connection.hello.takes_a_system_prompt:
        call = agent_requests.with_system_prompt(call, instructions)
    return call


async def exchange(
    connection: Connection,
    session_id: str,
    turn: Transcript,
    blocks: list[Json],
    count: Callable[[Usage], None],
    is_stopped: Callable[[], object],
) -> str:
    """Sends one `session/prompt`, and returns its stop reason. `count` is given its tokens."""
    entries_before = len(turn.entries)
    result = await connection.prompt(agent_requests.prompt(session_id, blocks))
    if not is_stopped():
        is_empty = len(turn.entries) == entries_before
        await connection.stragglers.wait_after_turn(turn, is_empty=is_empty)
    count(agent_requests.read_tokens(result))
    secrets.learn(turn.text)
    if turn.model_failed:
        said = one_line(end_of(turn.text, 600), 600).rstrip(".")
        raise RpcError(
            RpcError.INTERNAL,
            f"The agent's model failed: {said or 'no reason given'}. "
            "Check the model and its key, and ask again.",
        )
    return agent_requests.read_stop_reason(result)
