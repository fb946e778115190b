"""The code that leaves the kernel and the files as a saved turn left them."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence

from acp_notebook.exporting.syntax import as_python, wrapping_magic
from acp_notebook.notebooks.names import names_bound_by
from acp_notebook.notebooks.placing import Fate, Placed
from acp_notebook.notebooks.statements import in_a_try, statements_of, what_ran
from acp_notebook.records.effects import RunEffects
from acp_notebook.records.record import RecordedRun, TurnRecord
from acp_notebook.shapes import first_items, one_line
from acp_notebook.transcript.states import Kind, ToolStatus

Note = Callable[[str], None]


def note_actions(turn: TurnRecord, note: Note) -> None:
    """Lists what the agent did outside the kernel and the cells."""
    for call in turn.tool_calls:
        action = call.action
        is_exported = action and action.kind in (Kind.KERNEL, Kind.CELLS, Kind.READ)
        if call.status == ToolStatus.COMPLETED and not is_exported:
            title = one_line((action and action.title) or call.title, 80)
            note(f'The agent\'s action "{title}" is not done again.')


def effects_of(run: RecordedRun, turn: TurnRecord) -> RunEffects:
    return turn.effects.runs.get(run.outcome.order, RunEffects())


def named(names: Sequence[str]) -> str:
    return ", ".join(first_items(names, 10))


def runs_to_export(turn: TurnRecord, placed: Sequence[Placed]) -> list[Placed]:
    """Returns the runs that no cell holds, up to the last one whose changes may still stand."""
    effects = turn.effects
    fates = [Fate.PROMPT, Fate.STRAY, Fate.LOOKED]
    if not (turn.was_rewound or effects.was_taken_back):
        return [each for each in placed if each.fate in fates]
    back = {*effects.variables_back, *effects.files_back}
    left = {*effects.variables, *effects.files}

    def stands(run: RecordedRun) -> bool:
        seen = effects_of(run, turn)
        if run.outcome.order < 0:  # It is the code of the cell's earlier answer.
            return True
        if left.intersection(seen.changed) or not back.issuperset(seen.unseen):
            return True
        # An undo leaves the state of libraries alone, and a rewind is meant to take back all.
        return not (turn.was_rewound or back.intersection(seen.changed))

    # Taking a turn back removes its cells, though their variables may stay.
    runs = [each for each in placed if each.fate in (*fates, Fate.GONE)]
    while runs and not stands(runs[-1].run):
        runs.pop()
    return runs


def taking_back(turn: TurnRecord, runs: Sequence[Placed]) -> tuple[str, str] | None:
    """Returns the code for before and after runs that also change what has been taken back."""
    changed = {name for each in runs for name in effects_of(each.run, turn).changed}
    variables = [name for name in turn.effects.variables_back if name in changed]
    files = [name for name in turn.effects.files_back if name in changed]
    if not (variables or files):
        return None
    why = "# Some of the changes that the next code makes were taken back in the notebook."
    return f"{why}\n_put_back = _remember({variables=}, {files=})", "_put_back()"


def half_made(run: RecordedRun, effects: RunEffects) -> set[str]:
    """Returns the variables that the statement at which a run was stopped had begun to set."""
    statements = (statements_of(run.code) or []) if run.outcome.was_stopped else []
    stopped = statements[effects.finished : effects.finished + 1]
    return {name for each in stopped for name in names_bound_by(each)} & {*effects.changed}


def code_of(placed: Placed, effects: RunEffects, note: Note) -> str:
    """Returns code that leaves the kernel as the run did."""
    run = placed.run
    if run.outcome.ok:
        return run.code
    if run.outcome.was_stopped:
        ended = (statements_of(run.code) or [])[: effects.finished]
        kept = "Only the statements that had ended are here" if ended else "It is left out"
        differ = (
            f"{named(effects.changed)} may differ" if effects.changed else "its effects are lost"
        )
        note(f"The agent's code {placed.name} was stopped halfway. {kept}, so {differ}.")
        return ast.unparse(ast.Module(ended, []))
    magic = wrapping_magic(run.code)
    if magic and (statements := statements_of(as_python(magic.body or ""))):
        return in_a_try(statements)
    return what_ran(run)
