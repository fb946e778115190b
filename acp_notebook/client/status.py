"""How an agent stands, as plain data for cards, tab completion and the status bar."""

from __future__ import annotations

from dataclasses import dataclass

from acp_notebook.agents.launch import Launch
from acp_notebook.client.agent import Agent
from acp_notebook.engine.cost_cap import doubt_about_the_cap
from acp_notebook.permissions.policy import Policy
from acp_notebook.permissions.rules import Rule
from acp_notebook.transcript.options import Settings


@dataclass(frozen=True)
class Status:
    """The fields about a session are those of the agent's current one."""

    launch: Launch
    has_started: bool
    is_working: bool
    is_lazy: bool
    """The agent starts only when a prompt is not in the journal."""
    is_dormant: bool
    """The session opens only when a prompt is not in the journal."""
    version: str
    protocol: int
    sign_in_methods: list[str]
    session_ids: list[str]
    """The ids of the open sessions, and of the stored ones when they were last listed."""
    settings: Settings
    slash_commands: list[str]
    has_tools: bool
    has_history: bool
    policy: Policy
    allowed_for_session: set[Rule]
    max_cost: float | None
    warnings: list[str]


def status_of(agent: Agent) -> Status:
    engine = agent.engine
    connector = engine.connector
    connection = connector.connection
    session = engine.current
    max_cost = connector.options.max_cost
    warnings = [
        *(connection.warnings if connection else ()),
        *session.warnings,
        *session.conversation.settings.warnings,
        connector.old_code_warning,
        doubt_about_the_cap(connector) if max_cost else "",
        str(connection.peer.error or "") if connection else "",
    ]
    methods = connection.hello.sign_in_methods if connection else []
    return Status(
        launch=session.launch,
        has_started=connection is not None,
        is_working=bool(connector.running),
        is_lazy=connector.options.is_lazy,
        is_dormant=session.is_dormant,
        version=connection.hello.version if connection else "",
        protocol=connection.dialect.version if connection else 1,
        sign_in_methods=[method.id for method in methods],
        session_ids=list(
            dict.fromkeys([*engine.listed_ids, *(s.id for s in engine.open_sessions)])
        ),
        settings=session.conversation.settings,
        slash_commands=session.slash_commands,
        has_tools=bool(session.toolbox and session.toolbox.endpoint),
        has_history=session.has_history,
        policy=engine.policy,
        allowed_for_session=session.actor.consent.remembered,
        max_cost=max_cost,
        warnings=list(filter(None, warnings)),
    )
