"""How ACP names an MCP server, and how it carries MCP messages itself."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

from acp_notebook.errors import invalid
from acp_notebook.protocol.v1.agent_requests import Call
from acp_notebook.protocol.v1.methods import Method
from acp_notebook.shapes import Json, as_dict, as_text


def _as_list(pairs: dict[str, str]) -> list[Json]:
    return [{"name": name, "value": value} for name, value in pairs.items()]


def over_http(name: str, url: str, headers: dict[str, str]) -> Json:
    return {"type": "http", "name": name, "url": url, "headers": _as_list(headers)}


def over_stdio(name: str, argv: list[str], env: dict[str, str]) -> Json:
    return {"name": name, "command": argv[0], "args": argv[1:], "env": _as_list(env)}


def over_acp(name: str, server_id: str) -> Json:
    return {"type": "acp", "name": name, "serverId": server_id}


@dataclass(frozen=True)
class McpRequest:
    """`mcp/message`, which holds one stateless MCP request."""

    server_id: str
    id: str
    method: str
    params: Json

    @classmethod
    def read(cls, params: Json) -> Self:
        method = as_text(params.get("method"))
        id = as_text(params.get("requestId"))
        if not method or not id:
            raise invalid('mcp/message needs a "method" and a "requestId".')
        return cls(as_text(params.get("serverId")), id, method, as_dict(params.get("params")))

    def notification(self, method: str, params: object) -> Call:
        """Returns the ACP message for an MCP notification about this request."""
        about = {"serverId": self.server_id, "requestId": self.id}
        return Call(Method.MCP_MESSAGE, about | {"method": method, "params": params})
