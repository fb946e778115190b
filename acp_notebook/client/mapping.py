"""Checks what `map` is given, and starts its batch."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from typing import Any, TypedDict

from acp_notebook import limits
from acp_notebook.batches.batch import Batch
from acp_notebook.batches.job import Job, policy_of_rows
from acp_notebook.batches.plan import Plan
from acp_notebook.batches.rows import Rows
from acp_notebook.batches.template import Template
from acp_notebook.client.sending import Recipient
from acp_notebook.client.turn import Turn, named_in_errors
from acp_notebook.engine.options import TurnOptions
from acp_notebook.engine.prompt_request import denied_paths, prepare
from acp_notebook.engine.session import SessionState
from acp_notebook.engine.turn import RunningTurn, wait_for, wait_for_async
from acp_notebook.errors import UsageError
from acp_notebook.permissions.policy import Kinds


class MapOptions(TypedDict, total=False):
    """The keywords of `map` and `amap`."""

    schema: Any
    sample: int | None
    concurrency: int | None
    retries: int
    max_cost: float | None
    batch_size: int
    executor: Executor | None
    model: str | None
    allow: Kinds
    deny: Kinds
    timeout: float | None
    fresh: bool


def _count(name: str, value: object, least: int, most: int) -> int:
    if type(value) is not int or not least <= value <= most:
        raise UsageError(f"{name} is a whole number from {least} to {most:,}, not {value!r}.")
    return value


def plan_batch(
    session: SessionState,
    template: str,
    rows: Any,
    *,
    sample: int | None = None,
    concurrency: int | None = None,
    retries: int = 2,
    batch_size: int = 1,
    executor: Executor | None = None,
    **options: Any,
) -> Plan:
    """Checks the options, which include a prompt's, and returns the batch's plan."""
    request = prepare(session, template, (), **options)
    if executor is not None and not hasattr(executor, "shutdown"):
        raise UsageError("executor must be a concurrent.futures.Executor.")
    if hasattr(executor, "get_executor"):
        raise UsageError("With Dask, pass executor=client.get_executor().")
    if concurrency is None:
        concurrency = session.preset.lanes
    choices = session.choices.copy()
    choices.insist()  # Otherwise a row could be answered by another model.
    if request.model:
        choices.defer("model", request.model)
    job = Job(
        template,
        options.get("schema"),
        policy_of_rows(request.policy, session.owner.policy),
        choices,
        _count("concurrency", concurrency, 1, limits.LANES),
        _count("retries", retries, 0, 100),
        _count("batch_size", batch_size, 1, 1000),
        request.timeout or limits.ROW_SECONDS,
    )
    table = Rows(rows)
    filler = Template(template, table, denied_paths(session, request.policy))
    batch = Batch(table, list(filler.columns), job.fields)
    positions: Sequence[int] = range(len(table))
    if sample is not None:
        positions = table.sample(_count("sample", sample, 1, 10**9))
    return Plan(job, table, filler, batch, positions, request.max_cost, executor, request.fresh)


@contextlib.contextmanager
def _as_a_turn(
    recipient: Recipient, plan: Plan, *, alone: bool = False
) -> Iterator[tuple[RunningTurn, Callable[[], None]]]:
    """Gives the batch's turn and the function that starts it. Any error gets the `batch`."""
    from acp_notebook.batches.runner import BatchRunner  # Connecting need not wait for it.

    session = recipient.session
    is_recorded = recipient.journal_for(is_prompt_cell=alone) is not None
    turn = session.new_turn(plan.job.template, TurnOptions(alone=alone, is_a_batch=True))
    try:
        with named_in_errors(Turn(turn)):
            runner = BatchRunner(session, turn, plan, recipient.journal, is_recorded=is_recorded)
            yield turn, session.starter(runner)
    except BaseException as error:
        vars(error)["batch"] = plan.batch
        raise


def run_batch(recipient: Recipient, plan: Plan, *, alone: bool = False) -> Batch:
    """`alone` says that it is all that its cell shows."""
    with _as_a_turn(recipient, plan, alone=alone) as (turn, start):
        wait_for(turn, start)
    return plan.batch


async def run_batch_async(recipient: Recipient, plan: Plan) -> Batch:
    with _as_a_turn(recipient, plan) as (turn, start):
        start()
        await wait_for_async(turn, turn.view.in_its_cell)
    return plan.batch
