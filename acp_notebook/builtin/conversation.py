"""What the model is shown of a session. It is stored step by step, so a kill loses little."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    ToolReturnPart,
    UserPromptPart,
)

from acp_notebook.builtin.store import Step, Store, Stored
from acp_notebook.shapes import Json

Edit = Callable[[ModelRequestPart], ModelRequestPart]
"""Returns another part, or the very same to leave it."""


def edited(messages: list[ModelMessage], edit: Edit) -> list[ModelMessage]:
    return [
        replace(message, parts=[edit(part) for part in message.parts])
        if isinstance(message, ModelRequest)
        else message
        for message in messages
    ]


def changes(messages: list[ModelMessage], edit: Edit) -> bool:
    requests = (message for message in messages if isinstance(message, ModelRequest))
    return any(edit(part) is not part for request in requests for part in request.parts)


class Conversation:
    def __init__(self, steps: list[Step]) -> None:
        self._steps = steps
        self._unsaved: dict[Step, None] = {}
        """In their order. A step that a summary has replaced may still be among them."""
        self.waiting: list[ModelMessage] = []
        """The prompts that the model has not answered. They are stored only with its answer."""

    @property
    def answered(self) -> list[ModelMessage]:
        return [message for step in self._steps for message in step.messages]

    @property
    def messages(self) -> list[ModelMessage]:
        return [*self.answered, *self.waiting]

    @property
    def is_saved(self) -> bool:
        return not self._unsaved

    def unanswered_parts(self) -> list[ModelRequestPart]:
        """Returns what is stored after the last response, which no provider has yet accepted."""
        parts: list[ModelRequestPart] = []
        for step in self._steps:
            for message in step.messages:
                if isinstance(message, ModelResponse):
                    parts = []
                elif not step.starts_over:
                    parts += message.parts
        return parts

    def _append(self, step: Step) -> None:
        self._steps.append(step)
        self._unsaved[step] = None

    def add(self, *messages: ModelMessage) -> None:
        """Adds a step: the prompts that were waiting, and then these."""
        self._append(Step([*self.waiting, *messages]))
        self.waiting = []

    def start_over(self, summary: str, prompts: list[ModelMessage]) -> None:
        self._steps = []
        self._append(Step([ModelRequest([UserPromptPart(summary)])], starts_over=True))
        self.waiting = list(prompts)

    def edit(self, edit: Edit) -> None:
        self.waiting = edited(self.waiting, edit)
        for step in self._steps:
            if changes(step.messages, edit):
                step.messages[:] = edited(step.messages, edit)
                self._unsaved[step] = None

    def set_results(self, results: list[ToolReturnPart]) -> None:
        """Replaces the results of the last step's calls."""
        step = self._steps[-1]
        step.messages[-1] = ModelRequest(list(results))
        self._unsaved[step] = None

    def note_shown(self, updates: list[Json]) -> None:
        """Adds to what a load replays of the last step."""
        if updates and self._steps:
            self._steps[-1].updates.extend(updates)
            self._unsaved[self._steps[-1]] = None

    def save(self, store: Store, session: Stored) -> None:
        for step in list(self._unsaved):
            store.save(session, step)
            del self._unsaved[step]
