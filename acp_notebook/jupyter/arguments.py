"""The grammar of `%acp` and `%%prompt`."""

from __future__ import annotations

import argparse
import re
from functools import cache
from typing import Any, NoReturn

from acp_notebook.errors import UsageError, did_you_mean
from acp_notebook.masking import secrets
from acp_notebook.wire.process import split_command


class Parser(argparse.ArgumentParser):
    def __init__(self, name: str, description: str) -> None:
        prog = "%%prompt" if name == "prompt" else f"%acp {name}"
        super().__init__(prog, description=description, add_help=False, allow_abbrev=False)
        self.name = name
        self.flags: dict[str, argparse.Action] = {}
        self.words: list[str] = []

    def add(self, *names: str, **options: Any) -> Parser:
        action = self.add_argument(*names, **options)
        self.flags |= dict.fromkeys(action.option_strings, action)
        if not action.option_strings:
            self.words.append(f"[{action.metavar}]" if action.nargs == "?" else str(action.metavar))
        return self

    def switch(self, name: str, help: str) -> Parser:
        return self.add(name, action="store_true", help=help)

    def many(self, name: str, metavar: str, help: str) -> Parser:
        return self.add(name, metavar=metavar, action="append", default=[], help=help)

    def kinds(self, scope: str = "") -> Parser:
        self.many("--allow", "KINDS", f"allow these kinds of action without asking{scope}")
        return self.many("--deny", "KINDS", f"reject these kinds of action{scope}")

    def error(self, message: str) -> NoReturn:
        raise UsageError(f'{self.prog}: {secrets.mask(message)}. See "%acp help {self.name}".')

    def read(self, line: str) -> argparse.Namespace:
        try:
            words = split_command(line)
        except ValueError as error:
            self.error(f"{str(error).lower()}; check the quotes")
        # A comment, as people add to the end of any other line of a cell.
        options, unknown = self.parse_known_args(words[: [*words, "#"].index("#")])
        for word in unknown:
            if not word.startswith("-"):
                hint = " The prompt goes on the lines below." * (self.name == "prompt")
                raise UsageError(
                    f'{self.prog} does not expect "{word}".{hint} See "%acp help {self.name}".'
                )
            flag = word.partition("=")[0]
            hint = did_you_mean(flag, list(self.flags))
            if self.name == "connect":
                hint += " If it is the agent's, put the whole command in quotes."
            raise UsageError(f'{self.prog} has no flag {flag}.{hint} See "%acp help {self.name}".')
        return options


def quote_schema(line: str) -> str:
    """Lets `--schema dict[str, int]` be typed without quotes."""
    pattern = r"""(--schema[ =]\s*)([\w.]+\[.*\])(?=\s|$)"""
    return re.sub(pattern, lambda m: m[1] + "'" + m[2].replace("'", '"') + "'", line)


@cache
def prompt_parser() -> Parser:
    return (
        Parser("prompt", "send the rest of the cell to the agent")
        .add("-a", "--agent", metavar="NAME", help="the agent to ask, if not the current one")
        .add("-o", "--output", metavar="VAR", help="store the Turn in this variable")
        .kinds(" in this turn")
        .add("--timeout", metavar="S", type=float, help="cancel the turn after this many seconds")
        .add("--schema", metavar="TYPE", help="put a validated value of this type in turn.value")
        .switch("--no-context", "do not send the recent cells and the last error")
        .switch("--dry-run", "show what would be sent, and send nothing")
        .switch("--background", "free the kernel while the turn goes on")
        .switch("--fresh", "ask again, and replace the journal's record")
    )


@cache
def parsers() -> dict[str, Parser]:
    def named(name: str, description: str) -> Parser:
        return Parser(name, description).add("name", nargs="?", metavar="NAME", help="an agent")

    def with_id(name: str, description: str) -> Parser:
        return Parser(name, description).add("id", metavar="ID", help='from "%acp sessions"')

    every = [
        Parser("connect", "start or reach an agent")
        .add("target", nargs="+", metavar="TARGET", help="a name, a command line or a URL")
        .add("--name", metavar="N", help="keep it beside other agents, under this name")
        .add("--cwd", metavar="DIR", help="its working folder (default: the kernel's)")
        .many("--add-dir", "DIR", "another folder that it may work in")
        .many("--env", "K=V", "an environment variable for its process")
        .many("--header", "'K: V'", "an HTTP header for its URL")
        .kinds()
        .add("--timeout", metavar="S", type=float, help="for the handshake (default: 30)")
        .add("--config", metavar="FILE", help="an agent_servers file to find TARGET in")
        .add("--mcp", metavar="FILE", help="an mcpServers file to pass on")
        .switch("--no-kernel", "offer it neither the kernel nor the notebook")
        .add("--journal", metavar="FILE", help="record turns there, and replay them on later runs")
        .switch("--replay-only", "never start the agent; fail on a prompt that is not recorded"),
        Parser("status", "show the connected agents"),
        Parser("help", "list the commands, or explain one").add(
            "topic", nargs="?", metavar="COMMAND", help='a command, or "prompt"'
        ),
        named("log", "show the agent's stderr"),
        Parser("use", "make an agent the current one").add("name", metavar="NAME", help="an agent"),
        named("restart", "start the agent again, and pick the conversation up"),
        named("disconnect", "end the agent and all that it started"),
        Parser("agents", "list the agents that are installed or configured")
        .switch("--registry", "list the public ACP registry instead")
        .add("--config", metavar="FILE", help="also list this agent_servers file"),
        Parser("new", "start a new session"),
        Parser("sessions", "list the agent's stored sessions"),
        with_id("load", "open a stored session, and show its history"),
        with_id("resume", "open a stored session without showing it"),
        Parser("fork", "go on in a copy of this session"),
        Parser("close", "end this session"),
        with_id("delete", "remove a stored session"),
        Parser("config", "show or set the model, the mode and other options")
        .add("key", nargs="?", metavar="KEY", help="an option")
        .add("value", nargs="?", metavar="VALUE", help="its new value"),
        Parser("commands", "list the agent's slash commands"),
        Parser("login", "sign in").add("method", nargs="?", metavar="METHOD", help="how"),
        Parser("logout", "sign out"),
        Parser("permissions", "show or change the policy")
        .kinds()
        .switch("--reset", "go back to the policy given to connect"),
        Parser("undo", "restore the files that the last turn edited"),
    ]
    return {parser.name: parser for parser in every}
