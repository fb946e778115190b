"""Builds the messages that we send to an agent, and reads its responses."""

from __future__ import annotations

from dataclasses import dataclass

from acp_notebook.protocol.v1.capabilities import client_capabilities
from acp_notebook.protocol.v1.content import text_block
from acp_notebook.protocol.v1.methods import STEER, VERSION, Method
from acp_notebook.shapes import Json, as_dict, as_dicts, as_number, as_text, dig
from acp_notebook.transcript.options import Setting
from acp_notebook.transcript.states import StopReason
from acp_notebook.transcript.turn import Usage
from acp_notebook.version import __version__

CLIENT_INFO = {"name": "acp-notebook", "title": "ACP Notebook", "version": __version__}
OPENING_METHODS = (
    Method.NEW_SESSION,
    Method.FORK_SESSION,
    Method.LOAD_SESSION,
    Method.RESUME_SESSION,
)


@dataclass(frozen=True)
class Call:
    """A request or a notification for the agent."""

    method: str
    params: Json

    def with_meta(self, meta: Json, *, replacing: bool = False) -> Call:
        """Returns the same call with more `_meta`. By default, what it already has there stays."""
        own = as_dict(self.params.get("_meta"))
        merged = own | meta if replacing else meta | own
        return Call(self.method, self.params | {"_meta": merged})


@dataclass(frozen=True)
class SessionInfo:
    """A session that the agent has stored. `updated_at` is an ISO 8601 time, or empty."""

    id: str
    title: str
    updated_at: str
    cwd: str


def initialize(*, local_files: bool) -> Call:
    params = {
        "protocolVersion": VERSION,
        "clientInfo": CLIENT_INFO,
        "clientCapabilities": client_capabilities(local_files=local_files),
    }
    return Call(Method.INITIALIZE, params)


def authenticate(method_id: str) -> Call:
    return Call(Method.AUTHENTICATE, {"methodId": method_id})


def logout() -> Call:
    return Call(Method.LOGOUT, {})


def open_session(
    method: Method, cwd: str, added_folders: list[str], mcp_servers: list[Json], source: str
) -> Call:
    """`method` is one of OPENING_METHODS. `source` is the session to load, resume or fork."""
    params: Json = {"cwd": cwd, "mcpServers": mcp_servers}
    if added_folders:
        params["additionalDirectories"] = added_folders
    if source:
        params["sessionId"] = source
    return Call(method, params)


def with_system_prompt(opening: Call, text: str) -> Call:
    added = {"mode": "append", "content": [text_block(text)]}
    return Call(opening.method, opening.params | {"systemPrompt": added})


def session_id_in(message: object) -> str:
    """Returns the session that some params or a result name, or an empty string."""
    return as_text(as_dict(message).get("sessionId"))


def list_sessions(cwd: str, cursor: str) -> Call:
    params = {"cwd": cwd}
    if cursor:
        params["cursor"] = cursor
    return Call(Method.LIST_SESSIONS, params)


def read_session_page(result: Json) -> tuple[list[SessionInfo], str]:
    """Returns the sessions on one page of a list, and the cursor of the next page if any."""
    sessions = [
        SessionInfo(
            id=session_id_in(item),
            title=as_text(item.get("title")),
            updated_at=as_text(item.get("updatedAt")),
            cwd=as_text(item.get("cwd")),
        )
        for item in as_dicts(result.get("sessions"))
    ]
    return sessions, as_text(result.get("nextCursor"))


def close_session(session_id: str) -> Call:
    return Call(Method.CLOSE_SESSION, {"sessionId": session_id})


def delete_session(session_id: str) -> Call:
    return Call(Method.DELETE_SESSION, {"sessionId": session_id})


def set_option(session_id: str, setting: Setting, value: str | bool) -> Call:
    """Uses the older method for a mode or a model that the agent listed in the older way."""
    params: Json = {"sessionId": session_id}
    if setting.legacy and setting.id == "mode":
        return Call(Method.SET_MODE, params | {"modeId": value})
    if setting.legacy:
        return Call(Method.SET_MODEL, params | {"modelId": value})
    params |= {"configId": setting.id, "value": value}
    if isinstance(value, bool):
        params["type"] = "boolean"
    return Call(Method.SET_CONFIG_OPTION, params)


def commands_in(result: Json) -> list[Json]:
    return as_dicts(result.get("availableCommands"))


def lists_options(result: Json) -> bool:
    """Says whether a response tells us the options as they are now."""
    return "configOptions" in result


def prompt(session_id: str, blocks: list[Json]) -> Call:
    return Call(Method.PROMPT, {"sessionId": session_id, "prompt": blocks})


def read_stop_reason(result: Json) -> str:
    return StopReason.read(as_text(result.get("stopReason"))) or StopReason.UNKNOWN


def read_tokens(result: Json) -> Usage:
    """Returns the tokens that the response to a prompt counts."""
    return Usage(
        input_tokens=as_number(dig(result, "usage", "inputTokens")),
        output_tokens=as_number(dig(result, "usage", "outputTokens")),
        total_tokens=as_number(dig(result, "usage", "totalTokens")),
    )


def cancel(session_id: str) -> Call:
    return Call(Method.CANCEL, {"sessionId": session_id})


def steer(session_id: str, text: str) -> Call:
    # Without this, a late steering prompt would start a turn of its own.
    meta = {"steering": {"idleBehavior": "promptRequired"}}
    return Call(STEER, {"sessionId": session_id, "prompt": [text_block(text)], "_meta": meta})


def took_steering(result: Json) -> bool:
    return result.get("outcome") == "injected"
