"""Answers the requests that an agent makes of us: reads each, has it carried out, and responds."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol

from acp_notebook import searching
from acp_notebook.agents.presets import Preset
from acp_notebook.errors import RpcError
from acp_notebook.masking import secrets
from acp_notebook.permissions.deciding import only_way_to_allow
from acp_notebook.protocol.v1 import client_requests as acp
from acp_notebook.protocol.v1.methods import Method
from acp_notebook.protocol.v1.updates import Conversation
from acp_notebook.shapes import Json
from acp_notebook.tools.dispatch import Dispatcher
from acp_notebook.transcript.questions import Option
from acp_notebook.transcript.states import OptionKind
from acp_notebook.transcript.tool_calls import ToolCall
from acp_notebook.wire.rpc import Reply
from acp_notebook.workspace.activity import Activity
from acp_notebook.workspace.terminals import Terminal


class RoutedSession(Protocol):
    """What a connection needs of a session."""

    conversation: Conversation

    @property
    def activity(self) -> Activity: ...
    @property
    def preset(self) -> Preset: ...
    def before_a_question(self) -> Awaitable[object] | None: ...


@dataclass(frozen=True)
class Route:
    """Where the messages about one session id go."""

    session: RoutedSession
    dispatcher: Dispatcher | None
    child: str = ""
    """That session id if it is a subagent's, and otherwise empty."""


async def _read_file(session: RoutedSession, params: Json) -> Json:
    try:
        return acp.file_response(await session.activity.reader.read(acp.read_file_request(params)))
    except RpcError as error:
        if error.code == RpcError.NOT_FOUND and session.preset.missing_file_reads_as_empty:
            return acp.file_response("")
        raise


async def _search_files(session: RoutedSession, params: Json) -> Json:
    return acp.file_response(await session.activity.reader.search(acp.search_request(params)))


async def _write_file(session: RoutedSession, params: Json) -> Json:
    await session.activity.writer.write(acp.write_file_request(params))
    return {}


async def _create_terminal(session: RoutedSession, params: Json) -> Json:
    terminal_id = await session.activity.commands.create(acp.terminal_request(params))
    return acp.terminal_response(terminal_id)


def _terminal(session: RoutedSession, params: Json) -> Terminal:
    return session.activity.actor.terminals.find(acp.read_terminal_id(params))


async def _terminal_output(session: RoutedSession, params: Json) -> Json:
    return acp.output_response(_terminal(session, params).output())


async def _wait_for_exit(session: RoutedSession, params: Json) -> Json:
    return acp.exit_response(await _terminal(session, params).wait())


async def _kill_terminal(session: RoutedSession, params: Json) -> Json:
    await _terminal(session, params).kill()
    return {}


async def _release_terminal(session: RoutedSession, params: Json) -> Json:
    await session.activity.actor.terminals.release(acp.read_terminal_id(params))
    return {}


LOCAL_METHODS: dict[str, Callable[[RoutedSession, Json], Reply]] = {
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


async def answer_locally(method: str, session: RoutedSession, params: Json) -> Json:
    """Answers one of the LOCAL_METHODS, with the known secrets masked in the result's texts."""
    result = await LOCAL_METHODS[method](session, params)
    return {
        key: secrets.mask(value) if isinstance(value, str) else value
        for key, value in result.items()
    }


def request_permission(route: Route, request: acp.RequestPermission) -> Reply:
    """Returns the work that answers `session/request_permission`.

    The tool call is merged at once, so that it keeps its place among the updates around it.
    """
    opening = route.session.before_a_question()
    call = route.session.conversation.tool_call(request.tool_call, route.child)
    call.title = call.title or request.title
    return _decide(route, call, request.options, opening)


async def _decide(
    route: Route, call: ToolCall, options: list[Option], opening: Awaitable[object] | None
) -> Json:
    if opening:
        await opening
    activity = route.session.activity
    dispatcher = route.dispatcher
    allow_once = only_way_to_allow(options)
    is_cancelled = activity.gate.questions.withdrawn
    if allow_once and not is_cancelled and dispatcher and dispatcher.tool_of(call):
        # Our own tool asks for itself, and can show its exact arguments.
        await dispatcher.expect(call)
        return acp.permission_response(allow_once)
    if allow_once and route.session.preset.always_ends_questions:
        options = [option for option in options if option.kind != OptionKind.ALLOW_ALWAYS]
    choice = await activity.answer_request(call, options)
    return acp.permission_response(choice)
