"""The buttons that the extension puts at the end of a finished turn."""

from __future__ import annotations

from collections.abc import Awaitable
from functools import partial

from acp_notebook import limits
from acp_notebook.engine.session import SessionState
from acp_notebook.history.change_set import TurnSteps
from acp_notebook.messages.turns import Footer, FooterAction, Notify
from acp_notebook.shapes import counted, one_line
from acp_notebook.snapshots.report import Attempt, UndoReport
from acp_notebook.transcript.changes import Changes
from acp_notebook.views.changes import key_of, key_of_row
from acp_notebook.workspace.cells.keeping import keep_as_cells, to_keep


def _offers(session: SessionState) -> list[tuple[FooterAction, TurnSteps]]:
    rewinds = session.workspace.rewinds
    offers: list[tuple[FooterAction, TurnSteps]] = [
        ("keep", steps) for steps in rewinds if steps.turn and to_keep(steps.turn)
    ]
    latest: dict[FooterAction, TurnSteps | None] = {
        "rewind": rewinds.last,
        "redo": rewinds.last_rewound,
    }
    for act, steps in latest.items():
        if steps and steps.turn and steps.turn.changes:
            offers.append((act, steps))
    return offers


def _files_on_offer(session: SessionState) -> dict[tuple[int, str], tuple[TurnSteps, str]]:
    """Returns each file that the last rewind left, by its turn's number and its row's key."""
    return {
        (part.number, key_of_row(part.turn, step.row)): (part, step.name)
        for part in session.workspace.rewinds.left
        for step in part.offers[: 2 * limits.SHOWN_CHANGES]
        if part.turn and step.row
    }


def buttons(session: SessionState) -> list[Footer]:
    """Returns each button, with what the extension needs to find its place."""
    places = [(act, steps, key_of(steps.turn)) for act, steps in _offers(session) if steps.turn]
    places += [("take", part, key) for (_, key), (part, _) in _files_on_offer(session).items()]
    return [
        {"action": act, "number": steps.number, "cell": steps.cell_id, "key": key}
        for act, steps, key in places
    ]


async def _outcome(steps: TurnSteps, verb: str, work: Awaitable[UndoReport]) -> Notify:
    """Awaits a rewind or a redo, and says what it did in few enough words for a notification."""
    changes = steps.turn.changes if steps.turn else Changes()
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


async def act_on(session: SessionState, click: Footer) -> Notify | None:
    """Does what was clicked, and returns a notification. A second click does nothing."""
    for (number, key), (part, name) in _files_on_offer(session).items():
        if (number, key) == (click["number"], click["key"]):
            return await _outcome(part, "Took back", session.rewind(1, Attempt(chosen=name)))
    for act, steps in _offers(session):
        if (act, steps.number) != (click["action"], click["number"]):
            continue
        if act == "redo":
            return await _outcome(steps, "Redid", session.redo())
        if act == "rewind":
            return await _outcome(steps, "Took back", session.rewind(1, Attempt()))
        count = await session.between_turns(partial(keep_as_cells, steps))
        return Notify(f"Added {counted(count, 'cell')}.", "success")
    return None
