"""Starts a prepared prompt as a turn, under the agent's journal if it has one."""

from __future__ import annotations

from collections.abc import Callable

from acp_notebook.engine.prompt_request import Request
from acp_notebook.engine.prompting import Prompting
from acp_notebook.engine.runner import TurnRunner
from acp_notebook.engine.session import SessionState
from acp_notebook.engine.turn import RunningTurn, give_warning, wait_for, wait_for_async
from acp_notebook.replay.journal import journal_of
from acp_notebook.replay.runner import JournalRunner
from acp_notebook.threads import event_loop


def _runner(session: SessionState, turn: RunningTurn, request: Request) -> TurnRunner:
    if journal := journal_of(session.connector):
        return JournalRunner(session, turn, request, journal)
    session.connector.require_usable()
    return Prompting(session, turn, request)


def _set_up(session: SessionState, turn: RunningTurn, request: Request) -> Callable[[], None]:
    turn.control.quiet = request.quiet
    turn.control.takes_text = True
    return starter(session, _runner(session, turn, request))


def starter(session: SessionState, runner: TurnRunner) -> Callable[[], None]:
    """Does what must be done on the caller's thread. Returns the function that starts the turn."""
    turn = runner.turn
    turn.agent = session.connector.title
    turn.cwd = session.launch.roots.named[0]
    show = session.connector.host.watch(turn, turn.control)

    async def run() -> None:
        turn.start_view(show)
        await runner.run()
        if turn.control.background:  # It may never be waited for.
            give_warning(turn)

    def start() -> None:
        session.track(turn)
        event_loop.submit(run())

    event_loop.loop()  # An interrupt can only be passed on once the loop exists.
    return start


def send(session: SessionState, turn: RunningTurn, request: Request, *, background: bool) -> None:
    """Starts the turn, and waits for its end unless it runs in the background."""
    turn.control.background = background
    start = _set_up(session, turn, request)
    if background:
        start()
    else:
        wait_for(turn, start)


async def send_async(session: SessionState, turn: RunningTurn, request: Request) -> None:
    """Starts the turn, and waits for its end on the caller's own event loop."""
    start = _set_up(session, turn, request)
    start()
    await wait_for_async(turn, turn.control.in_its_cell)
