"""How far a batch's answers agree with the truth."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

from acp_notebook.batches.answers import frame_like, library_of, names_in, unused_name, with_columns
from acp_notebook.batches.rows import Rows
from acp_notebook.batches.values import as_text, glimpse
from acp_notebook.errors import UsageError
from acp_notebook.transcript.agreement import Agreement
from acp_notebook.views.comparisons import comparison_bundle

CONFUSION_CLASSES = 1000
_SHOWN_CLASSES = 20
_SHOWN_ROWS = 20
_Z = NormalDist().inv_cdf(0.975)


def _order(label: Any) -> tuple[int, Any]:
    return (2, 0) if label is None else (int(isinstance(label, str)), label)


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """What `Batch.compare` returns. `len()` is the number of rows that were compared.

    Attributes:
        unanswered: How many rows have a truth and no answer. They are left out.
        unlabelled: How many have an answer and no truth. They are left out too.
    """

    _rows: Rows
    _columns: list[str]
    _positions: list[int]
    _answers: list[Hashable]
    _truths: list[Hashable]
    unanswered: int
    unlabelled: int

    def __len__(self) -> int:
        return len(self._positions)

    def _differences(self) -> list[tuple[int, Hashable, Hashable]]:
        rows = zip(self._positions, self._answers, self._truths, strict=True)
        return [(position, answer, truth) for position, answer, truth in rows if answer != truth]

    @property
    def agreement(self) -> float:
        """The share of the rows whose answer equals the truth."""
        return (len(self) - len(self._differences())) / len(self)

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for the agreement on other rows like these."""
        count, share = len(self), self.agreement
        centre = count * share + _Z**2 / 2
        spread = _Z * math.sqrt(count * share * (1 - share) + _Z**2 / 4)
        low, high = ((centre + sign * spread) / (count + _Z**2) for sign in (-1, 1))
        return max(0.0, low), min(1.0, high)

    @property
    def kappa(self) -> float:
        """Cohen's kappa, which is 0 for an agreement by chance. NaN if there is only one class."""
        answers, truths = Counter(self._answers), Counter(self._truths)
        by_chance = sum(answers[label] * truths[label] for label in truths) / len(self) ** 2
        return (self.agreement - by_chance) / (1 - by_chance) if by_chance < 1 else math.nan

    def _classes(self) -> list[Hashable]:
        return sorted(dict.fromkeys([*self._answers, *self._truths]), key=_order)

    def _counts(self, classes: list[Hashable]) -> list[list[int]]:
        pairs = Counter(zip(self._truths, self._answers, strict=True))
        return [[pairs[truth, answer] for answer in classes] for truth in classes]

    @property
    def confusion(self) -> Any:
        """The counts, with a row for each class of the truth and a column for each of the answers.

        With pandas the classes are its index, and otherwise its first column, `truth`.
        """
        if len(classes := self._classes()) > CONFUSION_CLASSES:
            raise UsageError(
                f"There are {len(classes):,} classes, and a confusion table may have "
                f"{CONFUSION_CLASSES:,}. Use .differing."
            )
        counts = self._counts(classes)
        if library_of(self._rows.table) in ("polars", "pyarrow"):
            columns = {as_text(c): [row[n] for row in counts] for n, c in enumerate(classes)}
            return frame_like(self._rows.table, {unused_name("truth", columns): classes} | columns)
        table = frame_like([], dict(enumerate(map(list, zip(*counts, strict=True)))), classes)
        return table.set_axis(classes, axis=1).rename_axis(index="truth", columns="answer")

    @property
    def differing(self) -> Any:
        """The rows that differ, in their own library, with the columns `answer` and `truth` added.

        A name that the rows already have gets an underscore in front.
        """
        found = self._differences()
        table = self._rows.take([position for position, _, _ in found])
        taken = names_in(table)
        answers, truths = [each[1] for each in found], [each[2] for each in found]
        added = {unused_name("answer", taken): answers, unused_name("truth", taken): truths}
        return with_columns(table, added)

    def _as_data(self) -> Agreement:
        found = self._differences()
        classes = self._classes()
        classes = classes if len(classes) <= _SHOWN_CLASSES else []
        inputs = {name: self._rows.column(name) for name in self._columns if found}
        shown = [
            [
                self._rows.name_of(n),
                *(glimpse(each[n], name) for name, each in inputs.items()),
                *map(glimpse, pair),
            ]
            for n, *pair in found[:_SHOWN_ROWS]
        ]
        near = sum(str(a).strip().casefold() == str(t).strip().casefold() for _, a, t in found)
        return Agreement(
            compared=len(self),
            differing=len(found),
            interval=self.interval,
            kappa=self.kappa,
            unanswered=self.unanswered,
            unlabelled=self.unlabelled,
            near_misses=near,
            classes=list(map(glimpse, classes)),
            counts=self._counts(classes),
            table=[["row", *self._columns, "answer", "truth"], *shown] if found else [],
        )

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return comparison_bundle(self._as_data())

    def __repr__(self) -> str:
        return self._repr_mimebundle_()["text/plain"]
