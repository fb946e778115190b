"""What `%acp trace`, `send`, `serve` and `check`, and `%%agent`, do."""

from __future__ import annotations

import asyncio
import os
import re
from argparse import Namespace
from dataclasses import replace
from secrets import token_urlsafe
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from acp_notebook.client import runtime
from acp_notebook.client.agent import HANDSHAKE_SECONDS, Agent
from acp_notebook.client.prompter import seconds
from acp_notebook.errors import UsageError
from acp_notebook.jupyter.arguments import launch_of
from acp_notebook.jupyter.hosts import KernelHost
from acp_notebook.jupyter.outputs import Slot
from acp_notebook.jupyter.state import State
from acp_notebook.masking import secrets
from acp_notebook.shapes import counted
from acp_notebook.teaching import by_hand, cell_agents, conformance, diagram
from acp_notebook.teaching.steps import Steps
from acp_notebook.views.cards import Card
from acp_notebook.wire.trace import Trace

if TYPE_CHECKING:
    from acp_notebook.teaching.serving import Server

STEPS, LIVE_STEPS = 200, 60
REDRAW_SECONDS = 0.5

_hands: WeakKeyDictionary[Agent, by_hand.ByHand] = WeakKeyDictionary()
_servers: dict[str, Server] = {}


def _store(state: State, options: Namespace, value: Any) -> None:
    if options.output:
        state.shell.user_ns[options.output] = value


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
    trace, due = agent.trace, False
    steps = Steps(LIVE_STEPS, words=options.filter)

    def redraw() -> None:
        nonlocal due
        due = False
        if trace.on_change is changed:
            slot.show(_picture(agent.name, trace, steps.follow(trace)), late=True)
            if not (options.follow or any(session._running for session in agent._open)):
                trace.on_change = None

    def changed() -> None:
        nonlocal due
        if not due:
            due = True
            asyncio.get_running_loop().call_later(REDRAW_SECONDS, redraw)

    trace.on_change = changed
    runtime.soon(changed)


def trace(state: State, options: Namespace) -> Card | None:
    agent = None if options.file else state.agent()
    found = agent.trace if agent else Trace.load(options.file)
    _store(state, options, found)
    if options.save:
        found.save(options.save)
        return Card(f"Saved {counted(len(found), 'message')} to {options.save}.")
    if options.step and not found.dropped < options.step <= found.total:
        raise UsageError(f"The messages are numbered {found.dropped + 1} to {found.total}.")
    found.on_change, host = None, state.host
    start = options.step if found.total > STEPS else 0
    steps = Steps(STEPS, words=options.filter, start=start).follow(found)
    picture = _picture(agent.name if agent else options.file, found, steps, options.step)
    running = agent and any(session._running for session in agent._open)
    if agent and (running or options.follow) and isinstance(host, KernelHost) and not options.step:
        (slot := host.slot()).show(picture)
        if slot.origin.attended:
            _follow(agent, slot, options)
    else:
        host.display()(picture, True)
    return None


def split_send(line: str) -> tuple[str, str]:
    """The flags and the method, and the JSON after them, which no shell rule may touch."""
    match = re.match(
        r"((?:\s*(?:-o\s+\S+|--output\s+\S+|-\S+))*\s*[^\s{\[]*(?:\s+-o\s+\S+|\s+--\S+)*)", line
    )
    assert match
    return match[1], line[match.end() :]


def send(state: State, options: Namespace) -> None:
    agent, params = state.agent(), by_hand.parse(options.json)
    connection = agent._connection or runtime.block(agent._connected)
    if agent not in _hands or _hands[agent].connection is not connection:
        _hands[agent] = by_hand.ByHand(agent, connection)
    hand, wait = _hands[agent], not options.no_wait
    notification = True if options.notify else False if options.request else None
    sent = hand.send(options.method, params, notification=notification, wait=wait)
    _store(state, options, sent.reply)
    # What came since the last command is drawn too, unless other commands have been at work.
    first = hand.shown if agent._manual else sent.first
    hand.shown = agent.trace.total if wait else sent.first + 1
    steps = list(Steps(STEPS, start=first + 1).follow(agent.trace, until=hand.shown).kept)
    own = [
        s.message for s in steps if s.message.number > sent.first and s.message.sender == "client"
    ]
    replies = [s.message.number for s in steps if own and s.message.answers == own[0].number]
    lifecycle = hand.lifecycle
    rows = [["May come next", ", ".join(lifecycle.next)]]
    card = Card(lifecycle.stage, rows, warnings=sent.remarks)
    drawing = diagram.draw(steps, opened=replies, controls=False)
    state.host.display()(diagram.bundle(drawing, (card.html(), card.plain())), True)


def check(state: State, options: Namespace) -> None:
    launch, show = launch_of(options), state.host.display()
    if launch.downloads:
        raise UsageError(f'That would download it. To go ahead: %acp check "{launch.label}"')
    timeout = seconds(options.timeout) or HANDSHAKE_SECONDS

    def progress(name: str) -> None:
        if state.host.running_cell()[0]:
            show(Card(f"Checking {launch.label}: {name.lower()} ...").bundle(), False)

    checking = conformance.Check(launch, timeout, prompt=options.prompt)
    rows = runtime.block(lambda: checking.run(progress))
    _store(state, options, {row.name: row.verdict for row in rows})
    show(conformance.report(launch.name, rows).bundle(), True)


def serve(state: State, options: Namespace) -> Card:
    from acp_notebook.teaching.serving import TOKEN_VARIABLE, Server

    if not (options.target or options.stop):
        raise UsageError('Name the agent to serve, as in "%acp serve demo", or add --stop.')
    launch = replace(launch_of(options), kernel=False) if options.target else None
    if launch and launch.downloads:
        raise UsageError(f'That would download it. To go ahead: %acp serve "{launch.label}"')
    stopped = [name for name in _servers if launch is None or name == launch.name]
    for name in stopped:
        runtime.block(_servers.pop(name).close)
    if launch is None or options.stop:
        return Card(f"Stopped serving {', '.join(stopped)}." if stopped else "Nothing is served.")
    # In the environment, so that the line that connects can be saved without it.
    token = None if options.no_token else os.environ.get(TOKEN_VARIABLE) or token_urlsafe(32)
    if token:
        os.environ[TOKEN_VARIABLE] = token
        secrets.refresh()

    async def start() -> Server:
        server = Server(launch, options.host, options.port, token)
        try:
            await server.start()
        except BaseException:
            await server.close()
            raise
        return server

    server = _servers[launch.name] = runtime.block(start)
    _store(state, options, server)
    notes = [f"The token is in this kernel's environment variable {TOKEN_VARIABLE}."] * bool(token)
    notes.append('"%acp serve --stop" ends it, and so does the end of this kernel.')
    return Card(f"Serving {launch.name}", text=server.lines, notes=notes, warnings=server.warnings)


def agent_cell(state: State, line: str, cell: str) -> None:
    cell_agents.define(name := line.strip(), cell)
    card = Card(f"Defined the agent {name}.", notes=[f'"%acp connect {name}" starts it.'])
    state.host.display()(card.bundle(), True)
