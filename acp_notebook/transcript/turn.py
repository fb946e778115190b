"""One prompt and all that came of it."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from acp_notebook.log import log_failure
from acp_notebook.shapes import Json
from acp_notebook.transcript.changes import Changes
from acp_notebook.transcript.entries import AskedAgain, Entry, Message, ViewFailure
from acp_notebook.transcript.runs import Run
from acp_notebook.transcript.states import Role, Severity, StopReason, ToolStatus, TurnState
from acp_notebook.transcript.tool_calls import ToolCall

E = TypeVar("E", bound=Entry)
Listener = Callable[[Entry | None], None]
"""Called with the entry that changed, or with None when the turn's own state did."""


@dataclass
class Usage:
    """What the agent reported; the rest is None. `cost` is the session's total so far."""

    input_tokens: float | None = None
    output_tokens: float | None = None
    total_tokens: float | None = None
    context_used: float | None = None
    context_size: float | None = None
    cost: float | None = None
    currency: str | None = None


@dataclass(frozen=True)
class LaterChange:
    """Something that happened to what a turn rests on, after that turn had ended."""

    clause: str
    outdates: bool = False
    """It did not come from further down the notebook, so the answer is wrong where it stands."""


_WHAT_CAME_OF_IT = (
    *("entries", "attachments", "usage", "changes", "runs", "value", "title", "replayed"),
    *("out_of_date", "later_changes", "asked", "elapsed"),
)


def answer_text(entries: Sequence[Entry]) -> str:
    messages = (entry for entry in entries if isinstance(entry, Message))
    texts = [m.text for m in messages if m.role == Role.AGENT and not m.source]
    return "\n\n".join([text.rstrip("\n") for text in texts[:-1]] + texts[-1:])


def final_answer(entries: Sequence[Entry]) -> str:
    """Returns the agent's answer, without a first attempt that did not fit the schema."""
    start = 0
    for position, entry in enumerate(entries):
        if isinstance(entry, AskedAgain):
            start = position
    return answer_text(entries[start:])


def _last_message(entries: Sequence[Entry]) -> list[Message]:
    """A thought or a notice in the middle of a message splits it into several entries."""
    parts: list[Message] = []
    for entry in entries:
        if isinstance(entry, ToolCall) and not entry.merged:
            parts = []
        elif isinstance(entry, Message) and entry.role == Role.AGENT and not entry.source:
            parts = parts if parts and parts[0].id == entry.id else []
            parts.append(entry)
    return parts


def closing_words(entries: Sequence[Entry]) -> str:
    """Returns the agent's last message, if no tool call follows it."""
    return "".join(part.text for part in _last_message(entries))


class Transcript:
    """A prompt, the entries that came of it, and the listeners that are told of each change."""

    def __init__(self, prompt: str = "", agent: str = "") -> None:
        self.prompt = prompt
        self.agent = agent
        self.session_id = ""
        self.cwd = ""
        """Paths under this folder are shown relative to it."""
        self.entries: list[Entry] = []
        self.attachments: list[str] = []
        self.attached_variables: list[str] = []
        """The variables that went with the prompt, or their parts, such as `df.price`."""
        self.stop_reason: str | None = None
        self.usage = Usage()
        self.changes = Changes()
        self.runs: list[Run] = []
        """The code that it has run in the kernel, in order."""
        self.value: Any = None
        self.title = ""
        """The session's title, if this turn changed it."""
        self.state: str = TurnState.WORKING
        """What a running turn is doing, in a word or two."""
        self.skip: Callable[[], None] | None = None
        """While a slow checkpoint is being taken, what skips it."""
        self.replayed: str | None = None
        """For a turn that came from a journal, the day on which it was recorded."""
        self.out_of_date: list[str] = []
        """Why its answer may no longer hold, each as a clause such as "sales has changed"."""
        self.later_changes: list[LaterChange] = []
        """What the user's work has changed since."""
        self.asked: Json = {}
        """What its output saves of its record in a journal."""
        self.model_failed = False
        """The agent has signalled that its text is an error of the model's, and no answer."""
        self.error: BaseException | None = None
        """Why the turn failed or was stopped, if it did not end by itself."""
        self.done = False
        self.elapsed: float | None = None
        self.started = time.monotonic()
        self.heard = self.started
        """When the agent last sent anything."""
        self.weight = 0
        """Roughly how many characters the agent has sent, which count against a limit."""
        self.listeners: list[Listener] = []
        self.index: dict[tuple[str, str, str], Entry] = {}
        self.sent: list[Json] = []
        """The content blocks of the prompt, while the turn runs."""
        self.open_messages: dict[str, Message] = {}
        """The message that the next chunk may continue, by a subagent's id or an empty one."""
        self._active_calls: dict[ToolCall, None] = {}
        """A set that keeps its order."""
        self._has_failed_view = False

    @property
    def text(self) -> str:
        """The agent's answer, without its thoughts and tool calls."""
        return answer_text(self.entries)

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [e for e in self.entries if isinstance(e, ToolCall) and not e.merged]

    def add(self, entry: E) -> E:
        self.entries.append(entry)
        self.changed(entry)
        return entry

    def add_after_message(self, entry: E, child: str = "") -> E:
        """Adds an entry that ends the open message of the agent, or of the subagent `child`."""
        self.open_messages.pop(child, None)
        return self.add(entry)

    def set_aside_last_words(self) -> None:
        """Keeps showing the agent's last message, but no longer as a part of its answer."""
        self.open_messages.pop("", None)
        for part in _last_message(self.entries):
            part.source = "Broken off"
            self.changed(part)

    def name_session(self, session_id: str, agent: str) -> None:
        """Takes the names that are known only once the agent has opened the session."""
        self.session_id = session_id
        self.agent = agent

    def note_attached(self, variables: list[str]) -> None:
        self.attached_variables = variables

    def note_sent(self, blocks: list[Json]) -> None:
        self.sent = blocks

    def hear(self) -> None:
        """Notes that the agent is not silent."""
        self.heard = time.monotonic()

    def track_call(self, call: ToolCall) -> None:
        """Has `active_calls` list this call until it has finished."""
        self._active_calls[call] = None

    def active_calls(self) -> list[ToolCall]:
        """Returns the unfinished tool calls that the agent has announced, oldest first."""
        self._active_calls = {call: None for call in self._active_calls if call.active}
        return list(self._active_calls)

    def changed(self, entry: Entry | None = None) -> None:
        """Tells the views. One that raises is reported, and never ends the turn."""
        for listener in self.listeners:
            try:
                listener(entry)
            except Exception as error:
                self.report_view_failure(error)

    def report_view_failure(self, error: Exception) -> None:
        """Logs a view's error, and tells the user of the first one in this turn."""
        log_failure("A view", error)
        if self._has_failed_view:
            return
        self._has_failed_view = True
        title = f"acp-notebook could not show part of this turn ({type(error).__name__})."
        detail = "The turn is not affected. This is a fault of ours, and the log has its traceback."
        self.add(ViewFailure(Severity.WARNING, title, detail))

    def begin_replay(
        self,
        day: str,
        *,
        agent: str,
        session_id: str,
        title: str,
        attachments: Sequence[str],
        usage: Usage,
    ) -> None:
        """Takes the facts of the recorded turn that it is about to show."""
        self.state = TurnState.REPLAYING
        self.replayed = day
        self.agent = agent or self.agent
        self.session_id = session_id
        self.title = title
        self.attachments = list(attachments)
        self.usage = usage

    def note_asked(self, asked: Json) -> None:
        self.asked = asked

    def show_only(self, entries: Iterable[Entry]) -> None:
        self.entries = list(entries)
        self.changed()

    def take_over(self, other: Transcript) -> None:
        """Becomes another view of a turn that has ended."""
        vars(self).update({name: getattr(other, name) for name in _WHAT_CAME_OF_IT})
        self.changed()

    def begin_anew(self) -> Transcript:
        """Forgets a replay, so that the agent can be asked. Returns what it held."""
        replay = Transcript(self.prompt, self.agent)
        replay.take_over(self)
        self.take_over(Transcript())
        return replay

    def mark_out_of_date(self, reason: str) -> None:
        if reason not in self.out_of_date:
            self.out_of_date.append(reason)
            self.changed()

    def withdraw_out_of_date(self, reason: str) -> None:
        if reason in self.out_of_date:
            self.out_of_date.remove(reason)
            self.changed()

    def note_later_changes(self, changes: list[LaterChange]) -> None:
        """Replaces those that were noted before."""
        if changes != self.later_changes:
            self.later_changes[:] = changes
            self.changed()

    @property
    def reasons_out_of_date(self) -> list[str]:
        """All that a reader is told under "Out of date"."""
        return self.out_of_date + [each.clause for each in self.later_changes if each.outdates]

    def set_state(self, state: str, skip: Callable[[], None] | None = None) -> None:
        self.state = state
        self.skip = skip
        self.changed()

    def fail(self, error: BaseException) -> None:
        """Notes why the turn did not end by itself. The first cause stays the cause."""
        self.error = self.error or error

    def finish(self, stop_reason: str) -> None:
        self.stop_reason = stop_reason
        self.done = True
        self.sent = []
        if self.elapsed is None:
            self.elapsed = time.monotonic() - self.started
        if stop_reason != StopReason.END_TURN:
            for call in self.entries:
                if isinstance(call, ToolCall) and call.active:
                    call.status = ToolStatus.CANCELLED
        self.changed()
        for entry in self.entries:  # After the views have read them: small strings are costly.
            if isinstance(entry, Message):
                entry.chunks = ["".join(entry.chunks)]

    def __str__(self) -> str:
        return self.text
