"""Decides whether an action is the one that a tool call described.

ACP leaves a call's raw input to the agent, so the keys here are those that real agents use.
"""

from __future__ import annotations

import os
import re
from typing import Any

from acp_notebook import command_lines
from acp_notebook.command_lines import join_command
from acp_notebook.shapes import Json, as_dict, as_dicts, as_list, as_text
from acp_notebook.spelling import real_path
from acp_notebook.transcript.states import ONLY_LOOK, Kind
from acp_notebook.transcript.tool_calls import ToolCall

# Variables that agents set to keep output plain. Any other could change what a command does.
_HARMLESS_ENV = {"CI", "CLAUDECODE", "FORCE_COLOR", "LANG", "LC_ALL", "NO_COLOR", "TERM"}
_HARMLESS_ENV |= {"COLUMNS", "PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED"}
_PAGERS = {"PAGER", "GIT_PAGER"}
_FOLDER_KEYS = ("cwd", "workdir")
# Any other key of a command's input may say where or how it runs, in words that we do not know.
_KNOWN_KEYS = {*_FOLDER_KEYS, "command", "cmd", "args", "env"}
_REMARK_KEYS = {"description", "justification", "reason", "timeout", "timeout_ms", "call_id"}
_SHELLS = ("sh", "bash", "zsh", "/bin/sh", "/bin/bash", "/bin/zsh", "/usr/bin/bash")
_WINDOWS_SHELL = re.compile(
    r"(c:\\(windows\\system32|program files\\powershell)\\(\w[\w.]*\\)*)?"
    r"(cmd(\.exe)?( /[ds])* /c"
    r"|(powershell|pwsh)(\.exe)?( -no(profile|logo|ninteractive))* -command)",
    re.IGNORECASE,
)


def _same_path(named: Any, path: str, cwd: str) -> bool:
    named = as_text(named)
    if not named or "\0" in named:
        return False
    return str(real_path(os.path.join(cwd, named))) == path


def acts_on(call: ToolCall, kind: Kind, path: str, cwd: str) -> bool:
    """Says whether the call is of this kind, and names the file with this real path."""
    return call.kind == kind and any(_same_path(named, path, cwd) for named in call.paths)


def kind_of(call: ToolCall) -> Kind:
    """Returns the kind to judge a request as. What it shows counts for more than its label."""
    if call.kind in ONLY_LOOK:
        if command_text(call):
            return Kind.EXECUTE
        if call.known_diffs:
            return Kind.EDIT
    is_of_acp = isinstance(call.kind, Kind) and call.kind not in (Kind.KERNEL, Kind.CELLS)
    return Kind(call.kind) if is_of_acp else Kind.OTHER


def _shell_line(words: list[str]) -> str:
    """Returns a command as a shell line, without a `sh -c` around it."""
    if len(words) == 3 and words[0] in _SHELLS and words[1] in ("-c", "-lc"):
        return words[2]
    if command_lines.WINDOWS and _WINDOWS_SHELL.fullmatch(" ".join(words[:-1])):
        return words[-1]
    return words[0] if len(words) == 1 else join_command(words)


def command_text(call: ToolCall) -> str:
    """Returns the command that a call shows, as a shell line. Empty if it shows none."""
    given = as_dict(call.raw_input)
    command = given.get("command", given.get("cmd"))
    if command is None:
        has_only_a_title = call.kind == Kind.EXECUTE and not given
        return call.title.strip("`") if has_only_a_title else ""
    parts = [*command] if isinstance(command, list) else [command]
    parts += as_list(given.get("args"))
    return _shell_line([str(part) for part in parts]) if parts else ""


def names_command(call: ToolCall, words: list[str]) -> bool:
    """Says whether the call shows this command, in whatever folder and environment."""
    return command_text(call) == _shell_line(words)


def runs_as_written(call: ToolCall) -> bool:
    """Says whether a command's input has no variable, and no field that we do not know."""
    given = as_dict(call.raw_input)
    return given.keys() <= _KNOWN_KEYS | _REMARK_KEYS and not given.get("env")


def is_harmless_environment(env: dict[str, str]) -> bool:
    return all(_is_harmless(name, value) for name, value in env.items())


def folders_of(call: ToolCall) -> tuple[str, ...]:
    """Returns the folders that a command's input names, each once."""
    given = as_dict(call.raw_input)
    folders = [as_text(given[key]) for key in _FOLDER_KEYS if given.get(key)]
    return tuple(dict.fromkeys(folders))


def _shows_folder(call: ToolCall, cwd: str, default_cwd: str) -> bool:
    """Says whether every folder that the call names is `cwd`.

    If it names none, that is the default.
    """
    given = as_dict(call.raw_input)
    named = [given[key] for key in _FOLDER_KEYS if given.get(key)]
    named += [path for path in call.paths if os.path.isdir(os.path.join(default_cwd, path))]
    return all(_same_path(folder, cwd, default_cwd) for folder in named or [default_cwd])


def _is_harmless(name: str, value: str) -> bool:
    return name in _HARMLESS_ENV or (name in _PAGERS and value in ("", "cat"))


def _shows_environment(call: ToolCall, env: dict[str, str]) -> bool:
    """Says whether `env` holds all the variables that the call shows, and no others that matter."""
    shown = as_dict(call.raw_input).get("env") or {}
    if isinstance(shown, list):
        shown = {as_text(item.get("name")): item.get("value") for item in as_dicts(shown)}
    if not isinstance(shown, dict) or any(env.get(name) != shown[name] for name in shown):
        return False
    return all(name in shown or _is_harmless(name, value) for name, value in env.items())


def describes_command(
    call: ToolCall, words: list[str], env: dict[str, str], cwd: str, default_cwd: str
) -> bool:
    """Says whether the question about `call` showed this very command, folder and environment."""
    return (
        names_command(call, words)
        and not call.shown_diffs  # A question with a diff folds its input away.
        and as_dict(call.raw_input).keys() <= _KNOWN_KEYS | _REMARK_KEYS
        and _shows_folder(call, cwd, default_cwd)
        and _shows_environment(call, env)
    )


def arguments_of(call: ToolCall) -> Json:
    """Returns an MCP call's arguments. Some agents wrap them, with the names of server and tool."""
    given = as_dict(call.raw_input)
    return as_dict(given["arguments"]) if "arguments" in given else given


def describes_code(call: ToolCall, tool: str, arguments: Json) -> bool:
    """Says whether the question about `call` showed this very code, and named no other tool."""
    named = as_text(as_dict(call.raw_input).get("tool")) or call.name
    if not named and call.title.startswith("mcp_"):
        named = call.title
    is_this_tool = not named or named.endswith(tool)
    return is_this_tool and not call.shown_diffs and arguments_of(call) == arguments
