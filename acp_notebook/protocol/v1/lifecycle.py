"""Where a conversation stands, what may come next, and what is wrong with a message."""

from __future__ import annotations

import ntpath
import posixpath
from dataclasses import dataclass
from typing import Any

from acp_notebook.errors import did_you_mean
from acp_notebook.protocol import official
from acp_notebook.protocol.v1.agent_requests import Call
from acp_notebook.protocol.v1.capabilities import CAPABILITIES, Hello
from acp_notebook.protocol.v1.dialect import Dialect
from acp_notebook.protocol.v1.explain import METHODS
from acp_notebook.protocol.v1.methods import VERSION, Method
from acp_notebook.shapes import Json, as_dict, as_dicts, as_list, as_text

_CAPABILITY_OF_BLOCK = {"image": "image", "audio": "audio", "resource": "embeddedContext"}
_NEEDS_OPEN_SESSION = (
    Method.PROMPT,
    Method.CANCEL,
    Method.CLOSE_SESSION,
    Method.SET_MODE,
    Method.SET_CONFIG_OPTION,
)


def _misuses_of_method(method: str, part: str, version: int) -> list[str]:
    """Remarks on a method that a client cannot send, or cannot send as this `part`."""
    other_part = "Request" if part == "Notification" else "Notification"
    side = official.side_of(method, version)
    if side == "client":
        return [f"Wrong way: {method} is for the agent to send, and the client to handle."]
    is_other_part = official.definition(method, other_part, version)
    if is_other_part and not official.definition(method, part, version):
        return [f"{method} is a {other_part.lower()}, and this goes as a {part.lower()}."]
    if not side and not method.startswith("_"):
        guess = did_you_mean(method, list(METHODS))
        return [f"ACP has no method {method}.{guess} An extension's name begins with _."]
    return []


def _relative_paths(params: Json) -> list[str]:
    return [
        f'"{path}" is a relative path. ACP paths are absolute; "$cwd" gives one.'
        for path in [params.get("cwd"), *as_list(params.get("additionalDirectories"))]
        if isinstance(path, str) and not (posixpath.isabs(path) or ntpath.isabs(path))
    ]


def _capabilities_used(method: str, params: Json) -> list[tuple[str, ...]]:
    used = []
    if method in CAPABILITIES:
        used.append(CAPABILITIES[method])
    if params.get("additionalDirectories"):
        used.append(("sessionCapabilities", "additionalDirectories"))
    for block in as_dicts(params.get("prompt")):
        if name := _CAPABILITY_OF_BLOCK.get(as_text(block.get("type"))):
            used.append(("promptCapabilities", name))
    for server in as_dicts(params.get("mcpServers")):
        if server.get("type") in ("http", "sse", "acp"):
            used.append(("mcpCapabilities", server["type"]))
    return used


@dataclass
class Lifecycle:
    """How far a connection has got, for one on which the user sends the messages by hand."""

    dialect: Dialect
    hello: Hello
    sessions: list[str]
    """The ids of the open sessions."""
    running: list[str]
    """The sessions with an open prompt."""

    @property
    def stage(self) -> str:
        """A sentence on where the connection stands."""
        if not self.hello.raw:
            return "Connected, and not initialized."
        if self.running:
            return f"A prompt turn is running in {', '.join(self.running)}."
        if self.sessions:
            return f"Ready for a prompt in {', '.join(self.sessions)}."
        return "Initialized, with no session."

    @property
    def next(self) -> list[str]:
        """The methods that make sense now, the likeliest first, as this version names them."""
        names = (self.dialect.outgoing(Call(method, {})).method for method in self._next_methods())
        return list(dict.fromkeys(names))

    def _next_methods(self) -> list[Method]:
        if not self.hello.raw:
            return [Method.INITIALIZE]
        if self.running:
            return [Method.CANCEL]
        methods = []
        if self.sessions:
            methods.append(Method.PROMPT)
        methods.append(Method.NEW_SESSION)
        if self.hello.sign_in_methods:
            methods.append(Method.AUTHENTICATE)
        for method in map(Method, CAPABILITIES):
            needs_a_session = method in (Method.CLOSE_SESSION, Method.FORK_SESSION)
            if self.hello.offers(method) and (self.sessions or not needs_a_session):
                methods.append(method)
        return methods

    def remarks(self, method: str, params: Any, version: int, *, notification: bool) -> list[str]:
        """Returns each reason why the protocol does not allow this message now."""
        part = "Notification" if notification else "Request"
        fields = as_dict(params)
        return [
            *self._handshake_remarks(method),
            *_misuses_of_method(method, part, version),
            *(f"Invalid {problem}" for problem in official.problems(method, part, params, version)),
            *_relative_paths(fields),
            *(self._capability_remarks(method, fields) if version == VERSION else []),
            *self._session_remarks(method, as_text(fields.get("sessionId"))),
        ]

    def _handshake_remarks(self, method: str) -> list[str]:
        if not self.hello.raw and method != Method.INITIALIZE:
            return ["Out of order: initialize must come first, to agree on the version."]
        if self.hello.raw and method == Method.INITIALIZE:
            return ["Out of order: a connection is initialized only once."]
        return []

    def _capability_remarks(self, method: str, params: Json) -> list[str]:
        return [
            f"The agent never advertised {'.'.join(capability)}, so a client must not use it."
            for capability in _capabilities_used(method, params)
            if self.hello.raw and not self.hello.advertises(*capability)
        ]

    def _session_remarks(self, method: str, session: str) -> list[str]:
        if session and method in _NEEDS_OPEN_SESSION and session not in self.sessions:
            return [f'No session "{session}" is open on this connection. Send session/new.']
        if method == Method.PROMPT and session in self.running:
            return ["Out of order: the last prompt of this session has not been answered."]
        return []
