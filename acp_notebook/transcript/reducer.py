"""Folds ACP v1 session updates into turns, one at a time and in wire order."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable
from typing import TypeVar

from acp_notebook.shapes import Json, as_dict, as_dicts, as_number, as_text, dig, pretty
from acp_notebook.transcript.entries import (
    OUTPUT_LIMIT,
    Compaction,
    Entry,
    Media,
    Message,
    Notice,
    Plan,
    Subagent,
    ToolCall,
)
from acp_notebook.transcript.options import Settings
from acp_notebook.transcript.turn import Transcript, Usage

E = TypeVar("E", bound=Entry)

RECENT_TURNS, RECENT_BYTES = 20, 32 * 2**20
"""How far back a late update can find its own turn. Older ones go to the newest."""
_SESSION_STATE = {
    "available_commands_update",
    "config_option_update",
    "current_mode_update",
    "session_info_update",
    "usage_update",
}


def describe_exit(code: object, signal: object) -> str:
    return f"ended by {signal}" if signal else f"exit code {code}" if code else ""


def _growth(call: ToolCall, update: Json, size: int) -> int:
    """How much more a call holds after an update. Most replace what was there; output adds up."""
    before = call.weight
    streamed = len(as_text(dig(update, "_meta", "terminal_output", "data")))
    call.weight = max(before, size, min(before + streamed, 2 * OUTPUT_LIMIT))
    return call.weight - before


class Conversation:
    """The state of one session. Its subagents' updates land in the same turns."""

    def __init__(self, new_turn: Callable[[], Transcript] = Transcript) -> None:
        self._new_turn = new_turn
        self.turn = new_turn()
        """The running turn, else the last; before the first, a holder for early updates."""
        self._begun = False
        self._recent: deque[Transcript] = deque(maxlen=RECENT_TURNS)
        self._history: Conversation | None = None
        self._replayed: list[Transcript] = []
        self._asked_as = ""
        self.settings = Settings()
        self.commands: list[Json] = []
        self.title = ""
        self.usage = Usage()
        self.subagents: dict[str, str] = {}
        self.terminals: dict[str, ToolCall] = {}
        """The tool call that shows each terminal of ours."""
        self.on_tool_call: Callable[[ToolCall], None] = lambda call: None
        self._speaking: dict[str, Message] = {}
        self._active: dict[ToolCall, None] = {}

    def begin(self, turn: Transcript) -> None:
        if self._begun:
            self._recent.appendleft(self.turn)
            while sum(each.weight for each in self._recent) > RECENT_BYTES:
                self._recent.pop()
        else:
            turn.index.update(self.turn.index)
            for entry in self.turn.entries:
                turn.add(entry)
        self.turn, self._begun = turn, True
        self._speaking.clear()
        self._active.clear()

    def start_history(self) -> None:
        """From now on, what the agent sends is a replay of earlier turns, kept apart from ours."""
        self._history = Conversation(self._new_turn)
        self._history.begin(self._new_turn())
        self._history._replayed = [self._history.turn]

    def end_history(self) -> list[Transcript]:
        history, self._history = self._history, None
        if history is None:
            return []
        turns = [turn for turn in history._replayed if turn.prompt or turn.entries]
        for turn in turns:
            turn.finish("end_turn")
            turn.elapsed = None
        return turns

    def apply(self, update: Json, child: str = "", size: int = 0) -> None:
        """Folds in one update; `child` is the session id of the subagent that sent it."""
        kind = as_text(update.get("sessionUpdate"))
        self.turn.heard = time.monotonic()
        if self._history and kind not in _SESSION_STATE:
            self._history.apply(update, child)
        elif fold := FOLDS.get(kind):
            if isinstance(call := fold(self, update, child), ToolCall):
                size = _growth(call, update, size)
        elif not kind.startswith("_"):
            notice = self._upsert("unknown", kind, "", lambda: Notice("info", ""))
            notice.title = f'The agent sent an update of unknown kind "{kind[:80]}".'
            notice.detail = pretty(update)[:2000]
            self.turn.changed(notice)
        self.turn.weight += size

    def add(self, entry: E, child: str = "") -> E:
        """Appends an entry to the turn, which ends the message before it."""
        entry.source = self.subagents.get(child, "")
        self._speaking.pop(child, None)
        return self.turn.add(entry)

    def active_calls(self) -> list[ToolCall]:
        """The running turn's unfinished tool calls, oldest first."""
        self._active = {call: None for call in self._active if call.active}
        return list(self._active)

    def _owner(self, key: tuple[str, str, str]) -> Transcript | None:
        if key in self.turn.index:
            return self.turn
        return next((turn for turn in self._recent if key in turn.index), None)

    def _upsert(self, sort: str, id: str, child: str, make: Callable[[], E]) -> E:
        key = (sort, child, id)
        if key not in self.turn.index:
            self.turn.index[key] = self.add(make(), child)
        return self.turn.index[key]  # type: ignore[return-value]

    def _chunk(self, role: str, update: Json, child: str) -> None:
        block, id = as_dict(update.get("content")), as_text(update.get("messageId"))
        if block.get("type") != "text":
            if block:
                self.add(Media(block), child)
            return
        if not (text := as_text(block.get("text"))):
            return
        turn, message = self.turn, self._speaking.get(child)
        if message is None or message.role != role or message.id != id:
            key = (role, child, id)
            owner = self._owner(key) if id else None
            if owner and (owner is not turn or role == "relay"):
                turn, message = owner, owner.index[key]  # type: ignore[assignment]
            else:
                message = self._speaking[child] = self.add(Message(role, id), child)
                turn.index[key] = message
        assert message is not None
        message.chunks.append(text)
        turn.changed(message)

    def _user_chunk(self, update: Json, child: str) -> None:
        block = as_dict(update.get("content"))
        text = as_text(block.get("text"))
        if self._replayed and not child:
            asked_as, self._asked_as = self._asked_as, as_text(update.get("messageId"))
            if self.turn.entries or (self.turn.prompt and asked_as != self._asked_as):
                self._replayed.append(self._new_turn())
                self.begin(self._replayed[-1])
            if dig(block, "annotations", "audience") == ["assistant"]:
                return
            if text:
                self.turn.prompt += text
            else:
                name = block.get("name") or dig(block, "resource", "uri") or block.get("type")
                self.turn.attachments.append(as_text(name))
        elif child or not any(text in as_text(sent.get("text")) for sent in self.turn.sent):
            self._chunk("user", update, child)  # Anything else is an echo of the prompt.

    def tool_call(self, update: Json, child: str = "", *, current: bool = True) -> ToolCall:
        """Merges an update into its call. Agents reuse ids, so most belong to the running turn."""
        id = as_text(update.get("toolCallId"))
        turn = (None if current else self._owner(("tool", child, id))) or self.turn
        if turn is self.turn:
            call = self._upsert("tool", id, child, lambda: ToolCall(id))
            self._active[call] = None
        else:
            call = turn.index["tool", child, id]  # type: ignore[assignment]
        for key in ("title", "name", "kind", "status"):
            if value := as_text(update.get(key)):
                setattr(call, key, value)
        if update.get("locations") is not None:
            call.locations = as_dicts(update["locations"])
        if update.get("content") is not None:
            call.content = as_dicts(update["content"])
            for item in call.content:
                self._adopt_terminal(call, as_text(item.get("terminalId")))
        if update.get("rawInput") is not None:
            call.raw_input = update["rawInput"]
        if update.get("rawOutput") is not None:
            call.raw_output = update["rawOutput"]
        if meta := as_dict(update.get("_meta")):
            self._tool_meta(call, meta)
        self.on_tool_call(call)
        turn.changed(call)
        return call

    def _tool_meta(self, call: ToolCall, meta: Json) -> None:
        """Agents that run commands themselves stream the output here."""
        call.meta = call.meta | meta if len(call.meta) < 50 else meta
        if data := as_text(dig(meta, "terminal_output", "data")):
            call.write(data)
        if ended := as_dict(meta.get("terminal_exit")):
            call.exit = describe_exit(ended.get("exit_code"), ended.get("signal"))

    def _adopt_terminal(self, call: ToolCall, terminal_id: str) -> None:
        """A terminal shown under a stand-in moves to the tool call that names it."""
        holder = self.terminals.get(terminal_id)
        if holder is None or holder is call or holder.id or call.action:
            return
        call.action, call.outputs, call.exit = holder.action, holder.outputs, holder.exit
        call.questions += holder.questions
        holder.merged, self.terminals[terminal_id] = True, call
        self.turn.changed(holder)

    def _plan(self, plan: Json, child: str, *, removed: bool = False) -> None:
        id = as_text(plan.get("planId"))
        entry = self._upsert("plan", id, child, lambda: Plan(id))
        entry.items, entry.markdown = as_dicts(plan.get("entries")), as_text(plan.get("content"))
        entry.removed = removed
        self.turn.changed(entry)

    def _notice(self, update: Json, child: str) -> None:
        texts = (as_text(update.get(key)) for key in ("severity", "title", "description"))
        self.add(Notice(*texts), child)

    def _compaction(self, update: Json, child: str) -> None:
        id = as_text(update.get("compactionId"))
        entry = self._upsert("compaction", id, child, lambda: Compaction(id))
        entry.status = as_text(update.get("status")) or entry.status
        if "summary" in update:
            entry.summary = [as_text(block.get("text")) for block in as_dicts(update["summary"])]
        if "error" in update:
            entry.error = as_text(update["error"])
        if "content" in update:
            entry.summary.append(as_text(dig(update, "content", "text")))
        self.turn.changed(entry)

    def _subagent(self, update: Json, child: str) -> None:
        id = as_text(update.get("sessionId"))
        entry = self._upsert("subagent", id, "", lambda: Subagent(id, self.subagents.get(id, "")))
        for key in ("title", "description"):
            if key in update:
                setattr(entry, key, as_text(update[key]))
        if "state" in update:
            entry.state = as_text(dig(update, "state", "state"))
        self.subagents[id] = entry.title or "Subagent"
        self.turn.changed(entry)

    def _relay(self, update: Json, child: str) -> None:
        id = as_text(update.get("messageId"))
        message = self._upsert("relay", id, child, lambda: Message("relay", id))
        if "content" in update:
            message.chunks = [as_text(block.get("text")) for block in as_dicts(update["content"])]
        self.turn.changed(message)

    def _usage(self, update: Json, child: str) -> None:
        if child:
            return
        for usage in (self.usage, self.turn.usage):
            usage.context_used = as_number(update.get("used"))
            usage.context_size = as_number(update.get("size"))
            if cost := as_dict(update.get("cost")):
                usage.cost = as_number(cost.get("amount"))
                usage.currency = as_text(cost.get("currency"))
        self.turn.changed()

    def _info(self, update: Json, child: str) -> None:
        if "title" in update and not child and as_text(update["title"]) != self.title:
            self.title = self.turn.title = as_text(update["title"])
            self.turn.changed()

    def _commands(self, update: Json, child: str) -> None:
        if not child:
            self.commands = as_dicts(update.get("availableCommands"))

    def _settings(self, update: Json, child: str) -> None:
        if child:
            return
        before = {setting.id: setting.value for setting in self.settings.all()}
        self.settings.take(update)
        if (mode := self.settings.find("mode")) and as_text(update.get("currentModeId")):
            mode.value = update["currentModeId"]
        for setting in self.settings.all():
            if self.turn.sent and before.get(setting.id, setting.value) != setting.value:
                self.add(Notice("info", f"{setting.name} is now {setting.shown}."))


FOLDS: dict[str, Callable[[Conversation, Json, str], object]] = {
    "agent_message_chunk": lambda c, u, child: c._chunk("agent", u, child),
    "agent_thought_chunk": lambda c, u, child: c._chunk("thought", u, child),
    "user_message_chunk": Conversation._user_chunk,
    "tool_call": Conversation.tool_call,
    "tool_call_update": lambda c, u, child: c.tool_call(u, child, current=False),
    "plan": Conversation._plan,
    "plan_update": lambda c, u, child: c._plan(as_dict(u.get("plan")), child),
    "plan_removed": lambda c, u, child: c._plan(u, child, removed=True),
    "available_commands_update": Conversation._commands,
    "current_mode_update": Conversation._settings,
    "config_option_update": Conversation._settings,
    "session_info_update": Conversation._info,
    "usage_update": Conversation._usage,
    "notice": Conversation._notice,
    "compaction_update": Conversation._compaction,
    "compaction_summary_chunk": Conversation._compaction,
    "subagent_update": Conversation._subagent,
    "session_message": Conversation._relay,
    "session_message_chunk": lambda c, u, child: c._chunk("relay", u, child),
}
