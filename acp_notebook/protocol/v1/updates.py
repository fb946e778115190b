"""Folds ACP v1's session updates into turns, one at a time and in the order that they came.

To add a type of update, write a function like `_notice`, and give it a row in `FOLDS`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from acp_notebook.protocol.v1 import message_updates, tool_updates
from acp_notebook.protocol.v1.settings import read_settings
from acp_notebook.shapes import (
    Json,
    as_dict,
    as_dicts,
    as_number,
    as_text,
    clip,
    dig,
    one_line,
    pretty,
)
from acp_notebook.transcript.conversation import ConversationState, EntryKey
from acp_notebook.transcript.entries import Compaction, Notice, Plan, Subagent
from acp_notebook.transcript.states import Severity, StopReason
from acp_notebook.transcript.tool_calls import ToolCall
from acp_notebook.transcript.turn import Transcript


def read_update(params: Json) -> Json:
    """Returns the update that a `session/update` notification holds."""
    return as_dict(params.get("update"))


def is_answer_text(update: Json) -> bool:
    return update.get("sessionUpdate") == "agent_message_chunk"


def subagent_in(update: Json) -> str:
    """Returns the session id of the subagent that an update is about, or nothing."""
    is_about_one = update.get("sessionUpdate") == "subagent_update"
    return as_text(update.get("sessionId")) if is_about_one else ""


class Conversation(ConversationState):
    """A session's state, kept up to date from ACP v1's updates."""

    _history: Conversation | None = None
    """Collects the earlier turns while a session is loaded."""

    def apply(
        self, update: Json, child: str = "", size: int = 0, folds: Folds | None = None
    ) -> None:
        """Folds in one update. `size` is the length of its message, for the turn's limit."""
        kind = as_text(update.get("sessionUpdate"))
        fold = (folds or FOLDS).get(kind)
        self.turn.hear()
        if self._history and not (fold and fold.is_about_the_session):
            self._history.apply(update, child, folds=folds)
        elif fold:
            call = fold.apply(self, update, child)
            if call is not None:
                size = call.add_weight(size, len(tool_updates.streamed_output(update)))
        elif not kind.startswith("_"):  # An extension's update may be ignored.
            _unknown(self, kind, update)
        self.turn.weight += size

    def tool_call(self, fields: Json, child: str = "") -> ToolCall:
        """Merges the tool call of a permission request into the running turn, and returns it."""
        return tool_updates.ask_about(self, fields, child)

    def start_history(self) -> None:
        """Treats what the agent sends from now on as earlier turns, kept apart from ours."""
        self._history = Conversation(self._new_turn)
        self._history.begin_replayed_turn()

    @property
    def has_replayed(self) -> bool:
        """Whether the agent has sent anything since `start_history`."""
        turns = self._history.replayed_turns if self._history else []
        return any(turn.prompt or turn.entries for turn in turns)

    def end_history(self) -> list[Transcript]:
        """Returns the turns that the agent has replayed since `start_history`."""
        history = self._history
        self._history = None
        if history is None:
            return []
        turns = [turn for turn in history.replayed_turns if turn.prompt or turn.entries]
        for turn in turns:
            turn.finish(StopReason.END_TURN)
            turn.elapsed = None
        return turns


def _text_at(update: Json, key: str) -> str | None:
    """Returns None for a field that is missing, and an empty string for one that is null."""
    return as_text(update[key]) if key in update else None


def _unknown(state: ConversationState, kind: str, update: Json) -> None:
    notice = state.find_or_add(EntryKey("unknown", "", kind), lambda: Notice(Severity.INFO, ""))
    notice.title = f'The agent sent an update of unknown kind "{one_line(kind, 80)}".'
    notice.detail = clip(pretty(update), 2000)
    state.turn.changed(notice)


def _notice(state: ConversationState, update: Json, child: str) -> None:
    severity = Severity.read(as_text(update.get("severity")))
    title = as_text(update.get("title"))
    detail = as_text(update.get("description"))
    state.add(Notice(severity, title, detail), child)


def _plan(state: ConversationState, plan: Json, child: str, *, removed: bool = False) -> None:
    id = as_text(plan.get("planId"))
    entry = state.find_or_add(EntryKey("plan", child, id), lambda: Plan(id))
    entry.revise(as_dicts(plan.get("entries")), as_text(plan.get("content")), removed=removed)
    state.turn.changed(entry)


def _plan_update(state: ConversationState, update: Json, child: str) -> None:
    _plan(state, as_dict(update.get("plan")), child)


def _plan_removed(state: ConversationState, update: Json, child: str) -> None:
    _plan(state, update, child, removed=True)


def _compaction(state: ConversationState, update: Json, child: str) -> None:
    id = as_text(update.get("compactionId"))
    entry = state.find_or_add(EntryKey("compaction", child, id), lambda: Compaction(id))
    summary = [as_text(block.get("text")) for block in as_dicts(update.get("summary"))]
    status, error = _text_at(update, "status"), _text_at(update, "error")
    entry.merge(status, summary if "summary" in update else None, error)
    if "content" in update:
        entry.summary.append(as_text(dig(update, "content", "text")))
    state.turn.changed(entry)


def _subagent_state(reported: Json) -> str:
    """A subagent is idle however it has ended, so the reason decides."""
    reason = as_text(reported.get("stopReason"))
    if reason in ("", StopReason.END_TURN):
        return as_text(reported.get("state"))
    return reason if reason == StopReason.CANCELLED else "failed"


def _subagent(state: ConversationState, update: Json, child: str) -> None:
    id = as_text(update.get("sessionId"))
    known_title = state.subagents.get(id, "")
    entry = state.find_or_add(EntryKey("subagent", "", id), lambda: Subagent(id, known_title))
    reported = _subagent_state(as_dict(update["state"])) if "state" in update else None
    entry.merge(_text_at(update, "title"), _text_at(update, "description"), reported)
    state.subagents[id] = entry.title or "Subagent"
    state.turn.changed(entry)


def _usage(state: ConversationState, update: Json, child: str) -> None:
    if child:
        return
    if (total := as_number(dig(update, "cost", "amount"))) is not None:
        before = state.usage.cost or 0
        # An agent that was restarted may count from nothing again.
        increase = total - before if total >= before else max(0, total)
        state.on_cost(increase, as_text(dig(update, "cost", "currency")))
    for usage in (state.usage, state.turn.usage):
        usage.context_used = as_number(update.get("used"))
        usage.context_size = as_number(update.get("size"))
        if cost := as_dict(update.get("cost")):
            usage.cost = as_number(cost.get("amount"))
            usage.currency = as_text(cost.get("currency"))
    state.turn.changed()


def _session_info(state: ConversationState, update: Json, child: str) -> None:
    if child or "title" not in update:
        return
    title = as_text(update["title"])
    if title != state.title:
        state.title = title
        state.turn.title = title
        state.turn.changed()


def _commands(state: ConversationState, update: Json, child: str) -> None:
    if not child:
        state.commands = as_dicts(update.get("availableCommands"))


def _settings(state: ConversationState, update: Json, child: str) -> None:
    if child:
        return
    before = {setting.id: setting.value for setting in state.settings.all()}
    read_settings(state.settings, update)
    mode = state.settings.find("mode")
    mode_id = as_text(update.get("currentModeId"))
    if mode and mode_id:
        mode.value = mode_id
    if not state.turn.sent:  # No turn is running, so there is no place for a notice.
        return
    for setting in state.settings.all():
        if setting.id in before and before[setting.id] != setting.value:
            state.add(Notice(Severity.INFO, f"{setting.name} is now {setting.shown}."))


@dataclass(frozen=True)
class Fold:
    """All that we know of one type of update."""

    apply: Callable[[ConversationState, Json, str], ToolCall | None]
    """Is given the state, the update, and the session id of the subagent that sent it, if any.

    It returns the tool call that it changed, if it did, since those are weighed differently.
    """
    page: str
    """The page of the specification that a trace links to."""
    meaning: str
    """The sentence that explains it in a trace."""
    is_about_the_session: bool = False
    """It changes the session itself, even while the session's history is being replayed."""


Folds = dict[str, Fold]
FOLDS: Folds = {
    "agent_message_chunk": Fold(
        message_updates.agent_chunk, "prompt-turn", "The agent streams a piece of its answer."
    ),
    "agent_thought_chunk": Fold(
        message_updates.thought_chunk, "prompt-turn", "The agent streams a piece of its reasoning."
    ),
    "user_message_chunk": Fold(
        message_updates.user_chunk,
        "session-setup#loading-sessions",
        "The agent replays the user's words.",
    ),
    "tool_call": Fold(
        tool_updates.announce,
        "tool-calls#creating",
        "The agent announces something that it means to do.",
    ),
    "tool_call_update": Fold(
        tool_updates.change, "tool-calls#updating", "The agent changes some fields of a tool call."
    ),
    "plan": Fold(_plan, "agent-plan", "The agent gives its whole plan, in place of the last."),
    "plan_update": Fold(_plan_update, "agent-plan", "The agent replaces one of its plans, by id."),
    "plan_removed": Fold(_plan_removed, "agent-plan", "The agent withdraws one of its plans."),
    "available_commands_update": Fold(
        _commands,
        "slash-commands",
        "The agent lists its slash commands.",
        is_about_the_session=True,
    ),
    "current_mode_update": Fold(
        _settings,
        "session-modes",
        "The agent has changed mode by itself.",
        is_about_the_session=True,
    ),
    "config_option_update": Fold(
        _settings,
        "session-config-options",
        "The agent's options have changed.",
        is_about_the_session=True,
    ),
    "session_info_update": Fold(
        _session_info,
        "session-list",
        "The session's title or time has changed.",
        is_about_the_session=True,
    ),
    "usage_update": Fold(
        _usage,
        "prompt-turn",
        "The agent says how full its context is, and the cost.",
        is_about_the_session=True,
    ),
    "notice": Fold(
        _notice, "schema", "The agent has a remark that is not part of the conversation."
    ),
    "compaction_update": Fold(_compaction, "schema", "The agent is shortening its context."),
    "compaction_summary_chunk": Fold(
        _compaction, "schema", "The agent streams a piece of that summary."
    ),
    "subagent_update": Fold(
        _subagent, "schema", "The agent announces or updates a session that works for it."
    ),
    "session_message": Fold(
        message_updates.relay_message, "schema", "One of the agent's sessions writes to another."
    ),
    "session_message_chunk": Fold(
        message_updates.relay_chunk, "schema", "The agent streams a piece of such a message."
    ),
}
"""By the value of `sessionUpdate`. Any other update is shown as a notice that it is unknown."""
