"""A trace as the steps of a diagram: runs of chunks become one step."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from acp_notebook.protocol.v1.explain import GLOSSARY, Glossary, phase_of
from acp_notebook.protocol.v1.methods import Method
from acp_notebook.protocol.v2 import explain as v2
from acp_notebook.protocol.v2.capabilities import is_v2
from acp_notebook.protocol.v2.dialect import state_in
from acp_notebook.shapes import as_dict, as_text, dig, one_line
from acp_notebook.wire import addressing
from acp_notebook.wire.trace import Message, MessageKind, Reader, Trace

RUN_TEXT = 20_000


def label_of(message: Message) -> str:
    body = message.body
    if message.kind == MessageKind.DECISION:
        return f"{body.get('outcome')}: {body.get('title')}"
    if message.kind == MessageKind.ERROR:
        return f"error {dig(body, 'error', 'code') or ''}".strip()
    if message.kind == MessageKind.RESPONSE:
        outcome = dig(body, "result", "outcome")
        gist = (
            dig(body, "result", "stopReason") or dig(outcome, "optionId") or dig(outcome, "outcome")
        )
        return as_text(gist) or "result"
    if kind := addressing.update_kind(body):
        return f"update: {kind} {state_in(body['params']['update'])}".strip()
    tool = message.method == "tools/call" and as_text(dig(body, "params", "name"))
    return f"{message.method} {tool}" if tool else message.method


@dataclass
class Step:
    message: Message
    """The message, or the first one of a run of chunks."""
    phase: str
    glossary: Glossary
    count: int = 1
    texts: list[str] = field(default_factory=list)
    size: int = 0
    latest_text: str = ""
    is_match: bool = False

    def add_text(self, text: str, overlap: int) -> None:
        """Takes a chunk's text. `latest_text` keeps `overlap` characters of the text before it."""
        if self.size < RUN_TEXT:
            self.texts.append(text)
            self.size += len(text) + 1
        if not self.is_match:
            self.latest_text = self.latest_text[-overlap:] + text

    @property
    def label(self) -> str:
        label = one_line(label_of(self.message), 60)
        return f"{label} ×{self.count:,}" if self.count > 1 else label  # noqa: RUF001


class Steps:
    """Follows a trace as it grows, and keeps the `limit` steps that are to be drawn.

    Those are the last ones, or the first from message number `start` on.
    """

    def __init__(self, limit: int, *, words: str = "", start: int = 0) -> None:
        self.kept: deque[Step] = deque(maxlen=limit)
        self.total = 0
        """How many steps match."""
        self._words = words.lower()
        self._start = start
        self._reader = Reader()
        self._phase = ""
        self._glossary = GLOSSARY
        self._matched: set[int] = set()
        self._run: tuple[object, Step] | None = None

    def follow(self, trace: Trace, *, until: int | None = None) -> Steps:
        unread = trace.unread(self._reader)
        self.add(unread if until is None else islice(unread, max(0, until - self._reader.count)))
        return self

    def add(self, messages: Iterable[Message]) -> None:
        for message in messages:
            if message.method == Method.INITIALIZE and message.receiver == "client":
                hello = as_dict(message.body.get("result"))
                self._glossary = v2.GLOSSARY if is_v2(hello) else GLOSSARY
            self._phase = phase_of(message, self._glossary) or self._phase
            if message.number == self._start:
                self._run = None
            if message.chunk:
                self._add_chunk(message)
            else:
                self._run = None
                self._offer(Step(message, self._phase, self._glossary))

    def _add_chunk(self, message: Message) -> None:
        params = message.body["params"]
        key = message.chunk, params.get("sessionId")
        if self._run and self._run[0] == key:
            self._run[1].count += 1
        else:
            self._run = key, Step(message, self._phase, self._glossary)
        step = self._run[1]
        text = as_text(dig(params, "update", "content", "text"))
        step.add_text(text, len(self._words))  # The words may be cut between two chunks.
        if not step.is_match:
            self._offer(step)

    def _matches(self, step: Step) -> bool:
        message = step.message
        if not self._words or message.answers in self._matched:
            return True
        if self._words in step.latest_text.lower():
            return True
        about = f"{message.sender} {message.receiver} {message.kind} {step.phase} {step.label}"
        whole = f"{about} {json.dumps(message.body, ensure_ascii=False)}" if step.count == 1 else ""
        return self._words in whole.lower()

    def _offer(self, step: Step) -> None:
        message = step.message
        if not self._matches(step):
            return
        step.is_match = True
        if self._words and message.kind == MessageKind.REQUEST:
            self._matched.add(message.number)
        self.total += 1
        full = self._start and len(self.kept) == self.kept.maxlen
        if message.number >= self._start and not full:
            self.kept.append(step)


def filtered(trace: Trace, words: str) -> Trace:
    """Returns a trace of the messages that a diagram with this filter draws."""
    steps = Steps(len(trace), words=words).follow(trace).kept
    return trace.only({step.message.number + i for step in steps for i in range(step.count)})
