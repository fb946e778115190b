"""Where a conversation stands, what may come next, and what is wrong with a message."""

from __future__ import annotations

import ntpath
import posixpath
from dataclasses import dataclass
from typing import Any

from acp_notebook.errors import did_you_mean
from acp_notebook.shapes import Json, as_dict, as_dicts, as_list, as_text, dig
from acp_notebook.teaching import official
from acp_notebook.teaching.explain import METHODS

CAPABILITIES = {
    "session/load": ("loadSession",),
    "logout": ("auth", "logout"),
    **{
        f"session/{verb}": ("sessionCapabilities", verb)
        for verb in ("list", "resume", "fork", "close", "delete")
    },
}
_CONTENT = {"image": "image", "audio": "audio", "resource": "embeddedContext"}
_NEEDS_OPEN_SESSION = ("prompt", "cancel", "close", "set_mode", "set_config_option")


@dataclass
class Lifecycle:
    hello: Json
    """The answer to `initialize`; empty before it."""
    sessions: list[str]
    running: list[str]
    """The sessions with an open prompt."""

    def offers(self, *path: str) -> bool:
        value = dig(self.hello, "agentCapabilities", *path)
        return value is not None and value is not False

    @property
    def stage(self) -> str:
        if not self.hello:
            return "Connected, and not initialized."
        if self.running:
            return f"A prompt turn is running in {', '.join(self.running)}."
        if self.sessions:
            return f"Ready for a prompt in {', '.join(self.sessions)}."
        return "Initialized, with no session."

    @property
    def next(self) -> list[str]:
        if not self.hello:
            return ["initialize"]
        if self.running:
            return ["session/cancel"]
        methods = ["session/prompt"] * bool(self.sessions) + ["session/new"]
        methods += ["authenticate"] * bool(self.hello.get("authMethods"))
        offered = (method for method, path in CAPABILITIES.items() if self.offers(*path))
        return methods + [
            m for m in offered if self.sessions or m not in ("session/close", "session/fork")
        ]

    def remarks(self, method: str, params: Any, *, notification: bool) -> list[str]:
        """Why the protocol does not allow this message now, if it does not."""
        part, other = ("Notification", "Request") if notification else ("Request", "Notification")
        found = []
        if not self.hello and method != "initialize":
            found.append("Out of order: initialize must come first, to agree on the version.")
        elif self.hello and method == "initialize":
            found.append("Out of order: a connection is initialized only once.")
        if official.side_of(method) == "client":
            found.append(f"Wrong way: {method} is for the agent to send, and the client to handle.")
        elif official.definition(method, other) and not official.definition(method, part):
            found.append(f"{method} is a {other.lower()}, and this goes as a {part.lower()}.")
        elif not official.side_of(method) and not method.startswith("_"):
            guess = did_you_mean(method, list(METHODS))
            found.append(f"ACP has no method {method}.{guess} An extension's name begins with _.")
        found += [f"Invalid {problem}" for problem in official.problems(method, part, params)]
        return found + self._meaning(method, as_dict(params))

    def _meaning(self, method: str, params: Json) -> list[str]:
        found = [
            f'"{path}" is a relative path. ACP paths are absolute; "$cwd" gives one.'
            for path in [params.get("cwd"), *as_list(params.get("additionalDirectories"))]
            if isinstance(path, str) and not (posixpath.isabs(path) or ntpath.isabs(path))
        ]
        needs = [CAPABILITIES[method]] if method in CAPABILITIES else []
        if params.get("additionalDirectories"):
            needs.append(("sessionCapabilities", "additionalDirectories"))
        for block in as_dicts(params.get("prompt")):
            if name := _CONTENT.get(as_text(block.get("type"))):
                needs.append(("promptCapabilities", name))
        for server in as_dicts(params.get("mcpServers")):
            if server.get("type") in ("http", "sse", "acp"):
                needs.append(("mcpCapabilities", server["type"]))
        found += [
            f"The agent never advertised {'.'.join(path)}, so a client must not use it."
            for path in needs
            if self.hello and not self.offers(*path)
        ]
        session, verb = as_text(params.get("sessionId")), method.removeprefix("session/")
        if session and verb in _NEEDS_OPEN_SESSION and session not in self.sessions:
            found.append(f'No session "{session}" is open on this connection. Send session/new.')
        elif verb == "prompt" and session in self.running:
            found.append("Out of order: the last prompt of this session has not been answered.")
        return found
