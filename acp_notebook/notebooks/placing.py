"""Works out where each piece of a turn's code runs when the notebook runs from the top.

The prompt's cell runs the code that came before the turn's first cell under it. All later code has
to be in cells, or it would run too early. A replay, an export and the end of a live turn all go by
this one account, so they cannot disagree.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import islice, pairwise

from acp_notebook.masking import PLACEHOLDER
from acp_notebook.notebooks.cell_kinds import for_ipython
from acp_notebook.notebooks.looking import only_looks
from acp_notebook.notebooks.reading import PROMPT_CELL
from acp_notebook.notebooks.statements import statements_of, what_ran
from acp_notebook.records.record import RecordedRun
from acp_notebook.shapes import one_line


class Fate(Enum):
    PROMPT = auto()
    """The prompt's cell runs it."""
    CELL = auto()
    """A cell holds it, and runs it."""
    REPLACED = auto()
    """Later in the turn, the agent ran its cell again, changed it or deleted it."""
    LOOKED = auto()
    """It has no effect, and no cell holds it. It needs a cell that runs after the prompt."""
    EDITED = auto()
    """Its cell holds other code now."""
    GONE = auto()
    """Its cell is no longer in the notebook, and no other holds the code."""
    STRAY = auto()
    """It has to run after a cell that is under the prompt, and no cell holds it."""


def _texts(code: str) -> list[str]:
    """Returns the statements in a form that comments and formatting do not change."""
    statements = statements_of(code)
    return [code.strip()] if statements is None else [ast.unparse(each) for each in statements]


def _is_same(recorded: str, now: str) -> bool:
    """A record has a placeholder where the cell has a secret."""
    if recorded == now or not PLACEHOLDER.search(recorded):
        return recorded == now
    parts = PLACEHOLDER.sub("\0", recorded).split("\0")
    return bool(re.fullmatch("[^'\"]+".join(map(re.escape, parts)), now))


@dataclass(frozen=True)
class Layout:
    """A notebook's cells, and which of them holds the prompt."""

    ids: Sequence[str]
    codes: Sequence[str]
    """Each cell's Python. It is empty for a prompt or a cell of text."""
    prompt: int

    @classmethod
    def of(
        cls, cells: Iterable[tuple[str, str, str]], prompt: int, *, prompt_kernel: bool = False
    ) -> Layout:
        """Takes each cell's id, type and source."""
        ids, codes = [], []
        for id, kind, source in cells:
            code = for_ipython(source) if prompt_kernel else source
            ids.append(id)
            codes.append(code if kind == "code" and not PROMPT_CELL.fullmatch(code) else "")
        return cls(ids, codes, prompt)

    @cached_property
    def index(self) -> dict[str, int]:
        return {id: index for index, id in enumerate(self.ids) if id}


Spot = tuple[int, int]
"""The index of a cell, and of a statement in it."""


class _Finder:
    """Finds code in the cells, also after they were merged or split. Each place is found once."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._read: dict[int, list[str]] = {}
        self._taken: set[Spot] = set()

    def _statements(self, cell: int) -> list[str]:
        if cell not in self._read:
            self._read[cell] = _texts(self.layout.codes[cell])
        return self._read[cell]

    def spots(self, cells: Iterable[int]) -> Iterable[Spot]:
        return ((cell, n) for cell in cells for n in range(len(self._statements(cell))))

    def spots_from(self, start: Spot) -> Iterable[Spot]:
        rest = self.spots(range(start[0], len(self.layout.codes)))
        return (spot for spot in rest if spot >= start)

    def take(self, run: RecordedRun, starts: Iterable[Spot]) -> list[Spot]:
        """Returns the statements that hold the run's code, from the first start that fits."""
        forms = [_texts(code) for code in dict.fromkeys((what_ran(run), run.code))]
        for start in starts:
            for wanted in filter(None, forms):
                spots = []
                for text, spot in zip(wanted, self.spots_from(start), strict=False):
                    if spot in self._taken or not _is_same(
                        text, self._statements(spot[0])[spot[1]]
                    ):
                        break
                    spots.append(spot)
                if len(spots) == len(wanted):
                    self._taken.update(spots)
                    return spots
        return []


@dataclass(frozen=True)
class Placed:
    run: RecordedRun
    fate: Fate
    cell: int | None = None
    """The index of the cell that holds it, or else of the one after which it belongs."""
    spot: Spot | None = None
    """Where it runs, if that is known."""

    @property
    def name(self) -> str:
        return f'"{one_line(self.run.code, 60)}"'

    @property
    def ran_under_the_prompt(self) -> bool:
        """Whether it ran in a cell that was under the prompt then."""
        return bool(self.run.outcome.cell_id) and not self.run.outcome.is_above

    @cached_property
    def has_effects(self) -> bool:
        outcome = self.run.outcome
        if outcome.was_stopped:
            return True
        # Earlier releases said that code only looked if they saw no change, so it is read again.
        looked = outcome.only_looked and only_looks(self.run.code)
        return not looked and bool(statements_of(what_ran(self.run)))

    @cached_property
    def sets(self) -> set[str]:
        return _names(self.run.code, bound=True)

    @cached_property
    def mentions(self) -> set[str]:
        return _names(self.run.code, bound=False)


def _names(code: str, *, bound: bool) -> set[str]:
    """Returns the names that the code sets, or else all that it mentions."""
    names = set()
    for node in (node for each in statements_of(code) or [] for node in ast.walk(each)):
        match node:
            case ast.Name(name, context) if isinstance(context, ast.Store) or not bound:
                names.add(name)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                names.add(name)
            case ast.alias(name, other):
                names.add(other or name.partition(".")[0])
    return names


def _place_cells(runs: Sequence[RecordedRun], finder: _Finder | None) -> dict[int, Placed]:
    """Places the runs that were in cells, by their position in `runs`."""
    layout = finder.layout if finder else None
    last = {run.outcome.cell_id: number for number, run in enumerate(runs)}
    placed = {}
    sought = {}
    for number, run in enumerate(runs):
        if not (id := run.outcome.cell_id):
            continue
        own = layout.index.get(id) if layout else None
        if last[id] != number or run.outcome.was_replaced:
            placed[number] = Placed(run, Fate.REPLACED, own)
        elif layout is None or not _texts(run.code):
            placed[number] = Placed(run, Fate.CELL, own)
        else:
            placed[number] = Placed(run, Fate.GONE if own is None else Fate.EDITED, own)
            sought[number] = own
    if not (finder and layout):
        return placed
    # Two cells may have the same code, so each run is first looked for in its own.
    nearest_first = [*range(layout.prompt + 1, len(layout.codes)), *reversed(range(layout.prompt))]
    for anywhere in (False, True):
        for number, own in list(sought.items()):
            cells = nearest_first if anywhere else [] if own is None else [own]
            if spots := finder.take(runs[number], finder.spots(cells)):
                placed[number] = Placed(runs[number], Fate.CELL, spots[-1][0], spots[-1])
                del sought[number]
    return placed


def _comes_first(earlier: Placed, later: Placed, layout: Layout | None) -> bool:
    """Says whether a cell under the prompt has to run before code that the agent ran after it."""
    if layout is None:
        is_below = earlier.ran_under_the_prompt
    else:
        is_below = earlier.cell is not None and earlier.cell > layout.prompt
    if is_below and earlier.fate is Fate.REPLACED:
        # The agent may have run the code to mend that cell, and then it belongs before it.
        return bool(earlier.sets & later.mentions)
    return is_below


def _place_loose(run: RecordedRun, before: Sequence[Placed], finder: _Finder | None) -> Placed:
    """Places a run that was in no cell."""
    layout = finder.layout if finder else None
    loose = Placed(run, Fate.STRAY)
    firsts = [each for each in before if _comes_first(each, loose, layout)]
    after = max((each.cell for each in firsts if each.cell is not None), default=None)
    was_after_a_cell = any(each.ran_under_the_prompt for each in before)
    if (firsts or was_after_a_cell) and not loose.has_effects:
        return Placed(run, Fate.LOOKED, after)
    if not firsts:
        return Placed(run, Fate.PROMPT, spot=(layout.prompt, len(before)) if layout else None)
    if finder and after is not None:
        # It may have been put in a cell since: at the end of that one, or at the start of the next.
        last = max((each.spot for each in firsts if each.spot), default=(0, -1))
        starts = [*finder.spots([after]), *islice(finder.spots_from((after + 1, 0)), 1)]
        if spots := finder.take(run, (spot for spot in starts if spot > last)):
            return Placed(run, Fate.CELL, spots[-1][0], spots[-1])
    return Placed(run, Fate.STRAY, after)


def place(runs: Sequence[RecordedRun], layout: Layout | None) -> list[Placed]:
    """Without a layout, as under nbclient, the cells are taken to be as the turn left them."""
    finder = _Finder(layout) if layout else None
    in_cells = _place_cells(runs, finder)
    placed: list[Placed] = []
    for number, run in enumerate(runs):
        placed.append(in_cells.get(number) or _place_loose(run, placed, finder))
    return placed


def changes(placed: Sequence[Placed]) -> list[str]:
    """Returns a clause for each cell that no longer does what it did in the turn."""
    verbs = {Fate.EDITED: "edited", Fate.GONE: "deleted"}
    changed = (each for each in placed if each.fate in verbs and each.has_effects)
    return [f"the cell with {each.name} was {verbs[each.fate]}" for each in changed]


def reorderings(placed: Sequence[Placed]) -> list[str]:
    """Returns a sentence for each two pieces that the notebook runs in the other order."""
    spots = [(each.spot, each.name) for each in placed if each.spot and each.has_effects]
    return [
        f"The agent ran {first} before {then}, but the notebook runs them in the other order."
        for (first_spot, first), (then_spot, then) in pairwise(spots)
        if then_spot < first_spot
    ]
