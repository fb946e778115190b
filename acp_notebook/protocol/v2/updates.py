"""Folds the updates that v2 adds or changes. A missing field stays, and `null` clears it."""

from __future__ import annotations

import base64
import contextlib
from dataclasses import replace

from acp_notebook.protocol.v1 import message_updates, tool_updates
from acp_notebook.protocol.v1 import updates as v1
from acp_notebook.protocol.v1.updates import Fold
from acp_notebook.protocol.v2.diffs import read_content
from acp_notebook.shapes import Json, as_dict, as_dicts, as_text, dig
from acp_notebook.transcript.conversation import AgentTerminal, ConversationState, EntryKey
from acp_notebook.transcript.entries import Message
from acp_notebook.transcript.states import Kind, Role
from acp_notebook.transcript.tool_calls import Stream, ToolCall, describe_exit

_CLEARED: Json = {
    "title": ("title", ""),
    "name": ("name", ""),
    "kind": ("kind", Kind.OTHER),
    "rawInput": ("raw_input", None),
    "rawOutput": ("raw_output", None),
}
_WHOLE_MESSAGES = {
    "agent_message": (Role.AGENT, message_updates.agent_chunk),
    "agent_thought": (Role.THOUGHT, message_updates.thought_chunk),
    "user_message": (Role.USER, message_updates.user_chunk),
}


def with_option_ids(message: Json) -> Json:
    """Returns a result or an update whose options have their ids where v1 has them."""
    if message.get("configOptions") is None:
        return message
    options = [each | {"id": each.get("configId")} for each in as_dicts(message["configOptions"])]
    return message | {"configOptions": options}


def tool_fields(update: Json) -> Json:
    """Returns a tool call's fields in v1's shapes."""
    cleared: Json = {key: [] for key in ("content", "locations") if update.get(key, []) is None}
    fields = update | cleared
    if fields.get("content"):
        fields["content"], paths = read_content(as_dicts(fields["content"]))
        if paths:
            named = as_dicts(fields.get("locations"))
            unnamed = [path for path in paths if path not in [each.get("path") for each in named]]
            fields["locations"] = named + [{"path": path} for path in unnamed]
    return fields


def _message(state: ConversationState, update: Json, child: str) -> None:
    if "content" not in update:
        return
    role, add_chunk = _WHOLE_MESSAGES[update["sessionUpdate"]]
    id = as_text(update.get("messageId"))
    if role is Role.USER and state.turn.sent and not child:
        return  # It acknowledges what we have sent.
    if EntryKey(role, child, id) in state.turn.index:
        for entry in state.turn.entries:
            if isinstance(entry, Message) and (entry.role, entry.id) == (role, id):
                entry.chunks = []
                state.turn.changed(entry)
    for block in as_dicts(update["content"]):
        add_chunk(state, {"messageId": id, "content": block}, child)


def _tool_call(state: ConversationState, update: Json, child: str) -> ToolCall:
    call = tool_updates.change(state, tool_fields(update), child)
    for key, (name, empty) in _CLEARED.items():
        if update.get(key, ...) is None and not call.open_questions:
            setattr(call, name, empty)
    for item in call.content:
        if item.get("type") == "terminal":
            terminal = _terminal_named_by(state, item)
            if terminal.call is not call:
                terminal.call = call
                _show(state, terminal)
    return call


def _tool_content(state: ConversationState, update: Json, child: str) -> None:
    id = {"toolCallId": update.get("toolCallId")}
    call = tool_updates.change(state, id, child)
    before = call.content
    _tool_call(state, id | {"content": [update.get("content")], "locations": call.locations}, child)
    before += call.content  # In place, since there may be very many chunks.
    call.merge(content=before)
    state.turn.changed(call)


def _terminal_named_by(state: ConversationState, fields: Json) -> AgentTerminal:
    return state.agent_terminals.setdefault(as_text(fields.get("terminalId")), AgentTerminal())


def _show(state: ConversationState, terminal: AgentTerminal) -> None:
    if call := terminal.call:
        call.show_terminal(terminal.command, terminal.output, terminal.exit)
        state.turn.changed(call)


def _append(terminal: AgentTerminal, data: object) -> None:
    with contextlib.suppress(ValueError):
        terminal.output.append(terminal.decoder.decode(base64.b64decode(as_text(data))))


def _terminal(state: ConversationState, update: Json, child: str) -> None:
    terminal = _terminal_named_by(state, update)
    if "command" in update:
        terminal.command = as_text(update["command"])
    if "output" in update:
        terminal.output = Stream()
        terminal.decoder.reset()
        _append(terminal, dig(update, "output", "data"))
    if "exitStatus" in update:
        status = as_dict(update["exitStatus"])
        terminal.exit = describe_exit(status.get("exitCode"), status.get("signal"))
    _show(state, terminal)


def _terminal_output(state: ConversationState, update: Json, child: str) -> ToolCall | None:
    terminal = _terminal_named_by(state, update)
    _append(terminal, update.get("data"))
    _show(state, terminal)
    return terminal.call


def _options(state: ConversationState, update: Json, child: str) -> None:
    v1.FOLDS["config_option_update"].apply(state, with_option_ids(update), child)


def _nothing_to_show(state: ConversationState, update: Json, child: str) -> None:
    pass


_LIFECYCLE = "prompt-lifecycle"
FOLDS = v1.FOLDS | {
    "user_message": Fold(_message, _LIFECYCLE, "The agent shows the prompt as it has stored it."),
    "agent_message": Fold(_message, _LIFECYCLE, "The agent sets the whole of one message."),
    "agent_thought": Fold(_message, _LIFECYCLE, "The agent sets the whole of one thought."),
    "state_update": Fold(
        _nothing_to_show,
        _LIFECYCLE,
        "The agent says whether it is running, waiting for the user, or idle, which ends the turn.",
    ),
    "tool_call_update": Fold(
        _tool_call, "tool-calls", "The agent makes a tool call, or changes some of its fields."
    ),
    "tool_call_content_chunk": Fold(
        _tool_content, "tool-calls", "The agent adds one item to a tool call's content."
    ),
    "terminal_update": Fold(
        _terminal, "tool-calls", "The agent describes a command that it runs itself."
    ),
    "terminal_output_chunk": Fold(
        _terminal_output, "tool-calls", "The agent streams that command's output, in base64."
    ),
    "config_option_update": replace(v1.FOLDS["config_option_update"], apply=_options),
    "replay_complete": Fold(_nothing_to_show, "schema", "The agent has replayed all its history."),
    "cursor_update": Fold(_nothing_to_show, "schema", "The agent marks a point to fork from."),
}
