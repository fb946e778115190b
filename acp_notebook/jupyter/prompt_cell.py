"""What `%%prompt` does."""

from __future__ import annotations

from typing import Any

from acp_notebook.client import runtime
from acp_notebook.client.agent import Agent
from acp_notebook.client.mentions import mentioned
from acp_notebook.client.prompting import Request
from acp_notebook.client.turn import Turn
from acp_notebook.errors import UsageError
from acp_notebook.jupyter.arguments import prompt_parser, quote_schema
from acp_notebook.jupyter.state import State
from acp_notebook.shapes import pretty
from acp_notebook.transcript.entries import Notice
from acp_notebook.views.cards import Card

_CONTENT = ("image", "audio", "embeddedContext")


def _schema(state: State, expression: str | None) -> Any:
    try:
        return None if expression is None else state.shell.ev(expression)
    except Exception as error:
        raise UsageError(
            f"--schema {expression} failed: {error}. Define the type in an earlier cell."
        ) from None


def _dry_run(agent: Agent, request: Request) -> Card:
    if agent.session._dormant:  # It is not started for this, so it is taken to accept anything.
        hello = {"agentCapabilities": {"promptCapabilities": dict.fromkeys(_CONTENT, True)}}
    else:
        hello = runtime.block(agent._connected).hello
    blocks, labels = request.blocks(hello, local=agent._launch.roots.local)
    for block in blocks:
        if "data" in block:
            block["data"] = f"<{len(block['data']):,} characters of base64>"
    notes = [f"Attached: {', '.join(labels)}"] * bool(labels)
    title = "Dry run: nothing was sent. This would be the prompt."
    return Card(
        title, text=pretty(blocks), notes=notes, warnings=[n.title for n in request.notices]
    )


def run(state: State, line: str, cell: str) -> None:
    options = prompt_parser().read(quote_schema(state.shell.var_expand(line)))
    name, text = options.output, cell.removesuffix("\n").removesuffix("\r")
    if not text.strip():
        raise UsageError("The prompt is empty. Write it on the lines below %%prompt.")
    agent = state.agent(options.agent)
    request = agent._request(
        text,
        (),
        allow=options.allow,
        deny=options.deny,
        timeout=options.timeout,
        schema=_schema(state, options.schema),
        context=not options.no_context,
        fresh=options.fresh,
    )
    assert state.host.kernel
    variables, folder = state.host.kernel.variables(), agent._launch.local_folder
    request.attachments, warnings = mentioned(text, variables, folder)
    request.notices = [Notice("warning", warning) for warning in warnings]
    if options.dry_run:
        return state.host.display()(_dry_run(agent, request).bundle(), True)
    state.freeze_selectors()
    turn = Turn(text)
    turn._control.alone = True
    try:
        agent._send(turn, request, background=options.background)
    finally:
        if name and (turn.done or turn.listeners or options.background):  # It did begin.
            state.shell.user_ns[name] = turn
