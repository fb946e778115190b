"""Tab completion for `%acp` lines and `%%prompt` cells."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path
from typing import Any

from IPython.core.completer import SimpleCompletion

from acp_notebook.client import settings_files
from acp_notebook.client.launch import cell_agents
from acp_notebook.client.mentions import complete_path
from acp_notebook.client.presets import PRESETS
from acp_notebook.errors import UsageError
from acp_notebook.jupyter.arguments import Parser, parsers, prompt_parser
from acp_notebook.jupyter.state import State
from acp_notebook.permissions.policy import KINDS
from acp_notebook.teaching import official
from acp_notebook.teaching.explain import METHODS


def _targets() -> list[str]:
    own: list[str] = []
    with contextlib.suppress(UsageError):
        own += settings_files.configured_agents(None)
    return [*PRESETS, *cell_agents, *own]


def _positional(state: State, command: str, given: list[str]) -> list[str]:
    agent = state.current
    if command == "config" and agent:
        setting = agent.session._conversation.settings.find(given[0]) if given else None
        return list(setting.choices or ("on", "off")) if setting else list(agent.session.config)
    if command == "login" and agent and agent._connection:
        return [str(method.get("id")) for method in agent._connection.auth_methods]
    if command in ("load", "resume", "delete") and agent:
        return list(dict.fromkeys([*agent._listed, *(session.id for session in agent._open)]))
    if command in ("use", "log", "restart", "disconnect"):
        return list(state.agents)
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
        return list(state.agents) if flag.dest == "agent" else []
    values = [] if word.startswith("-") else _positional(state, parser.name, given)
    return values or list(parser.flags)


def _in_prompt(state: State, body: str) -> tuple[str, list[str]]:
    agent, line = state.current, body.rpartition("\n")[2]
    folder = agent._launch.local_folder if agent else Path.cwd()
    if match := re.search(r'(?<![\w@])@("?)((?<=")[^"]*|[^\s"]*)$', line):
        quote, typed = match.groups()
        assert state.host.kernel
        names = [] if quote else [n for n in state.host.kernel.variables() if n.startswith(typed)]
        paths = [
            f'"{path}' + '"' * (not path.endswith("/"))
            if quote or re.search(r"[ ,;]", path)
            else path
            for path in complete_path(typed, folder)
        ]
        return quote + typed, names + paths
    if agent and re.fullmatch(r"/\S*", word := body.lstrip()):
        commands = (f"/{command.get('name')}" for command in agent.session.commands)
        return word, [command for command in commands if command.startswith(word)]
    return "", []


def complete(state: State, before: str) -> tuple[str, list[str]] | None:
    """For the text before the cursor: what to replace, and with what. None if it is not ours."""
    text, line = before.lstrip(), before.rpartition("\n")[2].lstrip()
    if text.startswith("%%prompt") and "\n" in text:
        return _in_prompt(state, text.partition("\n")[2])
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
    lines = context.full_text.split("\n")
    before = "\n".join([*lines[: context.cursor_line], context.text_until_cursor])
    if (found := complete(state, before)) is None:
        return {"completions": [], "suppress": False}
    fragment, options = found
    completions = [SimpleCompletion(option, type="param") for option in options]
    return {"completions": completions, "suppress": True, "matched_fragment": fragment}
