"""What `%%prompt` does."""

from __future__ import annotations

import math
from argparse import Namespace
from typing import Any

from acp_notebook.batches.runner import Plan
from acp_notebook.client.mapping import plan_batch, run_batch
from acp_notebook.client.sending import send
from acp_notebook.client.turn import Turn
from acp_notebook.engine.prompt_request import Request, denied_paths, prepare
from acp_notebook.engine.session import SessionState
from acp_notebook.errors import UsageError
from acp_notebook.jupyter.magics.arguments import prompt_parser
from acp_notebook.jupyter.magics.cell_mentions import mentioned_cells
from acp_notebook.jupyter.state import State
from acp_notebook.prompts.mentions import cell_ids_in, mentioned
from acp_notebook.protocol.v1.capabilities import ALL_PROMPT_CONTENT
from acp_notebook.shapes import clip, counted, pretty
from acp_notebook.threads import event_loop
from acp_notebook.transcript.entries import Notice
from acp_notebook.transcript.states import Severity
from acp_notebook.views.cards import Card

SHOWN_PROMPTS = 3
_ONLY_WITH_EACH = ("concurrency", "batch_size", "retries")


def _evaluated(state: State, flag: str, expression: str | None, what: str) -> Any:
    try:
        return None if expression is None else state.shell.ev(expression)
    except Exception as error:
        raise UsageError(
            f"{flag} {expression} failed: {error}. Define the {what} in an earlier cell."
        ) from None


def _dry_run_of_rows(plan: Plan) -> Card:
    count = len(plan.batch)
    rows = [plan.template.fill(position) for position in range(min(count, SHOWN_PROMPTS))]
    text = "\n\n".join(f"Row {row.position}:\n{clip(row.prompt, 2000)}" for row in rows)
    prompts = counted(math.ceil(count / plan.job.batch_size), "prompt")
    card = Card(
        f"Dry run: nothing was sent. {counted(count, 'row')} would take {prompts}.", text=text
    )
    if plan.job.attachments:
        labels = ", ".join(each.label for each in plan.job.attachments)
        card.notes.append(f"Attached to each: {labels}")
    card.warnings += plan.warnings
    return card


def _run_for_each(state: State, session: SessionState, text: str, options: Namespace) -> None:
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
    plan = plan_batch(session, text, rows, schema=schema, **given)
    variables = state.host.executor.mentionable()
    folder = session.launch.local_folder
    is_denied = denied_paths(session, plan.job.policy)
    plan.job.attachments, plan.warnings = mentioned(text, variables, folder, is_denied)
    if options.dry_run:
        state.host.display()(_dry_run_of_rows(plan).bundle(), True)
        return
    state.freeze_selectors()
    # Stored first, so that it holds the finished rows however the batch ends.
    state.shell.user_ns[options.output or "_batch"] = plan.batch
    run_batch(session, plan, alone=True)


def _dry_run(session: SessionState, request: Request) -> Card:
    if session.is_dormant:  # The agent is not started for this, so it is taken to accept anything.
        accepts = ALL_PROMPT_CONTENT
    else:
        accepts = event_loop.block(session.connector.connect).hello.prompt_content
    blocks, labels = request.blocks(accepts, local=session.launch.roots.local)
    for block in blocks:
        if "data" in block:
            block["data"] = f"<{len(block['data']):,} characters of base64>"
    card = Card("Dry run: nothing was sent. This would be the prompt.", text=pretty(blocks))
    if labels:
        card.notes.append(f"Attached: {', '.join(labels)}")
    card.warnings += [notice.title for notice in request.notices]
    return card


def run(state: State, line: str, cell: str) -> None:
    options = prompt_parser().read(line, state.shell.user_ns)
    name = options.output
    text = cell.removesuffix("\n").removesuffix("\r")
    if not text.strip():
        raise UsageError("The prompt is empty. Write it on the lines below %%prompt.")
    session = state.agent(options.agent).engine.current
    if options.each:
        return _run_for_each(state, session, text, options)
    if any(getattr(options, name) is not None for name in _ONLY_WITH_EACH):
        raise UsageError("--concurrency, --batch-size and --retries need --each ROWS.")
    request = prepare(
        session,
        text,
        (),
        allow=options.allow,
        deny=options.deny,
        timeout=options.timeout,
        schema=_evaluated(state, "--schema", options.schema, "type"),
        context=not options.no_context,
        fresh=options.fresh,
        model=options.model,
        max_cost=options.max_cost,
        quiet=options.quiet,
    )
    variables = state.host.executor.mentionable()
    folder = session.launch.local_folder
    is_denied = denied_paths(session, request.policy)
    request.attachments, warnings = mentioned(text, variables, folder, is_denied)
    if (cell_ids := cell_ids_in(text)) and not state.host.saved_answers:
        request.attachments += mentioned_cells(state.host.front_end(), cell_ids)
        request.context = None  # Its last error may be another cell's.
        request.context_mark = None
    request.notices = [Notice(Severity.WARNING, warning) for warning in warnings]
    request.is_prompt_cell = True
    request.goes_to_a_program = bool(name)
    if options.dry_run:
        state.host.display()(_dry_run(session, request).bundle(), True)
        return
    state.freeze_selectors()
    turn = Turn(text)
    turn.control.alone = True
    try:
        send(session, turn, request, background=options.background)
    finally:
        has_begun = turn.done or turn in session.running
        if name and has_begun:
            state.shell.user_ns[name] = turn
