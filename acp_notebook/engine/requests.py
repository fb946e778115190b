"""Answers the requests that an agent makes of us: reads each, has it carried out, and responds."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from acp_notebook import searching
from acp_notebook.permissions.deciding import only_way_to_allow
from acp_notebook.protocol.v1 import client_requests as acp
from acp_notebook.protocol.v1.methods import Method
from acp_notebook.shapes import Json
from acp_notebook.tools.dispatch import Dispatcher
from acp_notebook.transcript.tool_calls import Option, ToolCall
from acp_notebook.wire.rpc import Reply
from acp_notebook.workspace.workspace import Workspace


@dataclass
class Route:
    """Where the messages about one session id go."""

    workspace: Workspace
    dispatcher: Dispatcher | None
    child: str = ""
    """That session id if it is a subagent's, and otherwise empty."""


async def _read_file(workspace: Workspace, params: Json) -> Json:
    text = await workspace.reader.read(acp.ReadFile.read(params))
    return acp.file_response(text)


async def _search_files(workspace: Workspace, params: Json) -> Json:
    return acp.file_response(await workspace.reader.search(acp.SearchFiles.read(params)))


async def _write_file(workspace: Workspace, params: Json) -> Json:
    await workspace.writer.write(acp.WriteFile.read(params))
    return {}


async def _create_terminal(workspace: Workspace, params: Json) -> Json:
    terminal_id = await workspace.terminals.create(acp.CreateTerminal.read(params))
    return acp.terminal_response(terminal_id)


async def _terminal_output(workspace: Workspace, params: Json) -> Json:
    terminal = workspace.terminals.find(acp.read_terminal_id(params))
    return acp.output_response(terminal.output())


async def _wait_for_exit(workspace: Workspace, params: Json) -> Json:
    terminal = workspace.terminals.find(acp.read_terminal_id(params))
    return acp.exit_response(await terminal.wait())


async def _kill_terminal(workspace: Workspace, params: Json) -> Json:
    terminal = workspace.terminals.find(acp.read_terminal_id(params))
    await terminal.kill()
    return {}


async def _release_terminal(workspace: Workspace, params: Json) -> Json:
    await workspace.terminals.release(acp.read_terminal_id(params))
    return {}


LOCAL_METHODS: dict[str, Callable[[Workspace, Json], Reply]] = {
    Method.READ_TEXT_FILE: _read_file,
    searching.METHOD: _search_files,
    Method.WRITE_TEXT_FILE: _write_file,
    Method.CREATE_TERMINAL: _create_terminal,
    Method.TERMINAL_OUTPUT: _terminal_output,
    Method.WAIT_FOR_EXIT: _wait_for_exit,
    Method.KILL_TERMINAL: _kill_terminal,
    Method.RELEASE_TERMINAL: _release_terminal,
}
"""The methods that are offered only when the session's folders are on this machine."""


def request_permission(route: Route, request: acp.RequestPermission) -> Reply:
    """Returns the work that answers `session/request_permission`.

    The tool call is merged at once, so that it keeps its place among the updates around it.
    """
    opening = route.workspace.before_a_question()
    call = route.workspace.conversation.tool_call(request.tool_call, route.child)
    call.title = call.title or request.title
    return _decide(route, call, request.options, opening)


async def _decide(
    route: Route, call: ToolCall, options: list[Option], opening: Awaitable[object] | None
) -> Json:
    if opening:
        await opening
    workspace = route.workspace
    dispatcher = route.dispatcher
    allow_once = only_way_to_allow(options)
    is_cancelled = workspace.gate.questions.withdrawn
    if allow_once and not is_cancelled and dispatcher and dispatcher.tool_of(call):
        # Our own tool asks for itself, and can show its exact arguments.
        await dispatcher.expect(call)
        return acp.permission_response(allow_once)
    choice = await workspace.answer_request(call, options)
    return acp.permission_response(choice)
