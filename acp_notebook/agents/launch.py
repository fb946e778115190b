"""Turns what the user typed as a target into how to reach that agent."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from acp_notebook import limits
from acp_notebook.agents import presets, registry, settings_files
from acp_notebook.agents.mcp_files import McpFile
from acp_notebook.agents.presets import PRESETS, Preset
from acp_notebook.agents.settings_files import Server
from acp_notebook.builtin_terms import MODEL_VARIABLE
from acp_notebook.command_lines import join_command, split_command
from acp_notebook.errors import ConnectError, UsageError
from acp_notebook.masking import secrets
from acp_notebook.permissions.policy import Policy
from acp_notebook.proxies import is_loopback
from acp_notebook.shapes import Json
from acp_notebook.spelling import real_path
from acp_notebook.wire.http import HttpTransport
from acp_notebook.wire.process import Process
from acp_notebook.wire.remote import public_url
from acp_notebook.wire.stdio import StdioTransport
from acp_notebook.wire.transport import Transport
from acp_notebook.wire.websocket import WebSocketTransport
from acp_notebook.workspace.roots import Roots

PathLike = str | os.PathLike[str]
Target = PathLike | Sequence[str]

_ELSEWHERE = {"ssh", "docker", "podman", "nerdctl", "kubectl", "wsl"}
"""Programs that run the agent where our ports and files are out of its reach."""

CELL_RUNNER = (sys.executable, "-P", "-m", "acp_notebook.teaching.cell_runner")
cell_agents: dict[str, Path] = {}
"""The source of each agent that an `%%agent` cell has defined."""
CODE = "%%agent"
"""The key under which that source counts among the options of a question."""
_BUILTIN = re.compile(r"(?:^|[ /\\])acp[-_]notebook(?:\.builtin|(?:\.exe)? agent)(?= |$)(.*)")
_MODEL_FLAG = re.compile(r" --model[= ](\S+)")


@dataclass(frozen=True)
class Launch:
    name: str
    argv: tuple[str, ...]
    url: str = field(repr=False)
    env: Mapping[str, str] = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    roots: Roots
    preset: Preset
    settings: Mapping[str, str | bool]
    mcp_servers: Sequence[Json] = field(repr=False)
    kernel: bool
    downloads: bool = False
    """It comes from the registry, so the user must agree before it runs."""
    policy: Policy = field(default_factory=Policy, compare=False)
    """The rules of the settings files."""
    warnings: Sequence[str] = ()
    """What was left out of the settings and MCP files."""
    protocol: int = 1
    """The version of ACP to offer."""

    @property
    def remote(self) -> bool:
        return bool(self.url) or presets.program_name(self.argv[0]) in _ELSEWHERE

    @property
    def local_folder(self) -> Path:
        return self.roots.cwd if self.roots.local else Path.cwd()

    @property
    def users_environment(self) -> dict[str, str]:
        """This process's environment, with the variables that the user gave for the agent."""
        return {**os.environ, **self.env}

    def environment(self) -> dict[str, str]:
        env = self.users_environment
        return env | self.preset.environment(env, self.local_folder)

    @property
    def _current_argv(self) -> Sequence[str]:
        """The command, with the latest code of a cell's agent."""
        if self.argv[:4] == CELL_RUNNER and self.argv[4] in cell_agents:
            return (*self.argv[:5], str(cell_agents[self.argv[4]]))
        return self.argv

    @property
    def code(self) -> dict[str, str]:
        """For a cell's agent, a digest of the code that it would start with now."""
        is_a_cell = self.argv[:4] == CELL_RUNNER
        return {CODE: Path(self._current_argv[-1]).stem} if is_a_cell else {}

    def transport(self, cookies: dict[str, str]) -> Transport:
        """Returns a transport to the agent, not yet open."""
        if self.preset is PRESETS["builtin"] and not self.preset.is_installed:
            raise ConnectError(f"The built-in agent needs its extra. Run: {self.preset.install}")
        if not self.url:
            return StdioTransport(self._current_argv, self.environment(), self.local_folder)
        kind = WebSocketTransport if self.url.lower().startswith("ws") else HttpTransport
        from acp_notebook.agents.served_tokens import token_for

        headers = dict(self.headers)
        if "authorization" not in map(str.lower, headers) and (token := token_for(self.url)):
            headers["Authorization"] = f"Bearer {token}"
            settings_files.keep_header_secrets(headers)
        return kind(self.url, headers, cookies)

    async def verify(
        self, running: Process | None = None, timeout: float = limits.HANDSHAKE_SECONDS
    ) -> tuple[bool, list[str]]:
        """Says whether `environment` was right, and any warning. See `Preset.verify`."""
        env = self.users_environment
        # A check that gives up loses the user's own rules, so a short timeout does not shorten it.
        timeout = max(timeout, limits.HANDSHAKE_SECONDS)
        try:
            was_right = await self.preset.verify(
                self.argv, env, self.local_folder, running, timeout
            )
        except ValueError as warning:
            return True, [str(warning)]
        return was_right, []

    @property
    def label(self) -> str:
        if self.argv[:4] == CELL_RUNNER:
            return f"the cell %%agent {self.argv[4]}"
        if self.preset.name and not self.preset.package:
            return self.preset.name
        return public_url(self.url) if self.url else join_command(self.argv)


def _named(name: str, config: Path | None) -> tuple[Server, bool] | None:
    """Returns the agent that a name stands for, and whether starting it downloads it."""
    if name in cell_agents:
        return Server([*CELL_RUNNER, name, str(cell_agents[name])]), False
    own = settings_files.configured_agents(config)
    server = own.get(name) or next((own[key] for key in own if key.lower() == name.lower()), None)
    if server and server.problem:
        raise UsageError(server.problem)
    if server and (server.argv or server.url):
        return server, False
    # Zed also has entries that only add settings to an agent that it knows by name.
    if preset := PRESETS.get(name.lower().removesuffix("-acp")) if server else PRESETS.get(name):
        return replace(server or Server(), argv=list(preset.command)), False
    if (server or not shutil.which(name)) and (listing := registry.cached().get(name)):
        if not listing.argv:
            raise UsageError(f"{listing.name} has to be installed first. {listing.install}")
        server = server or Server()
        return replace(server, argv=listing.argv, env=listing.env | server.env), True
    if server:
        raise UsageError(f'Your agent "{name}" needs a "command" or a "url". Add one to its entry.')
    return None


def _server(target: Target, config: Path | None) -> tuple[str, Server, bool]:
    words = [os.fspath(target)] if isinstance(target, str | os.PathLike) else list(map(str, target))
    if not words or not words[0].strip():
        raise UsageError('Name the agent to connect to, as in "%acp connect demo".')
    if len(words) == 1:
        line = words[0].strip()
        if re.match(r"(wss?|https?)://", line, re.IGNORECASE):
            return "", Server(url=line), False
        if named := _named(line, config):
            return line, *named
        try:
            words = [line] if os.path.isfile(os.path.expanduser(line)) else split_command(line)
        except ValueError as error:
            raise UsageError(f"The command cannot be read: {error}. Check its quotes.") from None
    if os.path.dirname(words[0]):
        words[0] = os.path.abspath(os.path.expanduser(words[0]))
    return "", Server(words), False


def _roots(folders: list[PathLike], *, shares_files: bool, remote: bool) -> Roots:
    paths = [Path(folder).expanduser() for folder in folders]
    if not remote or (shares_files and paths[0].is_dir()):
        for path in paths:
            if not path.is_dir():
                raise UsageError(f"{path} is not a folder. Create it, or correct the path.")
        cwd, *extra = map(real_path, paths)
        return Roots(cwd, tuple(extra))
    paths = [Path(folder) for folder in folders]
    for path in paths:
        if not (path.root or path.drive):
            raise UsageError(f"A remote agent's folder must be an absolute path, not {path}.")
    return Roots(paths[0], tuple(paths[1:]), local=False)


def _default_model(argv: Sequence[str], env: Mapping[str, str]) -> str | None:
    """Returns the model that the built-in agent would begin with, or None for another agent."""
    if not (command := _BUILTIN.search(" ".join(argv))):
        return None
    if named := _MODEL_FLAG.findall(command[1]):
        return str(named[-1])
    is_here = presets.program_name(argv[0]) not in _ELSEWHERE
    return env.get(MODEL_VARIABLE, os.environ.get(MODEL_VARIABLE, "")) if is_here else None


def resolve(
    target: Target,
    *,
    cwd: PathLike | None = None,
    add_dirs: Iterable[PathLike] = (),
    env: Mapping[str, str] | None = None,
    headers: Mapping[str, str] | None = None,
    config: PathLike | None = None,
    mcp: PathLike | None = None,
    kernel: bool = True,
    protocol: int = 1,
) -> Launch:
    if protocol not in (1, 2):
        raise UsageError(f"The protocol is 1 or 2, not {protocol!r}.")
    config_file = Path(config).expanduser() if config else None
    name, server, downloads = _server(target, config_file)
    env = server.env | dict(env or {})
    headers = server.headers | dict(headers or {})
    if (server.url and env) or (headers and not server.url):
        raise UsageError("--env is for a command, and --header is for a URL. Remove the other.")
    try:
        url = urlsplit(server.url)
        if server.url and not (url.hostname and url.port != 0):
            raise ValueError("it has no host")
    except ValueError as error:
        raise UsageError(f"The URL cannot be used: {error}.") from None
    flags = zip(server.argv, server.argv[1:], strict=False)
    secrets.keep_named({k.lstrip("-"): v for k, v in flags if k.startswith("-")})
    secrets.keep_named({k.lstrip("-"): v for k, _, v in (w.partition("=") for w in server.argv)})
    secrets.keep_named({**env, **dict(parse_qsl(url.query)), "url": server.url})
    settings_files.keep_header_secrets(headers)
    program = presets.program_name(server.argv[0]) if server.argv else ""
    preset = presets.by_command(server.argv) if server.argv else presets.GENERIC
    extra = [add_dirs] if isinstance(add_dirs, str | os.PathLike) else list(add_dirs)
    roots = _roots(
        [cwd or os.getcwd(), *extra],
        shares_files=is_loopback(server.url),
        remote=bool(server.url) or program in _ELSEWHERE,
    )
    settings = dict(server.settings)
    # A default is read once and then chosen like any model, so that a journal knows who answered.
    model = _default_model(server.argv, env)
    if model and "model" not in map(str.lower, settings):
        settings["model"] = model
    elif model == "":
        env[MODEL_VARIABLE] = ""
    listed = None
    if mcp:
        folder = roots.cwd if roots.local else Path.cwd()
        listed = McpFile(Path(mcp).expanduser(), folder, env, is_remote=not roots.local)
    return Launch(
        name or preset.name or program or str(url.hostname),
        tuple(server.argv),
        server.url,
        env,
        headers,
        roots,
        preset,
        settings,
        listed.servers if listed else [],
        kernel,
        downloads,
        server.policy | settings_files.configured_policy(config_file),
        listed.warnings if listed else (),
        protocol,
    )
