"""What we can know about a particular agent. The defaults suit any."""

from __future__ import annotations

import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from acp_notebook.permissions.matching import arguments_of
from acp_notebook.shapes import Json, as_dict, as_text
from acp_notebook.tools.catalog import SERVER_NAME, TOOLS
from acp_notebook.transcript.states import Kind
from acp_notebook.transcript.tool_calls import ToolCall
from acp_notebook.wire.process import Process

_OWN_TOOL = re.compile(
    rf"(?:mcp[_.:/]+|@)?{SERVER_NAME}(?:__|::|: |[_./:-])(\w+)|(\w+) \({SERVER_NAME} MCP Server\)"
)
"""The ways in which agents join a server's name to a tool's. A bare name could be any server's."""


def _name_for_programs(call: ToolCall) -> str:
    """Returns a call's name. Its title counts only if it has none, since a model may word that."""
    in_meta = as_text(call.meta.get("toolName") or call.meta.get("tool_name"))
    return call.name or in_meta or call.title


def _has_arguments_of(name: str, call: ToolCall) -> bool:
    """Agents guess a kind from a tool's name, so only the arguments identify our tools."""
    arguments = arguments_of(call)
    if not (arguments or call.raw_input):
        return call.kind == Kind.OTHER or (call.kind in (Kind.READ, Kind.SEARCH) and not call.paths)
    return bool(arguments) and arguments.keys() <= TOOLS[name].parameters.keys()


class Preset:
    name = ""
    command: tuple[str, ...] = ()
    package = ""
    """Its npm package."""
    aliases: tuple[str, ...] = ()
    """Other names of its program, and the name that it gives in the handshake."""
    shares_mcp_servers = False
    missing_file_reads_as_empty = False
    reports_no_cost = False
    heeds_mcp_instructions = False
    """Its model always gets an MCP server's instructions, so a prompt need not repeat them."""
    takes_any_model = False
    """It has no model until one is named, and takes names that it does not list."""
    lanes = 4
    """How many rows `map` asks about at once, given what a session costs."""
    always_ends_questions = False
    """After an "always" it asks no more, and no denial would hold. So that is not offered."""
    reads_unasked = "the agent may read without asking"
    """A clause on why a denial of reading may not hold. Empty if it always does."""
    asking_modes: tuple[str, ...] = ()
    """The modes in which it asks before it acts. Empty if the mode has no bearing on that."""
    key_variables: ClassVar[Mapping[str, str]] = {}
    """For a sign-in method that takes an API key, the environment variable that holds it."""
    session_meta: ClassVar[Json] = {}
    """The `_meta` to open each session with."""
    takes_row_terms = False
    """It is told a row's tools and schema as the session opens. See `builtin_terms.ROW`."""
    meta_without_tools: ClassVar[Json] = {}
    """The `_meta` that opens a session with none of its own tools, if there is one."""
    mode_without_tools = ""
    """The mode in which it has none of its own tools, if there is one."""
    tools_ignored = ""
    """Why it has not asked for the tools by the time a session exists, if it always should."""
    unprepared = ""
    """The warning for when it was started in a way that `environment` could not reach."""

    @property
    def install(self) -> str:
        return f"npm install -g {self.package}" if self.package else ""

    @property
    def is_installed(self) -> bool:
        return shutil.which(self.command[0]) is not None

    def environment(self, env: Mapping[str, str], cwd: Path) -> dict[str, str]:
        """Returns the environment variables to add when starting it."""
        return {}

    async def verify(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: Path,
        running: Process | None,
        timeout: float,
    ) -> bool:
        """Runs after the handshake. False means that `environment` now knows better, so the agent
        is started again. Raises ValueError with a warning for the user. `timeout` is the longest
        wait for any one answer."""
        return True

    def asking_mode(self, mode: str, env: Mapping[str, str], cwd: Path) -> str:
        """Returns the mode to switch to so that it asks, unless `mode` is the user's own choice."""
        return mode

    def standing_permissions(self, env: Mapping[str, str], cwd: Path) -> str:
        """Returns a clause on the user's own settings, if they let it act without asking."""
        return ""

    def has_model_failed(self, update: Json, *, so_far: bool) -> bool:
        """Says whether, after this update, the turn's text is an error or was broken off."""
        return False

    def starts_answer_anew(self, update: Json) -> bool:
        """Says whether an update takes the place of the text before it, which was broken off."""
        return False

    async def hides_a_cut_off(self, running: Process, session_id: str, timeout: float) -> bool:
        """Says whether the model ran out of tokens, in a turn that was said to have ended."""
        return False

    def login_command(self, argv: Sequence[str]) -> list[str] | None:
        """Returns the terminal command for a sign-in method that does not say that it needs one."""
        return None

    def own_tool(self, call: ToolCall) -> str | None:
        """Returns which of our MCP tools this announced call is.

        A request to use one is let through, since the tool itself then asks. So a command or an
        edit must never match, whatever its title.
        """
        given = as_dict(call.raw_input)
        if given.get("server") == SERVER_NAME and given.keys() <= {"server", "tool", "arguments"}:
            name = str(given.get("tool"))
            return name if name in TOOLS and not call.diffs else None
        match = _OWN_TOOL.fullmatch(_name_for_programs(call))
        name = (match[1] or match[2]) if match else ""
        return name if name in TOOLS and not call.diffs and _has_arguments_of(name, call) else None
