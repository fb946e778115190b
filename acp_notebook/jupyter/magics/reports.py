"""The cards that `%acp` commands show."""

from __future__ import annotations

import shutil
from datetime import datetime
from pathlib import Path

from acp_notebook.agents import registry, settings_files
from acp_notebook.agents.launch import cell_agents
from acp_notebook.agents.presets import PRESETS, WITH_ONLY_A_KEY
from acp_notebook.client.agent import Agent
from acp_notebook.engine.connector import Connector
from acp_notebook.engine.cost_cap import doubt_about_the_cap
from acp_notebook.errors import UsageError, did_you_mean
from acp_notebook.jupyter.magics.arguments import parsers, prompt_parser
from acp_notebook.permissions.rules import KINDS
from acp_notebook.replay.journal import Journal, journal_of
from acp_notebook.shapes import as_text, counted, dig, first_items, one_line
from acp_notebook.snapshots.report import UndoReport
from acp_notebook.transcript.options import Setting
from acp_notebook.transcript.turn import Usage
from acp_notebook.views.cards import Card
from acp_notebook.wire.process import join_command
from acp_notebook.wire.remote import public_url

_REPORT_ROWS = 50


def _session_rows(agent: Agent) -> list[list[str]]:
    session = agent.engine.current
    connection = session.connector.connection
    version = connection.hello.version if connection else ""
    rows = [["Agent", f"{agent.title} {version}".strip() + f" ({session.launch.label})"]]
    if connection and connection.dialect.version > 1:
        rows.append(["Protocol", f"ACP v{connection.dialect.version}"])
    for key in ("model", "mode"):
        if setting := session.conversation.settings.find(key):
            rows.append([key.title(), setting.shown])
    rows.append(["Session", session.conversation.title])
    rows.append(["Roots", ", ".join(session.launch.roots.named)])
    if session.id:
        has_tools = session.toolbox and session.toolbox.endpoint
        rows.append(["Kernel", "offered" if has_tools else "not offered"])
    return [row for row in rows if row[1]]


def _add_journal(card: Card, journal: Journal, connector: Connector) -> None:
    name = f"{journal.typed} (replay only)" if journal.replay_only else journal.typed
    card.rows.append(["Journal", name])
    if line := journal.file.torn_at:
        card.warnings.append(
            f"The journal's last turn, from line {line}, was cut off and is ignored."
        )
    if connector.connection is None:
        unchecked = journal.check_agent(connector.name, connector.launch)
        if not journal.replay_only:
            card.rows.insert(0, ["Agent", "starts when a prompt is not in the journal"])
            card.pending = unchecked
        elif unchecked:
            card.warnings.append(unchecked)


def agent_card(agent: Agent, title: str, *notes: str) -> Card:
    """Returns the card that says what is connected, and with which policy."""
    connector = agent.engine.connector
    connection = connector.connection
    journal = journal_of(connector)
    card = Card(title, notes=list(notes))
    # Before a journal's agent starts, nothing of this machine shows, so that runs look the same.
    if connection or not journal:
        card.rows += _session_rows(agent)
    card.rows.append(["Policy", agent.permissions()])
    if connection:
        card.warnings += connection.warnings
    card.warnings += agent.session.warnings
    if connector.max_cost and (doubt := doubt_about_the_cap(connector)):
        card.warnings.append(doubt)
    if connection and connection.peer.error:
        card.warnings.append(str(connection.peer.error))
    if journal:
        _add_journal(card, journal, connector)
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
    if limit := agent.engine.connector.max_cost:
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


def _restoring_rows(report: UndoReport, *, is_dry_run: bool = False) -> list[list[str]]:
    rows = []
    for label, items in (
        ("Would restore" if is_dry_run else "Restored", report.restored),
        ("Would leave" if is_dry_run else "Left as it is", report.refused),
        ("Cannot be undone", report.irreversible),
    ):
        rows += [[label, item] for item in first_items(items, _REPORT_ROWS)]
    if report.trashed:
        label = "Would go to the trash" if is_dry_run else "In the trash"
        rows.append([label, ", ".join(first_items(report.trashed, _REPORT_ROWS))])
    return rows


def undo_card(report: UndoReport) -> Card:
    rows = _restoring_rows(report)
    if report.restored:
        notes = ['The agent is told with your next prompt. "%acp redo" takes this back.']
        return Card("Undid the last turn's edits", rows, notes=notes)
    return Card("Nothing was undone" if rows else "The last turn left no edits to undo.", rows)


def _prompt_rows(report: UndoReport) -> list[list[str]]:
    return [["Prompt", one_line(prompt, 80)] for prompt in report.prompts]


def rewind_card(report: UndoReport, *, was_forced: bool, is_dry_run: bool) -> Card:
    rows = _prompt_rows(report) + _restoring_rows(report, is_dry_run=is_dry_run)
    turns = counted(len(report.prompts), "turn")
    if is_dry_run:
        return Card(f"Would rewind {turns}", rows, notes=["Nothing was changed."])
    card = Card(f"Rewound {turns}", rows)
    if not (report.restored or report.refused):
        card.notes.append("Nothing was restored.")
    if report.refused and not was_forced:
        card.notes.append(
            '"%acp rewind --force" now also takes back the changes that may be yours. '
            "Add --dry-run to see them first."
        )
    card.notes.append('The agent is told with your next prompt. "%acp redo" takes this back.')
    return card


def redo_card(report: UndoReport) -> Card:
    rows = _restoring_rows(report)
    if report.prompts:
        notes = ['The agent is told with your next prompt. "%acp rewind" takes this back.']
        return Card("Took the rewind back", _prompt_rows(report) + rows, notes=notes)
    if report.restored:
        notes = ['The agent is told with your next prompt. "%acp undo" takes this back.']
        return Card("Took the undo back", rows, notes=notes)
    return Card("Nothing was redone" if rows else "There is no undo or rewind to take back.", rows)
