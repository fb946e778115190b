"""Finds the prompt cells that `verify` cannot replay, without running anything.

It names a cell only if no record can answer it. What depends on a value, such as the rows of a
batch or a computed path of a journal, is left for the run to find.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from acp_notebook.errors import JournalError
from acp_notebook.masking import PLACEHOLDER
from acp_notebook.notebooks.magic_line import take_expressions
from acp_notebook.notebooks.reading import PROMPT_CELL, ipython_source, saved_turns, takes_prompts
from acp_notebook.records.file import JournalFile
from acp_notebook.records.portable import ROOT
from acp_notebook.records.record import TurnRecord
from acp_notebook.shapes import one_line
from acp_notebook.transcript.states import StopReason

EXPECTS_AN_ERROR = "raises-exception"
_COMMENT = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_CONNECTS = re.compile(r"%acp\s+connect\b|\bconnect\(")
_MAGIC_JOURNAL = re.compile(r"""--journal(?:=|\s+)(?:"([^"\n]*)"|'([^'\n]*)'|(\S+))""")
_API_JOURNAL = re.compile(
    r"""(?<![\w-])journal\s*=\s*(?:(?:"([^"\n]*)"|'([^'\n]*)')\s*[,)]|(None\b))?"""
)
_MOVES = re.compile(r"%(?:cd|pushd|popd)\b|\bchdir\(|^cd\s", re.MULTILINE)
_PASTED_PROMPT = re.compile(r"^(?:>>>|\.\.\.:?|In \[\d+\]:)", re.MULTILINE)
_RUN_IT = "Run the cell, and save the notebook."


def tags_of(cell: Any) -> list[str]:
    return list(cell.metadata.get("tags", []))


def is_run(cell: Any) -> bool:
    is_code = cell.cell_type == "code" and bool(cell.source.strip())
    return is_code and "skip-execution" not in tags_of(cell)


def _words(text: str) -> str:
    """Leaves out what IPython may strip from a cell before the magic gets it."""
    return " ".join(_PASTED_PROMPT.sub("", text).split())


def may_be(stored: str, typed: str) -> bool:
    """Says whether a record's prompt can be this text. It has no secrets and no working folder."""
    parts = _words(PLACEHOLDER.sub("\0", stored).replace(ROOT, "\0")).split("\0")
    return bool(re.fullmatch(".+".join(map(re.escape, parts)), _words(typed)))


def _is_unfinished(turn: TurnRecord) -> bool:
    return turn.stop_reason in (StopReason.CANCELLED, StopReason.ERROR) and not turn.was_rewound


def replayable_turns(notebook: Any, cell: Any) -> list[TurnRecord]:
    """Returns a cell's saved turns. One that did not finish is no answer to a prompt cell."""
    source = ipython_source(notebook, cell)
    turns = saved_turns(cell, source)
    return [] if PROMPT_CELL.fullmatch(source) and any(map(_is_unfinished, turns)) else turns


@dataclass
class _Journals:
    """What the journals hold that the cells so far have named."""

    folder: Path
    has_connected: bool
    prompts: set[str] = field(default_factory=set)
    has_rows: bool = False
    _has_moved: bool = False
    _has_computed_path: bool = False

    @property
    def are_known(self) -> bool:
        """With no connect in sight, a module or a script makes it, and may name a journal."""
        return self.has_connected and not self._has_computed_path

    def read_from(self, source: str) -> None:
        """Raises JournalError."""
        source = _COMMENT.sub("", source)
        self._has_moved |= bool(_MOVES.search(source))
        if not _CONNECTS.search(source):
            return
        self.has_connected |= "acp" in source
        for match in [*_MAGIC_JOURNAL.finditer(source), *_API_JOURNAL.finditer(source)]:
            name = next(filter(None, match.groups()), "")
            path = Path(name).expanduser()
            if not name or set(name) & set("${\\") or (self._has_moved and not path.is_absolute()):
                self._has_computed_path = True
                continue
            file = JournalFile(self.folder / path)
            file.refresh()
            self.prompts |= {record.query.prompt for record in file.records}
            self.has_rows |= bool(file.rows)


def _problem(notebook: Any, cell: Any, journals: _Journals) -> str:
    """Says why a cell is a prompt that cannot be replayed, or returns ""."""
    source = ipython_source(notebook, cell)
    if not (prompt := PROMPT_CELL.fullmatch(source)):
        journals.read_from(source)
        return ""
    line, expressions = take_expressions(prompt[1])
    flags = {word.partition("=")[0] for word in line.split()} | set(expressions)
    text = prompt[2]
    if "--dry-run" in flags or EXPECTS_AN_ERROR in tags_of(cell):
        return ""
    if "--each" in flags:
        turns = replayable_turns(notebook, cell)
        is_saved = any(each.rows.get("asked") and may_be(each.query.prompt, text) for each in turns)
        may_be_recorded = "--fresh" not in flags and (journals.has_rows or not journals.are_known)
        return (
            ""
            if is_saved or may_be_recorded
            else f"Its rows have no saved answers to this prompt. {_RUN_IT}"
        )
    if any(may_be(turn.query.prompt, text) for turn in replayable_turns(notebook, cell)):
        return ""
    is_recorded = text.strip() in journals.prompts or any(may_be(p, text) for p in journals.prompts)
    if "--fresh" not in flags and (is_recorded or not journals.are_known):
        return ""
    name = f'The prompt "{one_line(text, 60)}"'
    if not (saved := saved_turns(cell, source)):
        return f"{name} has no saved answer. {_RUN_IT}"
    if may_be(saved[-1].query.prompt, text):
        return f"{name} was stopped, or failed, when it last ran. {_RUN_IT}"
    return f"{name} has been changed since it was answered. {_RUN_IT}"


def unanswered_prompts(notebook: Any, folder: Path, running: int | None) -> dict[int, str]:
    """Returns why each cannot be replayed, by its number. The cell at `running` has its answer."""
    journals = _Journals(folder, has_connected=takes_prompts(notebook))
    problems = {}
    for index, cell in enumerate(notebook.cells):
        try:
            if is_run(cell) and index != running and (why := _problem(notebook, cell, journals)):
                problems[index + 1] = why
        except JournalError as error:
            return problems | {index + 1: str(error)}
    return problems
