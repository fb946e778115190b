"""What `%acp connect` and `%acp restart` do."""

from __future__ import annotations

import asyncio
import contextlib
import importlib
import time
from argparse import Namespace
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from acp_notebook.client.agent import Agent, start
from acp_notebook.client.connecting import Preferences
from acp_notebook.engine.connector import Connector, Progress
from acp_notebook.engine.prompt_request import seconds
from acp_notebook.errors import AuthRequired, UsageError
from acp_notebook.jupyter.hosts import KernelHost
from acp_notebook.jupyter.magics.arguments import launch_of
from acp_notebook.jupyter.magics.reports import agent_card
from acp_notebook.jupyter.state import State
from acp_notebook.permissions.policy import Policy
from acp_notebook.replay.conversation import recorded_in
from acp_notebook.replay.journal import Journal, journal_of
from acp_notebook.snapshots.variables.memory import parse_size
from acp_notebook.threads import event_loop
from acp_notebook.threads.importing import importing
from acp_notebook.transcript.states import TurnState
from acp_notebook.views import markdown
from acp_notebook.views.cards import Card


def _warm_up(state: State) -> None:
    """Does the first turn's imports while the user types it."""
    with importing():
        markdown.to_html("")
        markdown.to_safe_markdown("")
        if isinstance(state.host, KernelHost):
            importlib.import_module("acp_notebook.views.widget")


def _with_progress(
    state: State,
    agent: Agent,
    work: Callable[[Progress], Awaitable[None]],
    done: Callable[[], Card],
) -> None:
    """Runs `work` with a line of progress, which the card from `done` then replaces."""
    show = state.host.display()
    label = agent.engine.connector.launch.label
    stage = TurnState.STARTING
    started = time.monotonic()

    def note(new_stage: TurnState) -> None:
        nonlocal stage
        stage = new_stage

    async def run() -> None:
        task = asyncio.ensure_future(work(note))
        try:
            show(Card(f"Connecting to {label} ...").bundle(), False)
            while True:
                await asyncio.wait([task], timeout=1)
                if task.done():
                    break
                if isinstance(state.host, KernelHost):
                    waited = time.monotonic() - started
                    show(Card(f"Connecting to {label}: {stage}, {waited:.0f} s").bundle(), False)
        finally:
            task.cancel()
            await asyncio.wait([task])
        task.result()
        asyncio.get_running_loop().run_in_executor(None, _warm_up, state)

    try:
        event_loop.block(run)
    except BaseException as error:
        verdict = (
            "Waiting for you to sign in" if isinstance(error, AuthRequired) else "Not connected"
        )
        show(Card(f"{verdict} to {label}.").bundle(), False)
        raise
    show(done().bundle(), True)


def restart(state: State, agent: Agent) -> None:
    def done() -> Card:
        card = agent_card(agent, f"Restarted {agent.name}")
        if agent.engine.current.has_history:
            card.notes.insert(0, "The conversation goes on.")
        return card

    _with_progress(state, agent, agent.engine.restart, done)


def _connector_of(state: State, options: Namespace) -> Connector:
    launch = launch_of(options)
    connector = Connector(launch, state.host, options.name or "", seconds(options.timeout))
    connector.manual = options.manual and not state.host.saved_answers
    connector.budget.size = parse_size(options.checkpoint_size)
    journal = Journal.of(options.journal, state.host, replay_only=options.replay_only)
    if journal and connector.manual:
        raise UsageError("--manual sends nothing by itself, so it cannot use --journal.")
    if journal:
        journal.check_agent(connector.name, launch)
    connector.journal = journal
    return connector


def _as_typed(options: Namespace) -> tuple[object, ...]:
    """Folders are compared as typed, so that `%cd` does not make the same cell another one."""
    return options.name, options.cwd, options.add_dir


def _already_connected(state: State, wanted: Connector, options: Namespace) -> Agent | None:
    """Returns the agent that an earlier run of the same line connected, if it can be kept."""
    agent = state.agents.get(wanted.name)
    if agent is None or state.typed[agent] != _as_typed(options):
        return None
    running = agent.engine.connector
    if running.manual or wanted.manual:  # A lesson begins anew each time.
        return None
    is_same = replace(wanted.launch, roots=running.launch.roots) == running.launch
    return agent if is_same else None


def _register(state: State, agent: Agent, options: Namespace) -> Card:
    """Makes the agent the current one, and disconnects those that it replaces."""
    notes = []
    for other, (other_name, *_) in list(state.typed.items()):
        both_are_unnamed = not options.name and not other_name
        if other.name != agent.name and not both_are_unnamed:
            continue
        with contextlib.suppress(KeyboardInterrupt):
            state.drop(other)
        if other.name != agent.name:
            notes.append(f"It replaces {other.name}. To keep both, use --name.")
    state.typed[agent] = _as_typed(options)
    state.use(agent)
    if options.manual:
        first = 'Nothing has been sent. Begin with: %acp send initialize {"protocolVersion": 1}'
        return Card(f"Opened a transport to {agent.name}", notes=[first, *notes])
    if agent.engine.current.has_history:
        notes.append("The last conversation goes on.")
    verb = "Ready for" if options.journal else "Connected to"
    return agent_card(agent, f"{verb} {agent.name}", *notes)


def connect(state: State, options: Namespace) -> None:
    policy = Policy.of(options.allow, options.deny)
    connector = _connector_of(state, options)
    policy |= connector.launch.policy
    preferences = Preferences(options.model, options.instructions, options.max_cost, options.resume)
    if agent := _already_connected(state, connector, options):
        preferences.apply_to(agent)
        _keep(state, agent, policy, connector)
    else:
        agent = Agent(connector, policy)
        preferences.apply_to(agent)
        _connect_anew(state, agent, options)
    if options.output:
        state.shell.user_ns[options.output] = agent


def _connect_anew(state: State, agent: Agent, options: Namespace) -> None:
    agent.engine.connector.confirm_download()
    register = partial(_register, state, agent, options)
    if options.journal:
        state.host.display()(register().bundle(), True)
        return
    try:
        _with_progress(state, agent, partial(start, agent), register)
    except AuthRequired:
        register()
        raise
    except BaseException:
        if agent not in state.typed:
            agent.close()
        raise


def _take_journal(agent: Agent, journal: Journal | None) -> None:
    """Gives a running agent the journal that its connect cell now names, or none."""
    session = agent.engine.current
    old = journal_of(session.connector)
    if journal and old and journal.typed == old.typed:
        old.replay_only = journal.replay_only
        old.file.refresh()
        old.matcher.start_over()
        recorded_in(session).is_from_the_top = True
    else:
        session.connector.journal = journal
        if session.has_history:
            recorded_in(session).begin_with_unrecorded(session.id)


def _keep(state: State, agent: Agent, policy: Policy, wanted: Connector) -> None:
    """Keeps the process and the conversation, under the options that may have changed."""
    agent.engine.connector.timeout = wanted.timeout
    agent.engine.connector.budget.resize(wanted.budget.size)
    _take_journal(agent, journal_of(wanted))
    note = "Kept the process and the conversation."
    if policy != agent.engine.first_policy:
        agent.engine.first_policy = policy
        agent.engine.reset_policy()
        note += " The new policy applies."
    state.use(agent)
    if wanted.journal or (agent.connected and agent.session.id):
        card = agent_card(agent, f"Already connected to {agent.name}", note)
        state.host.display()(card.bundle(), True)
    else:
        restart(state, agent)
