"""What an agent can ask of the workspace, apart from how a protocol words it."""

from __future__ import annotations

from dataclasses import dataclass

from acp_notebook.transcript.tool_calls import ExitStatus


@dataclass(frozen=True)
class ReadFile:
    path: object
    """As it was sent. Only the workspace can tell whether it is a usable path."""
    first_line: int
    max_lines: int | None


@dataclass(frozen=True)
class SearchFiles:
    path: object
    pattern: str | None
    """A regular expression for the lines to find, or None to list the names."""
    names: str
    """A glob for the files, or empty for all."""


@dataclass(frozen=True)
class WriteFile:
    path: object
    """As it was sent. Only the workspace can tell whether it is a usable path."""
    content: str


@dataclass(frozen=True)
class CreateTerminal:
    words: list[str]
    """The command, and then its arguments."""
    env: dict[str, str]
    cwd: object
    """As it was sent, or None for the session's folder."""
    output_bytes: int | None
    """How much of the output's end the agent wants kept."""


@dataclass(frozen=True)
class TerminalOutput:
    text: str
    is_truncated: bool
    exit_status: ExitStatus | None
    """None while the command runs."""
