"""Someone who uses the workspace, and what lasts from one of their activities to the next."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from acp_notebook.permissions.gate import Consent
from acp_notebook.workspace.roots import Roots
from acp_notebook.workspace.terminals import Terminals


@dataclass(frozen=True, eq=False)
class Actor:
    """Each session of an agent has one."""

    name: str
    roots: Roots
    consent: Consent
    env: Mapping[str, str] = field(default_factory=dict)
    """The environment variables that the user gave for its commands."""
    may_use_kernel: bool = True
    terminals: Terminals = field(default_factory=Terminals)
    notes_for_agent: list[str] = field(default_factory=list)
    """What it is to be told with its next prompt."""
    seen_sources: dict[str, str] = field(default_factory=dict)
    """By id, each cell's source as it last saw it."""
