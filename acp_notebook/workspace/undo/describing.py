"""Describes the changes to files and cells for the footer of a turn."""

from __future__ import annotations

from collections import Counter

from acp_notebook import limits
from acp_notebook.masking import secrets
from acp_notebook.shapes import clip, counted
from acp_notebook.transcript.changes import Changed, How
from acp_notebook.transcript.diffs import diff_lines, shortened
from acp_notebook.workspace.checkpoints.checkpoint import Difference
from acp_notebook.workspace.undo.restoring import FileStep

_LINE_CHARACTERS = 500


def _how(*, existed: bool, exists: bool) -> How:
    if existed and exists:
        return How.CHANGED
    return How.MADE if exists else How.DELETED


def _by_size(name: str, old: int | None, new: int | None, noun: str, detail: str = "") -> Changed:
    how = _how(existed=old is not None, exists=new is not None)
    summary = {
        How.MADE: f"new, {counted(new or 0, noun)}",
        How.DELETED: f"deleted ({counted(old or 0, noun)})",
        How.CHANGED: f"rewritten, {old or 0:,} → {counted(new or 0, noun)}",
    }
    return Changed(secrets.mask(name), how, summary[how], detail)


def text_change(name: str, old: str | None, new: str | None, *, with_diff: bool = True) -> Changed:
    """Describes the change to a text. None stands for one that does not exist."""
    old_lines = (old or "").splitlines()
    new_lines = (new or "").splitlines()
    diff = diff_lines(old or "", new or "") if with_diff else ["@@ too large to show @@"]
    shown = shortened(diff, limits.CHANGE_DIFF_LINES)
    detail = "\n".join(clip(line, _LINE_CHARACTERS).replace("\n", " ") for line in shown)
    if old is None:
        return _by_size(name, None, len(new_lines), "line", detail)
    if new is None:
        return _by_size(name, len(old_lines), None, "line", detail)
    added = (Counter(new_lines) - Counter(old_lines)).total()
    removed = (Counter(old_lines) - Counter(new_lines)).total()
    if added or removed:
        summary = f"+{added:,} -{removed:,} lines"
    else:
        summary = "line endings changed" if old_lines == new_lines else "lines moved"
    return Changed(secrets.mask(name), How.CHANGED, summary, detail)


def unsaved_change(name: str, difference: Difference) -> Changed:
    """Describes the change to a file of which we have only the size."""
    old = difference.before.size if difference.before else None
    new = difference.after.size if difference.after else None
    return _by_size(name, old, new, "byte")


def file_changes(steps: list[FileStep]) -> list[Changed]:
    """Describes what each step would take back. It reads files, so keep it off the event loop."""
    room = limits.CHANGE_DIFF_BYTES
    changes: list[Changed] = []
    for step in sorted(steps, key=lambda step: step.name):
        blobs = step.edit.before.blob, step.edit.after.blob
        with_diff = step.size <= room and len(changes) < limits.SHOWN_CHANGES
        if with_diff:
            room -= step.size
        try:
            old, new = (step.store.get(blob).decode() if blob else None for blob in blobs)
            changes.append(text_change(step.name, old, new, with_diff=with_diff))
        except UnicodeError:
            old_size, new_size = (blob.size if blob else None for blob in blobs)
            changes.append(_by_size(step.name, old_size, new_size, "byte"))
    return changes
