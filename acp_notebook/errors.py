"""Every failure that the package raises."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from acp_notebook.shapes import Json


class AcpError(Exception):
    """The base of all failures. `turn` holds what had streamed, if a turn was running.

    If `map` raised it, `batch` holds the rows that were finished. In a batch's `errors`, `text`
    is what the model said.
    """

    turn: Any = None
    batch: Any = None
    text = ""

    def __init__(self, *args: object) -> None:
        """Masks the message, which may go to the screen, to the agent or into the notebook."""
        from acp_notebook.masking import secrets  # Late, to keep `import acp_notebook` quick.

        super().__init__(*(secrets.mask(arg) if isinstance(arg, str) else arg for arg in args))

    def keep_text(self, text: str) -> None:
        from acp_notebook.masking import secrets

        self.text = secrets.mask(text)

    def _render_traceback_(self) -> list[str]:
        """Returns the line that IPython shows in place of our internal frames."""
        return [f"\x1b[31m{type(self).__name__}\x1b[0m: {self}"]


class UsageError(AcpError):
    """What was typed or passed cannot be used."""


class ConnectError(AcpError):
    """The agent could not be started or reached, or failed the handshake."""


class ConnectionLost(AcpError):
    """The agent exited, or its connection dropped."""


class LimitExceeded(AcpError):
    """The agent passed a documented limit of size or rate."""


class Unsupported(AcpError):
    """This agent does not offer what was asked for."""


class AgentTimeout(AcpError, TimeoutError):
    """The agent did not finish in time."""


class TurnStopped(AcpError):
    """The user pressed Stop."""


class SchemaError(AcpError):
    """The answer does not fit the type that was asked for."""


class JournalError(AcpError):
    """The journal cannot be read or written, lacks the prompt, or its code now fails."""


class RpcError(AcpError):
    """The agent answered with a JSON-RPC error, which has a `code` and may have `data`."""

    AUTH_REQUIRED = -32000
    NOT_FOUND = -32002
    METHOD_NOT_FOUND = -32601
    INVALID_PARAMS = -32602
    INTERNAL = -32603
    CANCELLED = -32800
    AGENT_ENDED = "agentEnded"
    """The field of `data` by which our server says that the agent's process is gone."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.code = code
        self.data = data

    def __reduce__(self) -> tuple[Any, ...]:
        # A live agent cannot go to another process, so a copy of AuthRequired has none.
        state = {name: value for name, value in vars(self).items() if name != "agent"}
        return type(self), (self.code, str(self)), state

    def to_json(self) -> Json:
        """Returns the error as it goes into a JSON-RPC response."""
        return {"code": self.code, "message": str(self)}


class AuthRequired(RpcError):
    """The agent wants the user to sign in. If `connect` raised it, call `agent.login()`."""

    agent: Any = None


class Refused(RpcError):
    """The user, the policy or a safeguard said no. The message is for the agent."""

    def __init__(self, message: str) -> None:
        super().__init__(RpcError.INTERNAL, message)


def invalid(message: str) -> RpcError:
    """Returns the error for a request of the agent's that cannot be carried out as written."""
    return RpcError(RpcError.INVALID_PARAMS, message)


def cause_of(error: Exception) -> str:
    """Returns the system's words for a failure with a file, and what Windows may mean by them."""
    cause = str(getattr(error, "strerror", None) or error)
    if sys.platform == "win32" and isinstance(error, PermissionError):
        return f"{cause}; another program may have it open"
    return cause


@contextmanager
def unreadable_explained(path: object) -> Iterator[None]:
    """Turns a failure to read a text file that the user has named into advice."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def did_you_mean(word: str, known: list[str]) -> str:
    """Returns a sentence with a leading space that offers the nearest known word, or nothing."""
    near = get_close_matches(word, known, n=1)
    return f' Did you mean "{near[0]}"?' if near else ""
