"""What `%acp connect` and `%acp restart` do."""

from __future__ import annotations

import asyncio
import contextlib
import importlib
import time
from argparse import Namespace
from collections.abc import Awaitable, Callable
from dataclasses import replace

from acp_notebook.client import runtime
from acp_notebook.client.agent import Agent, Progress
from acp_notebook.client.journal.ledger import Ledger
from acp_notebook.client.prompter import seconds
from acp_notebook.errors import AuthRequired, UsageError
from acp_notebook.jupyter.arguments import launch_of
from acp_notebook.jupyter.hosts import KernelHost
from acp_notebook.jupyter.reports import agent_card
from acp_notebook.jupyter.state import State
from acp_notebook.permissions.policy import Policy
from acp_notebook.views.cards import Card


def _warm_up(state: State) -> None:
    """Does the first turn's imports while the user types it."""
    from acp_notebook.views.markdown import to_html

    to_html("")
    if isinstance(state.host, KernelHost):
        importlib.import_module("acp_notebook.views.widget")


def _with_progress(
    state: State,
    agent: Agent,
    work: Callable[[Progress], Awaitable[None]],
    done: Callable[[], Card],
) -> None:
    show, label, stage = state.host.display(), agent._launch.label, "starting"
    started = time.monotonic()

    def note(new_stage: str) -> None:
        nonlocal stage
        stage = new_stage

    async def run() -> None:
        task = asyncio.ensure_future(work(note))
        try:
            show(Card(f"Connecting to {label} ...").bundle(), False)
            while not (await asyncio.wait([task], timeout=1))[0]:
                if isinstance(state.host, KernelHost):
                    waited = time.monotonic() - started
                    show(Card(f"Connecting to {label}: {stage}, {waited:.0f} s").bundle(), False)
        finally:
            task.cancel()
            await asyncio.wait([task])
        task.result()
        asyncio.get_running_loop().run_in_executor(None, _warm_up, state)

    try:
        runtime.block(run)
    except BaseException as error:
        verdict = (
            "Waiting for you to sign in" if isinstance(error, AuthRequired) else "Not connected"
        )
        show(Card(f"{verdict} to {label}.").bundle(), False)
        raise
    show(done().bundle(), True)


def restart(state: State, agent: Agent) -> None:
    def done() -> Card:
        note = ["The conversation goes on."] * agent.session._has_history
        return agent_card(agent, f"Restarted {agent.name}", *note)

    _with_progress(state, agent, agent._restart, done)


def connect(state: State, options: Namespace) -> None:
    launch, policy = launch_of(options), Policy.of(options.allow, options.deny)
    agent = Agent(launch, policy, seconds(options.timeout), state.host, options.name or "")
    ledger = agent._ledger = Ledger.of(options.journal, state.host, replay_only=options.replay_only)
    agent._manual = options.manual
    if ledger and options.manual:
        raise UsageError("--manual sends nothing by itself, so it cannot use --journal.")
    typed = (options.name, options.cwd, options.add_dir)
    old = state.agents.get(agent.name)
    if old and (old._manual or options.manual):  # A lesson begins anew each time.
        old = None
    # Folders are compared as typed, so that `%cd` does not make the same cell a different one.
    if (
        old
        and state.typed[old] == typed
        and replace(launch, roots=old._launch.roots) == old._launch
    ):
        old._timeout = agent._timeout
        return _keep(state, old, policy, ledger)
    replaced = [
        other
        for other, how in state.typed.items()
        if other.name == agent.name or not (options.name or how[0])
    ]

    def register() -> Card:
        for other in replaced:
            with contextlib.suppress(KeyboardInterrupt):
                state.drop(other)
        state.typed[agent] = typed
        state.use(agent)
        notes = [
            f"It replaces {other.name}. To keep both, use --name."
            for other in replaced
            if other.name != agent.name
        ]
        if options.manual:
            first = 'Nothing has been sent. Begin with: %acp send initialize {"protocolVersion": 1}'
            return Card(f"Opened a transport to {agent.name}", notes=[first, *notes])
        return agent_card(
            agent, f"{'Ready for' if ledger else 'Connected to'} {agent.name}", *notes
        )

    agent._confirm_download()
    if ledger:
        return state.host.display()(register().bundle(), True)
    try:
        _with_progress(state, agent, agent._start, register)
    except AuthRequired:
        register()
        raise
    except BaseException:
        if agent not in state.typed:
            agent.close()
        raise


def _keep(state: State, agent: Agent, policy: Policy, ledger: Ledger | None) -> None:
    if ledger and agent._ledger and ledger.typed == agent._ledger.typed:
        agent._ledger.replay_only = ledger.replay_only
        agent._ledger.rewind()
    else:
        agent._ledger = ledger
        agent.session._thread.unrecorded = agent.session._has_history
    changed = policy != agent._first_policy
    if changed:
        agent._first_policy = policy
        agent.permissions(reset=True)
    state.use(agent)
    if not (ledger or (agent.connected and agent.session.id)):
        return restart(state, agent)
    notes = ["Kept the process and the conversation.", *["The new policy applies."] * changed]
    card = agent_card(agent, f"Already connected to {agent.name}", " ".join(notes))
    state.host.display()(card.bundle(), True)
