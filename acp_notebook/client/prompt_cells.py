"""Prepares the text of a cell as a prompt, with the values and files that it mentions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

from acp_notebook.batches.batch import DEFAULT_VARIABLE
from acp_notebook.batches.plan import Plan
from acp_notebook.client.actions import Options
from acp_notebook.client.mapping import plan_batch
from acp_notebook.engine.prompt_request import Mentions, Request, denied_paths, prepare
from acp_notebook.engine.session import SessionState
from acp_notebook.prompts.attachments import Attachment
from acp_notebook.prompts.mentions import mentioned
from acp_notebook.protocol.v1.capabilities import ALL_PROMPT_CONTENT
from acp_notebook.shapes import Json
from acp_notebook.threads import event_loop
from acp_notebook.transcript.entries import Notice
from acp_notebook.transcript.states import Severity


def prepare_cell(
    session: SessionState,
    text: str,
    variables: Callable[[], Mapping[str, Any]],
    cells: Sequence[Attachment],
    *,
    is_stored: bool,
    **options: Unpack[Options],
) -> Request:
    """Returns the request. `is_stored` says that a variable gets the turn."""
    request = prepare(session, text, (), **options)
    is_denied = denied_paths(session, request.policy)

    def read_mentions() -> Mentions:
        attachments, warnings = mentioned(text, variables(), session.launch.local_folder, is_denied)
        return [*attachments, *cells], [Notice(Severity.WARNING, each) for each in warnings]

    return replace(
        request,
        read_mentions=read_mentions,
        is_prompt_cell=True,
        goes_to_a_program=is_stored or request.answer is not None,
    ).with_mentions_read_again()


def plan_cell(
    session: SessionState,
    text: str,
    variables: Mapping[str, Any],
    rows: Any,
    output: str | None,
    **options: Any,
) -> Plan:
    """Returns the batch for a cell that is asked once for each row. `output` is its -o."""
    plan = plan_batch(session, text, rows, **options)
    is_denied = denied_paths(session, plan.job.policy)
    attachments, warnings = mentioned(text, variables, session.launch.local_folder, is_denied)
    job = replace(plan.job, attachments=attachments)
    job.require_readable(attachments)
    return replace(plan, job=job, warnings=warnings, variable=output or DEFAULT_VARIABLE)


def preview(session: SessionState, request: Request) -> tuple[list[Json], list[str]]:
    """Returns the content that would be sent, and a label for each attachment."""
    if session.is_dormant:  # The agent is not started for this, so it is taken to accept anything.
        accepts = ALL_PROMPT_CONTENT
    else:
        accepts = event_loop.block(session.connector.connect).hello.prompt_content
    reaches = session.reaches_kernel(
        request.policy, is_attended=session.connector.host.is_attended()
    )
    return request.blocks(accepts, local=session.launch.roots.local, reaches_kernel=reaches)
