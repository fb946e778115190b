"""What a turn's code changed, and how much of that still stands. Only names are saved."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from acp_notebook.shapes import Json, as_dict, as_list, as_number, as_text, dig
from acp_notebook.transcript.turn import Transcript


@dataclass(frozen=True)
class RunEffects:
    """What the checkpoints around one run of code saw."""

    changed: tuple[str, ...] = ()
    """The variables and files that it changed."""
    unseen: tuple[str, ...] = ()
    """The variables that it could reach, and whose changes no checkpoint can see."""
    finished: int = 0
    """If it was stopped, how many of its statements had ended."""
    is_pure: bool = False
    """It could do nothing but import modules, look at plain data and set variables."""


@dataclass(frozen=True)
class Effects:
    """A file is named by its path from the kernel's working folder."""

    runs: Mapping[int, RunEffects] = field(default_factory=dict)
    """By the order of the runs. Code that a replay left to its cell has no entry."""
    variables: tuple[str, ...] = ()
    """The variables that the turn changed, and that have not been taken back."""
    files: tuple[str, ...] = ()
    variables_back: tuple[str, ...] = ()
    """The variables that a rewind has taken back."""
    files_back: tuple[str, ...] = ()
    was_taken_back: bool = False
    """An undo or a rewind has taken back any of its changes, also to cells and by edits."""

    def to_json(self) -> Json:
        runs = {str(order): _filled(vars(run)) for order, run in self.runs.items()}
        return _filled(vars(self) | {"runs": runs})

    def with_text(self, change: Callable[[str], str]) -> Effects:
        return effects_from(self.to_json(), change)


def _filled(fields: Json) -> Json:
    return {k: list(v) if isinstance(v, tuple) else v for k, v in fields.items() if v}


def effects_from(saved: Json, change: Callable[[str], str] = str) -> Effects:
    """Reverses `Effects.to_json`, and applies `change` to each name."""

    def names(holder: object, *keys: str) -> list[tuple[str, ...]]:
        lists = (as_list(as_dict(holder).get(key)) for key in keys)
        return [tuple(change(as_text(name)) for name in each) for each in lists]

    runs = {}
    for order, run in as_dict(saved.get("runs")).items():
        if order.isdecimal():
            changed, unseen = names(run, "changed", "unseen")
            finished = int(as_number(dig(run, "finished")) or 0)
            runs[int(order)] = RunEffects(changed, unseen, finished, bool(dig(run, "is_pure")))
    variables, files, variables_back, files_back = names(
        saved, "variables", "files", "variables_back", "files_back"
    )
    was_taken_back = bool(saved.get("was_taken_back"))
    return Effects(runs, variables, files, variables_back, files_back, was_taken_back)


def effects_of(turn: Transcript) -> Effects:
    changes = turn.changes
    paths = {each.name: _from_the_kernel(each.name, turn.cwd) for each in changes.files}

    def named(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(paths.get(name, name) for name in names))

    # A replay keeps the numbers of its record, though it may leave some runs out.
    recorded = {id(call.action): call.ran.order for call in turn.tool_calls if call.ran}
    runs = {
        recorded.get(id(run.action), order): RunEffects(
            named(each.name for each in run.changed),
            named(run.unseen),
            0 if run.ok or run.failure else run.finished,
            run.is_pure,
        )
        for order, run in enumerate(turn.runs, 1)
        if run.began
    }
    # A variable that a redo had to leave is set again by Run All, and so by an export.
    back = changes.taken_back - (set() if changes.rewound else set(changes.in_the_kernel))
    by_code = {each.name for run in turn.runs for each in run.changed}
    files = [each for each in changes.files if each.name in by_code]
    return Effects(
        runs,
        variables=named(each.name for each in changes.in_the_kernel if each not in back),
        files=named(each.name for each in files if each not in back),
        variables_back=named(each.name for each in changes.in_the_kernel if each in back),
        files_back=named(each.name for each in files if each in back),
        was_taken_back=bool(back),
    )


def _from_the_kernel(name: str, agents_folder: str) -> str:
    try:
        if os.path.isabs(name):
            return name
        return os.path.relpath(os.path.join(agents_folder, name)).replace(os.sep, "/")
    except (OSError, ValueError):  # The working folder is gone, or is on another drive.
        return os.path.join(agents_folder, name)
