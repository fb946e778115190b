"""Remembers files as they were before a turn's edits, and puts them back."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from acp_notebook.capabilities import textfiles
from acp_notebook.capabilities.roots import Roots
from acp_notebook.errors import RpcError
from acp_notebook.shapes import Json, as_text, one_line
from acp_notebook.transcript.entries import ToolCall

SNAPSHOT_LIMIT = 256 * 2**20
_EDITING = ("edit", "delete", "move")


@dataclass
class UndoReport:
    restored: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    """Files that were left as they are, each with the reason."""
    irreversible: list[str] = field(default_factory=list)
    """Commands and kernel code that ran."""


@dataclass
class _Change:
    """None stands for a file that is not there."""

    before: bytes | None
    after: bytes | None


def _before_edit(seen: bytes | None, diff: Json) -> bytes | None:
    """The file before `diff`, given a snapshot that may have been taken just after it.

    Raises ValueError where that cannot be told.
    """
    styled = (seen or b"").decode()
    text = textfiles.normalised(styled)
    old, new = (textfiles.normalised(as_text(diff.get(key))) for key in ("oldText", "newText"))
    if text == new:
        return textfiles.in_style_of(styled, old).encode() if diff.get("oldText") else None
    if old and new and text.count(new) == 1:
        return textfiles.in_style_of(styled, text.replace(new, old)).encode()
    raise ValueError


class Edits:
    """One turn's edits: ours, and those that the agent announces and then makes itself."""

    def __init__(self, roots: Roots, on_change: Callable[[Path], None]) -> None:
        """`on_change` is told of each file that the agent may have written, or an undo did."""
        self._roots, self._on_change = roots, on_change
        self.reset()

    def reset(self) -> None:
        self._changes: dict[Path, _Change] = {}
        self._watched: dict[ToolCall, dict[Path, bytes | None]] = {}
        self._settled: set[ToolCall] = set()
        self._lost: dict[Path, str] = {}
        self._size = 0

    def wrote(self, path: Path, before: bytes | None, after: bytes | None) -> None:
        if path not in self._changes:
            self._size += len(before or b"") + len(after or b"")
            if self._size > SNAPSHOT_LIMIT:
                self._lost[path] = f"the turn edited over {SNAPSHOT_LIMIT >> 20} MB"
                return
        self._changes.setdefault(path, _Change(before, after)).after = after

    def observe(self, call: ToolCall, *, again: bool = False) -> None:
        """Snapshots the files that a call names; `again` when it is about to be let through."""
        if call.kind not in _EDITING or call in self._settled or not self._roots.local:
            return
        seen = self._watched.setdefault(call, {})
        for named in call.paths:
            path = self._path(named)
            if path and (again or path not in seen):
                try:
                    seen[path] = textfiles.read_bytes(path)
                except RpcError:
                    self._lost[path] = "it is a folder, too large or unreadable"
        if not call.active:
            self._settle(call)

    def _path(self, named: str) -> Path | None:
        try:
            return Path(os.path.realpath(self._roots.cwd / named))
        except (OSError, ValueError):
            return None

    def _settle(self, call: ToolCall) -> None:
        self._settled.add(call)
        rejected = any(question.outcome != "allowed" for question in call.questions)
        for path, before in self._watched.pop(call).items():
            self._on_change(path)
            try:
                after = textfiles.read_bytes(path)
                if rejected:
                    continue
                if before == after and call.status == "completed" and path not in self._changes:
                    diffs = [d for d in call.diffs if self._path(as_text(d.get("path"))) == path]
                    if not diffs:
                        raise ValueError
                    for diff in reversed(diffs):
                        before = _before_edit(before, diff)
            except (RpcError, ValueError):
                self._lost[path] = "the agent had changed it before it said so"
                continue
            if before != after:
                self.wrote(path, before, after)

    def close(self) -> None:
        """Takes stock of the calls that the turn's end cut short."""
        for call in list(self._watched):
            self._settle(call)

    def undo(self, calls: list[ToolCall]) -> UndoReport:
        report = UndoReport()
        for path, change in list(self._changes.items()):
            if path not in self._lost and change.before != change.after:
                if reason := self._restore(path, change):
                    report.refused.append(f"{self._roots.short(path)}: {reason}")
                    continue
                self._on_change(path)
                verb = " (removed)" if change.before is None else ""
                report.restored.append(self._roots.short(path) + verb)
            del self._changes[path]
        report.refused += [f"{self._roots.short(p)}: {why}" for p, why in self._lost.items()]
        for call in calls:
            kind = call.action.kind if call.action else call.kind
            if all(question.outcome == "allowed" for question in call.questions):
                what = one_line((call.action and call.action.code) or call.title, 80)
                if kind in ("execute", "kernel"):
                    label = "kernel code" if kind == "kernel" else "command"
                    report.irreversible.append(f"{label}: {what}")
                elif kind in _EDITING and not (call.action or (self._roots.local and call.paths)):
                    report.refused.append(f"{what}: it names no file on this machine")
        return report

    def _restore(self, path: Path, change: _Change) -> str:
        """Returns the reason if it could not."""
        try:
            if self._path(str(path)) != path or textfiles.read_bytes(path) != change.after:
                return "it has changed since"
            with textfiles.explained(path):
                if change.before is None:
                    path.unlink()
                else:
                    textfiles.write_bytes(path, change.before)
        except RpcError as error:
            return str(error)
        return ""
