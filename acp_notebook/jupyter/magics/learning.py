"""What `%acp trace`, `send`, `serve` and `check`, and `%%agent`, do."""

from __future__ import annotations

import asyncio
import os
import re
from argparse import Namespace
from dataclasses import replace
from secrets import token_urlsafe
from typing import TYPE_CHECKING

from acp_notebook import limits
from acp_notebook.check import conformance
from acp_notebook.client.agent import Agent
from acp_notebook.client.status import status_of
from acp_notebook.engine.options import seconds
from acp_notebook.errors import UsageError
from acp_notebook.jupyter.display.outputs import Slot
from acp_notebook.jupyter.hosts import KernelHost
from acp_notebook.jupyter.magics.arguments import launch_of
from acp_notebook.jupyter.state import State
from acp_notebook.masking import secrets
from acp_notebook.shapes import counted
from acp_notebook.teaching import by_hand, cell_agents, diagram
from acp_notebook.teaching.steps import Step, Steps, filtered
from acp_notebook.threads import event_loop
from acp_notebook.views.cards import Card
from acp_notebook.wire.trace import Trace

if TYPE_CHECKING:
    from acp_notebook.serve.server import Server

STEPS = 200
LIVE_STEPS = 60
REDRAW_SECONDS = 0.5

_servers: dict[str, Server] = {}
_ports: dict[str, int] = {}
"""The port that each agent was last served on, which its clients have in their cells."""


def _picture(title: str, trace: Trace, steps: Steps, opened: int = 0) -> dict[str, str]:
    card = Card(f"{title}: {counted(trace.total, 'message')}")
    if trace.dropped:
        card.warnings.append(f"The first {trace.dropped:,} were dropped, to bound memory.")
    if len(steps.kept) < steps.total:
        which = f"{len(steps.kept)} of {steps.total:,} steps are drawn."
        card.notes.append(f"{which} --step N starts at message N, and --filter narrows them.")
    elif not steps.total:
        card.notes.append("There is nothing to draw.")
    drawing = diagram.draw(list(steps.kept), opened=[opened])
    return diagram.bundle((card.html(), card.plain()), drawing)


def _follow(agent: Agent, slot: Slot, options: Namespace) -> None:
    """Draws again as messages come: while a turn runs or, with --follow, until the next trace."""
    trace = agent.trace
    due = False
    steps = Steps(LIVE_STEPS, words=options.filter)

    def redraw() -> None:
        nonlocal due
        due = False
        if trace.on_change is changed:
            slot.show(_picture(agent.name, trace, steps.follow(trace)), late=True)
            if not (options.follow or status_of(agent).is_working):
                trace.on_change = None

    def changed() -> None:
        nonlocal due
        if not due:
            due = True
            asyncio.get_running_loop().call_later(REDRAW_SECONDS, redraw)

    trace.on_change = changed
    event_loop.soon(changed)


def trace(state: State, options: Namespace) -> Card | None:
    agent = None if options.file else state.agent()
    found = agent.trace if agent else Trace.load(options.file)
    chosen = filtered(found, options.filter) if options.filter else found
    state.store(options.output, chosen)
    if options.save:
        chosen.save(options.save)
        return Card(f"Saved {counted(len(chosen), 'message')} to {options.save}.")
    if options.step and not found.dropped < options.step <= found.total:
        raise UsageError(f"The messages are numbered {found.dropped + 1} to {found.total}.")
    found.on_change = None
    host = state.host
    start = options.step if found.total > STEPS else 0
    steps = Steps(STEPS, words=options.filter, start=start).follow(found)
    picture = _picture(agent.name if agent else options.file, found, steps, options.step)
    running = agent and status_of(agent).is_working
    if agent and (running or options.follow) and isinstance(host, KernelHost) and not options.step:
        slot = host.slot()
        slot.show(picture)
        if slot.origin.attended:
            _follow(agent, slot, options)
    else:
        host.display()(picture, True)
    return None


def split_send(line: str) -> tuple[str, str]:
    """Splits the flags and the method from the JSON, which no shell rule may touch."""
    match = re.match(
        r"((?:\s*(?:-o\s+\S+|--output\s+\S+|-\S+))*\s*[^\s{\[]*(?:\s+-o\s+\S+|\s+--\S+)*)", line
    )
    assert match
    return match[1], line[match.end() :]


def _replies_to(steps: list[Step], sent: by_hand.Sent) -> list[int]:
    """Returns the numbers of the messages that answer the one that was typed."""
    messages = [step.message for step in steps]
    ours = [each for each in messages if each.number > sent.first and each.sender == "client"]
    if not ours:
        return []
    return [each.number for each in messages if each.answers == ours[0].number]


def send(state: State, options: Namespace) -> None:
    agent = state.agent()
    params = by_hand.parse(options.json)
    hand = by_hand.hand_of(agent)
    wait = not options.no_wait
    notification = options.notify if options.notify or options.request else None
    sent = hand.send(options.method, params, notification=notification, wait=wait)
    state.store(options.output, sent.reply)
    first, last = hand.take_undrawn(sent, has_waited=wait)
    steps = list(Steps(STEPS, start=first).follow(agent.trace, until=last).kept)
    replies = _replies_to(steps, sent)
    lifecycle = hand.lifecycle
    rows = [["May come next", ", ".join(lifecycle.next)]]
    card = Card(lifecycle.stage, rows, warnings=sent.remarks)
    drawing = diagram.draw(steps, opened=replies, controls=False)
    state.host.display()(diagram.bundle(drawing, (card.html(), card.plain())), True)


def check(state: State, options: Namespace) -> None:
    launch = launch_of(options)
    show = state.host.display()
    if launch.downloads:
        raise UsageError(f'That would download it. To go ahead: %acp check "{launch.label}"')
    timeout = seconds(options.timeout) or limits.HANDSHAKE_SECONDS

    def progress(name: str) -> None:
        if state.host.running_cell()[0]:
            show(Card(f"Checking {launch.label}: {name.lower()} ...").bundle(), False)

    checking = conformance.Check(launch, timeout, prompt=options.prompt)
    rows = event_loop.block(lambda: checking.run(progress))
    state.store(options.output, {row.name: row.verdict for row in rows})
    show(conformance.report(launch.name, rows).bundle(), True)


def serve(state: State, options: Namespace) -> Card:
    from acp_notebook.serve.server import TOKEN_VARIABLE, Server

    if not (options.target or options.stop):
        raise UsageError('Name the agent to serve, as in "%acp serve demo", or add --stop.')
    launch = replace(launch_of(options), kernel=False) if options.target else None
    if launch and launch.downloads:
        raise UsageError(f'That would download it. To go ahead: %acp serve "{launch.label}"')
    stopped = [name for name in _servers if launch is None or name == launch.name]
    for name in stopped:
        event_loop.block(_servers.pop(name).close)
    if launch is None or options.stop:
        return Card(f"Stopped serving {', '.join(stopped)}." if stopped else "Nothing is served.")
    # In the environment, so that the line that connects can be saved without it.
    token = None if options.no_token else os.environ.get(TOKEN_VARIABLE) or token_urlsafe(32)
    if token:
        os.environ[TOKEN_VARIABLE] = token
        secrets.refresh()

    port = options.port or _ports.get(launch.name, 0)

    async def start() -> Server:
        try:
            server = Server(launch, options.host, port, token)
        except UsageError:
            if port == options.port:
                raise
            server = Server(launch, options.host, 0, token)
        try:
            await server.start()
        except BaseException:
            await server.close()
            raise
        return server

    server = event_loop.block(start)
    _servers[launch.name] = server
    _ports[launch.name] = server.port
    state.store(options.output, server)
    warnings = list(server.warnings)
    if port not in (0, server.port):
        warnings.append(f"Port {port} is taken now, so clients need the new address.")
    notes = []
    if token:
        if not server.public:
            notes.append("Either line works in any notebook of yours on this machine.")
        notes.append(f"Other clients need the token in this kernel's variable {TOKEN_VARIABLE}.")
    notes.append('"%acp serve --stop" ends it, and so does the end of this kernel.')
    return Card(f"Serving {launch.name}", text=server.lines, notes=notes, warnings=warnings)


def agent_cell(state: State, line: str, cell: str) -> None:
    name = line.strip()
    cell_agents.define(name, cell)
    card = Card(f"Defined the agent {name}.", notes=[f'"%acp connect {name}" starts it.'])
    connectors = (agent.engine.connector for agent in state.agents.by_name.values())
    card.warnings.extend(filter(None, (each.old_code_warning for each in connectors)))
    if name in _servers and _servers[name].runs_old_code:
        card.warnings.append(
            f"Clients of {_servers[name].url} still run the old code. "
            'Each gets the new code with "%acp restart".'
        )
    state.show(card)
