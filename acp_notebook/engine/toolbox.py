"""Chooses how a session's agent reaches the notebook's tools and the user's MCP servers."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from acp_notebook.agents.launch import Launch
from acp_notebook.engine.connection import Connection
from acp_notebook.engine.endpoints import AcpEndpoint, Endpoint, HttpEndpoint, RelayEndpoint
from acp_notebook.errors import RpcError
from acp_notebook.shapes import Json, pretty
from acp_notebook.tools.catalog import SERVER_NAME
from acp_notebook.tools.dispatch import Caller, Dispatcher
from acp_notebook.workspace.kernel import Kernel

NO_WAY_IN = (
    "This agent cannot use the kernel: it is remote, so it cannot reach a local port, "
    "and it does not offer MCP over ACP."
)
NEEDS_NEWER_MCP = (
    "A remote agent reaches the kernel only with version 2 of the mcp library. "
    'To get it: pip install "mcp>=2.4.1"'
)


async def with_one_server_if_needed(
    connection: Connection, open_session: Callable[[], Awaitable[None]]
) -> None:
    """Opens a session, if need be a second time with the server that another session was given.

    Some agents keep servers by name for all sessions, and refuse a second of that name.
    """
    try:
        await open_session()
    except RpcError as error:
        names_it = SERVER_NAME in pretty(error.data) + str(error)
        if not (names_it and connection.endpoints) or connection.sharing.is_shared:
            raise
        connection.sharing.note_shared()
        await open_session()


class Toolbox:
    """The MCP servers that one session is offered."""

    def __init__(
        self, connection: Connection, launch: Launch, caller: Caller, kernel: Kernel | None
    ) -> None:
        self._connection = connection
        self._caller = caller
        self.servers: list[Json] = []
        self.warnings = list(launch.warnings)
        self.endpoint: Endpoint | None = None
        if connection.preset.shares_mcp_servers:
            connection.sharing.note_shared()
        self._is_first_user = False
        if connection.preset.shares_mcp_servers and connection.endpoints:
            # Naming a server again would cut off the calls that other sessions have in flight.
            self.endpoint = connection.endpoints[0]
        else:
            self._offer(launch, kernel)
        if self.endpoint:
            self.endpoint.dispatcher.sessions.append(caller)

    @property
    def dispatcher(self) -> Dispatcher | None:
        return self.endpoint.dispatcher if self.endpoint else None

    def _offer(self, launch: Launch, kernel: Kernel | None) -> None:
        connection = self._connection
        offers = connection.hello.offers_mcp_over
        for server in launch.mcp_servers:
            if offers(transport := server.get("type", "stdio")):
                self.servers.append(server)
            else:
                why = f"the agent does not offer MCP over {transport.upper()}"
                self.warnings.append(f'The MCP server "{server["name"]}" was left out: {why}.')
        if kernel is None or not launch.kernel:
            return
        if connection.sharing.is_shared and connection.endpoints:
            self.endpoint = connection.endpoints[-1]
            self.servers.append(self.endpoint.entry)
            return
        self._is_first_user = True
        over_acp = offers("acp") and AcpEndpoint.is_possible()
        observe = None if over_acp else connection.trace.mcp  # The trace has ACP messages already.
        dispatcher = Dispatcher(connection.preset.own_tool, connection.sharing, observe)
        if over_acp:
            self.endpoint = AcpEndpoint(dispatcher, connection.notify)
        elif launch.remote:
            self.warnings.append(NEEDS_NEWER_MCP if offers("acp") else NO_WAY_IN)
            return
        elif offers("http"):
            self.endpoint = HttpEndpoint(dispatcher, connection.warnings.append)
        elif offers("stdio"):
            self.endpoint = RelayEndpoint(dispatcher, connection.warnings.append)
        else:
            self.warnings.append("This agent cannot use the kernel: it takes no MCP servers.")
            return
        connection.endpoints.append(self.endpoint)
        self.servers.append(self.endpoint.entry)

    async def close(self, *, failed: bool = False) -> None:
        """Withdraws the servers. `failed` says that the agent never opened the session."""
        endpoint = self.endpoint
        self.endpoint = None
        if endpoint is None:
            return
        endpoint.dispatcher.sessions.remove(self._caller)
        is_shared = self._connection.sharing.is_shared
        was_never_used = failed and self._is_first_user
        if (was_never_used or not is_shared) and not self._connection.peer.error:
            self._connection.endpoints.remove(endpoint)
            await endpoint.close()
