"""What `%acp connect` and `%acp restart` do."""

from __future__ import annotations

import asyncio
import importlib
import time
from argparse import Namespace

from acp_notebook.client.agent import Agent
from acp_notebook.client.agents import Connected, Line, Starting
from acp_notebook.client.connecting import plan_connection
from acp_notebook.client.status import status_of
from acp_notebook.errors import AuthRequired, UsageError
from acp_notebook.jupyter.hosts import KernelHost
from acp_notebook.jupyter.magics.arguments import launch_of
from acp_notebook.jupyter.magics.reports import agent_card
from acp_notebook.jupyter.state import State
from acp_notebook.threads import event_loop
from acp_notebook.threads.importing import importing
from acp_notebook.transcript.states import TurnState
from acp_notebook.views import markdown
from acp_notebook.views.cards import Card

_OPTIONS = (
    *("name", "allow", "deny", "timeout", "journal", "replay_only", "checkpoint_size"),
    *("model", "instructions", "max_cost", "resume", "manual"),
)


def _warm_up(state: State) -> None:
    """Does the first turn's imports while the user types it."""
    with importing():
        markdown.to_html("")
        markdown.to_safe_markdown("")
        if isinstance(state.host, KernelHost):
            importlib.import_module("acp_notebook.views.widget")


class _Progress:
    """A line of progress while an agent starts, which a card then replaces."""

    def __init__(self, state: State, label: str) -> None:
        self._state = state
        self._label = label
        self._show = state.host.display()
        self._stage = TurnState.STARTING

    def run(self, work: Starting) -> None:
        try:
            event_loop.block(lambda: self._follow(work))
        except BaseException as error:
            is_sign_in = isinstance(error, AuthRequired)
            verdict = "Waiting for you to sign in" if is_sign_in else "Not connected"
            self._show(Card(f"{verdict} to {self._label}.").bundle(), False)
            raise

    def finish(self, card: Card) -> None:
        self._show(card.bundle(), True)

    def _note(self, stage: TurnState) -> None:
        self._stage = stage

    async def _follow(self, work: Starting) -> None:
        started = time.monotonic()
        task = asyncio.create_task(work(self._note))
        try:
            self._show(Card(f"Connecting to {self._label} ...").bundle(), False)
            while (await asyncio.wait([task], timeout=1))[1]:
                if isinstance(self._state.host, KernelHost):
                    so_far = f"{self._stage}, {time.monotonic() - started:.0f} s"
                    self._show(Card(f"Connecting to {self._label}: {so_far}").bundle(), False)
        finally:
            task.cancel()
            await asyncio.wait([task])
        task.result()
        asyncio.get_running_loop().run_in_executor(None, _warm_up, self._state)


def _restarted_card(agent: Agent) -> Card:
    notes = ["The conversation goes on."] if status_of(agent).has_history else []
    return agent_card(agent, f"Restarted {agent.name}", *notes)


def restart(state: State, options: Namespace) -> None:
    agent = state.agent(options.name)
    progress = _Progress(state, status_of(agent).launch.label)
    progress.run(agent.engine.restart)
    progress.finish(_restarted_card(agent))


def _connected_card(connected: Connected, options: Namespace) -> Card:
    agent = connected.agent
    if connected.was_restarted:
        return _restarted_card(agent)
    if connected.was_kept:
        note = "Kept the process and the conversation."
        note += " It is this notebook's last one." if options.resume else ""
        note += " The new policy applies." if connected.has_new_policy else ""
        return agent_card(agent, f"Already connected to {agent.name}", note)
    notes = [f"It replaces {name}. To keep both, use --name." for name in connected.replaced]
    if options.manual:
        first = 'Nothing has been sent. Begin with: %acp send initialize {"protocolVersion": 1}'
        return Card(f"Opened a transport to {agent.name}", notes=[first, *notes])
    if status_of(agent).has_history:
        notes.append("The last conversation goes on.")
    verb = "Ready for" if options.journal else "Connected to"
    return agent_card(agent, f"{verb} {agent.name}", *notes)


def connect(state: State, options: Namespace) -> None:
    given = {name: getattr(options, name) for name in _OPTIONS}
    if options.no_journal:
        if options.journal:
            raise UsageError("Give either --journal FILE or --no-journal.")
        given["journal"] = False
    plan = plan_connection(state.host, launch_of(options), **given)
    progress = _Progress(state, plan.launch.label)
    line = Line(options.name, (options.cwd, *options.add_dir))
    connected = state.agents.connect(plan, line, progress.run)
    progress.finish(_connected_card(connected, options))
    state.store(options.output, connected.agent)
