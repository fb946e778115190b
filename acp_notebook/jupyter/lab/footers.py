"""The buttons that the extension puts at the end of a finished turn."""

from __future__ import annotations

from collections.abc import Awaitable

from acp_notebook import limits
from acp_notebook.change_history.change_set import ChangeSet
from acp_notebook.change_history.history import History
from acp_notebook.messages.turns import Footer, FooterAction, Notify
from acp_notebook.shapes import counted, one_line
from acp_notebook.snapshots.report import Attempt, UndoReport
from acp_notebook.transcript.changes import Changes
from acp_notebook.views.changes import key_of, key_of_row
from acp_notebook.workspace.cells.keeping import keep_as_cells, to_keep
from acp_notebook.workspace.workspace import Workspace


def _offers(history: History) -> list[tuple[FooterAction, ChangeSet]]:
    standing = history.standing()
    offers: list[tuple[FooterAction, ChangeSet]] = [
        ("keep", each) for each in standing if each.turn and to_keep(each.turn)
    ]
    if standing and standing[-1].changes:
        offers.append(("rewind", standing[-1]))
    if (rewound := history.next_to_redo) and rewound.is_rewound and rewound.changes:
        offers.append(("redo", rewound))
    return offers


def _files_on_offer(history: History) -> dict[tuple[int, str], tuple[ChangeSet, str]]:
    """Returns each file that the last rewind left, by its turn's number and its row's key."""
    return {
        (each.number, key_of_row(each.turn, step.row)): (each, step.name)
        for each in history.unfinished
        for step in each.last_outcome.offers[: 2 * limits.SHOWN_CHANGES]
        if each.turn and step.row
    }


def buttons(history: History) -> list[Footer]:
    """Returns each button, with what the extension needs to find its place."""
    places = [(act, each, key_of(each.turn)) for act, each in _offers(history) if each.turn]
    places += [("take", each, key) for (_, key), (each, _) in _files_on_offer(history).items()]
    return [
        {"action": act, "number": each.number, "cell": each.front_end.cell_id, "key": key}
        for act, each, key in places
    ]


async def _outcome(changes: Changes, verb: str, work: Awaitable[UndoReport]) -> Notify:
    """Awaits a rewind or a redo, and says what it did in few enough words for a notification."""
    before = changes.taken_back
    report = await work
    rows = [*changes.by_the_agent, *changes.other_files]
    names = [row.name for row in rows if (row in before) != (row in changes.taken_back)]
    message = f"{verb} {counted(len(names), 'change')}: {one_line(', '.join(names), 45)}."
    message = message if names else "Nothing was changed."
    if changes.rewound and report.trashed:
        message += " Old files are in the trash."
    is_all_back = changes.taken_back.issuperset(rows) and not changes.not_kept
    if report.refused or changes.left or (changes.rewound and not is_all_back):
        return Notify(f"{message} The footer says what was left.", "warning")
    return Notify(message, "success")


async def act_on(workspace: Workspace, click: Footer) -> Notify | None:
    """Does what was clicked, and returns a notification. A second click does nothing."""
    for (number, key), (each, name) in _files_on_offer(workspace.history).items():
        if (number, key) == (click["number"], click["key"]):
            return await _outcome(each.changes, "Took back", workspace.rewind(Attempt(chosen=name)))
    for act, each in _offers(workspace.history):
        if (act, each.number) != (click["action"], click["number"]):
            continue
        if act == "redo":
            return await _outcome(each.changes, "Redid", workspace.redo())
        if act == "rewind":
            return await _outcome(each.changes, "Took back", workspace.rewind(Attempt()))
        count = await workspace.exclusively(keep_as_cells(each))
        return Notify(f"Added {counted(count, 'cell')}.", "success")
    return None
