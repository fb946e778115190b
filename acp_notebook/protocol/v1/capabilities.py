"""What each side says about itself in `initialize`."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from acp_notebook import searching
from acp_notebook.protocol.v1.methods import Method
from acp_notebook.shapes import Json, as_dict, as_dicts, as_list, as_text, dig, one_line

CAPABILITIES: dict[str, tuple[str, ...]] = {
    Method.LOAD_SESSION: ("loadSession",),
    Method.LOGOUT: ("auth", "logout"),
    Method.LIST_SESSIONS: ("sessionCapabilities", "list"),
    Method.RESUME_SESSION: ("sessionCapabilities", "resume"),
    Method.FORK_SESSION: ("sessionCapabilities", "fork"),
    Method.CLOSE_SESSION: ("sessionCapabilities", "close"),
    Method.DELETE_SESSION: ("sessionCapabilities", "delete"),
}
"""For each optional method, where in `agentCapabilities` an agent offers it."""

ALL_PROMPT_CONTENT: Json = {"image": True, "audio": True, "embeddedContext": True}
"""The prompt capabilities of an agent that accepts every kind of content."""


def client_capabilities(*, local_files: bool) -> Json:
    """Returns what we offer. An agent on another machine gets no files and no terminals."""
    return {
        "fs": {"readTextFile": local_files, "writeTextFile": local_files},
        "terminal": local_files,
        "session": {"compaction": {}, "notices": {}, "configOptions": {"boolean": {}}},
        "subagents": {},
        "plan": {},
        "auth": {"terminal": True},
        "elicitation": {"form": {}, "url": {}},
        "_meta": {"terminal_output": True, searching.METHOD: local_files},
    }


@dataclass(frozen=True)
class SignInMethod:
    """One way to sign in that an agent offers."""

    id: str
    name: str
    description: str
    terminal_arguments: list[str] | None
    """For a sign-in in a terminal, the words to add to the agent's command."""
    env: dict[str, str]
    """The environment variables to set for that command."""
    needed_variables: list[str]
    """The environment variables, such as an API key, that the agent needs."""

    @classmethod
    def read(cls, method: Json) -> SignInMethod:
        arguments = None
        if method.get("type") == "terminal":
            arguments = [str(word) for word in as_list(method.get("args"))]
        variables = as_dicts(method.get("vars"))
        return cls(
            id=as_text(method.get("id")),
            name=as_text(method.get("name")),
            description=as_text(method.get("description")),
            terminal_arguments=arguments,
            env={name: str(value) for name, value in as_dict(method.get("env")).items()},
            needed_variables=[as_text(v.get("name")) for v in variables if not v.get("optional")],
        )


@dataclass(frozen=True)
class Hello:
    """The agent's answer to `initialize`. `raw` is empty until it has answered."""

    raw: Json = field(default_factory=dict)

    @property
    def protocol_version(self) -> Any:
        return self.raw.get("protocolVersion")

    @property
    def about(self) -> Json:
        return as_dict(self.raw.get("agentInfo"))

    @property
    def name(self) -> str:
        """The agent's name for programs."""
        return as_text(self.about.get("name"))

    @cached_property
    def title(self) -> str:
        """The agent's name for people."""
        return one_line(as_text(self.about.get("title")) or self.name, 60)

    @property
    def version(self) -> str:
        return as_text(self.about.get("version"))

    @property
    def sign_in_methods(self) -> list[SignInMethod]:
        return [SignInMethod.read(method) for method in as_dicts(self.raw.get("authMethods"))]

    @property
    def prompt_content(self) -> Json:
        """The kinds of content, other than text and links, that a prompt may hold."""
        return as_dict(dig(self.raw, "agentCapabilities", "promptCapabilities"))

    @property
    def takes_added_folders(self) -> bool:
        return self.advertises("sessionCapabilities", "additionalDirectories")

    @property
    def takes_a_system_prompt(self) -> bool:
        return self.advertises("sessionCapabilities", "systemPrompt")

    @property
    def can_be_steered(self) -> bool:
        return dig(self.raw, "_meta", "steering", "supported") is True

    def offers(self, method: Method) -> bool:
        """Says whether the agent has a method that ACP makes optional."""
        return self.advertises(*CAPABILITIES[method])

    def offers_mcp_over(self, transport: str) -> bool:
        """Says whether the agent reaches MCP servers over `stdio`, `http`, `sse` or `acp`."""
        return transport == "stdio" or self.advertises("mcpCapabilities", transport)

    def advertises(self, *path: str) -> bool:
        """Says whether the agent has the capability at this path. An empty object means yes."""
        value = dig(self.raw, "agentCapabilities", *path)
        return value is not None and value is not False
