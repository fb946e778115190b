"""What each `%acp` command does."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable

from acp_notebook.client import runtime
from acp_notebook.client.agent import Agent
from acp_notebook.client.configuring import find_setting
from acp_notebook.client.session import Session
from acp_notebook.errors import Unsupported, UsageError, did_you_mean
from acp_notebook.jupyter import connecting, learning, reports
from acp_notebook.jupyter.arguments import parsers
from acp_notebook.jupyter.hosts import KernelHost
from acp_notebook.jupyter.selectors import Selectors
from acp_notebook.jupyter.state import State
from acp_notebook.masking import secrets
from acp_notebook.shapes import counted
from acp_notebook.views.cards import Card
from acp_notebook.views.text import bundle

HISTORY_TURNS = 100


def _show(state: State, card: Card) -> None:
    state.host.display()(card.bundle(), True)


def status(state: State, options: Namespace) -> Card | None:
    front_end = state.host.status_rows()
    if not state.agents:
        return Card(
            "No agent is connected.", front_end, notes=['Try "%acp connect demo", or "%acp help".']
        )
    for agent in state.agents.values():
        doing = "working" if agent.session._running else "idle"
        doing = "not running" if not agent.connected else doing
        current = ", current" * (agent is state.current and len(state.agents) > 1)
        card = reports.agent_card(agent, f"{agent.name} ({doing}{current})")
        card.rows += [["Session id", agent.session.id]] * bool(agent.session.id)
        card.rows += front_end
        _show(state, card)
    return None


def log(state: State, options: Namespace) -> Card:
    agent = state.agent(options.name)
    return Card(f"The log of {agent.name}" + " is empty." * (not agent.log), text=agent.log)


def use(state: State, options: Namespace) -> Card:
    state.use(agent := state.agent(options.name))
    return Card(f"Prompts now go to {agent.name}.")


def disconnect(state: State, options: Namespace) -> Card:
    state.drop(agent := state.agent(options.name))
    notes = [f"Prompts now go to {state.current.name}."] if state.current else []
    return Card(f"Disconnected {agent.name}.", notes=notes)


def _switch(title: str, open: Callable[[Agent, Namespace], Session]) -> Command:
    def command(state: State, options: Namespace) -> Card:
        agent = state.agent()
        agent.session = session = open(agent, options)
        rows = [["Session id", session.id]] * (not agent._ledger)
        return Card(title, rows, warnings=session.warnings)

    return command


def load(state: State, options: Namespace) -> Card:
    agent = state.agent()
    agent.session = session = agent.load(options.id)
    for turn in session.history[-HISTORY_TURNS:]:
        state.host.display()(bundle(turn, with_prompt=True), True)
    count = len(session.history)
    notes = [f"The last {HISTORY_TURNS} are shown."] * (count > HISTORY_TURNS)
    title = f"Loaded the session, with {counted(count, 'turn')}."
    return Card(title, notes=notes, warnings=session.warnings)


def close(state: State, options: Namespace) -> Card:
    state.agent().session.close()
    return Card("Closed the session. The next prompt starts a new one.")


def delete(state: State, options: Namespace) -> Card:
    state.agent().delete(options.id)
    return Card(f"Deleted the session {options.id}.")


def config(state: State, options: Namespace) -> Card | None:
    session, host = state.agent().session, state.host
    settings = session._conversation.settings
    if options.value is not None:
        session.configure(options.key, options.value)
        return Card(f"{options.key} is set to {options.value}.")
    runtime.block(session._ready)
    if options.key is not None:
        return reports.settings_card([find_setting(settings, options.key)], limit=None)
    if not settings.all():
        raise Unsupported(f"{session.agent.title} does not offer any options.")
    if isinstance(host, KernelHost) and host.tap.installed and host.slot().origin.attended:
        state.freeze_selectors = Selectors(session, host.slot(), host.tap).freeze
        return None
    return reports.settings_card(settings.all())


def login(state: State, options: Namespace) -> Card:
    (agent := state.agent()).login(options.method)
    return reports.agent_card(agent, f"Signed in to {agent.name}")


def logout(state: State, options: Namespace) -> Card:
    (agent := state.agent()).logout()
    return Card(f"Signed out of {agent.name}.")


def permissions(state: State, options: Namespace) -> Card:
    agent = state.agent()
    policy = agent.permissions(allow=options.allow, deny=options.deny, reset=options.reset)
    remembered = ", ".join(sorted(agent.session._workspace.gate.remembered))
    rows = [["Policy", policy], *[["Allowed for this session", remembered]] * bool(remembered)]
    return Card(f"Permissions of {agent.name}", rows)


Command = Callable[[State, Namespace], Card | None]
COMMANDS: dict[str, Command] = {
    "connect": connecting.connect,
    "status": status,
    "help": lambda state, options: reports.help_card(options.topic),
    "log": log,
    "use": use,
    "restart": lambda state, options: connecting.restart(state, state.agent(options.name)),
    "disconnect": disconnect,
    "agents": lambda state, options: (
        reports.registry_card() if options.registry else reports.agents_card(options.config)
    ),
    "new": _switch("Started a new session.", lambda agent, options: agent.new_session()),
    "sessions": lambda state, options: reports.sessions_card(state.agent()),
    "load": load,
    "resume": _switch("Resumed the session.", lambda agent, options: agent.resume(options.id)),
    "fork": _switch("Prompts now go to the fork.", lambda agent, options: agent.fork()),
    "close": close,
    "delete": delete,
    "config": config,
    "commands": lambda state, options: reports.commands_card(state.agent()),
    "login": login,
    "logout": logout,
    "permissions": permissions,
    "undo": lambda state, options: reports.undo_card(state.agent().undo()),
    "trace": learning.trace,
    "send": learning.send,
    "check": learning.check,
    "serve": learning.serve,
}


def run(state: State, line: str) -> None:
    name, rest = [*line.split(maxsplit=1), "", ""][:2]
    name = {"": "status", "#": "status", "-h": "help", "--help": "help"}.get(name, name)
    if name not in COMMANDS:
        guess = did_you_mean(name, list(COMMANDS))
        raise UsageError(f'%acp has no command "{name}".{guess} "%acp help" lists them.')
    if rest.strip() in ("-h", "--help"):
        name, rest = "help", name
    assert state.host.kernel
    secrets.refresh(state.host.kernel.variables())
    rest, typed = (
        learning.split_send(rest) if name == "send" else (state.shell.var_expand(rest), "")
    )
    options = parsers()[name].read(rest)
    options.json = typed
    state.freeze_selectors()
    if card := COMMANDS[name](state, options):
        _show(state, card)
