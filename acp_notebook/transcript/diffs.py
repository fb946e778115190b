"""The part of a text that an edit changed, and its diff."""

from __future__ import annotations

import os
import re
from difflib import unified_diff

from acp_notebook.masking import secrets
from acp_notebook.shapes import Json, counted

_DIFFED_LINES = 3000
CONTEXT = 3
"""How many unchanged lines are kept on each side of a change."""
UNKNOWN_PLACE = -1
"""Stands for the number of lines before a snippet whose place in its file was not found."""
_NO_ENDING = "\0no line ending"
_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")


def hunks_of(patch: str, path: str) -> list[Json]:
    """Returns each hunk of a unified diff as a diff of its own, with the lines `skipped`."""
    hunks = []
    # The mark for a last line that has no line ending becomes part of that line.
    lines = iter(re.sub(r"\n\\ .*", _NO_ENDING, patch).split("\n"))
    for line in lines:
        if line.startswith(("--- ", "+++ ")) and "/dev/null" not in line:
            path = line[4:].partition("\t")[0]
        if not (header := _HUNK.match(line)):
            continue
        old: list[str] = []
        new: list[str] = []
        while len(old) < int(header[2] or 1) or len(new) < int(header[3] or 1):
            if (row := next(lines, None)) is None:
                break
            text = f"{row[1:]}\n".removesuffix(f"{_NO_ENDING}\n")
            if not row.startswith("+"):
                old.append(text)
            if not row.startswith("-"):
                new.append(text)
        skipped = max(0, int(header[1]) - 1)
        hunks.append(
            {"path": path, "oldText": "".join(old), "newText": "".join(new), "skipped": skipped}
        )
    return hunks


def _common_start(first: list[str], second: list[str]) -> int:
    """Returns how many lines at the start of the two lists are the same."""
    return len(os.path.commonprefix([first, second]))  # noqa: RUF071


def trimmed(old: str, new: str) -> tuple[str, str, int]:
    """Returns both texts without their unchanged start and end, and the lines cut at the start.

    Both are masked first, since a secret that the cut splits could not be recognised later.
    """
    old = secrets.mask_source(old)
    new = secrets.mask_source(new)
    if old.splitlines() == new.splitlines():  # Only line endings differ, so those are kept.
        before = old.splitlines(keepends=True)
        after = new.splitlines(keepends=True)
    else:
        before = [f"{line}\n" for line in old.splitlines()]
        after = [f"{line}\n" for line in new.splitlines()]
    same_start = _common_start(before, after)
    same_end = _common_start(before[same_start:][::-1], after[same_start:][::-1])
    cut_start = max(0, same_start - CONTEXT)
    cut_end = max(0, same_end - CONTEXT)
    old = "".join(before[cut_start : len(before) - cut_end])
    new = "".join(after[cut_start : len(after) - cut_end])
    return old, new, cut_start


def diff_lines(old: str, new: str, skipped: int = 0) -> list[str]:
    """Returns a unified diff. A change too large to compare quickly is shown as one replacement."""
    old, new, head = trimmed(old, new)
    before = old.splitlines()
    after = new.splitlines()

    def heading(line: int) -> str:
        if skipped == UNKNOWN_PLACE:
            return "@@ line not known @@"
        return f"@@ line {skipped + head + line} @@"

    if before == after:
        return ["@@ only line endings change @@"] if old != new else []
    if min(len(before), len(after)) > _DIFFED_LINES:
        return [heading(1), *(f"-{x}" for x in before), *(f"+{x}" for x in after)]
    lines = list(unified_diff(before, after, lineterm=""))[2:]
    return [
        heading(max(1, int(line[4:].replace(",", " ").split()[0])))
        if line.startswith("@@")
        else line
        for line in lines
    ]


def shortened(lines: list[str], limit: int) -> list[str]:
    """Returns about `limit` lines of a diff, with half kept for added lines.

    Each gap is counted.
    """
    if len(lines) <= limit:
        return lines
    added = sum(line.startswith("+") for line in lines)
    room_for_added = min(added, max(limit // 2, limit - (len(lines) - added)))
    room = {True: room_for_added, False: limit - room_for_added}
    kept: list[str] = []
    left_out = 0
    for line in lines:
        is_added = line.startswith("+")
        if not room[is_added]:
            left_out += 1
            continue
        if left_out:
            kept.append(f"@@ {counted(left_out, 'line')} left out @@")
            left_out = 0
        room[is_added] -= 1
        kept.append(line)
    if left_out:
        kept.append(f"@@ {counted(left_out, 'line')} left out @@")
    return kept
