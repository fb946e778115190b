"""A prompt's earlier turns: which the agent should know of, and which differ from a record's.

A record leads to the turns that came before it. It stays current while each of them does, so
adding a prompt, or running the cells in another order, makes no answer out of date.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import takewhile

from acp_notebook.messages.front_end import FrontEnd
from acp_notebook.records.portable import PortablePaths
from acp_notebook.records.record import TurnRecord
from acp_notebook.replay.conversation import RecordedConversation
from acp_notebook.replay.in_the_notebook import cell_digest, turns_by_cell
from acp_notebook.replay.journal import Journal
from acp_notebook.shapes import one_line
from acp_notebook.workspace.cells.layout import layout_of


def _named(record: TurnRecord | None) -> str:
    if record is None:
        return "an earlier turn"
    return f'the earlier turn "{one_line(record.query.prompt, 40)}"'


def _not_run_yet(journal: Journal, paths: PortablePaths) -> Mapping[str, TurnRecord | None]:
    """Returns the notebook's turns by cell. A cell that has been answered since has None."""
    answered = journal.matcher.answered_cells
    turns = turns_by_cell(journal.file.index, journal.notebook, paths)
    return {cell: None if cell in answered else turn for cell, turn in turns.items()}


async def note_deleted_prompts(cell: str, journal: Journal, front_end: FrontEnd) -> None:
    """A prompt above that has not run may be one that was deleted since the notebook was saved."""
    notebook = journal.notebook
    above = takewhile(lambda each: cell_digest(each.id) != cell, notebook.cells)
    prompts = {each.id for each in above if each.prompt} - notebook.deleted
    answered = journal.matcher.answered_cells
    is_in_doubt = journal.has_cell_ids and any(cell_digest(id) not in answered for id in prompts)
    if is_in_doubt and (layout := await layout_of(front_end)):
        notebook.note_run(front_end.cell_id, prompts.difference(layout.ids))


def differences(
    record: TurnRecord,
    conversation: RecordedConversation,
    journal: Journal,
    paths: PortablePaths,
) -> list[str]:
    """Returns a clause for the first of the record's earlier turns that is not as it was then."""
    steps = {step.record.key: step for step in conversation.steps}
    known = {key: step.record for key, step in steps.items()}
    if journal.has_cell_ids and not steps.keys() >= set(record.all_earlier(known)):
        known |= {turn.key: turn for turn in _not_run_yet(journal, paths).values() if turn}
    for key in reversed(record.all_earlier(known)):
        step = steps.get(key)
        if step and step.out_of_date:
            return [f"{_named(step.record)} is out of date"]
        if key not in known:
            then = journal.file.index.by_id.get(key.partition(".")[0])
            return [f"{_named(then)} has changed, or is gone"]
    return []


def not_replayed_above(
    cell: str, agent: str, journal: Journal, paths: PortablePaths
) -> list[TurnRecord]:
    """Returns the conversation that leads up to a cell, less the turns that have been replayed."""
    turns = turns_by_cell(journal.file.index, journal.notebook, paths)
    cells = list(turns)
    above = [turns[each] for each in cells[: cells.index(cell) if cell in turns else None]]
    same = [turn for turn in above if turn and (turn.is_migrated or turn.query.agent == agent)]
    # The nearest turn says which others were in its session, which "%acp new" may have begun.
    if same and same[-1].earlier is not None:
        earlier = set(same[-1].all_earlier({turn.key: turn for turn in same}))
        same = [turn for turn in same if turn is same[-1] or turn.key in earlier]
    answered = journal.matcher.answered_cells
    return [turn for turn in same if turn.cell not in answered]
