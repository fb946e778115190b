"""The buttons that the extension puts at the end of a finished turn."""

from __future__ import annotations

from collections.abc import Awaitable

from acp_notebook import limits
from acp_notebook.change_history.change_set import ChangeSet
from acp_notebook.change_history.history import History
from acp_notebook.messages.turns import Footer, FooterAction, Notify
from acp_notebook.shapes import counted
from acp_notebook.snapshots.report import Attempt, UndoReport
from acp_notebook.transcript.changes import Changed, Changes, How
from acp_notebook.views.changes import key_of_row
from acp_notebook.workspace.cells.keeping import keep_as_cells, to_keep
from acp_notebook.workspace.workspace import Workspace

_NAMES_CHARACTERS = 40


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


def _files_on_offer(history: History) -> dict[tuple[str, str], tuple[ChangeSet, str]]:
    """Returns each file that the last rewind left, by its turn's id and its row's key."""
    return {
        (each.front_end.id, key_of_row(each.turn, step.row)): (each, step.name)
        for each in history.unfinished
        for step in each.last_outcome.offers[: 2 * limits.SHOWN_CHANGES]
        if each.turn and step.row
    }


def buttons(history: History) -> list[Footer]:
    """Returns each button, with what the extension needs to find its place."""
    places = [(act, each.front_end.id, "") for act, each in _offers(history)]
    places += [("take", turn, row) for turn, row in _files_on_offer(history)]
    return [{"action": act, "turn": turn, "row": row} for act, turn, row in places if turn]


def _listed(changes: Changes, done: set[Changed]) -> str:
    """Names what matters most, in the room that JupyterLab gives a notification."""
    rows = [*changes.variables, *changes.files, *changes.other_files]
    rows = [row for row in rows if row in done]
    names = [row.name for row in sorted(rows, key=lambda row: row.how == How.MADE)]
    cells = len(done.intersection(changes.cells))
    named: list[str] = []
    while names and len(", ".join([*named, names[0]])) <= _NAMES_CHARACTERS:
        named.append(names.pop(0))
    rest = len(done) - len(named) - cells
    named += [counted(cells, "cell")] * bool(cells)
    if rest:
        named.append(f"{rest:,} more" if named else counted(rest, "change"))
    *others, last = named
    return f"{', '.join(others)} and {last}" if others else last


async def _outcome(changes: Changes, verb: str, work: Awaitable[UndoReport]) -> Notify:
    """Awaits a rewind or a redo, and says what it did in few enough words for a notification."""
    before = changes.taken_back
    report = await work
    rows = [*changes.by_the_agent, *changes.other_files]
    done = {row for row in rows if (row in before) != (row in changes.taken_back)}
    message = f"{verb} {_listed(changes, done)}." if done else "Nothing was changed."
    if changes.rewound and report.trashed:
        message += " Its files are in the trash."
    is_all_back = changes.taken_back.issuperset(rows) and not changes.not_kept
    if report.refused or changes.left or (changes.rewound and not is_all_back):
        how = '; "%acp rewind --force" takes it too' * (changes.rewound and report.can_be_forced)
        return Notify(f"{message} The footer says what was left{how}.", "warning")
    return Notify(message, "success")


async def act_on(workspace: Workspace, click: Footer, cell: str) -> Notify | None:
    """Does what was clicked in `cell`, and returns a notification. A second click does nothing."""
    if file := _files_on_offer(workspace.history).get((click["turn"], click["row"])):
        each, name = file
        return await _outcome(each.changes, "Took back", workspace.rewind(Attempt(chosen=name)))
    for act, each in _offers(workspace.history):
        if (act, each.front_end.id) != (click["action"], click["turn"]):
            continue
        if act == "redo":
            return await _outcome(each.changes, "Redid", workspace.redo())
        if act == "rewind":
            rewind = workspace.rewind_turns([each], Attempt())
            return await _outcome(each.changes, "Took back", rewind)
        each.front_end.note_cell(cell)
        count = await workspace.exclusively(keep_as_cells(each))
        return Notify(f"Added {counted(count, 'cell')}.", "success")
    return None
