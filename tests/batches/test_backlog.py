"""Whatever comes back, and in whatever order, no row is lost, doubled or asked for ever."""

import random
from collections import Counter

import pytest

from acp_notebook import AcpError
from acp_notebook.batches.backlog import Backlog
from acp_notebook.batches.job import Result


@pytest.mark.parametrize("seed", range(10))
def test_every_row_is_answered_once_or_uses_up_its_retries(seed):
    draw = random.Random(seed)
    for _ in range(50):
        rows = range(draw.randint(1, 80))
        bad = set(draw.sample(rows, int(len(rows) * draw.choice([0, 0.1, 0.5, 1]))))
        before = {row for row in rows if draw.random() < 0.2}
        size, retries, lanes = draw.choice([1, 7]), draw.randint(0, 2), draw.choice([1, 16])
        backlog = Backlog(rows, before, size=size, retries=retries, has_worked=False)
        out, answered, failures = [], [], Counter()
        while not backlog.is_hopeless:
            while len(out) < lanes and (taken := backlog.take()):
                out.append(list(taken.positions))
            if not out:
                assert sorted(answered) == sorted(set(rows) - bad)
                assert failures == dict.fromkeys(bad, retries + 1)
                break
            result = Result(group := out.pop(draw.randrange(len(out))))
            if draw.random() < 0.1:
                pass  # It was called off, as when a worker has no money left.
            elif bad & set(group):
                result.errors = dict.fromkeys(group, AcpError("bad"))
                failures.update(group if len(group) == 1 else ())
            else:
                result.answers = dict.fromkeys(group, "ok")
                answered += group
            backlog.settle(result)
        assert len(answered) == len(set(answered))
        assert not backlog.is_hopeless or len(bad) >= 5
