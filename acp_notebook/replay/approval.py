"""Asks before code runs that only a saved output holds, since anyone may have written that."""

from __future__ import annotations

import asyncio

from acp_notebook.errors import JournalError, Refused
from acp_notebook.log import log
from acp_notebook.records.portable import PortablePaths
from acp_notebook.records.record import TurnRecord, digest
from acp_notebook.replay.in_the_notebook import turns_by_cell
from acp_notebook.replay.journal import Journal
from acp_notebook.shapes import one_line
from acp_notebook.transcript.states import Kind, ToolStatus
from acp_notebook.transcript.tool_calls import Action
from acp_notebook.workspace.activity import Activity

_TITLE = "Run the code that is saved in this notebook's answers"
_WHY = "You have not approved this code on this machine. If you do, you are not asked again."


def _code_of(record: TurnRecord) -> list[str]:
    return [run.code for run in record.runs if not run.outcome.cell_id]


async def approve(
    code: list[str], activity: Activity, journal: Journal, paths: PortablePaths
) -> None:
    """Raises unless the user allows this code. One question covers the whole notebook."""
    approved = journal.notebook.store.approved
    code = list(map(paths.without_root, code))
    if approved.issuperset(map(digest, code)):
        return
    index = journal.file.index
    turns = filter(None, turns_by_cell(index, journal.notebook, paths).values())
    others = [(each.query.prompt, _code_of(each)) for each in turns if each.id not in index.by_id]
    shown = []
    for prompt, pieces in [(activity.turn.prompt, code), *others]:
        if new := [piece for piece in pieces if digest(piece) not in approved]:
            approved.update(map(digest, new))
            shown.append("\n".join([f'# For "{one_line(prompt, 80)}":', *new]))
    action = Action(
        Kind.KERNEL, _TITLE, paths.restored("\n\n".join(shown)), "python", must_ask=_WHY
    )
    try:
        call = await activity.gate.permit(action, about=lambda call: False)
    except Refused as why:
        raise JournalError(
            f"The saved answer's code was not run. {why} Run the cell again to see the code, "
            "or add --fresh to ask the agent again."
        ) from None
    finally:  # The question is not part of the answer.
        turn = activity.turn
        asked = [each for each in turn.tool_calls if each.action is action]
        turn.show_only(each for each in turn.entries if each not in asked)
    activity.gate.finish(call, ToolStatus.COMPLETED)
    try:
        await asyncio.to_thread(lambda: journal.notebook.store_for_writing().approve(approved))
    except OSError as error:
        log.warning("The approval could not be stored, so it will be asked for again: %s", error)
