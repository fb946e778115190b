"""Tab completion for `%acp` lines and `%%prompt` cells."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path
from typing import Any

from acp_notebook.agents import settings_files
from acp_notebook.agents.launch import cell_agents
from acp_notebook.agents.presets import PRESETS
from acp_notebook.client.status import status_of
from acp_notebook.errors import UsageError
from acp_notebook.jupyter.magics.arguments import Parser, parsers, prompt_parser
from acp_notebook.jupyter.magics.prompt_completion import complete_prompt
from acp_notebook.jupyter.state import State
from acp_notebook.permissions.rules import KINDS
from acp_notebook.prompts.mentions import complete_path
from acp_notebook.protocol import official
from acp_notebook.protocol.v1.explain import METHODS


def _targets() -> list[str]:
    own: list[str] = []
    with contextlib.suppress(UsageError):
        own += settings_files.configured_agents(None)
    return [*PRESETS, *cell_agents, *own]


def _positional(state: State, command: str, given: list[str]) -> list[str]:
    status = status_of(state.current) if state.current else None
    if command == "config" and status:
        setting = status.settings.find(given[0]) if given else None
        ids = [each.id for each in status.settings.all()]
        return list(setting.choices or ("on", "off")) if setting else ids
    if command == "login" and status:
        return status.sign_in_methods
    if command in ("load", "resume", "delete") and status:
        return status.session_ids
    if command in ("use", "log", "restart", "disconnect"):
        return list(state.agents.by_name)
    if command == "help":
        return [*parsers(), "prompt"]
    if command == "send":
        return [method for method in METHODS if official.side_of(method) != "client"]
    return _targets() if command in ("connect", "check", "serve") and not given else []


def _arguments(state: State, parser: Parser, given: list[str], word: str) -> list[str]:
    flag = parser.flags.get(given[-1]) if given else None
    if flag and flag.metavar == "KINDS":
        head, comma, _ = word.rpartition(",")
        return [head + comma + kind for kind in KINDS]
    if flag and flag.metavar in ("DIR", "FILE"):
        return complete_path(word, Path.cwd())
    if flag and flag.metavar:
        return list(state.agents.by_name) if flag.dest == "agent" else []
    values = [] if word.startswith("-") else _positional(state, parser.name, given)
    return values or list(parser.flags)


def complete(state: State, before: str) -> tuple[str, list[str]] | None:
    """Returns the text to replace and its completions, or None if the cell is not ours."""
    text = before.lstrip()
    line = before.rpartition("\n")[2].lstrip()
    if text.startswith("%%prompt") and "\n" in text:
        body = text.partition("\n")[2]
        return complete_prompt(body, state.current, state.host.executor.mentionable())
    if not line.startswith(("%acp ", "%%prompt ")):
        return None
    *words, word = re.split(r"\s+", line)
    if words[0] == "%%prompt":
        options = _arguments(state, prompt_parser(), words[1:], word)
    elif len(words) == 1:
        options = list(parsers())
    else:
        parser = parsers().get(words[1])
        options = _arguments(state, parser, words[2:], word) if parser else []
    return word, [option for option in options if option.startswith(word)]


def matches(state: State, context: Any) -> dict[str, Any]:
    from IPython.core.completer import SimpleCompletion

    lines = context.full_text.split("\n")
    before = "\n".join([*lines[: context.cursor_line], context.text_until_cursor])
    if (found := complete(state, before)) is None:
        return {"completions": [], "suppress": False}
    fragment, options = found
    # IPython goes on to Python's names unless it gets something, so it gets what is there already.
    completions = [SimpleCompletion(option, type="param") for option in options or [fragment]]
    return {"completions": completions, "suppress": True, "matched_fragment": fragment}
