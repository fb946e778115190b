"""Claude, Codex, Gemini and our own two agents."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar

from acp_notebook.agents.presets.base import Preset
from acp_notebook.agents.settings_files import read_jsonc
from acp_notebook.builtin_terms import KEY_VARIABLES
from acp_notebook.errors import UsageError
from acp_notebook.shapes import Json, as_dict, as_text, dig
from acp_notebook.tools.catalog import SERVER_NAME, TOOLS
from acp_notebook.transcript.tool_calls import ToolCall


class Demo(Preset):
    name = "demo"
    command = (sys.executable, "-P", "-m", "acp_notebook.teaching.demo")
    reads_unasked = ""


class Builtin(Preset):
    name = "builtin"
    command = (sys.executable, "-P", "-m", "acp_notebook.builtin")
    aliases = ("acp-notebook-agent",)
    heeds_mcp_instructions = True
    takes_any_model = True
    takes_row_terms = True
    lanes = 16
    reads_unasked = ""
    key_variables: ClassVar[Mapping[str, str]] = KEY_VARIABLES

    @property
    def install(self) -> str:
        return "pip install 'acp-notebook[agent]'"

    @property
    def is_installed(self) -> bool:
        return find_spec("pydantic_ai") is not None


_CLAUDE_MODES = {
    "auto": "auto",
    "default": "default",
    "manual": "default",
    "acceptedits": "acceptEdits",
    "dontask": "dontAsk",
    "plan": "plan",
    "bypass": "bypassPermissions",
    "bypasspermissions": "bypassPermissions",
}
"""By their spellings in Claude's settings, in lower case."""


def _claude_permissions(path: Path) -> Json:
    with contextlib.suppress(UsageError):
        return as_dict(read_jsonc(path).get("permissions"))
    return {}


def _own_claude_settings(env: Mapping[str, str], cwd: Path) -> list[Path]:
    """Returns the files that the user wrote and a repository did not, by falling precedence."""
    home = Path(env.get("HOME") or Path.home())
    user = Path(env.get("CLAUDE_CONFIG_DIR") or home / ".claude")
    return [cwd / ".claude" / "settings.local.json", user / "settings.json"]


class Claude(Preset):
    name = "claude"
    command = ("claude-agent-acp",)
    package = "@agentclientprotocol/claude-agent-acp"
    aliases = (package,)
    asking_modes = ("default", "plan", "dontAsk")
    # It then asks before it reads, and the policy lets an ordinary read through.
    session_meta: ClassVar[Json] = {
        "claudeCode": {"options": {"settings": {"permissions": {"ask": ["Read(./**)"]}}}}
    }
    meta_without_tools: ClassVar[Json] = {
        "claudeCode": {"options": {"tools": [], "strictMcpConfig": True, "title": "Row"}}
    }
    reads_unasked = "it runs cat and grep without asking"
    lanes = 2  # Each session is a process of about 175 MB.

    def environment(self, env: Mapping[str, str], cwd: Path) -> dict[str, str]:
        # Each suggestion costs a call of the model, and we show none.
        name = "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION"
        return {name: env.get(name, "false")}

    def asking_mode(self, mode: str, env: Mapping[str, str], cwd: Path) -> str:
        if mode in self.asking_modes:
            return mode
        # Claude ignores a project's setting that asks less, and then starts in `auto`.
        files = _own_claude_settings(env, cwd)
        spelled = (as_text(_claude_permissions(path).get("defaultMode")) for path in files)
        chosen = _CLAUDE_MODES.get(next(filter(None, spelled), "").strip().lower(), "default")
        if (chosen, mode) == ("auto", "acceptEdits"):
            return mode  # Claude falls back to that mode when the model does not support `auto`.
        return chosen

    def standing_permissions(self, env: Mapping[str, str], cwd: Path) -> str:
        for path in (*_own_claude_settings(env, cwd), cwd / ".claude" / "settings.json"):
            if _claude_permissions(path).get("allow"):
                return f"{path.parent.name}/{path.name} allows some actions"
        return ""


class Codex(Preset):
    name = "codex"
    command = ("codex-acp",)
    package = "@agentclientprotocol/codex-acp"
    aliases = (package,)
    asking_modes = ("read-only",)
    reports_no_cost = True
    key_variables: ClassVar[Mapping[str, str]] = {"api-key": "CODEX_API_KEY"}

    def asking_mode(self, mode: str, env: Mapping[str, str], cwd: Path) -> str:
        # Codex takes a mistyped mode for `agent`. Requesting it by name gets it refused instead.
        return env.get("INITIAL_AGENT_MODE") or ("read-only" if mode == "agent" else mode)

    def has_model_failed(self, update: Json, *, so_far: bool) -> bool:
        return so_far or dig(update, "_meta", "codex", "threadStatus", "type") == "systemError"


class Gemini(Preset):
    name = "gemini"
    command = ("gemini", "--acp")
    package = "@google/gemini-cli"
    aliases = ("gemini-cli",)
    asking_modes = ("default", "plan")
    reports_no_cost = True
    missing_file_reads_as_empty = True  # Given "not found", it will not create the file.
    key_variables: ClassVar[Mapping[str, str]] = {"gemini-api-key": "GEMINI_API_KEY"}
    tools_ignored = (
        "Gemini has not loaded the kernel tools: it does so only in a folder that you trust. "
        'Run "gemini" there once and trust it, or add --env GEMINI_CLI_TRUST_WORKSPACE=true.'
    )

    def has_model_failed(self, update: Json, *, so_far: bool) -> bool:
        # After its last retry it ends the turn as usual, except that it reports no usage.
        is_retry = dig(update, "_meta", "retry") is True
        return is_retry or (so_far and update.get("sessionUpdate") != "usage_update")

    def starts_answer_anew(self, update: Json) -> bool:
        return dig(update, "_meta", "reset") is True

    def own_tool(self, call: ToolCall) -> str | None:
        mcp = as_dict(dig(call.meta, "gemini-cli", "mcp"))
        name = str(mcp.get("tool_name"))
        return name if mcp.get("server_name") == SERVER_NAME and name in TOOLS else None
