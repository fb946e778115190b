"""The MCP server itself. Importing this is slow, so it is done while the agent starts."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable
from typing import Any

import anyio
import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.message import SessionMessage

from acp_notebook.shapes import Json
from acp_notebook.tools.catalog import INSTRUCTIONS, SERVER_NAME, TOOLS
from acp_notebook.tools.dispatch import Dispatcher
from acp_notebook.version import __version__

PROGRESS_SECONDS = 5.0
"""Agents give up on a call that stays silent for a minute."""

for _name in ("mcp", "uvicorn"):  # Without a handler, their warnings would print into a cell.
    logging.getLogger(_name).addHandler(logging.NullHandler())


def build(dispatcher: Dispatcher) -> Server[Any]:
    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        dispatcher.listed = True
        tools = [
            types.Tool(
                name=name,
                description=tool.description,
                input_schema=tool.schema,
                annotations=types.ToolAnnotations(read_only_hint=tool.read_only),
                _meta={"anthropic/alwaysLoad": True},
            )
            for name, tool in TOOLS.items()
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        work = asyncio.create_task(dispatcher.call(params.name, params.arguments or {}))
        try:
            waited = 0.0
            while not (await asyncio.wait([work], timeout=PROGRESS_SECONDS))[0]:
                waited += PROGRESS_SECONDS
                await context.session.report_progress(waited, message="Waiting for the notebook")
        finally:
            work.cancel()
        result = work.result()
        images = [types.ImageContent(mime_type=kind, data=data) for kind, data in result.images]
        content: list[Any] = [types.TextContent(text=result.text), *images]
        return types.CallToolResult(content=content, is_error=result.failed)

    async def observed(ctx: ServerRequestContext[Any], call_next: Any) -> Any:
        id = {} if ctx.request_id is None else {"id": ctx.request_id}
        dispatcher.observe(False, {**id, "method": ctx.method, "params": ctx.params})
        try:
            result = await call_next(ctx)
        except Exception as error:
            dispatcher.observe(True, {**id, "error": {"message": str(error)}})
            raise
        if id:
            dump = getattr(result, "model_dump", None)
            body = dump(mode="json", by_alias=True, exclude_none=True) if dump else result
            dispatcher.observe(True, {**id, "result": body})
        return result

    server = Server(
        SERVER_NAME,
        version=__version__,
        instructions=INSTRUCTIONS,
        get_tool_input_schema=lambda name: TOOLS[name].schema if name in TOOLS else None,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    server.middleware.insert(0, observed)
    return server


class Link:
    """One MCP connection whose messages the caller carries."""

    def __init__(self, server: Server[Any], on_message: Callable[[Json], None]) -> None:
        self._inbox, self._read = anyio.create_memory_object_stream[SessionMessage | Exception](256)
        self._task = asyncio.create_task(self._serve(server, on_message))

    async def _serve(self, server: Server[Any], on_message: Callable[[Json], None]) -> None:
        write, outbox = anyio.create_memory_object_stream[SessionMessage](256)

        async def deliver() -> None:
            with outbox:
                async for item in outbox:
                    dump = item.message.model_dump
                    on_message(dump(mode="json", by_alias=True, exclude_unset=True))

        options = server.create_initialization_options()
        await asyncio.gather(server.run(self._read, write, options), deliver())

    async def send(self, message: Any) -> None:
        """Raises ValueError for what is not a JSON-RPC message."""
        parsed = types.jsonrpc_message_adapter.validate_python(message, by_name=False)
        await self._inbox.send(SessionMessage(parsed))

    def close(self) -> None:
        self._inbox.close()
