"""Checks the options of `connect`, for the function and for the magic."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

from acp_notebook import limits
from acp_notebook.agents.launch import Launch, PathLike
from acp_notebook.engine.connector import Connector
from acp_notebook.engine.host import Host
from acp_notebook.engine.options import AgentOptions, seconds
from acp_notebook.engine.spending import cost_limit
from acp_notebook.errors import JournalError, UsageError
from acp_notebook.permissions.policy import Kinds, Policy
from acp_notebook.prompts.attachments import read_instructions
from acp_notebook.replay.journal import Journal
from acp_notebook.snapshots.variables.memory import parse_size

_NEVER_STARTS = "This needs the agent, which --replay-only never starts."


@dataclass(frozen=True)
class Plan:
    """An agent that has been checked, and not yet started."""

    launch: Launch
    options: AgentOptions
    journal: Journal | None

    def can_keep(self, running: Connector) -> bool:
        """Says whether a running agent is the same program. A lesson begins anew each time."""
        if running.closed and self.options.is_lazy:  # Only a restart would open it.
            return False
        is_manual = running.options.is_manual or self.options.is_manual
        is_same = replace(self.launch, roots=running.launch.roots) == running.launch
        is_same = is_same and not running.old_code_warning
        return is_same and running.name == self.options.name and not is_manual


def plan_connection(
    host: Host,
    launch: Launch,
    *,
    name: str | None,
    allow: Kinds,
    deny: Kinds,
    timeout: float | None,
    journal: PathLike | Literal[False] | None,
    replay_only: bool,
    checkpoint_size: int | str | None,
    model: str | None,
    instructions: PathLike | None,
    max_cost: float | None,
    resume: bool,
    manual: bool = False,
) -> Plan:
    """Checks the options, which `acp_notebook.connect` documents, and opens the journal."""
    name = name or launch.name
    if journal and manual:
        raise UsageError("--manual sends nothing by itself, so it cannot use --journal.")
    opened = Journal.of(False if manual else journal, host, replay_only=replay_only)
    is_lazy = bool(opened and not opened.is_private)
    if opened and is_lazy:
        opened.check_agent(name, launch)
        if resume and not opened.replay_only:
            raise UsageError("A journal continues the conversation by itself. Remove --continue.")
    options = AgentOptions(
        name,
        policy=launch.policy | Policy.of(allow, deny),
        timeout=seconds(timeout) or limits.HANDSHAKE_SECONDS,
        model=model,
        instructions=read_instructions(instructions),
        max_cost=cost_limit(max_cost),
        checkpoint_size=parse_size(checkpoint_size),
        continues=resume and not is_lazy,
        is_manual=manual and not is_lazy,
        is_lazy=is_lazy,
        refusal_to_start=JournalError(_NEVER_STARTS) if opened and opened.replay_only else None,
    )
    return Plan(launch, options, opened)


def confirmed(plan: Plan, host: Host) -> Plan:
    """Asks before an agent from the registry is downloaded, and then allows time for that."""
    if not plan.launch.downloads or plan.options.refusal_to_start:
        return plan
    label = plan.launch.label
    answer = host.ask(f'Download and run "{label}" from the registry? [y/N] ')
    if (answer or "").strip().lower() not in ("y", "yes"):
        raise UsageError(f'Not started. To skip the question: %acp connect "{label}"')
    timeout = max(plan.options.timeout, 10 * limits.HANDSHAKE_SECONDS)
    return replace(plan, options=replace(plan.options, timeout=timeout))
