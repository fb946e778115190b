"""One live connection to an agent: sends our requests, and routes what the agent sends."""

from __future__ import annotations

import asyncio
import os
import sys
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from acp_notebook import limits
from acp_notebook.agents import presets
from acp_notebook.agents.presets import Preset
from acp_notebook.engine.elicitations import Elicitations
from acp_notebook.engine.endpoints import AcpEndpoint, Endpoint
from acp_notebook.engine.requests import (
    LOCAL_METHODS,
    Route,
    RoutedSession,
    answer_locally,
    request_permission,
)
from acp_notebook.engine.stragglers import Stragglers
from acp_notebook.errors import (
    AcpError,
    AgentTimeout,
    AuthRequired,
    ConnectionLost,
    LimitExceeded,
    RpcError,
    Unsupported,
    invalid,
)
from acp_notebook.log import log_failure
from acp_notebook.protocol.v1.agent_requests import Call, session_id_in
from acp_notebook.protocol.v1.capabilities import Hello
from acp_notebook.protocol.v1.dialect import Dialect
from acp_notebook.protocol.v1.mcp_servers import McpRequest
from acp_notebook.protocol.v1.methods import Method
from acp_notebook.protocol.v1.updates import is_answer_text, read_update, subagent_in
from acp_notebook.shapes import Json, as_dicts, as_text, clip, dig, one_line, pretty
from acp_notebook.tools.dispatch import Sharing
from acp_notebook.transcript.entries import Notice
from acp_notebook.transcript.states import Severity
from acp_notebook.wire.rpc import Peer, Reply
from acp_notebook.wire.trace import Trace
from acp_notebook.wire.transport import Transport

REQUEST_WEIGHT = 1000
"""What a message weighs beyond its text, when more than its text is kept or done."""
_AFTER_A_LOSS = 'Your variables are intact, and "%acp restart" connects again.'

Extension = Callable[[Json], Any]


def trace_context() -> dict[str, str]:
    """Returns W3C trace context, from the caller's OpenTelemetry span or the environment."""
    carrier: dict[str, str] = {}
    if "opentelemetry.sdk.trace" in sys.modules or "opentelemetry.propagate" in sys.modules:
        from opentelemetry.propagate import inject

        inject(carrier)
    keys = ("traceparent", "tracestate", "baggage")
    if "traceparent" not in carrier:
        if not os.environ.get("TRACEPARENT"):
            return {}
        carrier = {key: os.environ.get(key.upper(), "") for key in keys}
    return {key: carrier[key] for key in keys if carrier.get(key)}


class Connection:
    """Lasts as long as the agent's process, or the link to a remote agent."""

    def __init__(
        self,
        transport: Transport,
        preset: Preset,
        extensions: dict[str, Extension],
        trace: Trace,
        dialect: Dialect,
        *,
        local_files: bool,
    ) -> None:
        self.peer = Peer(transport, self)
        self.trace = trace
        self.peer.observe = trace.acp
        self.log = transport.log
        self.preset = preset
        self.local_files = local_files
        self._extensions = extensions
        self.dialect = dialect
        self.hello = Hello()
        self.warnings: list[str] = []
        self.verifying: asyncio.Task[bool] | None = None
        """Whether it was started with the right settings. No prompt goes out before it says."""
        self.routes: dict[str, Route] = {}
        """Where the messages go, by session id."""
        self.endpoints: list[Endpoint] = []
        self.elicitations = Elicitations()
        self.sharing = Sharing(False, self._sessions)
        self.stragglers = Stragglers(is_known=False)
        self.has_signed_in = False
        self._early: dict[str, list[Json]] = {}
        """Updates for sessions whose ids we have not been given yet."""
        self._early_size = 0
        self._unbound: deque[str] = deque(maxlen=limits.LANES)
        """The latest sessions to have closed, whose stray updates must not pile up."""
        self._last_refused: tuple[str, Json] | None = None
        self._tidying: asyncio.Future[Any] | None = None

    def _sessions(self) -> set[RoutedSession]:
        return {route.session for route in self.routes.values()}

    def recognise_agent(self) -> None:
        """Takes the preset of an agent that was started in a way that did not give it away."""
        if self.preset is presets.GENERIC:
            self.preset = presets.by_name(self.hello.name)
            if self.preset.unprepared:
                self.warnings.append(self.preset.unprepared)
        self.stragglers = Stragglers(is_known=self.preset is not presets.GENERIC)

    def require(self, method: Method, what: str) -> None:
        """Raises if the agent lacks an optional method. `what` names it for the user."""
        if not self.hello.offers(method):
            raise self._unsupported(what)

    def _unsupported(self, what: str) -> Unsupported:
        return Unsupported(f"{self.hello.title or 'This agent'} does not offer {what}.")

    def notify(self, call: Call) -> None:
        self.peer.notify(call.method, call.params)

    async def request(
        self, call: Call, timeout: float | None, on_result: Callable[[Json], None] | None = None
    ) -> Json:
        """Returns the result. `on_result` gets it before any later message is handled."""
        if context := trace_context():
            call = call.with_meta(context)
        call = self.dialect.outgoing(call)
        read = self.dialect.read_result
        take = (lambda result: on_result(read(result))) if on_result else None
        try:
            async with asyncio.timeout(timeout):
                return read(await self.peer.request(call.method, call.params, take))
        except TimeoutError:
            raise AgentTimeout(
                f"The agent did not answer {call.method} within {timeout:g} s. "
                f'Try "%acp restart", or connect with a longer --timeout.{self.log.ending()}'
            ) from None
        except RpcError as error:
            if error.code == RpcError.INTERNAL:
                await asyncio.sleep(0.05)  # Its traceback travels on stderr.
            raise self._explained(call.method, error) from None

    async def prompt(self, call: Call) -> Json:
        """Returns the stop reason and the usage, once the agent has ended its turn."""
        send = partial(self.request, call, None)
        ending = await self.dialect.until_turn_ends(session_id_in(call.params), send)
        if error := self.dialect.error_in(ending):
            raise self._explained(call.method, error)
        return ending

    def _explained(self, method: str, error: RpcError) -> AcpError:
        """Turns the agent's error into one that says what to do next."""
        if error.code == RpcError.METHOD_NOT_FOUND:
            return self._unsupported(method)
        if dig(error.data, RpcError.AGENT_ENDED):
            advice = f"\n{_AFTER_A_LOSS}" if self.hello.raw else ""
            return ConnectionLost(f"On the server: {clip(str(error), 3000)}{advice}")
        served_traceback = as_text(dig(error.data, "traceback"))
        fitting = dig(error.data, "authMethods")
        has_detail = error.data and not served_traceback and fitting is None
        detail = f" ({one_line(pretty(error.data), 600)})" if has_detail else ""
        said = (one_line(str(error), 600) + detail).rstrip(".")
        if error.code == RpcError.AUTH_REQUIRED:
            if fitting is None:
                ways = self.ways_to_sign_in() or "It names no method: see its own documentation."
            else:
                ways = self.ways_to_sign_in([as_text(each.get("id")) for each in as_dicts(fitting)])
            message = f"The agent needs you to sign in: {said}.\n{ways}"
            return AuthRequired(error.code, message.rstrip())
        message = f'The agent answered {method} with error {error.code}: {said}. See "%acp log".'
        if error.code == RpcError.INTERNAL:
            message += clip(served_traceback, 3000) or self.log.traceback()
        return RpcError(error.code, message, error.data)

    def ways_to_sign_in(self, only: list[str] | None = None) -> str:
        """Returns a line for each sign-in method, with the command that uses it."""
        lines = []
        for method in self.hello.sign_in_methods:
            about = ": ".join(text for text in (method.name, method.description) if text)
            if only is None or method.id in only:
                lines.append(f"  %acp login {method.id}    {about}")
        return "\n".join(lines)

    def bind(self, session_id: str, route: Route) -> None:
        """Routes a session's messages, starting with those that came before its id did."""
        self.routes[session_id] = route
        if session_id in self._unbound:
            self._unbound.remove(session_id)
        for update in self._early.pop(session_id, []):
            self._on_update(session_id, update, 0)
        if not self._early:
            self._early_size = 0

    def unbind(self, session: RoutedSession) -> None:
        """Stops routing the messages of a session and of its subagents."""
        self._unbound += (id for id, route in self.routes.items() if route.session is session)
        self.routes = {
            id: route for id, route in self.routes.items() if route.session is not session
        }

    def on_notification(self, method: str, params: Json, size: int) -> None:
        if method == Method.UPDATE:
            self._on_update(session_id_in(params), read_update(params), size)
        elif method == Method.COMPLETE_ELICITATION:
            self.elicitations.on_visit_complete(params)
        elif handler := self._extensions.get(method):
            try:
                handler(params)
            except Exception as error:
                log_failure(f"Your handler for {method}", error)
                self.log.write(f"[your handler for {method} raised] {error!r}\n")

    def _on_update(self, session_id: str, update: Json, size: int) -> None:
        if route := self.routes.get(session_id):
            conversation = route.session.conversation
            if self.preset.starts_answer_anew(update):
                conversation.turn.set_aside_last_words()
            conversation.apply(update, route.child, size, self.dialect.folds)
            self.dialect.on_update(session_id, update)
            if conversation.turn.done and is_answer_text(update) and not self.preset.name:
                self.stragglers.is_late = True
            if not route.child:
                turn = conversation.turn
                turn.model_failed = self.preset.has_model_failed(update, so_far=turn.model_failed)
            if child := subagent_in(update):
                self.routes.setdefault(child, Route(route.session, route.dispatcher, child))
            self._enforce_limits(conversation.turn.weight, len(conversation.turn.entries))
        elif session_id not in self._unbound:
            self._early.setdefault(session_id, []).append(update)
            self._early_size += size + REQUEST_WEIGHT
            self._enforce_limits(self._early_size, 0)

    def _enforce_limits(self, weight: int, entries: int) -> None:
        if weight > limits.TURN_BYTES or entries > limits.TURN_ENTRIES:
            megabytes = limits.TURN_BYTES >> 20
            limit = f"{megabytes} MB of updates and requests, or {limits.TURN_ENTRIES:,} items,"
            self.peer.lost(LimitExceeded(f"The agent sent over {limit} in one turn."))

    def on_request(self, method: str, params: Json, size: int) -> Reply:
        if route := self.routes.get(session_id_in(params)):
            turn = route.session.conversation.turn
            turn.weight += size + REQUEST_WEIGHT
            self._enforce_limits(turn.weight, len(turn.entries))
        if method == Method.CREATE_ELICITATION:
            return self.elicitations.ask(
                params, self._route(params) if session_id_in(params) else None
            )
        if method == Method.MCP_MESSAGE:
            return self._mcp_request(McpRequest.read(params))
        if method in self._extensions:
            return self._extension(method, params)
        if method == Method.REQUEST_PERMISSION:
            return request_permission(
                self._route(params), self.dialect.read_permission_request(params)
            )
        if method in LOCAL_METHODS and self.local_files and self.dialect.has_files_and_terminals:
            return answer_locally(method, self._route(params).session, params)
        self._report_refusal(method, params)
        raise RpcError(RpcError.METHOD_NOT_FOUND, f"Method not found: {one_line(method)}")

    def _mcp_request(self, request: McpRequest) -> Reply:
        for endpoint in self.endpoints:
            if isinstance(endpoint, AcpEndpoint) and endpoint.id == request.server_id:
                return endpoint.answer(request)
        raise invalid("There is no MCP server with that serverId.")

    def _route(self, params: Json) -> Route:
        id = session_id_in(params)
        if route := self.routes.get(id):
            return route
        raise invalid(f"There is no session {one_line(id)!r}.")

    async def _extension(self, method: str, params: Json) -> Json:
        result = await asyncio.to_thread(self._extensions[method], params)
        pretty(result)  # Fails here, with an error for the agent, if it is not JSON.
        return {} if result is None else result

    def _report_refusal(self, method: str, params: Json) -> None:
        """Shows a request that we lack, since it may hold something that the user should read."""
        name = one_line(method)
        title = f'The agent asked for "{name}", which is not offered here, and was refused.'
        if (method, params) == self._last_refused:  # Some agents poll.
            return
        self._last_refused = method, params
        named = self.routes.get(session_id_in(params))
        working = [each for each in self.routes.values() if each.session.activity.is_open]
        if route := named or next(iter(working), None):
            detail = clip(pretty(params), 10_000)
            route.session.conversation.add(Notice(Severity.WARNING, title, detail), route.child)
        elif title not in self.warnings and len(self.warnings) < 20:
            self.warnings.append(title)

    def on_lost(self, error: AcpError) -> AcpError:
        """Ends all that the connection held. Returns the error that later calls raise."""
        self._early.clear()
        activities = [session.activity for session in self._sessions()]
        for activity in activities:
            activity.kernel.close()
        endings: list[Awaitable[object]] = []
        if self.verifying:
            self.verifying.cancel()
            endings.append(asyncio.wait([self.verifying]))
        endings += [activity.actor.terminals.close() for activity in activities]
        endings += [endpoint.close() for endpoint in self.endpoints]
        self._tidying = asyncio.gather(*endings)
        if not self.hello.raw:
            return error
        error = type(error)(f"{error} {_AFTER_A_LOSS}{self.log.ending()}")
        self.dialect.on_lost(error)
        return error

    async def close(self) -> None:
        await self.peer.close()
        assert self._tidying
        await asyncio.shield(self._tidying)
