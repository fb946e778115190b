"""The grammar of `%acp` and `%%prompt`."""

from __future__ import annotations

import argparse
import keyword
import os
from collections.abc import Mapping
from functools import cache
from typing import Any, NoReturn

from acp_notebook.agents.launch import Launch, resolve
from acp_notebook.command_lines import split_command
from acp_notebook.errors import UsageError, did_you_mean
from acp_notebook.notebooks.magic_line import take_expressions
from acp_notebook.permissions.rules import KINDS


def _expanded(line: str, variables: Mapping[str, Any]) -> str:
    """Does what IPython's `var_expand` does, except that our own locals hide no variable."""
    from IPython.utils.text import DollarFormatter

    try:
        return DollarFormatter().vformat(line, [], dict(variables))
    except Exception:  # As in IPython, a line that cannot be expanded stays as typed.
        return line


class Parser(argparse.ArgumentParser):
    """The grammar of one command. Its `add` methods return the parser, so that they chain."""

    def __init__(self, name: str, description: str) -> None:
        prog = "%%prompt" if name == "prompt" else f"%acp {name}"
        super().__init__(prog, description=description, add_help=False, allow_abbrev=False)
        self.name = name
        self.help_line = f"%acp help {name}"
        self.flags: dict[str, argparse.Action] = {}
        self.words: list[str] = []
        """The positional arguments, as the help shows them."""
        self.arguments: list[argparse.Action] = []

    def add(self, *names: str, **options: Any) -> Parser:
        action = self.add_argument(*names, **options)
        self.arguments.append(action)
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

    def stores(self, what: str) -> Parser:
        return self.add("-o", "--output", metavar="VAR", help=f"store {what} in this variable")

    def protocol(self) -> Parser:
        return self.add("--protocol", metavar="N", type=int, default=1, help="2 offers ACP v2")

    def target(self, count: str = "+") -> Parser:
        return (
            self.add(
                "target", nargs=count, metavar="TARGET", help="a name, a command line or a URL"
            )
            .add("--cwd", metavar="DIR", help="its working folder (default: the current one)")
            .many("--env", "K=V", "an environment variable for its process")
            .add("--config", metavar="FILE", help="an agent_servers file to find TARGET in")
        )

    def error(self, message: str) -> NoReturn:
        raise UsageError(f'{self.prog}: {message}. See "{self.help_line}".')

    def read(self, line: str, variables: Mapping[str, Any] | None = None) -> argparse.Namespace:
        """Parses a magic's line. Given `variables`, it expands `{name}` and `$name` on it."""
        line, expressions = take_expressions(line)
        if variables is not None:
            line = _expanded(line, variables)
        try:
            words = split_command(line)
        except ValueError as error:
            self.error(f"{str(error).lower()}; check the quotes")
        return self.read_words([f"{flag}={text}" for flag, text in expressions.items()] + words)

    def read_words(self, words: list[str]) -> argparse.Namespace:
        options, unknown = self.parse_known_args(words)
        for word in unknown:
            if not word.startswith("-"):
                hint = " Put a value that has spaces in quotes." if self.arguments else ""
                if word in KINDS:
                    hint = " Put a comma between rules, as in --allow edit,kernel."
                if getattr(options, "each", None) or getattr(options, "schema", None):
                    hint = " Check the brackets and quotes of the expression before it."
                if self.name == "prompt":
                    hint += " The prompt goes on the lines below."
                raise UsageError(
                    f'{self.prog} does not expect "{word}".{hint} See "{self.help_line}".'
                )
            flag = word.partition("=")[0]
            hint = did_you_mean(flag, list(self.flags))
            if "--env" in self.flags:
                hint += " If it is the agent's, put the whole command in quotes."
            raise UsageError(f'{self.prog} has no flag {flag}.{hint} See "{self.help_line}".')
        name = getattr(options, "output", None)
        if name is not None and (not name.isidentifier() or keyword.iskeyword(name)):
            self.error(f'-o takes the name of a variable, such as answer, and "{name}" is not one')
        return options


def _pairs(items: list[str], separator: str, example: str) -> dict[str, str]:
    pairs = {}
    for item in items:
        name, found, value = item.partition(separator)
        if not (found and name.strip()):
            raise UsageError(f"Write it as {example}.")
        pairs[name.strip()] = os.path.expandvars(value.strip() if separator == ":" else value)
    return pairs


def launch_of(options: argparse.Namespace) -> Launch:
    return resolve(
        options.target,
        cwd=options.cwd,
        add_dirs=getattr(options, "add_dir", ()),
        env=_pairs(options.env, "=", "--env NAME=VALUE"),
        headers=_pairs(getattr(options, "header", []), ":", "--header 'Name: value'"),
        config=options.config,
        mcp=getattr(options, "mcp", None),
        kernel=not getattr(options, "no_kernel", False),
        protocol=getattr(options, "protocol", 1),
    )


@cache
def prompt_parser() -> Parser:
    return (
        Parser("prompt", "send the rest of the cell to the agent")
        .add("-a", "--agent", metavar="NAME", help="the agent to ask, if not the current one")
        .stores("the Turn, or with --each the Batch,")
        .kinds(" in this turn")
        .add("--timeout", metavar="S", type=float, help="cancel the turn after this many seconds")
        .add("--schema", metavar="TYPE", help="put a validated value of this type in turn.value")
        .add("--model", metavar="M", help="the model for this turn alone")
        .add("--max-cost", metavar="N", type=float, help="stop the turn once it has cost this much")
        .add("--each", metavar="ROWS", help="ask once for each row, with {column} filled in")
        .add("--sample", metavar="N", type=int, help="with --each, try only this many rows")
        .add("--concurrency", metavar="N", type=int, help="with --each, the prompts out at once")
        .add("--batch-size", metavar="N", type=int, help="with --each, the rows in one prompt")
        .add("--retries", metavar="N", type=int, help="with --each, for a row that failed")
        .switch("--quiet", "show only questions and failures")
        .switch("--no-context", "do not send the recent cells and the last error")
        .switch("--dry-run", "show what would be sent, and send nothing")
        .switch("--background", "free the kernel while the turn goes on")
        .switch("--fresh", "ask again, in place of the recorded answer")
    )


@cache
def parsers() -> dict[str, Parser]:
    def named(name: str, description: str) -> Parser:
        return Parser(name, description).add("name", nargs="?", metavar="NAME", help="an agent")

    def with_id(name: str, description: str) -> Parser:
        return Parser(name, description).add("id", metavar="ID", help='from "%acp sessions"')

    every = [
        Parser("connect", "start or reach an agent")
        .target()
        .protocol()
        .add("--name", metavar="N", help="keep it beside other agents, under this name")
        .many("--add-dir", "DIR", "another folder that it may work in")
        .many("--header", "'K: V'", "an HTTP header for its URL")
        .switch("--manual", 'open the transport and send nothing; see "%acp send"')
        .kinds()
        .add("--timeout", metavar="S", type=float, help="for the handshake (default: 30)")
        .add("--model", metavar="M", help="the model")
        .add(
            "--instructions", metavar="TEXT_OR_FILE", help="standing instructions for each session"
        )
        .add("--max-cost", metavar="N", type=float, help="stop once the agent has cost this much")
        .add("--continue", dest="resume", action="store_true", help="pick up the last session")
        .stores("the Agent")
        .add("--mcp", metavar="FILE", help="an mcpServers file to pass on")
        .switch("--no-kernel", "offer it neither the kernel nor the notebook")
        .add("--journal", metavar="FILE", help="record turns in a file that you can share")
        .switch("--no-journal", "record nothing, and ask the agent each time that a prompt runs")
        .add("--checkpoint-size", metavar="SIZE", help="the memory kept for rewind; 0 keeps none")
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
        named("usage", "total the tokens and the cost, by session"),
        Parser("history", "list this kernel's turns, whichever agent made them"),
        Parser("undo", "rewind the last turn's files and cells, and leave the variables"),
        Parser("rewind", "put variables, files and cells back as before the last N turns")
        .add("turns", nargs="?", metavar="N", type=int, default=1, help="how many (default: 1)")
        .add("--to", metavar="NUMBER", type=int, help="back to before that turn of the history")
        .switch("--force", "also take back changes that may be yours")
        .switch("--dry-run", "change nothing, and show what would happen"),
        Parser("redo", "take back the last undo or rewind"),
        Parser("share", "lend this kernel and its notebook to agents outside")
        .kinds()
        .switch("--stop", "end the sharing"),
        Parser("verify", "run the notebook from the top in a fresh kernel, with no agent")
        .add("--timeout", metavar="S", type=float, help="for the whole run (default: 600)")
        .stores("the result"),
        Parser("export", "write a .ipynb, .py or .md that needs no agent")
        .add("out", metavar="OUT", help="the file to write")
        .switch("--report", "only the code that is needed, figures and current conclusions"),
        Parser("trace", "draw the messages as a sequence diagram")
        .add("file", nargs="?", metavar="FILE", help="a saved trace to open")
        .add("--save", metavar="FILE", help="write an audit log instead")
        .add("--filter", metavar="TEXT", default="", help="only messages that hold this text")
        .add("--step", metavar="N", type=int, default=0, help="open message N")
        .switch("--follow", "keep drawing as later turns run")
        .stores("the Trace"),
        Parser("send", "send one message as typed, with its params as JSON after the method")
        .add("method", metavar="METHOD", help='"$sessionId" or "$cwd" in the JSON is filled in')
        .switch("--notify", "send it as a notification, whatever the method")
        .switch("--request", "send it as a request, whatever the method")
        .switch("--no-wait", "do not wait for the reply, so that you can cancel")
        .stores("the reply"),
        Parser("check", "check an agent against the protocol")
        .target()
        .protocol()
        .many("--header", "'K: V'", "an HTTP header for its URL")
        .switch("--prompt", "add the checks that spend tokens")
        .add("--timeout", metavar="S", type=float, help="for each answer (default: 30)")
        .stores("the verdicts"),
        Parser("serve", "serve a stdio agent over WebSocket and HTTP")
        .target("*")
        .add("--host", metavar="HOST", default="127.0.0.1", help="the address (default: loopback)")
        .add("--port", metavar="PORT", type=int, default=0, help="the port (default: as before)")
        .switch("--no-token", "let any local program connect")
        .switch("--stop", "stop serving TARGET, or everything")
        .stores("the server, with its url and http_url,"),
    ]
    return {parser.name: parser for parser in every}
