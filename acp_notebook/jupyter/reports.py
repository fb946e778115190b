"""The cards that `%acp` commands show."""

from __future__ import annotations

import shutil
from datetime import datetime
from pathlib import Path

from acp_notebook.capabilities.undo import UndoReport
from acp_notebook.client import registry, settings_files
from acp_notebook.client.agent import Agent
from acp_notebook.client.launch import cell_agents
from acp_notebook.client.presets import PRESETS
from acp_notebook.errors import UsageError, did_you_mean
from acp_notebook.jupyter.arguments import parsers, prompt_parser
from acp_notebook.permissions.policy import KINDS
from acp_notebook.shapes import as_text, dig, one_line
from acp_notebook.transcript.options import Setting
from acp_notebook.views.cards import Card
from acp_notebook.wire.process import join_command
from acp_notebook.wire.remote import public_url


def agent_card(agent: Agent, title: str, *notes: str) -> Card:
    session, connection = agent.session, agent._connection
    settings, version = session._conversation.settings, dig(agent.info, "agentInfo", "version")
    model, mode = (settings.find(key) for key in ("model", "mode"))
    has_tools = session._toolbox and session._toolbox.endpoint
    rows = [
        ["Agent", f"{agent.title} {as_text(version)}".strip() + f" ({agent._launch.label})"],
        ["Model", model.shown if model else ""],
        ["Mode", mode.shown if mode else ""],
        ["Session", session.title],
        ["Roots", ", ".join(agent._launch.roots.named)],
        ["Kernel", "" if not session.id else "offered" if has_tools else "not offered"],
        ["Policy", agent.permissions()],
    ]
    warnings = [*(connection.warnings if connection else []), *session.warnings]
    if connection and connection.peer.error:
        warnings.append(str(connection.peer.error))
    if ledger := agent._ledger:
        rows.append(["Journal", ledger.typed + " (replay only)" * ledger.replay_only])
        if line := ledger.file.torn_at:
            warnings.append(
                f"The journal's last turn, from line {line}, was cut off and is ignored."
            )
        if connection is None:  # Nothing of this machine, so that every run shows the same.
            rows = [
                ["Agent", "starts when a prompt is not in the journal" * (not ledger.replay_only)],
                *rows[-2:],
            ]
    return Card(title, [row for row in rows if row[1]], notes=list(notes), warnings=warnings)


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
        for action in parser._actions
    ]
    notes = [f"KINDS are comma-separated: {', '.join(KINDS)}."] * ("--allow" in parser.flags)
    return Card(
        f"{' '.join([parser.prog, *parser.words])}: {parser.description}", rows, notes=notes
    )


def agents_card(config: str | None) -> Card:
    own = settings_files.configured_agents(Path(config).expanduser() if config else None)
    rows = [[name, "defined in a cell", f"%%agent {name}"] for name in cell_agents]
    for name, server in own.items():
        found = "" if not server.argv or shutil.which(server.argv[0]) else ", but not found"
        how = public_url(server.url) if server.url else join_command(server.argv[:1])
        rows.append([name, f"configured{found}", how])
    for name, preset in PRESETS.items():
        if name in own:
            continue
        if not preset.package:
            rows.append([name, "built in", "no model, key or network"])
        elif shutil.which(preset.command[0]):
            rows.append([name, "installed", join_command(preset.command)])
        else:
            rows.append([name, "not installed", preset.install])
    notes = [f'Use "%acp connect NAME". Add your own to {settings_files.user_agents_path()}.']
    return Card("Agents", rows, ["Name", "State", "Command"], notes=notes)


def registry_card() -> Card:
    listings, warning = registry.fetch()
    rows = [
        [item.id, f"{item.name} {item.version}", item.install or join_command(item.argv)]
        for item in listings.values()
    ]
    notes = ['"%acp connect ID" runs an npx or uvx entry, once you have confirmed it.']
    columns, warnings = ["ID", "Agent", "How to get it"], [warning] * bool(warning)
    return Card("The ACP registry", rows, columns, notes=notes, warnings=warnings)


def _when(stamp: str) -> str:
    try:
        return datetime.fromisoformat(stamp).astimezone().strftime("%Y-%m-%d %H:%M")
    except (ValueError, OverflowError):
        return stamp


def sessions_card(agent: Agent) -> Card:
    rows = [
        [info.id, one_line(info.title, 80), _when(info.updated_at), "current" * is_current]
        for info in agent.sessions()
        for is_current in [info.id == agent.session.id]
    ]
    if not rows:
        return Card(f"{agent.title} has no stored sessions for this folder.")
    return Card(f"Sessions of {agent.title}", rows, ["ID", "Title", "Updated", ""])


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


def undo_card(report: UndoReport) -> Card:
    rows = [["Restored", name] for name in report.restored]
    rows += [["Left as it is", reason] for reason in report.refused]
    rows += [["Cannot be undone", what] for what in report.irreversible]
    notes = ["The agent is not told of this, so mention it in your next prompt."]
    if report.restored:
        return Card("Undid the last turn's edits", rows, notes=notes)
    return Card("Nothing was undone" if rows else "The last turn left no edits to undo.", rows)
