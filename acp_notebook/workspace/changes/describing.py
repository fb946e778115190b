"""Describes the changes to files and cells for the footer of a turn."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from acp_notebook import limits
from acp_notebook.shapes import clip, counted
from acp_notebook.snapshots.files.step import FileStep
from acp_notebook.snapshots.files.versions import UNKNOWN
from acp_notebook.transcript.changes import Changed, How
from acp_notebook.transcript.diffs import diff_lines, shortened
from acp_notebook.transcript.unsaved import saves_diff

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
    return Changed(name, how, summary[how], detail)


def text_change(name: str, old: str | None, new: str | None, *, with_diff: bool = True) -> Changed:
    """Describes the change to a text. None stands for one that does not exist."""
    old_lines = (old or "").splitlines()
    new_lines = (new or "").splitlines()
    diff = diff_lines(old or "", new or "") if with_diff else ["@@ too large to show @@"]
    shown = shortened(diff, limits.CHANGE_DIFF_LINES)
    detail = "\n".join(
        clip(line, _LINE_CHARACTERS, known_only=True).replace("\n", " ") for line in shown
    )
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
    return Changed(name, How.CHANGED, summary, detail)


def _file_change(step: FileStep, *, with_diff: bool) -> Changed:
    before, after = step.before, step.after
    name = step.name
    how = _how(existed=before.exists, exists=after.exists)
    if step.moved_from:
        return Changed(name, how, f"moved from {step.moved_from}")
    if step.moved_to and not after.exists:
        return Changed(name, how, f"moved to {step.moved_to}")
    if not all(each.is_file for each in (before, after) if each.exists):
        if before is UNKNOWN and after.is_folder:
            return Changed(name, how, "a folder in which files were made or deleted")
        return Changed(name, how, {How.MADE: "new", How.CHANGED: "changed"}.get(how, "deleted"))
    texts = [each.text for each in (before, after)]
    if None not in texts:
        old, new = texts[0] if before.exists else None, texts[1] if after.exists else None
        return text_change(step.name, old, new, with_diff=with_diff)
    old_size, new_size = (each.size if each.exists else None for each in (before, after))
    return _by_size(step.name, old_size, new_size, "byte")


def describe(steps: list[FileStep]) -> list[Changed]:
    """Gives each step its row, and returns the rows. It reads files, so keep it off the loop."""
    room = limits.CHANGE_DIFF_BYTES
    rows: list[Changed] = []
    for step in sorted(steps, key=lambda step: step.name):
        if step.is_of_a_folder:
            continue
        size = step.before.size + step.after.size
        with_diff = step.may_be_shown and size <= room and len(rows) < limits.SHOWN_CHANGES
        if with_diff:
            room -= size
        row = _file_change(step, with_diff=with_diff)
        is_saved = saves_diff(str(step.path), was_displayed=step.is_an_edit)
        detail = row.detail if step.may_be_shown else ""
        step.row = replace(row, detail=detail, may_hold_data=not is_saved)
        rows.append(step.row)
    return rows
