"""Chooses how a session's agent reaches the notebook's tools and the user's MCP servers."""

from __future__ import annotations

from acp_notebook.capabilities.workspace import Workspace
from acp_notebook.client.connection import Connection
from acp_notebook.client.launch import Launch
from acp_notebook.shapes import Json
from acp_notebook.tools.dispatch import Dispatcher
from acp_notebook.tools.endpoints import AcpEndpoint, Endpoint, HttpEndpoint, RelayEndpoint

NO_WAY_IN = (
    "This agent cannot use the kernel: it is remote, so it cannot reach a local port, "
    "and it does not offer MCP over ACP."
)


class Toolbox:
    """What one session was offered."""

    def __init__(self, connection: Connection, launch: Launch, workspace: Workspace) -> None:
        self._connection, self._workspace = connection, workspace
        self.servers: list[Json] = []
        self.warnings: list[str] = []
        self.endpoint: Endpoint | None = None
        if connection.preset.shares_mcp_servers and connection.endpoints:
            # Naming a server again would cut off the calls that other sessions have in flight.
            self.endpoint = connection.endpoints[0]
        else:
            self._offer(launch)
        if self.endpoint:
            self.endpoint.dispatcher.sessions.append(workspace)

    @property
    def dispatcher(self) -> Dispatcher | None:
        return self.endpoint.dispatcher if self.endpoint else None

    def _offer(self, launch: Launch) -> None:
        connection = self._connection
        for server in launch.mcp_servers:
            if "type" in server and not connection.offers("mcpCapabilities", server["type"]):
                why = f"the agent does not offer MCP over {server['type'].upper()}"
                self.warnings.append(f'The MCP server "{server["name"]}" was left out: {why}.')
            else:
                self.servers.append(server)
        if self._workspace.kernel.kernel is None:
            return
        dispatcher = Dispatcher(connection.preset.own_tool)
        if connection.offers("mcpCapabilities", "acp"):
            self.endpoint = AcpEndpoint(dispatcher, connection.peer.notify)
        elif launch.remote:
            return self.warnings.append(NO_WAY_IN)
        elif connection.offers("mcpCapabilities", "http"):
            self.endpoint = HttpEndpoint(dispatcher)
        else:
            self.endpoint = RelayEndpoint(dispatcher)
        if not isinstance(self.endpoint, AcpEndpoint):  # Those are ACP messages already.
            dispatcher.observe = connection.trace.mcp
        connection.endpoints.append(self.endpoint)
        self.servers.append(self.endpoint.entry)

    async def close(self, *, failed: bool = False) -> None:
        """`failed` if the session never came to be, so that the agent holds nothing of it."""
        endpoint, self.endpoint = self.endpoint, None
        if endpoint is None:
            return
        endpoint.dispatcher.sessions.remove(self._workspace)
        ours_alone = not self._connection.preset.shares_mcp_servers or (failed and self.servers)
        if ours_alone and not self._connection.peer.error:
            self._connection.endpoints.remove(endpoint)
            await endpoint.close()
