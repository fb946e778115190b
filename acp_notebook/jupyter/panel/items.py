"""The list that the side panel shows: the kernel's history, with the asides in their places."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from acp_notebook.change_history.change_set import ChangeSet
from acp_notebook.change_history.history import History
from acp_notebook.jupyter.panel.aside import Aside
from acp_notebook.loose_code.turn import TurnWithNoCell
from acp_notebook.transcript.entries import Notice
from acp_notebook.transcript.states import Severity
from acp_notebook.views.panel import Shown
from acp_notebook.workspace.cells.keeping import to_keep

_SHOWN_TALK = 100
"""Of the prompt cells' turns that changed nothing, only the latest are listed."""


@dataclass(frozen=True)
class Item:
    """An aside that only talked has no entry, nor have an outside agent's latest calls yet."""

    work: ChangeSet | TurnWithNoCell
    entry: ChangeSet | None

    @property
    def id(self) -> str:
        return str(self.work.number) if isinstance(self.work, ChangeSet) else self.work.id

    def actions(self, history: History) -> list[str]:
        work, entry = self.work, self.entry
        has_a_prompt = bool(entry and entry.front_end.has_prompt and not entry.is_rewound)
        offered = {
            "preview": entry.can_be_rewound and not entry.is_only_talk if entry else work.changes,
            "redo": entry and entry.is_rewound and entry is history.next_to_redo,
            "keep": (isinstance(work, TurnWithNoCell) and work.has_code_to_keep)
            or (has_a_prompt and entry and entry.turn and to_keep(entry.turn)),
            "add": isinstance(work, Aside) and work.can_be_added,
        }
        return [action for action, is_offered in offered.items() if is_offered]

    def shown(self, history: History) -> Shown:
        work, entry = self.work, self.entry
        cell, place, has_loose_code = entry.cell_id if entry else "", "", False
        if isinstance(work, Aside):
            front_end = work.front_end
            cell = front_end.cell_id or front_end.edited_cell or cell
            place = "edit of a cell" if front_end.edited_cell else "asked here"
        elif isinstance(work, TurnWithNoCell):
            place = "outside the notebook"
        if isinstance(work, TurnWithNoCell):
            cell, has_loose_code = cell or next(iter(work.note_ids), ""), work.has_code_to_keep
        turn = work.turn if isinstance(work, ChangeSet) else work
        entries = turn.entries if turn and not work.changes.rewound else ()
        notices = (each for each in entries if isinstance(each, Notice))
        return Shown(
            self.id,
            entry.number if entry else None,
            work.agent_title if isinstance(work, ChangeSet) else work.agent,
            place,
            cell,
            tuple(self.actions(history)),
            has_loose_code,
            tuple(each.title for each in notices if each.severity == Severity.WARNING),
        )


def items_of(
    history: History, asides: Iterable[Aside], from_outside: TurnWithNoCell | None
) -> list[Item]:
    """Returns the oldest first. `from_outside` is a turn that is about to be an entry."""
    ended = [each for each in asides if each.done]
    of_entry = {each.entry: each for each in ended}
    talk = [each for each in history if each.is_only_talk and each not in of_entry]
    left_out = set(talk[:-_SHOWN_TALK])
    places: dict[Item, float] = {}
    for entry in (each for each in history if each not in left_out):
        turn = entry.turn if isinstance(entry.turn, TurnWithNoCell) else None
        places[Item(of_entry.get(entry) or turn or entry, entry)] = entry.number
    listed = {item.work for item in places}
    for aside in (each for each in ended if each not in listed and not each.entry):
        places[Item(aside, None)] = aside.turns_before + 0.5
    if from_outside and from_outside not in listed:
        places[Item(from_outside, None)] = history.count + 1
    return sorted(places, key=places.__getitem__)
