"""The cards that `%acp` commands show."""

from __future__ import annotations

import shutil
from datetime import datetime
from pathlib import Path

from acp_notebook.agents import registry, settings_files
from acp_notebook.agents.launch import cell_agents
from acp_notebook.agents.presets import PRESETS, WITH_ONLY_A_KEY
from acp_notebook.client.agent import Agent
from acp_notebook.client.status import Status, status_of
from acp_notebook.command_lines import join_command
from acp_notebook.errors import UsageError, did_you_mean
from acp_notebook.jupyter.magics.arguments import parsers, prompt_parser
from acp_notebook.permissions.rules import KINDS
from acp_notebook.replay.journal import Journal
from acp_notebook.shapes import as_text, counted, dig, one_line
from acp_notebook.transcript.options import Setting
from acp_notebook.transcript.turn import Usage
from acp_notebook.views.cards import Card
from acp_notebook.wire.remote import public_url

_REPORT_ROWS = 50


def _session_rows(agent: Agent, status: Status) -> list[list[str]]:
    rows = [["Agent", f"{agent.title} {status.version}".strip() + f" ({status.launch.label})"]]
    if status.protocol > 1:
        rows.append(["Protocol", f"ACP v{status.protocol}"])
    for key in ("model", "mode"):
        if setting := status.settings.find(key):
            rows.append([key.title(), setting.shown])
    rows.append(["Session", agent.session.title])
    rows.append(["Folders", ", ".join(status.launch.roots.named)])
    if agent.session.id:
        rows.append(["Can use your variables", "yes" if status.has_tools else "no"])
    return [row for row in rows if row[1]]


def _add_journal(card: Card, journal: Journal, agent: Agent, status: Status) -> None:
    name = f"{journal.typed} (replay only)" if journal.replay_only else journal.typed
    card.rows.append(["Journal", name])
    if line := journal.file.torn_at:
        card.warnings.append(
            f"The journal's last turn, from line {line}, was cut off and is ignored."
        )
    if not status.has_started:
        unchecked = journal.check_agent(agent.name, status.launch)
        if not journal.replay_only:
            card.rows.insert(0, ["Agent", "starts when a prompt is not in the journal"])
            card.pending = unchecked
        elif unchecked:
            card.warnings.append(unchecked)


def agent_card(agent: Agent, title: str, *notes: str) -> Card:
    """Returns the card that says what is connected, and with which policy."""
    status = status_of(agent)
    # Before a journal's agent starts, nothing of this machine shows, so that runs look the same.
    rows = _session_rows(agent, status) if status.has_started or not status.is_lazy else []
    rows.append(["Policy", agent.permissions()])
    card = Card(title, rows, notes=list(notes), warnings=status.warnings)
    if agent.journal and not agent.journal.is_private:
        _add_journal(card, agent.journal, agent, status)
    return card


def help_card(topic: str | None) -> Card:
    every = parsers() | {"prompt": prompt_parser()}
    if topic is None:
        rows = [[" ".join([p.prog, *p.words]), p.description or ""] for p in every.values()]
        rows.append(["%%agent NAME", "make the cell's code an agent of your own"])
        return Card("acp-notebook", rows, notes=['"%acp help COMMAND" lists its flags.'])
    if (parser := every.get(topic.lstrip("%"))) is None:
        guess = did_you_mean(topic, list(every))
        raise UsageError(f'There is no command "{topic}".{guess} "%acp help" lists them.')
    rows = [
        [f"{', '.join(action.option_strings)} {action.metavar or ''}".strip(), action.help or ""]
        for action in parser.arguments
    ]
    card = Card(f"{' '.join([parser.prog, *parser.words])}: {parser.description}", rows)
    if "--allow" in parser.flags:
        card.notes.append(f"KINDS are comma-separated: {', '.join(KINDS)}.")
        card.notes.append("A pattern narrows one, as in 'execute(pytest *),edit(src/**)'.")
    return card


def agents_card(config: str | None) -> Card:
    own = settings_files.configured_agents(Path(config).expanduser() if config else None)
    rows = [[name, "defined in a cell", f"%%agent {name}"] for name in cell_agents]
    for name, server in own.items():
        found = "" if not server.argv or shutil.which(server.argv[0]) else ", but not found"
        how = public_url(server.url) if server.url else join_command(server.argv[:1])
        state = "cannot be used" if server.problem else f"configured{found}"
        rows.append([name, state, server.problem or how])
    for name, preset in PRESETS.items():
        if name in own:
            continue
        if not preset.install:
            rows.append([name, "built in", "no model, key or network"])
        elif preset.is_installed and preset.takes_any_model:
            rows.append([name, "built in", "needs --model PROVIDER:NAME"])
        elif preset.is_installed:
            rows.append([name, "installed", join_command(preset.command)])
        else:
            rows.append([name, "not installed", preset.install])
    notes = [f'Use "%acp connect NAME". Add your own to {settings_files.user_agents_path()}.']
    if not own and not any(preset.package and preset.is_installed for preset in PRESETS.values()):
        notes.append(f"No coding agent is installed. {WITH_ONLY_A_KEY}")
    return Card("Agents", rows, ["Name", "State", "Command"], notes=notes)


def registry_card() -> Card:
    listings, warning = registry.fetch()
    rows = [
        [item.id, f"{item.name} {item.version}", item.install or join_command(item.argv)]
        for item in listings.values()
    ]
    notes = ['"%acp connect ID" runs an npx or uvx entry, once you have confirmed it.']
    columns = ["ID", "Agent", "How to get it"]
    warnings = [warning] if warning else []
    return Card("The ACP registry", rows, columns, notes=notes, warnings=warnings)


def _when(stamp: str) -> str:
    try:
        return datetime.fromisoformat(stamp).astimezone().strftime("%Y-%m-%d %H:%M")
    except (ValueError, OverflowError):
        return stamp


def sessions_card(agent: Agent) -> Card:
    rows = []
    for info in agent.sessions():
        mark = "current" if info.id == agent.session.id else ""
        rows.append([info.id, one_line(info.title, 80), _when(info.updated_at), mark])
    if not rows:
        return Card(f"{agent.title} has no stored sessions for this folder.")
    return Card(f"Sessions of {agent.title}", rows, ["ID", "Title", "Updated", ""])


def _usage_row(name: str, usage: Usage) -> list[str]:
    counts = [usage.input_tokens, usage.output_tokens]
    tokens = ["not reported" if count is None else f"{count:,.0f}" for count in counts]
    cost = "not reported" if usage.cost is None else f"{usage.cost:.4f} {usage.currency or ''}"
    return [name, *tokens, cost]


def usage_card(agent: Agent) -> Card:
    usage = agent.usage
    rows = [_usage_row(id, each) for id, each in list(usage.sessions.items())[-_REPORT_ROWS:]]
    card = Card(f"Usage of {agent.name}", rows, ["Session", "Tokens in", "Tokens out", "Cost"])
    rows.append(_usage_row(f"All {counted(len(usage.sessions), 'session')}", usage))
    if limit := status_of(agent).max_cost:
        card.notes.append(f"The limit is {limit:g}.")
    return card


def settings_card(settings: list[Setting], *, limit: int | None = 12) -> Card:
    rows = []
    for setting in settings:
        values = list(setting.choices) or ["on", "off"]
        more = f", and {len(values) - limit} more" if limit and len(values) > limit else ""
        rows.append([setting.id, setting.shown, ", ".join(values[:limit]) + more])
    notes = ['Set one with "%acp config KEY VALUE".']
    return Card("Options", rows, ["Key", "Now", "Values"], notes=notes)


def commands_card(agent: Agent) -> Card:
    rows = [
        [
            f"/{command.get('name')} {one_line(as_text(dig(command, 'input', 'hint')), 40)}",
            one_line(as_text(command.get("description"))),
        ]
        for command in agent.session.commands
    ]
    if not rows:
        return Card(f"{agent.title} has announced no slash commands.")
    return Card("Slash commands", rows, notes=["Type one as the text of a %%prompt cell."])
