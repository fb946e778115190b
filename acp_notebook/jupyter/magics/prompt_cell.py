"""What `%%prompt` does."""

from __future__ import annotations

import math
from argparse import Namespace
from typing import Any

from acp_notebook.batches.own_tools import warnings_about_tools
from acp_notebook.batches.plan import Plan
from acp_notebook.client.mapping import run_batch
from acp_notebook.client.prompt_cells import plan_cell, prepare_cell, preview
from acp_notebook.client.sending import Recipient
from acp_notebook.client.turn import Turn
from acp_notebook.engine.prompt_request import Request
from acp_notebook.errors import UsageError
from acp_notebook.jupyter.magics.arguments import prompt_parser
from acp_notebook.jupyter.magics.cell_mentions import mentioned_cells
from acp_notebook.jupyter.state import State
from acp_notebook.prompts.mentions import cell_ids_in
from acp_notebook.shapes import clip, counted, pretty
from acp_notebook.views.cards import Card

SHOWN_PROMPTS = 3
_ONLY_WITH_EACH = ("sample", "concurrency", "batch_size", "retries")


def _evaluated(state: State, flag: str, expression: str | None, what: str) -> Any:
    try:
        return None if expression is None else state.shell.ev(expression)
    except Exception as error:
        raise UsageError(
            f"{flag} {expression} failed: {error}. Define the {what} in an earlier cell."
        ) from None


def _dry_run_of_rows(recipient: Recipient, plan: Plan) -> Card:
    count = len(plan.positions)
    rows = [plan.template.fill(position) for position in plan.positions[:SHOWN_PROMPTS]]
    shown = (f"Row {plan.rows.name_of(row.position)}:\n{clip(row.prompt, 2000)}" for row in rows)
    text = "\n\n".join(shown)
    prompts = counted(math.ceil(count / plan.job.batch_size), "prompt")
    card = Card(
        f"Dry run: nothing was sent. {counted(count, 'row')} would take {prompts}.", text=text
    )
    card.notes.append("Rows that have an answer from an earlier run would not be sent.")
    if plan.job.attachments:
        labels = ", ".join(each.label for each in plan.job.attachments)
        card.notes.append(f"Attached to each: {labels}")
    card.warnings.extend([*plan.warnings, *warnings_about_tools(recipient.session, plan.job)])
    return card


def _run_for_each(state: State, recipient: Recipient, text: str, options: Namespace) -> None:
    if options.background or options.quiet:
        raise UsageError("--each shows its progress, so it takes neither --background nor --quiet.")
    if cell_ids := cell_ids_in(text):
        raise UsageError(
            f"--each cannot attach a cell. Remove @cell:{cell_ids[0]}, and mention a variable or "
            "a file that holds what the rows need."
        )
    names = (*_ONLY_WITH_EACH, "allow", "deny", "timeout", "fresh", "model", "max_cost")
    given = {name: value for name in names if (value := getattr(options, name)) is not None}
    rows = _evaluated(state, "--each", options.each, "rows")
    schema = _evaluated(state, "--schema", options.schema, "type")
    variables = state.host.executor.mentionable()
    plan = plan_cell(
        recipient.session, text, variables, rows, options.output, schema=schema, **given
    )
    if options.dry_run:
        state.show(_dry_run_of_rows(recipient, plan))
        return
    state.freeze_selectors()
    run_batch(recipient, plan, alone=True)


def _dry_run(recipient: Recipient, request: Request) -> Card:
    blocks, labels = preview(recipient.session, request)
    for block in blocks:
        if "data" in block:
            block["data"] = f"<{len(block['data']):,} characters of base64>"
    card = Card("Dry run: nothing was sent. This would be the prompt.", text=pretty(blocks))
    if labels:
        card.notes.append(f"Attached: {', '.join(labels)}")
    card.warnings.extend(notice.title for notice in request.notices)
    return card


def run(state: State, line: str, cell: str) -> None:
    options = prompt_parser().read(line, state.shell.user_ns)
    options.fresh = options.fresh or state.host.asks_again()
    name = options.output
    text = cell.removesuffix("\n").removesuffix("\r")
    if not text.strip():
        raise UsageError("The prompt is empty. Write it on the lines below %%prompt.")
    recipient = state.agent(options.agent).recipient
    if options.each:
        return _run_for_each(state, recipient, text, options)
    if any(getattr(options, name) is not None for name in _ONLY_WITH_EACH):
        raise UsageError("--sample, --concurrency, --batch-size and --retries need --each ROWS.")
    cell_ids = [] if state.host.saved_answers else cell_ids_in(text)
    request = prepare_cell(
        recipient.session,
        text,
        state.host.executor.mentionable,
        mentioned_cells(state.host.front_end(), cell_ids) if cell_ids else [],
        is_stored=bool(name),
        allow=options.allow,
        deny=options.deny,
        timeout=options.timeout,
        schema=_evaluated(state, "--schema", options.schema, "type"),
        context=not (options.no_context or cell_ids),  # Its last error may be another cell's.
        fresh=options.fresh,
        model=options.model,
        max_cost=options.max_cost,
        quiet=options.quiet,
    )
    if options.dry_run:
        state.show(_dry_run(recipient, request))
        return
    state.freeze_selectors()
    turns: list[Turn] = []
    try:
        recipient.send(request, background=options.background, alone=True, on_start=turns.append)
    finally:  # Stored only now, so that the agent's code and its checkpoints never meet it.
        if name and turns:
            state.shell.user_ns[name] = turns[-1]
