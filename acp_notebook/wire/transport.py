"""What every transport offers: text messages in and out, and a log."""

from __future__ import annotations

import codecs
import io
from typing import Protocol

from acp_notebook import limits
from acp_notebook.errors import AcpError, LimitExceeded
from acp_notebook.shapes import end_of


def too_long() -> LimitExceeded:
    return LimitExceeded(f"The agent sent a message of over {limits.MESSAGE_BYTES >> 20} MB.")


class Lines:
    """Splits bytes into lines, in time linear in their length."""

    def __init__(self) -> None:
        self._partial = bytearray()

    def feed(self, data: bytes) -> list[str]:
        whole, newline, rest = data.rpartition(b"\n")
        lines = []
        if newline:
            self._partial += whole
            lines = self._partial.decode(errors="replace").split("\n")
            self._partial.clear()
        self._partial += rest
        if len(self._partial) > limits.MESSAGE_BYTES:
            self._partial.clear()
            raise too_long()
        return lines


class Receiver(Protocol):
    def received(self, text: str) -> None: ...

    def lost(self, error: AcpError) -> None: ...


class Log:
    """The tail of the agent's stderr, and of any output of the agent's that was not ACP."""

    def __init__(self) -> None:
        self._text = io.StringIO(newline="")
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode

    def feed(self, data: bytes) -> None:
        self.write(self._decode(data))

    def write(self, text: str) -> None:
        self._text.write(text)
        if self._text.tell() > 2 * limits.LOG_CHARACTERS:
            kept = end_of(self._text.getvalue(), limits.LOG_CHARACTERS)
            self._text = io.StringIO(newline="")
            self._text.write(kept)

    @property
    def text(self) -> str:
        return end_of(self._text.getvalue(), limits.LOG_CHARACTERS)

    def traceback(self) -> str:
        """Returns the log's end, laid out like `ending`, if a Python traceback is there."""
        return self.ending() if "Traceback" in self.text[-3000:] else ""

    def ending(self) -> str:
        """Returns the last lines, laid out to close an error message."""
        lines = self.text.strip()[-1500:].splitlines()[-12:]
        return "\nIts log ends with:\n" + "\n".join(f"  {x}" for x in lines) if lines else ""


class Transport(Protocol):
    log: Log

    async def open(self, receiver: Receiver) -> None: ...

    def send(self, text: str) -> None:
        """Queues a message, and never blocks."""

    async def close(self) -> None: ...
