"""One live connection to an agent: sends our requests, and routes what the agent sends."""

from __future__ import annotations

import asyncio
import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from acp_notebook.client.presets import Preset
from acp_notebook.client.requests import LOCAL_METHODS, Route, request_permission
from acp_notebook.client.turn import Turn
from acp_notebook.errors import (
    AcpError,
    AgentTimeout,
    AuthRequired,
    LimitExceeded,
    RpcError,
    Unsupported,
    invalid,
)
from acp_notebook.masking import secrets
from acp_notebook.permissions.desk import Desk
from acp_notebook.permissions.forms import elicit, form_of
from acp_notebook.shapes import Json, as_dict, as_dicts, as_text, dig, one_line, pretty
from acp_notebook.tools.endpoints import AcpEndpoint, Endpoint
from acp_notebook.transcript.entries import Form
from acp_notebook.transcript.turn import Transcript
from acp_notebook.wire.rpc import Peer, Reply
from acp_notebook.wire.trace import Trace
from acp_notebook.wire.transport import Transport

TURN_BYTES, TURN_ENTRIES = 128 * 2**20, 50_000
REQUEST_WEIGHT = 1000
"""What a message weighs beyond its text, when more than its text is kept or done."""

Extension = Callable[[Json], Any]


def trace_context() -> dict[str, str]:
    """W3C trace context, from the caller's OpenTelemetry span or else from the environment."""
    carrier: dict[str, str] = {}
    if "opentelemetry.sdk.trace" in sys.modules or "opentelemetry.propagate" in sys.modules:
        from opentelemetry.propagate import inject

        inject(carrier)
    keys = ("traceparent", "tracestate", "baggage")
    if "traceparent" not in carrier:
        carrier = {key: os.environ.get(key.upper(), "") for key in keys}
    return {key: carrier[key] for key in keys if carrier.get(key) and carrier.get("traceparent")}


class Connection:
    def __init__(
        self,
        transport: Transport,
        preset: Preset,
        extensions: dict[str, Extension],
        trace: Trace,
        *,
        local_files: bool,
    ) -> None:
        self.peer, self.trace = Peer(transport, self), trace
        self.peer.observe = trace.acp
        self.log, self.preset = transport.log, preset
        self.local_files, self._extensions = local_files, extensions
        self.hello: Json = {}
        """The agent's answer to `initialize`."""
        self.warnings: list[str] = []
        self.verifying: asyncio.Task[bool] | None = None
        """Whether it was started with the right settings. No prompt goes out before it says."""
        self.routes: dict[str, Route] = {}
        self.endpoints: list[Endpoint] = []
        self.errand: Turn | None = None
        """Shows what the agent asks during a request that has no session, such as signing in."""
        self._early: dict[str, list[Json]] = {}
        self._early_size = 0
        self._visits: dict[str, tuple[Form, Transcript]] = {}
        self._tidying: asyncio.Future[Any] | None = None

    @property
    def title(self) -> str:
        info = as_dict(self.hello.get("agentInfo"))
        return one_line(as_text(info.get("title")) or as_text(info.get("name")), 60)

    @property
    def auth_methods(self) -> list[Json]:
        return as_dicts(self.hello.get("authMethods"))

    def offers(self, *path: str) -> bool:
        """A capability of `{}` means yes."""
        value = dig(self.hello, "agentCapabilities", *path)
        return value is not None and value is not False

    def require(self, what: str, *path: str) -> None:
        if not self.offers(*path):
            raise Unsupported(f"{self.title or 'This agent'} does not offer {what}.")

    async def request(
        self,
        method: str,
        params: Json,
        timeout: float | None,
        on_result: Callable[[Json], None] | None = None,
    ) -> Json:
        if context := trace_context():
            params = params | {"_meta": context | as_dict(params.get("_meta"))}
        try:
            async with asyncio.timeout(timeout):
                return await self.peer.request(method, params, on_result)
        except TimeoutError:
            raise AgentTimeout(
                f"The agent did not answer {method} within {timeout:g} s. "
                f'Try "%acp restart", or connect with a longer --timeout.{self.log.ending()}'
            ) from None
        except RpcError as error:
            if error.code == RpcError.INTERNAL:
                await asyncio.sleep(0.05)  # Its traceback travels on stderr.
            raise self._explained(method, error) from None

    def _explained(self, method: str, error: RpcError) -> AcpError:
        detail = f" ({one_line(pretty(error.data), 600)})" if error.data else ""
        said = secrets.mask(one_line(str(error), 600) + detail).rstrip(".")
        if error.code == RpcError.METHOD_NOT_FOUND:
            return Unsupported(f"{self.title or 'This agent'} does not offer {method}.")
        if error.code == RpcError.AUTH_REQUIRED:
            ways = self.ways_to_sign_in() or "It names no method: see its own documentation."
            return AuthRequired(error.code, f"The agent needs you to sign in: {said}.\n{ways}")
        message = f'The agent answered {method} with error {error.code}: {said}. See "%acp log".'
        crashed = error.code == RpcError.INTERNAL and "Traceback" in self.log.text[-3000:]
        return RpcError(error.code, message + self.log.ending() * crashed, error.data)

    def ways_to_sign_in(self) -> str:
        return "\n".join(
            f"  %acp login {method.get('id')}    "
            + ": ".join(filter(None, (as_text(method.get(k)) for k in ("name", "description"))))
            for method in self.auth_methods
        )

    def bind(self, session_id: str, route: Route) -> None:
        """Routes a session's messages, starting with those that came before its id did."""
        self.routes[session_id] = route
        route.workspace.gate.on_decision = partial(self.trace.decision, session_id)
        for update in self._early.pop(session_id, []):
            self._on_update(session_id, update, 0)
        if not self._early:
            self._early_size = 0

    def on_notification(self, method: str, params: Json, size: int) -> None:
        if method == "session/update":
            self._on_update(as_text(params.get("sessionId")), as_dict(params.get("update")), size)
        elif method == "elicitation/complete":
            if visit := self._visits.pop(as_text(params.get("elicitationId")), None):
                if visit[0].outcome == "accept":
                    visit[0].outcome = "complete"
                visit[1].changed(visit[0])
        elif handler := self._extensions.get(method):
            try:
                handler(params)
            except Exception as error:
                self.log.write(f"[your handler for {method} raised] {error!r}\n")

    def _on_update(self, session_id: str, update: Json, size: int) -> None:
        if route := self.routes.get(session_id):
            conversation = route.workspace.conversation
            conversation.apply(update, route.child, size)
            if update.get("sessionUpdate") == "subagent_update":
                child = as_text(update.get("sessionId"))
                self.routes.setdefault(child, Route(route.workspace, route.dispatcher, child))
            self._weigh(conversation.turn.weight, len(conversation.turn.entries))
        else:
            self._early.setdefault(session_id, []).append(update)
            self._early_size += size + REQUEST_WEIGHT
            self._weigh(self._early_size, 0)

    def _weigh(self, weight: int, entries: int) -> None:
        if weight > TURN_BYTES or entries > TURN_ENTRIES:
            limit = f"{TURN_BYTES >> 20} MB of updates and requests, or {TURN_ENTRIES:,} items,"
            self.peer.lost(LimitExceeded(f"The agent sent over {limit} in one turn."))

    def on_request(self, method: str, params: Json, size: int) -> Reply:
        if route := self.routes.get(as_text(params.get("sessionId"))):
            turn = route.workspace.conversation.turn
            turn.weight += size + REQUEST_WEIGHT
            self._weigh(turn.weight, len(turn.entries))
        if method == "elicitation/create":
            return self._elicit(params)
        if method == "mcp/message":
            for endpoint in self.endpoints:
                if isinstance(endpoint, AcpEndpoint) and endpoint.id == params.get("serverId"):
                    return endpoint.message(params)
            raise invalid("There is no MCP server with that serverId.")
        if method in self._extensions:
            return self._extension(method, params)
        if method == "session/request_permission":
            return request_permission(self._route(params), params)
        if method in LOCAL_METHODS and self.local_files:
            return LOCAL_METHODS[method](self._route(params).workspace, params)
        raise RpcError(RpcError.METHOD_NOT_FOUND, f"Method not found: {method[:200]}")

    def _route(self, params: Json) -> Route:
        if route := self.routes.get(id := as_text(params.get("sessionId"))):
            return route
        raise invalid(f"There is no session {id[:200]!r}.")

    async def _extension(self, method: str, params: Json) -> Json:
        result = await asyncio.to_thread(self._extensions[method], params)
        pretty(result)  # Fails here, with an error for the agent, if it is not JSON.
        return {} if result is None else result

    def _elicit(self, params: Json) -> Reply:
        form, turn, desk = form_of(params), Transcript(), Desk()
        if "sessionId" in params:
            route = self._route(params)
            turn, desk = route.workspace.conversation.turn, route.workspace.gate.desk
            route.workspace.conversation.add(form, route.child)
        elif self.errand:
            turn, desk = self.errand, self.errand._control.desk
            turn.add(form)
        if form.url:
            self._visits[as_text(params.get("elicitationId"))] = form, turn
        return elicit(form, turn, desk)

    def on_lost(self, error: AcpError) -> AcpError:
        self._early.clear()
        workspaces = {route.workspace for route in self.routes.values()}
        for workspace in workspaces:
            workspace.kernel.close()
        if self.verifying:
            self.verifying.cancel()
        self._tidying = asyncio.gather(
            *([asyncio.wait([self.verifying])] if self.verifying else []),
            *(workspace.terminals.close() for workspace in workspaces),
            *(endpoint.close() for endpoint in self.endpoints),
        )
        if not self.hello:
            return error
        advice = 'Your variables are intact, and "%acp restart" connects again.'
        return type(error)(f"{error} {advice}{self.log.ending()}")

    async def close(self) -> None:
        await self.peer.close()
        assert self._tidying
        await asyncio.shield(self._tidying)
