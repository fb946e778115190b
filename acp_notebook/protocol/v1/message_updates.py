"""Folds the updates that stream a message, chunk by chunk. `updates.FOLDS` lists them."""

from __future__ import annotations

from typing import cast

from acp_notebook.builtin_terms import REPLACES_MESSAGE
from acp_notebook.shapes import Json, as_dict, as_dicts, as_text, dig
from acp_notebook.transcript.conversation import ConversationState, EntryKey
from acp_notebook.transcript.entries import Media, Message
from acp_notebook.transcript.states import Role
from acp_notebook.transcript.turn import Transcript


def agent_chunk(state: ConversationState, update: Json, child: str) -> None:
    _add_chunk(state, Role.AGENT, update, child)


def thought_chunk(state: ConversationState, update: Json, child: str) -> None:
    if id := as_text(dig(update, "_meta", REPLACES_MESSAGE)):
        entries = state.turn.entries
        state.turn.show_only(e for e in entries if not (isinstance(e, Message) and e.id == id))
    _add_chunk(state, Role.THOUGHT, update, child)


def user_chunk(state: ConversationState, update: Json, child: str) -> None:
    if child:
        _add_chunk(state, Role.USER, update, child)
    elif state.replayed_turns:
        _add_to_replayed_prompt(state, update)
    elif not _echoes_the_prompt(state.turn, update):
        _add_chunk(state, Role.USER, update, child)


def relay_chunk(state: ConversationState, update: Json, child: str) -> None:
    _add_chunk(state, Role.RELAY, update, child)


def relay_message(state: ConversationState, update: Json, child: str) -> None:
    id = as_text(update.get("messageId"))
    message = state.find_or_add(EntryKey(Role.RELAY, child, id), lambda: Message(Role.RELAY, id))
    if "content" in update:
        message.chunks = [as_text(block.get("text")) for block in as_dicts(update["content"])]
    state.turn.changed(message)


def _add_chunk(state: ConversationState, role: Role, update: Json, child: str) -> None:
    block = as_dict(update.get("content"))
    if block.get("type") != "text":
        if block:
            state.add(Media(block), child)
        return
    text = block.get("text")
    if not text or type(text) is not str:
        return
    turn, message = _message_for(state, role, as_text(update.get("messageId")), child)
    message.chunks.append(text)
    turn.changed(message)


def _message_for(
    state: ConversationState, role: Role, id: str, child: str
) -> tuple[Transcript, Message]:
    """Returns the message that a chunk belongs to, which may be new, and that message's turn."""
    message = state.turn.open_messages.get(child)
    if message is not None and message.role == role and message.id == id:
        return state.turn, message
    key = EntryKey(role, child, id)
    if role is Role.RELAY and id and (owner := state.turn_with(key)):
        return owner, cast(Message, owner.index[key])
    # An id of an earlier turn marks either a late chunk, or an agent that uses its ids again.
    # Such an agent never runs a message with an old id straight into one with a new id.
    earlier = state.earlier_entry(key) if id else None
    if message is not None and message.role == role and message.id and id:
        earlier_of_open = state.earlier_entry(EntryKey(role, child, message.id))
        if earlier and not earlier_of_open:
            return earlier[0], cast(Message, earlier[1])
        if earlier_of_open and not earlier:
            _give_back(state, message, earlier_of_open[0], cast(Message, earlier_of_open[1]))
    if earlier and state.turn.done and key not in state.turn.index:
        return earlier[0], cast(Message, earlier[1])
    message = state.add(Message(role, id), child)
    state.turn.open_messages[child] = message
    state.turn.index[key] = message
    return state.turn, message


def _give_back(state: ConversationState, late: Message, turn: Transcript, start: Message) -> None:
    """Moves text that has turned out to be late to its own turn, and leaves a sign of it here."""
    late.append_to(start)
    turn.changed(start)
    state.turn.changed(late)


def _echoes_the_prompt(turn: Transcript, update: Json) -> bool:
    text = as_text(dig(update, "content", "text"))
    return any(text in as_text(block.get("text")) for block in turn.sent)


def _add_to_replayed_prompt(state: ConversationState, update: Json) -> None:
    """Adds to a loaded session's prompt. The user's messages mark where its turns begin."""
    id = as_text(update.get("messageId"))
    is_another_prompt = bool(state.turn.prompt) and id != state.replayed_prompt_id
    state.replayed_prompt_id = id
    if state.turn.entries or is_another_prompt:
        state.begin_replayed_turn()
    block = as_dict(update.get("content"))
    if dig(block, "annotations", "audience") == ["assistant"]:
        return
    if text := as_text(block.get("text")):
        state.turn.prompt += text
    else:
        name = block.get("name") or dig(block, "resource", "uri") or block.get("type")
        state.turn.attachments.append(as_text(name))
