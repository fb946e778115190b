"""Credits each MCP call to the session and the announced tool call that it belongs to."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

from acp_notebook.errors import Refused, RpcError
from acp_notebook.permissions import matching
from acp_notebook.permissions.gate import Match
from acp_notebook.shapes import Json
from acp_notebook.tools.catalog import validate
from acp_notebook.tools.running import RUN, for_the_agent, result_of
from acp_notebook.tools.using import Use
from acp_notebook.transcript.tool_calls import ToolCall
from acp_notebook.workspace.activity import Activity
from acp_notebook.workspace.announcements import Announcement
from acp_notebook.workspace.results import Result

# A call can overtake its announcement, which travels on another channel.
_ALONE_WAIT = 0.25
_SHARED_WAIT = 5.0


class Caller(Protocol):
    """A session whose agent calls the tools."""

    @property
    def activity(self) -> Activity:
        """The one that is open, or else the last."""


@dataclass
class Sharing:
    """Whether an agent uses one session's MCP server for its other sessions too."""

    is_shared: bool
    sessions: Callable[[], Iterable[Caller]]
    """Returns all the sessions of the connection."""

    def note_shared(self) -> None:
        self.is_shared = True


class Dispatcher:
    """Serves the calls that arrive with one token.

    Usually that is one session's. An agent that shares its MCP servers between sessions has one
    token for all, and then its calls are let through one at a time, to know whose each is.
    """

    def __init__(
        self,
        tool_of: Callable[[ToolCall], str | None],
        sharing: Sharing,
        observe: Callable[[bool, Json], None] | None,
    ) -> None:
        self._sharing = sharing
        self.sessions: list[Caller] = []
        self.tool_of = tool_of
        """Which of our tools an announced call is, if any."""
        self.listed = False
        """Whether the agent has asked what the tools are."""
        self.observe = observe or (lambda outgoing, message: None)
        """Told of each MCP message."""
        self._expected: ToolCall | None = None
        self._one_at_a_time = asyncio.Lock()

    async def expect(self, call: ToolCall) -> None:
        """Returns when the agent may go ahead with `call`."""
        if len(self.sessions) < 2:
            return
        async with self._one_at_a_time:
            deadline = time.monotonic() + _SHARED_WAIT
            while (ahead := self._expected) and ahead.active and not ahead.action:
                if time.monotonic() > deadline:
                    break
                await asyncio.sleep(0.005)
            self._expected = call

    async def call(self, name: str, arguments: Json) -> Result:
        def about(call: ToolCall) -> bool:
            given = matching.arguments_of(call)
            tool = self.tool_of(call)
            if tool is None:
                return bool(arguments) and given == arguments
            return tool == name and (not given or given == arguments)

        def is_exactly(call: ToolCall) -> bool:
            return self.tool_of(call) == name and matching.arguments_of(call) == arguments

        try:
            validate(name, arguments)
            caller, announced = await self._credit(about)
        except RpcError as error:
            return for_the_agent(Result(str(error), failed=True))

        activity = caller.activity
        announcement = Announcement(is_exactly, announced)
        if announced is None:
            activity.late_announcements.expect(announcement)
        find_call = (lambda call: call is announced) if announced else about
        use = Use(activity, arguments, find_call, announcement)

        async def work() -> Result:
            return await activity.around_a_tool(activity, lambda: result_of(RUN[name](use)))

        return await activity.running_tools.run(name, arguments, announcement, work)

    async def _credit(self, about: Match) -> tuple[Caller, ToolCall | None]:
        start = time.monotonic()
        while busy := [each for each in self._sharing.sessions() if each.activity.is_open]:
            found = [
                (session, call)
                for session in busy
                for call in session.activity.turn.active_calls()
                if about(call) and not call.action
            ]
            own = [session for session in busy if session in self.sessions]
            is_shared = self._sharing.is_shared and len(set(self._sharing.sessions())) > 1
            is_in_doubt = is_shared or bool(found) or not own
            is_late = time.monotonic() > start + (_SHARED_WAIT if is_in_doubt else _ALONE_WAIT)
            # Another session's call counts only once the token's own has had time to announce one.
            announced_here = [pair for pair in found if pair[0] in own]
            if not is_shared and own and (announced_here or not is_late):
                found = announced_here
            found = [pair for pair in found if pair[1] is self._expected] or found
            if len({session for session, _ in found}) == 1:
                if found[0][0] not in own:
                    self._sharing.note_shared()
                return found[0]
            if found or (is_shared and is_late):
                raise Refused("It is unclear which session made this call. Try it again.")
            if is_late and own:
                return own[0], None
            if is_late:
                break
            await asyncio.sleep(0.005)
        raise Refused("The notebook can be used only during a turn.")
