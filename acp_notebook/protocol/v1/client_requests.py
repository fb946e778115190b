"""The requests that an agent sends to the client, and our responses to them.

Each reader takes a request's params, and raises the error for the agent if they cannot be used.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

from acp_notebook.errors import invalid
from acp_notebook.shapes import Json, as_dict, as_dicts, as_text
from acp_notebook.transcript.questions import Option
from acp_notebook.transcript.requests import (
    CreateTerminal,
    ReadFile,
    SearchFiles,
    TerminalOutput,
    WriteFile,
)
from acp_notebook.transcript.states import FormOutcome, OptionKind
from acp_notebook.transcript.tool_calls import ExitStatus


def _count(params: Json, key: str) -> int | None:
    value = params.get(key)
    if value is not None and (type(value) is not int or value < 0):
        raise invalid(f'"{key}" must be a whole number that is not negative, not {value!r}.')
    return value


def read_file_request(params: Json) -> ReadFile:
    """Reads `fs/read_text_file`."""
    return ReadFile(params.get("path"), _count(params, "line") or 1, _count(params, "limit"))


def search_request(params: Json) -> SearchFiles:
    """Reads our extension method, which answers as `fs/read_text_file` does."""
    pattern = params.get("pattern")
    if not isinstance(pattern, str | None):
        raise invalid('"pattern" must be a string.')
    return SearchFiles(params.get("path"), pattern, as_text(params.get("glob")))


def file_response(text: str) -> Json:
    return {"content": text}


def write_file_request(params: Json) -> WriteFile:
    """Reads `fs/write_text_file`."""
    content = params.get("content")
    if not isinstance(content, str):
        raise invalid('"content" must be a string.')
    return WriteFile(params.get("path"), content)


def terminal_request(params: Json) -> CreateTerminal:
    """Reads `terminal/create`."""
    command = params.get("command")
    args = params.get("args") or []
    are_words = isinstance(args, list) and all(isinstance(arg, str) for arg in args)
    if not isinstance(command, str) or not are_words:
        raise invalid('"command" must be a string, and "args" a list of strings.')
    if not command.strip():
        raise invalid('"command" is empty.')
    env = {
        as_text(variable.get("name")): as_text(variable.get("value"))
        for variable in as_dicts(params.get("env"))
    }
    cwd = params.get("cwd") or None
    return CreateTerminal([command, *args], env, cwd, _count(params, "outputByteLimit"))


def terminal_response(terminal_id: str) -> Json:
    return {"terminalId": terminal_id}


def read_terminal_id(params: Json) -> str:
    """Reads any of the other `terminal/*` requests, which hold nothing else."""
    return as_text(params.get("terminalId"))


def output_response(output: TerminalOutput) -> Json:
    response: Json = {"output": output.text, "truncated": output.is_truncated}
    if output.exit_status is not None:
        response["exitStatus"] = exit_response(output.exit_status)
    return response


def exit_response(status: ExitStatus) -> Json:
    return {"exitCode": status.code, "signal": status.signal}


@dataclass(frozen=True)
class RequestPermission:
    """`session/request_permission`."""

    tool_call: Json
    """The call's fields, for `Conversation.tool_call` to merge with those that it has."""
    options: list[Option]
    title: str = ""
    """The question's own words, for a call that has no title."""

    @classmethod
    def read(cls, params: Json) -> Self:
        tool_call = params.get("toolCall")
        if not isinstance(tool_call, dict):
            raise invalid('A permission request needs a "toolCall".')
        options = []
        for option in as_dicts(params.get("options")):
            if id := as_text(option.get("optionId")):
                name = as_text(option.get("name")) or id
                options.append(Option(id, name, OptionKind.read(as_text(option.get("kind")))))
        return cls(tool_call, options)


def permission_response(choice: Option | None) -> Json:
    """Returns the response. With no choice, it says that the request was cancelled."""
    if choice is None:
        return {"outcome": {"outcome": "cancelled"}}
    return {"outcome": {"outcome": "selected", "optionId": choice.id}}


@dataclass(frozen=True)
class CreateElicitation:
    """`elicitation/create`. It has either the schema of a form, or a URL to visit."""

    message: str
    schema: Json
    url: str

    @classmethod
    def read(cls, params: Json) -> Self:
        message = as_text(params.get("message"))
        match params.get("mode"):
            case "form":
                return cls(message, as_dict(params.get("requestedSchema")), url="")
            case "url":
                return cls(message, schema={}, url=_web_address(as_text(params.get("url"))))
        raise invalid('mode must be "form" or "url".')


def read_elicitation_id(params: Json) -> str:
    """Returns the id by which `elicitation/complete` names a request to visit a URL."""
    return as_text(params.get("elicitationId"))


def _web_address(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise invalid(f"url is malformed: {error}") from None
    # Browsers read a backslash as a slash, and so would open another host than the one shown.
    if parts.scheme not in ("http", "https") or not parts.hostname or "\\" in url:
        raise invalid("url must be an http or https address.")
    return url


def elicitation_response(outcome: FormOutcome, values: Json | None = None) -> Json:
    """`values` are those of a form that was accepted."""
    response: Json = {"action": outcome.value}
    if values is not None:
        response["content"] = values
    return response
