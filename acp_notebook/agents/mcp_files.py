"""Reads the MCP servers of Claude Code, VS Code, Cursor, Gemini and Zed, as each of them does."""

from __future__ import annotations

import os
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from acp_notebook import open_files
from acp_notebook.agents import in_folder
from acp_notebook.agents.settings_files import (
    Server,
    is_turned_off,
    keep_header_secrets,
    lacks_section,
    read_jsonc,
    read_server,
)
from acp_notebook.errors import UsageError
from acp_notebook.masking import secrets
from acp_notebook.protocol.v1 import mcp_servers
from acp_notebook.shapes import Json, as_dict, as_list, as_text, dig
from acp_notebook.tools.catalog import SERVER_NAME
from acp_notebook.wire.process import locate

_SECTIONS = (("mcpServers",), ("servers",), ("context_servers",), ("mcp", "servers"))
_PROJECT_FOLDERS = (".vscode", ".cursor", ".gemini", ".zed", ".claude")
_VARIABLE = re.compile(r"\$\{(?P<braced>[^{}]+)\}|\$(?P<bare>[A-Za-z_]\w*)")
_EXPANDED_KEYS = ("command", "args", "env", "url", "httpUrl", "headers", "cwd", "envFile")


class McpFile:
    """After it is made, `servers` holds the usable entries and `warnings` names the others."""

    def __init__(self, path: Path, cwd: Path, env: dict[str, str], *, is_remote: bool) -> None:
        """`cwd` is the agent's folder, and `env` is what the user adds to its environment."""
        self.servers: list[Json] = []
        self.warnings: list[str] = []
        self._path = path.absolute()
        self._cwd = cwd
        self._is_remote = is_remote
        self._project = self._project_folder()
        self._env = {**os.environ, "CLAUDE_PROJECT_DIR": str(self._project), **env}
        document = read_jsonc(path)
        sections = (dig(document, *keys) for keys in _SECTIONS)
        entries = next((each for each in sections if isinstance(each, dict)), None)
        if entries is None:
            raise lacks_section(path, "mcpServers")
        has_geminis_key = any("httpUrl" in as_dict(entry) for entry in entries.values())
        self._is_geminis = self._path.parent.name == ".gemini" or has_geminis_key
        allowed = dig(document, "mcp", "allowed") or list(entries)
        excluded = as_list(dig(document, "mcp", "excluded"))
        for name, entry in entries.items():
            if name in as_list(allowed) and name not in excluded and not is_turned_off(entry):
                try:
                    self.servers.append(self._described(name, entry))
                except UsageError as problem:
                    self.warnings.append(f'The MCP server "{name}" was left out. {problem}')

    def _project_folder(self) -> Path:
        folder = self._path.parent
        if folder.name in _PROJECT_FOLDERS and folder.parent != Path.home():
            return folder.parent.resolve()
        return folder.resolve() if self._path.name == ".mcp.json" else self._cwd

    def _described(self, name: str, entry: Any) -> Json:
        if name == SERVER_NAME:
            raise UsageError("The notebook's own tools have that name. Give it another.")
        if as_dict(entry).keys() & {"includeTools", "excludeTools"}:
            raise UsageError("ACP cannot limit a server's tools. Remove that limit to use it.")
        if isinstance(entry, dict):
            entry = entry | {key: self._expanded(entry.get(key)) for key in _EXPANDED_KEYS}
            if entry["httpUrl"]:
                entry |= {"url": entry["httpUrl"], "type": "http"}
        server = read_server(entry, f"Its entry in {self._path.name}")
        server = replace(server, env=self._env_file(as_text(entry["envFile"])) | server.env)
        query = dict(parse_qsl(server.url.partition("?")[2]))
        secrets.keep_named({**server.env, **query, "url": server.url})
        keep_header_secrets(server.headers)
        if server.url:
            is_sse = server.type == "sse" or (not server.type and server.url.endswith("/sse"))
            described = mcp_servers.over_http(name, server.url, server.headers)
            return described | {"type": "sse"} if is_sse else described
        if not server.argv:
            raise UsageError('It needs a "command" or a "url".')
        argv = self._command(server, as_text(entry["cwd"]))
        return mcp_servers.over_stdio(name, argv, server.env)

    def _expanded(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._expanded(item) for item in value]
        if isinstance(value, dict):
            return {key: self._expanded(item) for key, item in value.items()}
        return _VARIABLE.sub(self._value_of, value) if isinstance(value, str) else value

    def _value_of(self, match: re.Match[str]) -> str:
        if match["bare"]:
            return self._env.get(match["bare"], match[0]) if self._is_geminis else match[0]
        editors_own = {
            "workspaceFolder": str(self._project),
            "workspaceFolderBasename": self._project.name,
            "userHome": str(Path.home()),
            "pathSeparator": os.sep,
            "/": os.sep,
        }
        if match["braced"] in editors_own:
            return editors_own[match["braced"]]
        name, has_default, default = match["braced"].removeprefix("env:").partition(":-")
        if has_default:
            return self._env.get(name) or default
        if name in self._env:
            return self._env[name]
        if ":" in name:
            raise UsageError(f"Only an editor can fill in {match[0]}. Use an environment variable.")
        raise UsageError(f"It needs the environment variable {name}, which is not set.")

    def _env_file(self, name: str) -> dict[str, str]:
        from dotenv import dotenv_values

        if not name:
            return {}
        try:
            with open_files.reading_text(self._project / os.path.expanduser(name)) as file:
                return {key: value or "" for key, value in dotenv_values(stream=file).items()}
        except (OSError, UnicodeError):
            raise UsageError(f"Its envFile {name} cannot be read as UTF-8 text.") from None

    def _command(self, server: Server, cwd: str) -> list[str]:
        if self._is_remote:
            if cwd:
                raise UsageError('A remote agent cannot be given its "cwd".')
            return server.argv
        folder = self._project / os.path.expanduser(cwd)
        if not folder.is_dir():
            raise UsageError(f"Its folder {folder} does not exist.")
        try:
            argv = locate(server.argv, self._env | server.env, folder)
        except (OSError, ValueError):
            raise UsageError(
                f"Its command {server.argv[0]} was not found, or cannot run."
            ) from None
        if folder == self._cwd:
            return argv
        return [sys.executable, "-I", in_folder.__file__, str(folder), *argv]
