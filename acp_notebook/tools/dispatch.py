"""Credits each MCP call to the session and the announced tool call that it belongs to."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable

from acp_notebook.capabilities.kernel import Result
from acp_notebook.capabilities.workspace import Workspace
from acp_notebook.errors import RpcError
from acp_notebook.masking import secrets
from acp_notebook.permissions import matching
from acp_notebook.permissions.gate import Match, Refused
from acp_notebook.shapes import Json, well_formed
from acp_notebook.tools.catalog import Use, validated
from acp_notebook.transcript.entries import ToolCall

# A call can overtake its announcement, which travels on another channel.
_ALONE_WAIT, _SHARED_WAIT = 0.25, 5.0


class Dispatcher:
    """Serves the calls that arrive with one token.

    Usually that is one session's. An agent that shares its MCP servers between sessions has one
    token for all, and then its calls are let through one at a time, to know whose each is.
    """

    def __init__(self, tool_of: Callable[[ToolCall], str | None]) -> None:
        self.sessions: list[Workspace] = []
        self.tool_of = tool_of
        """Which of our tools an announced call is, if any."""
        self.listed = False
        """Whether the agent has asked what the tools are."""
        self.observe: Callable[[bool, Json], None] = lambda outgoing, message: None
        """Told of each MCP message."""
        self._expected: ToolCall | None = None
        self._turnstile = asyncio.Lock()

    async def expect(self, call: ToolCall) -> None:
        """Returns when the agent may go ahead with `call`."""
        if len(self.sessions) < 2:
            return
        async with self._turnstile:
            deadline = time.monotonic() + _SHARED_WAIT
            while (ahead := self._expected) and ahead.active and not ahead.action:
                if time.monotonic() > deadline:
                    break
                await asyncio.sleep(0.005)
            self._expected = call

    async def call(self, name: str, arguments: Json) -> Result:
        def about(call: ToolCall) -> bool:
            given, tool = matching.arguments_of(call), self.tool_of(call)
            if tool is None:
                return bool(arguments) and given == arguments
            return tool == name and (not given or given == arguments)

        try:
            tool = validated(name, arguments)
            result = await tool.run(Use(*await self._credit(about, arguments)))
        except RpcError as error:
            result = Result(str(error), failed=True)
        result.text = well_formed(secrets.mask(result.text))
        return result

    async def _credit(self, about: Match, arguments: Json) -> tuple[Workspace, Json, Match]:
        shared = len(self.sessions) > 1
        deadline = time.monotonic() + (_SHARED_WAIT if shared else _ALONE_WAIT)
        while busy := [session for session in self.sessions if session.in_turn]:
            found = [
                (session, call)
                for session in busy
                for call in session.conversation.active_calls()
                if about(call) and not call.action
            ]
            found = [pair for pair in found if pair[1] is self._expected] or found
            if len({session for session, _ in found}) == 1:
                break
            if found or time.monotonic() > deadline:
                if shared:
                    raise Refused("It is unclear which session made this call. Try it again.")
                return busy[0], arguments, about
            await asyncio.sleep(0.005)
        else:
            raise Refused("The notebook can be used only during a turn.")
        session, announced = found[0]
        return session, arguments, lambda call: call is announced
