"""What `%acp history`, `rewind`, `undo` and `redo` do."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace

from acp_notebook.client.left_over import LEFT_OVER
from acp_notebook.client.restoring import Restorer
from acp_notebook.jupyter.state import State
from acp_notebook.shapes import counted, one_line
from acp_notebook.views.cards import Card
from acp_notebook.views.changes import changed_names, report_rows, state_of_changes

_SHOWN_TURNS = 100
_TOLD = "The agent will be told."
_REDO = f'{_TOLD} "%acp redo" takes this back.'


def history(state: State, options: Namespace) -> Card:
    turns = state.agents.history()
    if not turns:
        return Card("This kernel has had no turns.")
    talk = [turn.number for turn in turns if not turn.changes]
    left_out = set(talk[:-_SHOWN_TURNS])
    rows = [
        [
            str(turn.number),
            turn.agent,
            one_line(turn.prompt, 60),
            changed_names(turn.changes),
            state_of_changes(turn.changes),
        ]
        for turn in turns
        if turn.number not in left_out
    ]
    notes = ['"%acp rewind --to NUMBER" takes back that turn and all after it.']
    if left_out:
        notes.append(f"Not listed: {counted(len(left_out), 'earlier turn')} that changed nothing.")
    if missing := turns[-1].number - len(turns):
        notes.append(f"No longer kept: {counted(missing, 'earlier turn')}.")
    return Card(
        "This kernel's turns", rows, ["Turn", "Agent", "Prompt", "Changed", ""], notes=notes
    )


def _restorer(state: State, options: Namespace) -> Restorer:
    return replace(state.agents.restorer, magic=options.typed)


def _left_over() -> Card:
    return Card("Nothing was changed.", notes=[LEFT_OVER])


def undo(state: State, options: Namespace) -> Card:
    report = _restorer(state, options).undo()
    if LEFT_OVER in report.refused:
        return _left_over()
    rows = report_rows(report)
    if report.restored:
        return Card("Undid the last turn's edits", rows, notes=[_REDO])
    if rows:
        return Card("Nothing was undone", rows)
    if not state.agents.history():
        return Card("This kernel has had no turns.")
    hint = '"%acp history" lists the earlier turns, which "%acp rewind --to" takes back.'
    return Card("The last turn left no edits to undo.", notes=[hint])


def rewind(state: State, options: Namespace) -> Card:
    restorer = _restorer(state, options)
    report = restorer.rewind(options.turns, options.to, options.force, options.dry_run)
    if LEFT_OVER in report.refused:
        return _left_over()
    rows = report_rows(report, is_dry_run=options.dry_run)
    turns = counted(len(report.prompts), "turn")
    if options.dry_run:
        return Card(f"Would rewind {turns}", rows, notes=["Nothing was changed."])
    card = Card(f"Rewound {turns}", rows)
    if not report.restored:
        card.notes.append("Nothing was restored.")
    if report.is_held_up:
        card.notes.append(
            'Close the file or make it writable, and "%acp rewind" tries again. '
            "To go further back without it, add a number or --to."
        )
    if report.can_be_forced and not options.force:
        card.notes.append(
            '"%acp rewind --force" now also takes back the changes that may be yours. '
            "Add --dry-run to see them first."
        )
    card.notes.append(_REDO)
    return card


def redo(state: State, options: Namespace) -> Card:
    report = _restorer(state, options).redo()
    if LEFT_OVER in report.refused:
        return _left_over()
    rows = report_rows(report)
    if report.prompts:
        return Card("Took the rewind back", rows, notes=[_TOLD])
    if report.restored:
        return Card("Took the undo back", rows, notes=[f'{_TOLD} "%acp undo" takes this back.'])
    return Card("Nothing was redone" if rows else "There is no undo or rewind to take back.", rows)
