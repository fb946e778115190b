"""Keeps the messages of a connection in bounded memory, and writes them as an audit log."""

from __future__ import annotations

import json
import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from acp_notebook import limits, open_files
from acp_notebook.errors import UsageError, unreadable_explained
from acp_notebook.masking import is_secret, placeholder, secrets
from acp_notebook.shapes import Json, as_dict, as_number, as_text, clip, counted, well_formed
from acp_notebook.transcript.questions import Question
from acp_notebook.transcript.states import Word
from acp_notebook.transcript.tool_calls import ToolCall
from acp_notebook.wire import addressing

VERSION = 1
ONE_STRING = 10_000

_ROUTES = {
    "out": ("client", "agent"),
    "in": ("agent", "client"),
    "mcp-out": ("mcp", "agent"),
    "mcp-in": ("agent", "mcp"),
    "decision": ("client", "client"),
}
Raw = tuple[float, str, str]
"""A time, a key of _ROUTES, and JSON text."""


class MessageKind(Word):
    """What a line of the trace is. A decision is the user's or the policy's, and is not sent."""

    REQUEST = "request"
    RESPONSE = "response"
    ERROR = "error"
    NOTIFICATION = "notification"
    DECISION = "decision"


@dataclass(slots=True)
class Message:
    """One message of a trace. `body` is its JSON, and `number` counts from 1."""

    number: int
    time: float
    """Seconds since 1970."""
    sender: str
    receiver: str
    """`client`, `agent` or `mcp`."""
    kind: MessageKind
    method: str
    """For a response, the method of its request."""
    body: Json
    answers: int | None = None
    latency: float | None = None
    """For a response: its request's number, and the seconds since."""

    @property
    def chunk(self) -> str:
        """The kind of update if this is a chunk of streamed text, and otherwise ""."""
        kind = addressing.update_kind(self.body)
        return kind if kind.endswith("_chunk") else ""


def redacted(value: Any, limit: int | None = None) -> Any:
    """Returns JSON with its secrets masked, and its strings and lists cut to `limit`."""
    if isinstance(value, str):
        return well_formed(clip(value, limit) if limit else secrets.mask_source(value))
    if isinstance(value, list):
        return [redacted(item, limit) for item in value[:limit]]
    if not isinstance(value, dict):
        return value
    # The second form is how ACP lists headers and environment variables.
    named = {"value": as_text(value.get("name"))}
    return {
        well_formed(key): placeholder(name)
        if isinstance(item, str) and is_secret(name := named.get(key) or key, item)
        else redacted(item, limit)
        for key, item in value.items()
    }


def _redact_run(run: list[Message]) -> None:
    """Masks consecutive chunks together, since a secret may span several."""
    blocks = [addressing.content_of(message.body) for message in run]
    blocks = [block for block in blocks if isinstance(block.get("text"), str)]
    text = "".join(block["text"] for block in blocks)
    if (masked := secrets.mask_source(text)) != text:
        for block in blocks:
            block["text"] = masked
            masked = ""


def _kind_of(route: str, body: Json) -> MessageKind:
    if route == "decision":
        return MessageKind.DECISION
    if as_text(body.get("method")):
        return MessageKind.REQUEST if "id" in body else MessageKind.NOTIFICATION
    return MessageKind.RESPONSE if body.get("error") is None else MessageKind.ERROR


class Reader:
    """Numbers and parses raw messages, and pairs each response with its request."""

    def __init__(self) -> None:
        self.count = 0
        """The number of the last message that was read or skipped."""
        self._open: dict[tuple[str, str, str], Message] = {}

    def read(self, raw: Raw) -> Message:
        when, route, text = raw
        body = json.loads(text)
        sender, receiver = _ROUTES[route]
        self.count += 1
        kind = _kind_of(route, body)
        id = repr(body.get("id"))
        message = partial(Message, self.count, when, sender, receiver, kind)
        is_response = kind in (MessageKind.RESPONSE, MessageKind.ERROR)
        if is_response and (request := self._open.pop((receiver, sender, id), None)):
            return message(request.method, body, request.number, when - request.time)
        made = message(as_text(body.get("method")), body)
        if kind == MessageKind.REQUEST:
            self._open[sender, receiver, id] = made
        return made

    def read_new(self, raws: list[Raw], dropped: int) -> Iterator[Message]:
        """Reads the messages that it has not yet read. `dropped` messages came before `raws`."""
        self.count = max(self.count, dropped)
        return map(self.read, islice(raws, self.count - dropped, None))


class Trace:
    """The messages between us and an agent, as `agent.trace` and `Trace.load` give them.

    Iterate over it for its `Message`s, oldest first and with secrets masked.

    Attributes:
        dropped: How many of the oldest messages were discarded to stay within the size limits.
    """

    def __init__(self, dropped: int = 0) -> None:
        self.dropped = dropped
        self.on_change: Callable[[], None] | None = None
        self._raw: deque[Raw] = deque()
        self._size = 0

    def acp(self, outgoing: bool, text: str) -> None:
        self._add(time.time(), "out" if outgoing else "in", text)

    def mcp(self, outgoing: bool, message: Json) -> None:
        text = json.dumps({"jsonrpc": "2.0", **message}, default=str)
        self._add(time.time(), "mcp-out" if outgoing else "mcp-in", text)

    def decision(self, session_id: str, call: ToolCall, question: Question) -> None:
        about = {"title": call.action.title if call.action else call.title, "kind": question.kind}
        body = {"sessionId": session_id, "toolCallId": call.id, **about}
        if call.action and call.action.code:
            body["code"] = call.action.code
        body |= {"outcome": question.outcome, "note": question.note}
        self._add(time.time(), "decision", json.dumps(body))

    def _add(self, when: float, route: str, text: str) -> None:
        if len(text) > limits.TRACE_MESSAGE_CHARACTERS:
            text = json.dumps(redacted(json.loads(text), ONE_STRING))
        elif secrets.occur_in(text):  # Mask it now, since the secret may be forgotten later.
            text = json.dumps(redacted(json.loads(text)))
        raw = self._raw
        raw.append((when, route, text))
        self._size += len(text)
        while self._size > limits.TRACE_CHARACTERS or len(raw) > limits.TRACE_MESSAGES:
            self._size -= len(raw.popleft()[2])
            self.dropped += 1
        if self.on_change:
            self.on_change()

    def __len__(self) -> int:
        return len(self._raw)

    @property
    def total(self) -> int:
        return self.dropped + len(self._raw)

    def unread(self, reader: Reader) -> Iterator[Message]:
        """Returns the messages that `reader` has not seen, not yet redacted."""
        return reader.read_new(list(self._raw), self.dropped)

    def only(self, numbers: set[int]) -> Trace:
        """Returns a trace with just the messages that have these numbers."""
        chosen = Trace()
        for number, raw in enumerate(list(self._raw), self.dropped + 1):
            if number in numbers:
                chosen._add(*raw)
        return chosen

    def __iter__(self) -> Iterator[Message]:
        for _, group in groupby(self.unread(Reader()), key=lambda message: message.chunk):
            run = list(group)
            _redact_run(run)
            yield from (replace(message, body=redacted(message.body)) for message in run)

    def __repr__(self) -> str:
        return f"<Trace of {counted(len(self), 'message')}, {self.dropped:,} dropped>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes an audit log. It replaces an earlier one, but never another kind of file."""
        path = Path(path).expanduser()
        header = {"trace": "acp-notebook", "version": VERSION, "dropped": self.dropped}
        lines = [
            {"time": round(m.time, 6), "from": m.sender, "to": m.receiver, "message": m.body}
            for m in self
        ]
        text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in [header, *lines])
        draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
        try:
            if path.exists() and path.stat().st_size:
                with open_files.reading(path) as file:
                    if b'"trace"' not in file.readline(200):
                        raise UsageError(f"{path} exists and is not a trace. Choose another name.")
            draft.write_text(text, encoding="utf-8")
            draft.replace(path)
        except OSError as error:
            draft.unlink(missing_ok=True)
            raise UsageError(f"{path} cannot be written: {error.strerror}.") from None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Trace:
        """Opens a trace that `save` or `%acp trace --save` has written."""
        path = Path(path).expanduser()
        with unreadable_explained(path):
            if path.stat().st_size > limits.TRACE_FILE_BYTES:
                raise UsageError(
                    f"{path} is over {limits.TRACE_FILE_BYTES >> 20} MB, too large for a trace."
                )
            with open_files.reading_text(path) as file:
                return cls._parse(file, path)

    @classmethod
    def _parse(cls, lines: Iterable[str], path: Path) -> Trace:
        trace = None
        routes = {ends: route for route, ends in _ROUTES.items()}
        for number, text in enumerate(lines, 1):
            if not text.strip():
                continue
            try:
                line = as_dict(json.loads(text))
                if trace is None:
                    if line.get("trace") != "acp-notebook":
                        break
                    if line["version"] > VERSION:
                        newer = f"{path} has format version {line['version']}."
                        raise UsageError(f"{newer} Upgrade acp-notebook to open it.")
                    trace = cls(int(as_number(line.get("dropped")) or 0))
                else:
                    route = routes[line["from"], line["to"]]
                    body = json.dumps({**line["message"]})
                    trace._add(float(line["time"]), route, body)
            except (ValueError, KeyError, TypeError, RecursionError):
                if trace is None:
                    break
                raise UsageError(f"{path}, line {number}, is damaged. Delete that line.") from None
        if trace is None:
            raise UsageError(f'{path} is not a trace. "%acp trace --save FILE" makes one.')
        return trace
