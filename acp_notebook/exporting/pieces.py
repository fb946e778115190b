"""What an export is made of."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from acp_notebook.shapes import Json, as_dict, counted


@dataclass(frozen=True)
class Piece:
    """One cell of the export."""

    kind: str
    """One of code, markdown and raw."""
    text: str
    cell: int = 0
    """The number of the notebook's cell that it comes from."""
    original: Any = None
    """That cell, if this is the same with its meaning unchanged."""
    outputs: Sequence[Json] = ()
    """What it showed, as a notebook's outputs."""
    defines: str = ""
    """The name of an answer or a helper in it. It is dropped if no later code uses the name."""
    raises: bool = False
    """It is a cell that failed, and the notebook went on."""
    may_be_scratch: bool = False
    """It is an agent's code that no cell holds, and that can only import and set variables."""
    conclusion: str = ""
    """In a report, the agent's words that it presents as current."""

    @property
    def draws(self) -> bool:
        """Whether it showed a picture. Which library drew it is not known."""
        return any(map(is_picture, self.outputs))


def is_picture(output: Json) -> bool:
    return any(mime.startswith("image/") for mime in as_dict(output.get("data")))


@dataclass
class Export:
    """A file that was written, and what could not be carried over into it."""

    path: Path
    cells: int = 0
    left_out: list[str] = field(default_factory=list)
    """Each as a sentence that names its cell in the source notebook."""
    pictures: list[Path] = field(default_factory=list)
    """The files beside a `.md`."""
    scratch: int = 0
    """How many pieces of the agent's code a report does without."""
    answers: list[Path] = field(default_factory=list)
    """The files beside it that hold the answers of batches."""

    @property
    def headline(self) -> str:
        text = f"Wrote {self.path.name}, with {counted(self.cells, 'cell')}"
        if self.pictures:
            text += (
                f" and {counted(len(self.pictures), 'picture')} in {self.pictures[0].parent.name}"
            )
        if self.answers:
            text += f". The rows' answers are in {self.answers[0].parent.name}"
        if self.scratch:
            text += f". Left out {counted(self.scratch, 'piece')} of scratch code"
        return f"{text}."

    def __str__(self) -> str:
        return "\n".join([self.headline, *self.left_out])


def commented(text: str) -> str:
    return "\n".join(f"# {line}".rstrip() for line in text.replace("\0", "").splitlines())
