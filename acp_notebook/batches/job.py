"""What is the same for all the rows of one batch, and who hears how each has ended."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

from acp_notebook.engine.choices import Choices
from acp_notebook.permissions.policy import Policy
from acp_notebook.prompts.answers import Answer
from acp_notebook.prompts.attachments import Attachment
from acp_notebook.transcript.turn import Usage


@dataclass(frozen=True)
class Job:
    template: str
    schema: Any
    policy: Policy
    choices: Choices
    lanes: int
    retries: int
    batch_size: int
    timeout: float
    attachments: list[Attachment] = field(default_factory=list)
    """The attachments that go with every row."""

    @cached_property
    def answer(self) -> Answer | None:
        return None if self.schema is None else Answer(self.schema)


class Outcomes(Protocol):
    def answered(self, position: int, text: str, *, changed_kernel: bool = False) -> None:
        """With a schema, the text is JSON that fits it."""

    def failed(self, position: int, error: Exception) -> None: ...

    def spent(self, usage: Usage) -> None: ...

    def warn(self, warning: str) -> None: ...
