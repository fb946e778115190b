"""A trace as the steps of a diagram: runs of chunks become one step."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from acp_notebook.shapes import as_text, dig, one_line
from acp_notebook.teaching.explain import phase_of
from acp_notebook.wire.trace import Message, Reader, Trace

RUN_TEXT = 20_000


def label_of(message: Message) -> str:
    body = message.body
    if message.kind == "decision":
        return f"{body.get('outcome')}: {body.get('title')}"
    if message.kind == "error":
        return f"error {dig(body, 'error', 'code') or ''}".strip()
    if message.kind == "response":
        outcome = dig(body, "result", "outcome")
        gist = (
            dig(body, "result", "stopReason") or dig(outcome, "optionId") or dig(outcome, "outcome")
        )
        return as_text(gist) or "result"
    if kind := as_text(dig(body, "params", "update", "sessionUpdate")):
        return f"update: {kind}"
    tool = message.method == "tools/call" and as_text(dig(body, "params", "name"))
    return f"{message.method} {tool}" if tool else message.method


@dataclass
class Step:
    message: Message
    """The first, for a run of chunks."""
    phase: str
    count: int = 1
    texts: list[str] = field(default_factory=list)
    size: int = 0

    @property
    def label(self) -> str:
        return one_line(label_of(self.message), 60) + f" ×{self.count:,}" * (self.count > 1)  # noqa: RUF001


class Steps:
    """Follows a trace as it grows, and keeps the `limit` steps that are to be drawn.

    Those are the last ones, or the first from message number `start` on.
    """

    def __init__(self, limit: int, *, words: str = "", start: int = 0) -> None:
        self.kept: deque[Step] = deque(maxlen=limit)
        self.total = 0
        """How many steps match."""
        self._words, self._start = words.lower(), start
        self._reader, self._phase = Reader(), ""
        self._matched: set[int] = set()
        self._run: tuple[object, Step] | None = None

    def follow(self, trace: Trace, *, until: int | None = None) -> Steps:
        unread = trace.unread(self._reader)
        self.add(unread if until is None else islice(unread, max(0, until - self._reader.count)))
        return self

    def add(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self._phase = phase_of(message) or self._phase
            if message.number == self._start:
                self._run = None
            if not (kind := message.chunk):
                self._run = None
                self._offer(Step(message, self._phase))
                continue
            params = message.body["params"]
            key = kind, params.get("sessionId")
            if self._run and self._run[0] == key:
                self._run[1].count += 1
            else:
                self._run = key, Step(message, self._phase)
                self._offer(self._run[1])
            if (step := self._run[1]).size < RUN_TEXT:
                step.texts.append(as_text(dig(params, "update", "content", "text")))
                step.size += len(step.texts[-1]) + 1

    def _offer(self, step: Step) -> None:
        message = step.message
        if self._words and message.answers not in self._matched:
            about = f"{message.sender} {message.receiver} {message.kind} {step.phase} {step.label}"
            if self._words not in f"{about} {json.dumps(message.body, ensure_ascii=False)}".lower():
                return
            if message.kind == "request":
                self._matched.add(message.number)
        self.total += 1
        full = self._start and len(self.kept) == self.kept.maxlen
        if message.number >= self._start and not full:
            self.kept.append(step)
