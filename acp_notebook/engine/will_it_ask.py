"""Says truly what a session's agent may do without a question."""

from __future__ import annotations

import re

from acp_notebook.engine.session import SessionState
from acp_notebook.transcript.states import Kind

_ASKS_LESS = re.compile(
    r"yolo|bypass|auto|accept|full.?access|danger|skip|trust|unrestricted|never.?ask"
    r"|(allow|approve).?all",
    re.IGNORECASE,
)
"""Words in the modes of agents that we do not know. They only ever add a warning."""


def why_it_may_not_ask(session: SessionState) -> str:
    """Returns a clause on why the agent may act unasked. It is empty if we know of no reason."""
    launch = session.launch
    preset = session.preset
    if preset is not launch.preset and preset.unprepared:
        return "it was not started directly"
    setting = session.conversation.settings.find("mode")
    mode = setting.value if setting else session.choices.as_typed.get("mode")
    if preset.asking_modes:
        asks_less = bool(mode) and mode not in preset.asking_modes
    else:
        asks_less = bool(_ASKS_LESS.search(f"{mode or ''} {setting.shown if setting else ''}"))
    if asks_less:
        return f'it is in the mode "{setting.shown if setting else mode}"'
    if kinds := session.actor.consent.always_told:
        return f"you told it to always allow some of {', '.join(sorted(kinds))}"
    if session.connection:
        return preset.standing_permissions(launch.users_environment, launch.roots.cwd)
    return ""


def describe_policy(session: SessionState) -> str:
    """Returns what is allowed, what is denied, and what becomes of the rest."""
    if why := why_it_may_not_ask(session):
        otherwise = f"the agent may act without asking, since {why}"
    elif session.preset.name:
        otherwise = "asks for all else"
    elif mode := session.conversation.settings.find("mode"):
        otherwise = f'asks for all else, if this agent asks in its mode "{mode.shown}"'
    else:
        otherwise = "asks for all else, if this agent asks before it acts"
    policy = session.actor.consent.policy
    has_cells = bool(session.launch.kernel and session.workspace.kernel)
    described = policy.describe(otherwise, has_cells=has_cells)
    denies_reading = any(rule.kind in (Kind.READ, Kind.SEARCH) for rule in policy.deny)
    if denies_reading and (why := session.preset.reads_unasked):
        return f"{described}; {why}, which no denial can stop"
    return described
