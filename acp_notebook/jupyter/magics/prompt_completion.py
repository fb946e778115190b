"""Completes the end of a prompt's text: a mention, or one of the agent's commands."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from acp_notebook.client.agent import Agent
from acp_notebook.client.status import status_of
from acp_notebook.prompts.mentions import complete_path
from acp_notebook.prompts.values.parts import find_part, names_in


def _as_mention(path: str, *, quoted: bool) -> str:
    """Quotes a path that needs it. A folder's quote stays open, since more will follow."""
    if not quoted and not re.search(r"[ ,;]", path):
        return path
    return f'"{path}' if path.endswith("/") else f'"{path}"'


def _variables(variables: Mapping[str, Any], typed: str) -> list[str]:
    whole = typed.rpartition(".")[0]
    part = find_part(whole, variables)
    names = [name for name in variables if name != "Out"]
    if typed.startswith("Out["):
        names += [f"Out[{number}]" for number in variables.get("Out", ())]
    if part and part.name == whole:
        names += [f"{whole}.{name}" for name in names_in(part.value)]
    return [name for name in names if name.startswith(typed)]


def complete_prompt(
    body: str, agent: Agent | None, variables: Mapping[str, Any]
) -> tuple[str, list[str]]:
    """Returns the text to replace, and its completions."""
    line = body.rpartition("\n")[2]
    folder = status_of(agent).launch.local_folder if agent else Path.cwd()
    if match := re.search(r'(?<![\w@])@("?)((?<=")[^"]*|[^\s"]*)$', line):
        quote, typed = match.groups()
        names = [] if quote else _variables(variables, typed)
        paths = [_as_mention(path, quoted=bool(quote)) for path in complete_path(typed, folder)]
        return quote + typed, names + paths
    word = body.lstrip()
    if agent and re.fullmatch(r"/\S*", word):
        commands = status_of(agent).slash_commands
        return word, [command for command in commands if command.startswith(word)]
    return "", []
