"""Works out what an agent's edit makes of a file's real text. Where that is unclear, it says so."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from acp_notebook.masking import secrets
from acp_notebook.permissions.rules import CHANGING_KINDS
from acp_notebook.shapes import Json, as_dict, as_text
from acp_notebook.spelling import real_path
from acp_notebook.textfiles import normalised
from acp_notebook.transcript.tool_calls import ToolCall

# ACP leaves a call's raw input to the agent. These are the keys that real agents use.
_PATH_KEYS = ("file_path", "filePath", "filepath", "path")
_REPLACEMENT_KEYS = (("old_string", "new_string"), ("oldString", "newString"))


def is_edit(call: ToolCall) -> bool:
    """Says whether the call says that it changes files."""
    return call.kind in CHANGING_KINDS or bool(call.diffs)


def _real_path(named: str, cwd: Path) -> Path | None:
    try:
        return real_path(cwd / named)
    except (OSError, ValueError):
        return None


def named_paths(call: ToolCall, cwd: Path) -> list[Path]:
    """Returns the real paths of the files and folders that an edit says it changes."""
    given = as_dict(call.raw_input)
    names = call.paths or [as_text(given.get(key)) for key in _PATH_KEYS]
    paths = (_real_path(name, cwd) for name in names if name)
    return [path for path in dict.fromkeys(paths) if path]


class _Replacement(NamedTuple):
    """One step of an edit. With no old text, the new text is the whole file."""

    old: str
    new: str


def _from_input(given: Json) -> list[_Replacement]:
    for old_key, new_key in _REPLACEMENT_KEYS:
        if isinstance(given.get(old_key), str) and isinstance(given.get(new_key), str):
            return [_Replacement(normalised(given[old_key]), normalised(given[new_key]))]
    if isinstance(given.get("content"), str):
        return [_Replacement("", normalised(given["content"]))]
    return []


class ReportedEdit:
    """What a tool call says that it does to one file."""

    def __init__(self, call: ToolCall, path: Path, cwd: Path) -> None:
        from_diffs = [
            _Replacement(normalised(change.old), normalised(change.new))
            for change in call.reported_changes
            if _real_path(change.path, cwd) == path
        ]
        # The tool's arguments are about this file only if the call names no other.
        given = as_dict(call.raw_input) if named_paths(call, cwd) == [path] else {}
        self._everywhere = given.get("replace_all", given.get("replaceAll")) is True
        self._accounts = [account for account in (from_diffs, _from_input(given)) if account]
        """Each describes the whole edit: first by the diffs, then by the tool's arguments."""

    @property
    def has_text(self) -> bool:
        """Whether the call says what it writes."""
        return bool(self._accounts)

    @property
    def new_text(self) -> str:
        """All the text that the call says it writes."""
        return "\n".join(replacement.new for account in self._accounts for replacement in account)

    def results(self, text: str) -> Iterator[str]:
        """Yields what `text` becomes by each account that fits it. Secrets may be masked."""
        for account in self._accounts:
            for seen in self._as_the_agent_may_see(normalised(text)):
                result = self._applied(account, seen)
                if result is not None:
                    yield result

    def _applied(self, account: list[_Replacement], text: str) -> str | None:
        """Returns None if an old text is missing, or it is unclear which occurrence is meant."""
        for old, new in account:
            if not old:
                text = new
            elif text.count(old) == 1 or (old in text and self._everywhere):
                text = text.replace(old, new)
            else:
                return None
        return text

    @staticmethod
    def _as_the_agent_may_see(text: str) -> Iterator[str]:
        yield text
        masked = secrets.mask_source(text)
        if masked != text:
            yield masked
