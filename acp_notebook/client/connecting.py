"""The options of `connect` that can change while the agent keeps running."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from acp_notebook.agents.launch import PathLike
from acp_notebook.client.agent import Agent
from acp_notebook.engine.spending import cost_limit
from acp_notebook.errors import RpcError, UsageError
from acp_notebook.masking import secrets
from acp_notebook.textfiles import read_text

_LOOKS_LIKE_A_FILE = re.compile(r"\S+\.(md|txt|rst)")


def _read_instructions(given: PathLike | None) -> str:
    text = os.fspath(given or "")
    path = os.path.expanduser(text)
    if isinstance(given, os.PathLike) or _LOOKS_LIKE_A_FILE.fullmatch(text) or os.path.isfile(path):
        try:
            text = read_text(Path(path))
        except RpcError as error:
            raise UsageError(f"The instructions cannot be read. {error}") from None
    return secrets.mask_source(text).strip()


@dataclass
class Preferences:
    model: str | None = None
    instructions: PathLike | None = None
    max_cost: float | None = None
    resume: bool = False

    def apply_to(self, agent: Agent) -> None:
        connector = agent.engine.connector
        session = agent.engine.current
        if self.resume and connector.journal and not connector.journal.replay_only:
            raise UsageError("A journal continues the conversation by itself. Remove --continue.")
        connector.instructions = _read_instructions(self.instructions)
        connector.max_cost = cost_limit(self.max_cost)
        connector.remembers_session = self.resume and not connector.journal
        if self.model and session.connection and agent.connected:
            agent.configure("model", self.model)
        elif self.model:
            session.choices.keep("model", self.model, checked=False)
            session.choices.as_typed["model"] = self.model
