"""What we can know about a particular agent. The defaults suit any."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from acp_notebook.shapes import as_dict
from acp_notebook.tools.catalog import SERVER_NAME, TOOLS
from acp_notebook.transcript.entries import ToolCall
from acp_notebook.wire.process import Process

_OWN_TOOL = re.compile(rf"(?:mcp[_.]+)?{SERVER_NAME}(?:__|[_./]|: )(\w+)")


class Preset:
    name = ""
    command: tuple[str, ...] = ()
    package = ""
    """Its npm package."""
    aliases: tuple[str, ...] = ()
    """Other names of its program, and the name that it gives in the handshake."""
    shares_mcp_servers = False
    missing_file_reads_as_empty = False
    key_variables: ClassVar[Mapping[str, str]] = {}
    """For a sign-in method that takes an API key, the environment variable that holds it."""
    tools_ignored = ""
    """Why it has not asked for the tools by the time a session exists, if it always should."""
    unprepared = ""
    """The warning for when it was started in a way that `environment` could not reach."""

    @property
    def install(self) -> str:
        return f"npm install -g {self.package}" if self.package else ""

    def environment(self, env: Mapping[str, str], cwd: Path) -> dict[str, str]:
        """Variables to add when starting it."""
        return {}

    async def verify(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: Path, running: Process | None
    ) -> bool:
        """Runs after the handshake. False means that `environment` now knows better, so the agent
        is started again. Raises ValueError with a warning for the user."""
        return True

    def asking_mode(self, mode: str, env: Mapping[str, str], cwd: Path) -> str:
        """The mode to switch to so that it asks, unless `mode` is the user's own choice."""
        return mode

    def login_command(self, argv: Sequence[str]) -> list[str] | None:
        """The terminal command for a sign-in method that does not say that it needs one."""
        return None

    def own_tool(self, call: ToolCall) -> str | None:
        """Which of our MCP tools this announced call is.

        A request to use one is let through, since the tool itself then asks. So a command or an
        edit must never match, whatever its title.
        """
        given = as_dict(call.raw_input)
        if given.get("server") == SERVER_NAME and given.keys() <= {"server", "tool", "arguments"}:
            name = str(given.get("tool"))
        elif call.kind == "other" and (match := _OWN_TOOL.fullmatch(call.name or call.title)):
            name = match[1]
        else:
            return None
        return name if name in TOOLS and not call.diffs else None
