"""Decides which rows go next, which are asked again, and when a batch is not worth going on with.

Rows that fail often lie together, as empty texts do in a sorted table. So a run of failures does
not stop a batch. It is followed by trials, with rows from all over the rest, and those decide.
"""

from __future__ import annotations

import random
import time
from collections import Counter, deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from acp_notebook.batches.job import Result
from acp_notebook.batches.pacing import pause_before_retry
from acp_notebook.errors import RpcError

FAILURES_BEFORE_TRIALS = 5
TRIALS_AT_THE_START = 5
TRIALS_LATER = 20
"""The trials that must all fail, once a row has worked."""


@dataclass(frozen=True)
class Next:
    positions: Sequence[int]
    due: float = 0
    """The earliest time to send them, by `time.monotonic`."""


class Backlog:
    def __init__(
        self,
        positions: Sequence[int],
        failed_before: Collection[int],
        *,
        size: int,
        retries: int,
        has_worked: bool,
    ) -> None:
        """Rows that failed in an earlier run go last, and each by itself."""
        untried = [position for position in positions if position not in failed_before]
        self._untried = [untried[n : n + size] for n in range(0, len(untried), size)][::-1]
        """The groups whose rows have never failed by themselves. The last goes first."""
        self._again = deque(Next([n]) for n in positions if n in failed_before)
        self._known_to_fail = set(failed_before)
        self._failures: Counter[int] = Counter()
        self._retries = retries
        self._has_worked = has_worked
        self.streak: set[int] = set()
        """The rows that have failed since the last answer, and were not known to."""
        self._trials: set[int] = set()
        """The positions of the trials that are out."""
        self._failed_trials = 0
        self._pick = random.Random(0).randrange

    @property
    def _trials_needed(self) -> int:
        return TRIALS_LATER if self._has_worked else TRIALS_AT_THE_START

    @property
    def is_hopeless(self) -> bool:
        return self._failed_trials >= self._trials_needed

    def take(self) -> Next | None:
        """Returns None if there is nothing left, or the trials that are out must end first."""
        is_in_doubt = len(self.streak) >= FAILURES_BEFORE_TRIALS
        if is_in_doubt and (self._untried or (self._again and not self._has_worked)):
            has_room = len(self._trials) + self._failed_trials < self._trials_needed
            return self._trial() if has_room else None
        if self._untried:
            return Next(self._untried.pop())
        return self._again.popleft() if self._again else None

    def _trial(self) -> Next:
        if self._untried:
            group = self._untried[place := self._pick(len(self._untried))]
            trial = Next([group.pop()], time.monotonic() + pause_before_retry(1))
            if not group:
                del self._untried[place]
        else:
            trial = self._again.popleft()
        self._trials.update(trial.positions)
        return trial

    def settle(self, result: Result) -> None:
        """Takes what came of some rows, and queues those that are to be asked again."""
        was_a_trial = result.positions[0] in self._trials
        self._trials.discard(result.positions[0])
        if result.answers:
            self._has_worked = True
            self.streak.clear()
            self._trials.clear()
            self._failed_trials = 0
        left = [position for position in result.positions if position not in result.answers]
        if result.errors and not result.positions[1:]:
            self._failed_trials += was_a_trial
            self._note_failure(left[0], result)
        elif result.errors and not result.answers:
            half = len(left) // 2
            self._untried += [left[half:], left[:half]]
        elif left:
            self._untried.append(left)

    def _note_failure(self, position: int, result: Result) -> None:
        if position not in self._known_to_fail or not self._has_worked:
            self.streak.add(position)
        self._known_to_fail.add(position)
        self._failures[position] += 1
        count = self._failures[position]
        error = result.errors[position]
        is_final = isinstance(error, RpcError) and error.code == RpcError.INVALID_PARAMS
        if count <= self._retries and not is_final:
            self._again.append(Next([position], time.monotonic() + pause_before_retry(count)))
