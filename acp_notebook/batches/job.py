"""What is the same for all the rows of one batch, and what passes between it and the lanes."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

from acp_notebook.batches.template import Row
from acp_notebook.engine.choices import Choices
from acp_notebook.errors import AcpError, UsageError
from acp_notebook.permissions.policy import Policy
from acp_notebook.permissions.rules import ALL, KINDS, Rule
from acp_notebook.prompts.answers import Answer
from acp_notebook.prompts.attachments import Attachment
from acp_notebook.transcript.states import Kind
from acp_notebook.transcript.turn import Usage


def policy_of_rows(given: Policy, of_the_agent: Policy) -> Policy:
    """Rows get what the batch allows, and not what the agent does. Its denials hold for them.

    For rows, `read` is only what a prompt may read unasked: no credentials, and nothing outside.
    """
    reads = any(rule.kind in (Kind.EDIT, ALL) or rule == Rule(Kind.READ) for rule in given.allow)
    allowed = given.allow - {Rule(Kind.READ)}
    return Policy(allowed, given.deny | of_the_agent.deny, reads_unasked=reads)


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

    @property
    def fields(self) -> list[str]:
        """The fields of the schema, if it is a dataclass or a pydantic model."""
        if dataclasses.is_dataclass(self.schema):
            return [each.name for each in dataclasses.fields(self.schema)]
        return list(getattr(self.schema, "model_fields", ()))

    @cached_property
    def group_answer(self) -> Answer:
        """The form of the answer to a prompt with several rows."""
        from pydantic import create_model

        answer = str if self.schema is None else self.schema
        item = create_model("RowAnswer", id=(str, ...), answer=(answer, ...))
        return Answer(list[item])  # type: ignore[valid-type]

    @cached_property
    def tools(self) -> list[str]:
        """The kinds of action that a row may take, at least in part."""
        kinds = {rule.kind for rule in self.policy.allow}
        kinds |= {Kind.READ, Kind.SEARCH} if self.policy.reads_unasked else set()
        return [kind for kind in KINDS if kind != ALL and kinds & {kind, ALL}]

    def require_readable(self, attachments: list[Attachment]) -> None:
        """Raises if a file can only be linked, for a row that has no tool to open it with."""
        for each in attachments:
            if each.stand_in == "a link" and not self.tools:
                why = (
                    each.why_a_link or "it is empty, too large, or neither text nor a common image"
                )
                raise UsageError(
                    f"{each.name} cannot be attached, since {why}. Convert it, or let the rows "
                    'open files, with allow="read".'
                )

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in self.__dataclass_fields__}


@dataclass
class Work:
    """The rows for one prompt."""

    rows: list[Row]
    pause: float = 0
    """The seconds to wait before it is sent."""


@dataclass
class Result:
    """What came of one prompt. A row with no answer and no error is still to be asked."""

    positions: list[int]
    answers: dict[int, str] = field(default_factory=dict)
    """With a schema, each is JSON that fits it."""
    errors: dict[int, AcpError] = field(default_factory=dict)
    seconds: float = 0
    changed_kernel: bool = False
    """Its kernel code did more than look."""
    is_unbilled: bool = False
    """It ran out of time with no cost reported, though the provider may well charge for it."""

    def note_attempt(self, seconds: float, *, changed_kernel: bool, is_unbilled: bool) -> None:
        self.is_unbilled |= is_unbilled
        self.seconds += seconds
        self.changed_kernel |= changed_kernel


class Source(Protocol):
    """Hands out a batch's rows, and hears what came of them."""

    def take(self) -> Work | None:
        """Returns None if nothing may go now. That can change with each result."""

    def settle(self, result: Result) -> None: ...

    def spent(self, usage: Usage) -> None: ...

    def warn(self, warning: str) -> None: ...

    @property
    def cost_left(self) -> float: ...
