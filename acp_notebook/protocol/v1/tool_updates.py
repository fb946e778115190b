"""Folds the updates that announce and change a tool call. `updates.FOLDS` lists them."""

from __future__ import annotations

from typing import cast

from acp_notebook.shapes import Json, as_dict, as_dicts, as_text, dig
from acp_notebook.transcript.conversation import ConversationState, EntryKey
from acp_notebook.transcript.states import Kind, ToolStatus
from acp_notebook.transcript.tool_calls import ToolCall, describe_exit


def announce(state: ConversationState, update: Json, child: str) -> ToolCall:
    """Begins a call, or merges the fields into an unfinished call of the running turn."""
    key = _key_of(update, child)
    known = state.turn.index.get(key)
    if isinstance(known, ToolCall) and not known.active:
        if not known.title:  # Its end overtook its announcement.
            update = update | {"status": known.status}
        elif _begins_again(known, update) or update.get("status") is None:
            del state.turn.index[key]
    return _merge_into_running_turn(state, key, update)


def ask_about(state: ConversationState, update: Json, child: str) -> ToolCall:
    """Merges the fields of a request for permission, and returns the call that shows it.

    Each question and each action of ours keeps its own entry. If the call has had one, that stays
    behind, and the agent's call goes on in a new entry.
    """
    if update.get("locations") == []:  # It must not erase what the question is about.
        update = update | {"locations": None}
    key = _key_of(update, child)
    earlier = state.turn.index.get(key)
    if isinstance(earlier, ToolCall) and earlier.as_asked and not earlier.action:
        _go_on(state, key, _leave_question_behind(state, earlier, update))
    call = announce(state, update, child)
    if call.action:
        asked = ToolCall(call.id, meta=call.meta, **call.description)
        call.keep_only_action()
        state.on_tool_call(call)
        state.turn.changed(call)
        _go_on(state, key, asked)
        state.on_tool_call(asked)
        call = asked
    call.note_as_asked(is_decided=False)
    return call


def _go_on(state: ConversationState, key: EntryKey, call: ToolCall) -> None:
    state.turn.index[key] = state.add(call, key.child)
    state.turn.track_call(call)


def _leave_question_behind(state: ConversationState, call: ToolCall, request: Json) -> ToolCall:
    """Restores the call to what was asked, and returns the entry for the new request.

    A request for something else takes over only what the agent has said since that question.
    """
    now = call.description
    asked = call.as_asked
    if not call.is_decided:  # An open question may have been filled in since.
        asked = {name: value or now[name] for name, value in asked.items()}
    is_same_kind = request.get("kind") in (None, asked["kind"])
    has_new_title = request.get("title") not in (None, asked["title"])
    is_another = request.get("rawInput") or (is_same_kind and has_new_title)
    fields = {name: now[name] for name in now if not is_another or now[name] != asked[name]}
    call.keep_only_question(asked)
    state.on_tool_call(call)
    state.turn.changed(call)
    return ToolCall(call.id, meta=call.meta, **{"kind": now["kind"], **fields})


def change(state: ConversationState, update: Json, child: str) -> ToolCall:
    """Merges the fields into the latest call with that id, which may be an earlier turn's."""
    key = _key_of(update, child)
    turn = state.turn_with(key)
    if turn is None or turn is state.turn:
        return _merge_into_running_turn(state, key, update)
    call = cast(ToolCall, turn.index[key])
    if call.status != ToolStatus.CANCELLED and not call.active and _begins_again(call, update):
        return _merge_into_running_turn(state, key, update)
    _merge(state, call, update)
    turn.changed(call)
    return call


def _begins_again(finished: ToolCall, update: Json) -> bool:
    """Says whether an update with a finished call's id is about another call."""
    is_unfinished = update.get("status") in (ToolStatus.PENDING, ToolStatus.IN_PROGRESS)
    given = update.get("rawInput")
    return is_unfinished or bool(given and finished.raw_input and given != finished.raw_input)


def _merge_into_running_turn(state: ConversationState, key: EntryKey, update: Json) -> ToolCall:
    call = state.find_or_add(key, lambda: ToolCall(key.id))
    state.turn.track_call(call)
    _merge(state, call, update)
    state.turn.changed(call)
    return call


def _key_of(update: Json, child: str) -> EntryKey:
    return EntryKey("tool", child, as_text(update.get("toolCallId")))


def streamed_output(update: Json) -> str:
    """Agents that run commands themselves stream the output in `_meta`."""
    return as_text(dig(update, "_meta", "terminal_output", "data"))


def _list_at(update: Json, key: str) -> list[Json] | None:
    return None if update.get(key) is None else as_dicts(update[key])


def _merge(state: ConversationState, call: ToolCall, update: Json) -> None:
    content = _list_at(update, "content")
    meta = as_dict(update.get("_meta"))
    call.merge(
        title=as_text(update.get("title")),
        name=as_text(update.get("name")),
        kind=Kind.read(as_text(update.get("kind"))),
        status=ToolStatus.read(as_text(update.get("status"))),
        locations=_list_at(update, "locations"),
        content=content,
        raw_output=update.get("rawOutput"),
        meta=meta,
    )
    for item in content or ():
        _adopt_terminal(state, call, as_text(item.get("terminalId")))
    # An empty input says nothing new, and must not erase what a question is about.
    if update.get("rawInput") or (call.raw_input is None and "rawInput" in update):
        call.take_input(update["rawInput"])
    if meta and (output := streamed_output(update)):
        call.write(output)
    if ended := as_dict(meta.get("terminal_exit")):
        call.exit = describe_exit(ended.get("exit_code"), ended.get("signal"))
    if call.as_asked and update.get("status") in (ToolStatus.COMPLETED, ToolStatus.FAILED):
        call.as_asked["content"] = call.content  # It is the result of what was asked.
    state.on_tool_call(call)


def _adopt_terminal(state: ConversationState, call: ToolCall, terminal_id: str) -> None:
    """Moves a terminal from the stand-in that has shown it so far to the call that names it."""
    holder = state.terminals.get(terminal_id)
    if holder is None or holder is call or not holder.is_stand_in:
        return
    if call.action or call.open_questions:  # The call already shows something else.
        return
    call.take_over(holder)
    state.terminals[terminal_id] = call
    state.turn.changed(holder)
