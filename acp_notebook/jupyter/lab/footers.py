"""The buttons that the extension puts at the end of a finished turn."""

from __future__ import annotations

from functools import partial

from acp_notebook.engine.session import SessionState
from acp_notebook.masking import secrets
from acp_notebook.shapes import Json, counted, one_line
from acp_notebook.views.changes import key_of
from acp_notebook.workspace.cells.keeping import keep_as_cells, to_keep
from acp_notebook.workspace.undo.rewinding import TurnSteps
from acp_notebook.workspace.undo.steps import UndoReport


def _offers(session: SessionState) -> list[tuple[str, TurnSteps]]:
    rewinds = session.workspace.rewinds
    offers = [("keep", steps) for steps in rewinds if steps.turn and to_keep(steps.turn)]
    for act, steps in (("rewind", rewinds.last), ("redo", rewinds.last_rewound)):
        if steps and steps.turn and steps.turn.changes:
            offers.append((act, steps))
    return offers


def buttons(session: SessionState) -> list[Json]:
    """Returns each button, with what the extension needs to find its turn."""
    return [
        {"action": act, "number": steps.number, "cell": steps.cell_id, "key": key_of(steps.turn)}
        for act, steps in _offers(session)
        if steps.turn
    ]


def _outcome(report: UndoReport) -> Json:
    """Returns what a rewind or a redo did, in few enough words for a notification."""
    restored = secrets.mask(one_line(", ".join(report.restored), 70)) or "nothing"
    if report.refused:
        left = f"Left {len(report.refused):,}, as the turn's footer says."
        return {"message": f"Restored {restored}. {left}", "level": "warning"}
    return {"message": f"Restored {restored}.", "level": "success"}


async def act_on(session: SessionState, click: Json) -> Json | None:
    """Does what was clicked, and returns a notification. A second click does nothing."""
    for act, steps in _offers(session):
        if (act, steps.number) != (click.get("action"), click.get("number")):
            continue
        if act == "redo":
            return _outcome(await session.redo())
        if act == "rewind":
            return _outcome(await session.rewind(1, force=False))
        count = await session.between_turns(partial(keep_as_cells, steps))
        return {"message": f"Added {counted(count, 'cell')}.", "level": "success"}
    return None
