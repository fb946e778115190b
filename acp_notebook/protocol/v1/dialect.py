"""What the engine needs of one version of ACP.

The engine builds its calls, and reads results, in the shapes of v1. Another version overrides what
differs from those.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from acp_notebook.errors import AcpError, RpcError
from acp_notebook.protocol.v1 import agent_requests
from acp_notebook.protocol.v1.agent_requests import Call
from acp_notebook.protocol.v1.capabilities import Hello
from acp_notebook.protocol.v1.client_requests import RequestPermission
from acp_notebook.protocol.v1.methods import VERSION
from acp_notebook.protocol.v1.updates import FOLDS
from acp_notebook.shapes import Json


class Dialect:
    """ACP v1, on one connection."""

    version = VERSION
    folds = FOLDS
    has_files_and_terminals = True

    def initialize(self, *, local_files: bool) -> Call:
        return agent_requests.initialize(local_files=local_files)

    def read_hello(self, result: Json) -> Hello:
        return Hello(result)

    def outgoing(self, call: Call) -> Call:
        return call

    def read_result(self, result: Json) -> Json:
        return result

    def read_permission_request(self, params: Json) -> RequestPermission:
        return RequestPermission.read(params)

    async def until_turn_ends(self, session_id: str, send: Callable[[], Awaitable[Json]]) -> Json:
        """Sends a prompt by calling `send`, and returns the turn's stop reason and usage."""
        return await send()

    def error_in(self, ending: Json) -> RpcError | None:
        """Returns the error with which a turn ended, if that came in no response."""
        return None

    def on_update(self, session_id: str, update: Json) -> None:
        """Called with each update, after it has been folded."""

    def on_lost(self, error: AcpError) -> None:
        """Called when the connection has closed."""
