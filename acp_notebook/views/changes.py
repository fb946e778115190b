"""The footer of a turn, which says what it changed. nbval_plugin.py looks for its start."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from acp_notebook import limits
from acp_notebook.shapes import counted, first_items, one_line, short_digest
from acp_notebook.snapshots.report import UndoReport
from acp_notebook.transcript.changes import Changed, Changes, How
from acp_notebook.transcript.turn import Transcript
from acp_notebook.transcript.unsaved import unsaved
from acp_notebook.views.fragments import details, escape, revealed, tag
from acp_notebook.views.held import place_for
from acp_notebook.views.toolcalls import diff_block

_SHARES_AN_OBJECT = "it holds an object that was restored"
_NAMED_AS_NEW = 4
_REPORT_ROWS = 50
_NOT_KEPT = "A rewind cannot restore"
_LEFT = "Left as it is:"
_OTHERS = "Also changed, but not known to be the agent's doing"


class Work(Protocol):
    """A turn, or its entry in the history."""

    prompt: str
    changes: Changes


class _Group(NamedTuple):
    noun: str
    items: list[Changed]
    attribute: str
    """The attribute of `turn.changes` that lists the items."""

    @property
    def shown(self) -> list[Changed]:
        return self.items[: limits.SHOWN_CHANGES]

    @property
    def rest(self) -> str:
        more = len(self.items) - len(self.shown)
        return f"and {more:,} more, which turn.changes.{self.attribute} lists" if more else ""


def _agents_groups(changes: Changes) -> list[_Group]:
    return [
        _Group("variable", changes.variables, "variables"),
        _Group("", changes.settings, "settings"),
        _Group("file", changes.files, "files"),
        _Group("cell", changes.cells, "cells"),
    ]


def _split(changes: Changes) -> tuple[list[_Group], list[_Group]]:
    """Returns the rows that have a line each, and the new things that are folded into one."""
    groups = _agents_groups(changes)

    def is_folded(item: Changed) -> bool:
        is_left = bool(changes.rewound or changes.taken_back) and item not in changes.taken_back
        return item.how == How.MADE and not is_left

    new = [group._replace(items=list(filter(is_folded, group.items))) for group in groups]
    old = [group._replace(items=[i for i in group.items if not is_folded(i)]) for group in groups]
    if sum(len(group.items) for group in new) < 2:
        return old + new, []
    return old, [group for group in new if group.items]


def _new_line(groups: list[_Group]) -> str:
    """Tables and files are named before a loop's counter or a figure's axes."""
    parts = []
    for group in groups:
        if group.noun == "cell":
            parts.append(counted(len(group.items), "cell"))
            continue
        items = sorted(group.items, key=lambda item: not item.summary.endswith((" row", " rows")))
        names = ", ".join(first_items([item.name for item in items], _NAMED_AS_NEW))
        parts.append(f"{group.noun}{'s' * (len(items) > 1)} {names}")
    return "; ".join(parts)


def _package_lines(changes: Changes) -> list[str]:
    listed = first_items([f"{p.name} {p.summary}" for p in changes.packages], limits.SHOWN_CHANGES)
    return [", ".join(listed)] if listed else []


def _others(changes: Changes) -> _Group:
    return _Group("file", changes.other_files, "other_files")


def state_of_changes(changes: Changes) -> str:
    """Says in a few words how much has been taken back, if anything was tried."""
    verb = "rewound" if changes.rewound else "undone"
    if not (changes.taken_back or changes.rewound):
        return ""
    if changes and not changes.taken_back:
        return "none taken back"
    return verb if changes.taken_back.issuperset(changes.by_the_agent) else f"partly {verb}"


def _title(changes: Changes) -> str:
    state = state_of_changes(changes)
    return f"Changes ({state})" if state else "Changes"


def _notes(changes: Changes) -> list[str]:
    notes = [f"{_LEFT} {line}" for line in changes.left]
    notes += [f"Changed too: {name}: {_SHARES_AN_OBJECT}." for name in changes.sharing]
    notes += [f"{_NOT_KEPT} {name}: {why}." for name, why in changes.not_kept.items()]
    return first_items(notes, limits.SHOWN_CHANGES)


def key_of_row(turn: Work, item: Changed) -> str:
    """Returns the digest by which the extension identifies one changed file of a turn."""
    return short_digest(ascii([turn.prompt, item]), 8)


def _place(row: str = "") -> str:
    """Returns an empty element that the extension fills with the buttons of a row, or the turn."""
    key = f" acp-key-{row}" if row else ""
    return f'<div class="acp-buttons{key}"></div>'


def _detail(noun: str, item: Changed) -> str:
    if noun == "variable":
        html = tag("pre", escape(revealed(item.detail)), "acp-output")
    else:
        html = diff_block(item.detail.split("\n"))
    what = "detail" if noun == "variable" else "diff"
    return place_for(unsaved(item.detail), html, what) if item.may_hold_data else html


def _row(turn: Work, noun: str, item: Changed) -> str:
    name = tag("span", escape(revealed(item.name)), "acp-title")
    line = f"{tag('span', noun, 'acp-kind')} {name}: {escape(revealed(item.summary))}".lstrip()
    is_back = item in turn.changes.taken_back
    if is_back:
        line = tag("s", line, "acp-muted")
    row = details(line, _detail(noun, item)) if item.detail else tag("div", line, "acp-line")
    if noun == "file" and turn.changes.rewound and not is_back:
        return tag("div", row + _place(key_of_row(turn, item)), "acp-left")
    return row


def _rows(turn: Work, group: _Group) -> str:
    rows = [_row(turn, group.noun, item) for item in group.shown]
    return "".join(rows) + tag("div", group.rest, "acp-muted")


def footer_html(turn: Transcript) -> str:
    """Returns the footer, and after it an empty place for the extension's buttons."""
    if not (turn.changes or turn.runs):
        return ""
    return tag("div", changes_html(turn) + _place(), "acp-footer")


def _warnings_html(changes: Changes) -> str:
    """Only the first few are saved, since the columns of a pivot are values of the data."""
    lines = [
        tag("div", f"<b>Warning:</b> {escape(revealed(each))}", "acp-notice acp-warning")
        for each in _warnings(changes)
    ]
    shown, rest = lines[: limits.SHOWN_WARNINGS], "".join(lines[limits.SHOWN_WARNINGS :])
    if rest:
        label = counted(len(lines) - len(shown), "more warning")
        shown.append(details(label, place_for(unsaved(rest), rest, "list")))
    return "".join(shown)


def _warnings(changes: Changes) -> list[str]:
    """Returns those that still apply."""
    gone = {f"{row.name}: {each}" for row in changes.taken_back for each in row.warnings}
    gone.update(changes.other_warnings if changes.rewound else ())
    return [each for each in changes.warnings if each not in gone]


def changes_html(turn: Work) -> str:
    """Returns the footer without the place for buttons."""
    changes = turn.changes
    if not (changes or _warnings(changes)):
        return ""
    parts = [tag("div", _title(changes), "acp-changes-title"), _warnings_html(changes)]
    old, new = _split(changes)
    parts += [_rows(turn, group) for group in old]
    if new:
        line = f"{tag('span', 'new', 'acp-kind')} {escape(revealed(_new_line(new)))}"
        line = tag("s", line, "acp-muted") if changes.taken_back else line
        parts.append(details(line, "".join(_rows(turn, group) for group in new), "acp-new"))
    for line in _package_lines(changes):
        parts.append(
            tag("div", f"{tag('span', 'packages', 'acp-kind')} {escape(line)}", "acp-line")
        )
    if changes.other_files:
        parts += [tag("div", f"{escape(_OTHERS)}:", "acp-muted"), _rows(turn, _others(changes))]
    parts += [tag("div", escape(note), "acp-notice acp-warning") for note in _notes(changes)]
    return tag("div", "".join(parts), "acp-changes")


def _lines(changes: Changes, group: _Group) -> list[str]:
    lines = [
        f"{group.noun} {item}{' (taken back)' if item in changes.taken_back else ''}".lstrip()
        for item in group.shown
    ]
    return [*lines, group.rest] if group.rest else lines


def footer_text(changes: Changes) -> tuple[str, str]:
    """Returns the footer's heading and its lines, or nothing."""
    warnings = _warnings(changes)
    if not (changes or warnings):
        return "", ""
    lines = [f"Warning: {each}" for each in warnings[: limits.SHOWN_WARNINGS]]
    if more := len(warnings) - len(lines):
        lines.append(f"and {counted(more, 'more warning')}, which turn.changes.warnings lists")
    old, new = _split(changes)
    lines += [line for group in old for line in _lines(changes, group)]
    if new:
        lines.append(f"new {_new_line(new)}{' (taken back)' if changes.taken_back else ''}")
    lines += [f"packages {line}" for line in _package_lines(changes)]
    if changes.other_files:
        lines += [f"{_OTHERS}:", *(f"  {line}" for line in _lines(changes, _others(changes)))]
    return f"[{_title(changes)}]", "\n".join([*lines, *_notes(changes)])


def changed_names(changes: Changes) -> str:
    """Returns the first few things that changed, for one line."""
    names = [each.name for each in (*changes.by_the_agent, *changes.packages)]
    names += [f"perhaps {name}" for name in changes.not_kept if name not in names]
    if changes.other_files:
        names.append(f"perhaps {counted(len(changes.other_files), 'other file')}")
    return ", ".join(first_items(names, 5)) or "nothing"


def report_rows(report: UndoReport, *, is_dry_run: bool = False) -> list[list[str]]:
    """Returns what an undo, a rewind or a redo did, as a label and a text for each thing."""
    rows = []
    sharing = [f"{name}: {_SHARES_AN_OBJECT}" for name in report.sharing]
    for label, items in (
        ("Prompt", [one_line(prompt, 80) for prompt in report.prompts]),
        ("Would restore" if is_dry_run else "Restored", report.put_back),
        ("Would remove" if is_dry_run else "Removed", report.removed),
        ("Would change too" if is_dry_run else "Changed too", sharing),
        ("Would leave" if is_dry_run else "Left as it is", report.refused),
        ("Cannot be undone", report.irreversible),
    ):
        rows += [[label, item] for item in first_items(items, _REPORT_ROWS)]
    if report.trashed:
        label = "Would go to the trash" if is_dry_run else "In the trash"
        rows.append([label, ", ".join(first_items(report.trashed, _REPORT_ROWS))])
    return rows
