"""Claude, Codex, Gemini and the demo agent."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from acp_notebook.client.presets.base import Preset
from acp_notebook.client.settings_files import read_jsonc
from acp_notebook.errors import UsageError
from acp_notebook.shapes import as_dict, dig
from acp_notebook.tools.catalog import SERVER_NAME, TOOLS
from acp_notebook.transcript.entries import ToolCall


class Demo(Preset):
    name = "demo"
    command = (sys.executable, "-P", "-m", "acp_notebook.teaching.demo")


class Claude(Preset):
    name = "claude"
    command = ("claude-agent-acp",)
    package = "@agentclientprotocol/claude-agent-acp"
    aliases = (package,)

    def asking_mode(self, mode: str, env: Mapping[str, str], cwd: Path) -> str:
        home = Path(env.get("HOME") or Path.home())
        user, project = Path(env.get("CLAUDE_CONFIG_DIR") or home / ".claude"), cwd / ".claude"
        for path in (user / "settings.json", project / "settings.local.json"):
            with contextlib.suppress(UsageError):
                if dig(read_jsonc(path), "permissions", "defaultMode"):
                    return mode
        return "default"


class Codex(Preset):
    name = "codex"
    command = ("codex-acp",)
    package = "@agentclientprotocol/codex-acp"
    aliases = (package,)
    key_variables: ClassVar[Mapping[str, str]] = {"api-key": "CODEX_API_KEY"}

    def asking_mode(self, mode: str, env: Mapping[str, str], cwd: Path) -> str:
        return "read-only" if mode == "agent" and not env.get("INITIAL_AGENT_MODE") else mode


class Gemini(Preset):
    name = "gemini"
    command = ("gemini", "--acp")
    package = "@google/gemini-cli"
    aliases = ("gemini-cli",)
    missing_file_reads_as_empty = True  # Given "not found", it will not create the file.
    key_variables: ClassVar[Mapping[str, str]] = {"gemini-api-key": "GEMINI_API_KEY"}
    tools_ignored = (
        "Gemini has not loaded the kernel tools: it does so only in a folder that you trust. "
        'Run "gemini" there once and trust it, or add --env GEMINI_CLI_TRUST_WORKSPACE=true.'
    )

    def own_tool(self, call: ToolCall) -> str | None:
        mcp = as_dict(dig(call.meta, "gemini-cli", "mcp"))
        name = str(mcp.get("tool_name"))
        return name if mcp.get("server_name") == SERVER_NAME and name in TOOLS else None
