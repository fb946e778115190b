"""What is known of one session: its turns, settings, commands and usage.

This is the state that updates are folded into. It knows no version of the protocol.
"""

from __future__ import annotations

import codecs
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar, cast

from acp_notebook import limits
from acp_notebook.shapes import Json
from acp_notebook.transcript.entries import Entry, Message
from acp_notebook.transcript.options import Settings
from acp_notebook.transcript.tool_calls import Stream, ToolCall
from acp_notebook.transcript.turn import Transcript, Usage

E = TypeVar("E", bound=Entry)


class EntryKey(NamedTuple):
    """Finds an entry again when a later update names it."""

    sort: str
    """A word for the type of entry, since a plan and a tool call may have the same id."""
    child: str
    id: str


@dataclass
class AgentTerminal:
    """A command that the agent runs itself, and reports apart from the tool call that shows it."""

    command: str = ""
    output: Stream = field(default_factory=Stream)
    exit: str = ""
    call: ToolCall | None = None
    decoder: codecs.IncrementalDecoder = field(
        default_factory=lambda: codecs.getincrementaldecoder("utf-8")("replace")
    )


class ConversationState:
    """The state of one session. Its subagents' entries land in the same turns.

    Wherever it appears, `child` is the session id of a subagent, and empty for the agent itself.
    """

    def __init__(
        self,
        new_turn: Callable[[], Transcript] = Transcript,
        terminals: dict[str, ToolCall] | None = None,
        on_tool_call: Callable[[ToolCall], None] = lambda call: None,
        on_cost: Callable[[float, str], None] = lambda amount, currency: None,
    ) -> None:
        """Args:
        terminals: The tool call that shows each terminal of ours, by the terminal's id.
        on_tool_call: Told of each change to a tool call, before the views are.
        on_cost: Told of each increase in the session's cost.
        """
        self._new_turn = new_turn
        self.turn = new_turn()
        """The running turn, or else the last one. Before the first, it holds early updates."""
        self.settings = Settings()
        self.commands: list[Json] = []
        self.title = ""
        self.usage = Usage()
        self.subagents: dict[str, str] = {}
        """The title of each subagent, by its session id."""
        self.terminals = {} if terminals is None else terminals
        self.agent_terminals: dict[str, AgentTerminal] = {}
        self.on_tool_call = on_tool_call
        self.on_cost = on_cost
        self.replayed_turns: list[Transcript] = []
        """The turns so far, if this collects the history of a loaded session. Otherwise empty."""
        self.replayed_prompt_id = ""
        """The message id of the last prompt in that history."""
        self._has_begun = False
        self._recent_turns: deque[Transcript] = deque(maxlen=limits.RECENT_TURNS)

    def begin(self, turn: Transcript) -> None:
        """Makes `turn` the running turn. The first turn also gets the entries that came early."""
        if self._has_begun:
            self._recent_turns.appendleft(self.turn)
            while sum(each.weight for each in self._recent_turns) > limits.RECENT_TURNS_BYTES:
                self._recent_turns.pop()
        else:
            turn.index.update(self.turn.index)
            for entry in self.turn.entries:
                if isinstance(entry, Message):  # A greeting is no part of the first answer.
                    entry.source = entry.source or "Before your prompt"
                turn.add(entry)
        self.turn = turn
        self._has_begun = True
        self.agent_terminals.clear()

    def begin_replayed_turn(self) -> None:
        """Begins the next turn of a loaded session's history."""
        turn = self._new_turn()
        self.replayed_turns.append(turn)
        self.begin(turn)

    def add(self, entry: E, child: str = "") -> E:
        """Appends an entry to the turn, which ends the message before it."""
        entry.source = self.subagents.get(child, "")
        return self.turn.add_after_message(entry, child)

    def find_or_add(self, key: EntryKey, new_entry: Callable[[], E]) -> E:
        """Returns the running turn's entry with this key, and adds it first if there is none."""
        if key not in self.turn.index:
            self.turn.index[key] = self.add(new_entry(), key.child)
        return cast(E, self.turn.index[key])

    def turn_with(self, key: EntryKey) -> Transcript | None:
        """Returns the latest of the recent turns that has an entry with this key."""
        if key in self.turn.index:
            return self.turn
        return next((turn for turn in self._recent_turns if key in turn.index), None)

    def earlier_entry(self, key: EntryKey) -> tuple[Transcript, Entry] | None:
        """Returns the latest entry with this key in the turns before this one, and its turn."""
        found = ((turn, turn.index[key]) for turn in self._recent_turns if key in turn.index)
        return next(found, None)
