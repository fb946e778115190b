"""Connects to the MCP servers that a session was given, and offers their tools to the model.

pydantic-ai's `MCPToolset` could replace the transports and the paging here, but not the permission
requests, or the reporting and restarting of a failed server. It needs
FastMCP, which brings a dozen more packages and adds about 0.6 s to the first prompt.
"""

from __future__ import annotations

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from pydantic_ai.tools import ToolDefinition

from acp_notebook.builtin.client import Client
from acp_notebook.builtin.content import Content, contents_of
from acp_notebook.builtin.keys import without_keys
from acp_notebook.builtin.tools import Tool, ToolFailed, ToolUse
from acp_notebook.proxies import is_loopback
from acp_notebook.shapes import Json, as_dicts

CONNECT_SECONDS = 30


def _table(pairs: object) -> dict[str, str]:
    return {pair["name"]: pair["value"] for pair in as_dicts(pairs)}


def _as_json(result: Any) -> Json:
    """Returns the wire format, since mcp 1, which Jupyter AI 3.2 needs, has other attributes."""
    return dict(result.model_dump(mode="json", by_alias=True))


@contextlib.asynccontextmanager
async def _streams(entry: Json, cwd: str) -> AsyncIterator[Any]:
    from mcp import StdioServerParameters, stdio_client
    from mcp.client import sse, streamable_http

    headers = _table(entry.get("headers"))
    async with contextlib.AsyncExitStack() as stack:
        if entry.get("type") == "http":
            # mcp 1, which Jupyter AI 3.2 needs, takes a client of httpx rather than httpx2.
            http = getattr(streamable_http, "httpx2", None) or vars(streamable_http)["httpx"]
            # Loading the certificates takes most of a session's memory, and plain HTTP needs none.
            verify = entry["url"].lower().startswith("https")
            is_remote = not is_loopback(entry["url"])
            link = http.AsyncClient(
                headers=headers, timeout=None, verify=verify, trust_env=is_remote or verify
            )
            await stack.enter_async_context(link)
            opening: Any = streamable_http.streamable_http_client(entry["url"], http_client=link)
        elif entry.get("type") == "sse":
            opening = sse.sse_client(entry["url"], headers=headers)
        else:
            command = {"command": entry["command"], "args": entry.get("args") or [], "cwd": cwd}
            opening = stdio_client(StdioServerParameters(**command, env=_table(entry.get("env"))))
        yield (await stack.enter_async_context(opening))[:2]


class McpServer:
    """A connection to one server. A prompt opens it if need be, in a task that then holds it."""

    def __init__(self, entry: Json, cwd: str) -> None:
        self._entry = entry
        self._cwd = cwd
        self._name = str(entry.get("name"))
        self.tools: list[Tool] = []
        self.instructions = ""
        self._problem = ""
        self._settled = asyncio.Event()
        """Set once `tools` or `_problem` is up to date."""
        self._call_failed = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    async def connect(self, client: Client) -> None:
        if self._task and not self._task.done():
            await self._settled.wait()
        if self._task is None or self._task.done():
            self._settled.clear()
            self._task = asyncio.create_task(self._hold())
        await self._settled.wait()
        if self._problem:
            await client.notice(f'The MCP server "{self._name}" cannot be used: {self._problem}')

    async def _hold(self) -> None:
        from mcp import ClientSession

        self._problem = ""
        try:
            async with _streams(self._entry, self._cwd) as streams, ClientSession(*streams) as link:
                async with asyncio.timeout(CONNECT_SECONDS):
                    self.instructions = (await link.initialize()).instructions or ""
                while True:  # Listing again after a failed call shows whether the server has died.
                    self._call_failed.clear()
                    async with asyncio.timeout(CONNECT_SECONDS):
                        self.tools = [self._tool(link, each) async for each in self._listed(link)]
                    if not self._call_failed.is_set():
                        self._settled.set()
                    await self._call_failed.wait()
        except Exception as failure:
            error: BaseException = failure
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            self._problem = without_keys(str(error) or type(error).__name__)
        finally:
            self.tools = []
            self._settled.set()

    @staticmethod
    async def _listed(link: Any) -> AsyncIterator[Json]:
        from mcp.types import PaginatedRequestParams

        cursor = None
        while True:
            page = _as_json(await link.list_tools(params=PaginatedRequestParams(cursor=cursor)))
            for tool in page["tools"]:
                yield tool
            if not (cursor := page.get("nextCursor")):
                return

    def _tool(self, link: Any, listed: Json) -> Tool:
        definition = ToolDefinition(
            name=re.sub(r"[^\w-]", "_", f"{self._name}__{listed['name']}", flags=re.ASCII)[-64:],
            description=listed.get("description"),
            parameters_json_schema=listed["inputSchema"],
        )
        return Tool(definition, partial(self._call, link, listed["name"]))

    async def _call(self, link: Any, name: str, use: ToolUse, arguments: Json) -> list[Content]:
        await use.ask(f"{self._name}/{name}", "other", rawInput=arguments)
        try:
            result = _as_json(await link.call_tool(name, arguments))
        except Exception as error:  # Each transport has its own errors.
            self._settled.clear()
            self._call_failed.set()
            raise ToolFailed(f"The MCP server failed: {error!r}") from None
        parts = contents_of(result["content"])
        if result.get("isError"):
            raise ToolFailed("\n".join(part for part in parts if isinstance(part, str)))
        return parts

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task], timeout=3)
