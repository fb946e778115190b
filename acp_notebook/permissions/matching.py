"""Decides whether an action is the one that a tool call described."""

from __future__ import annotations

import os
import shlex
from pathlib import PurePath
from typing import Any

from acp_notebook.shapes import Json, as_dict, as_text
from acp_notebook.transcript.entries import ToolCall

# Variables that agents set to keep output plain. Any other could change what a command does.
_HARMLESS_ENV = {"CI", "CLAUDECODE", "FORCE_COLOR", "LANG", "NO_COLOR", "TERM"}
_PAGERS = {"PAGER", "GIT_PAGER"}


def _plain(text: str | None) -> str:
    return (text or "").removeprefix("\ufeff").replace("\r\n", "\n")


def _same_path(named: Any, path: str, cwd: str) -> bool:
    named = as_text(named)
    return bool(named) and "\0" not in named and os.path.realpath(os.path.join(cwd, named)) == path


def names_file(call: ToolCall, path: str, cwd: str) -> bool:
    return call.kind not in ("read", "search") and any(_same_path(p, path, cwd) for p in call.paths)


def describes_write(call: ToolCall, path: str, cwd: str, old: str | None, new: str) -> bool:
    """Whether `call` showed this very change, or named the file and showed no other."""
    diffs = [diff for diff in call.diffs if _same_path(diff.get("path"), path, cwd)]
    new = _plain(new)
    if not diffs:
        content = as_dict(call.raw_input).get("content")
        return (
            call.kind == "edit"
            and names_file(call, path, cwd)
            and (not isinstance(content, str) or _plain(content) == new)
        )
    for count in (1, -1):  # A snippet may stand for its first occurrence, or for all.
        text = _plain(old)
        for diff in diffs:
            before, after = (_plain(as_text(diff.get(key))) for key in ("oldText", "newText"))
            text = text.replace(before, after, count) if before else after
        if text == new:
            return True
    return False


def _line(words: list[str]) -> str:
    """A command as a shell line, without a `sh -c` around it."""
    shells = ("sh", "bash", "zsh", "/bin/sh", "/bin/bash", "/bin/zsh", "/usr/bin/bash")
    if len(words) == 3 and words[0] in shells and words[1] in ("-c", "-lc"):
        return words[2]
    return words[0] if len(words) == 1 else shlex.join(words)


def names_command(call: ToolCall, words: list[str]) -> bool:
    given = as_dict(call.raw_input)
    command = given.get("command", given.get("cmd"))
    if command is None:
        return call.kind == "execute" and call.title.strip("`") == _line(words)
    parts = [*(command if isinstance(command, list) else [command])]
    parts += given["args"] if isinstance(given.get("args"), list) else []
    return bool(parts) and _line([str(part) for part in parts]) == _line(words)


def describes_command(
    call: ToolCall, words: list[str], env: dict[str, str], cwd: str, default_cwd: str
) -> bool:
    given = as_dict(call.raw_input)
    shown_env = as_dict(given.get("env"))
    places = [given.get("cwd"), given.get("workdir"), *call.paths, default_cwd]
    return (
        names_command(call, words)
        and any(_same_path(place, str(PurePath(cwd)), default_cwd) for place in places)
        and all(
            name in _HARMLESS_ENV
            or (name in _PAGERS and value in ("", "cat"))
            or shown_env.get(name) == value
            for name, value in env.items()
        )
    )


def arguments_of(call: ToolCall) -> Json:
    """An MCP call's arguments, which some agents wrap with the server's and the tool's name."""
    given = as_dict(call.raw_input)
    return as_dict(given["arguments"]) if "arguments" in given else given
