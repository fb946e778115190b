"""Masks streamed text, whose chunks are shown before the rest has arrived."""

from __future__ import annotations

from acp_notebook.masking.vault import secrets


class MaskedStream:
    """Masks a stream of chunks, in which a secret may span several."""

    def __init__(self) -> None:
        self._held = ""
        self._shown = 0

    @property
    def is_holding(self) -> bool:
        """Whether some text was fed that has not been returned yet."""
        return len(self._held) > self._shown

    def feed(self, piece: str, *, last: bool = False) -> str:
        """Returns what can be printed now. What may be the start of a secret is held back."""
        text = secrets.mask(self._held + piece)
        start = self._shown if text.startswith(self._held[: self._shown]) else 0
        held = 0 if last else secrets.unfinished(text)
        cut = len(text) - held
        # A few matching characters are chance, and holding them would stall ordinary text.
        end = len(text) if held < 4 else max(cut, start)
        self._held = text[cut:]
        self._shown = end - cut
        return text[start:end]
