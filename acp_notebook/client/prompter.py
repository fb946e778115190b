"""The ways to prompt, which a session and an agent share."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from acp_notebook.capabilities.mainthread import on_main_thread
from acp_notebook.client import runtime
from acp_notebook.client.answers import Answer
from acp_notebook.client.attachments import Attachment, of_object
from acp_notebook.client.journal.choosing import errand_for
from acp_notebook.client.prompting import Prompting, Request
from acp_notebook.client.turn import Turn, refuse_inside_agent_code
from acp_notebook.errors import UsageError
from acp_notebook.masking import secrets
from acp_notebook.permissions.policy import Kinds, Policy

if TYPE_CHECKING:
    from acp_notebook.client.session import Session


class Options(TypedDict, total=False):
    allow: Kinds
    deny: Kinds
    timeout: float | None
    schema: Any
    context: bool
    fresh: bool


def seconds(timeout: float | None) -> float | None:
    if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout < 1e9):
        raise UsageError(f"A timeout is a number of seconds above 0, not {timeout!r}.")
    return timeout


class Prompter:
    @property
    def _session(self) -> Session:
        raise NotImplementedError

    def prompt(
        self, text: str, *attachments: Any, background: bool = False, **options: Unpack[Options]
    ) -> Turn:
        """Sends `text` with any variables, figures or paths, and returns the finished turn.

        `allow` and `deny` add to the policy for this turn. `timeout` is in seconds. `schema` is a
        type for `turn.value`. `context=True` also sends the cells run since the last turn.
        `fresh=True` asks again although the journal has an answer. With `background=True` the turn
        is returned at once, to be waited for later.
        """
        request = self._request(text, attachments, **options)
        return self._send(Turn(text), request, background=background)

    async def aprompt(self, text: str, *attachments: Any, **options: Unpack[Options]) -> Turn:
        """Like `prompt`, to be awaited. Turns of different sessions run side by side."""
        turn = Turn(text)
        self._starter(turn, self._request(text, attachments, **options))()
        return await turn._wait_async(turn._control.in_its_cell)

    def _send(self, turn: Turn, request: Request, *, background: bool) -> Turn:
        turn._control.background = background
        start = self._starter(turn, request)
        if background:
            start()
            return turn
        return turn._wait(start)

    def _request(
        self,
        text: str,
        attachments: tuple[Any, ...],
        *,
        allow: Kinds = (),
        deny: Kinds = (),
        timeout: float | None = None,
        schema: Any = None,
        context: bool = False,
        fresh: bool = False,
    ) -> Request:
        refuse_inside_agent_code()
        if not isinstance(text, str) or not text.strip():
            raise UsageError("The prompt is empty. Write what you want from the agent as text.")
        session = self._session
        kernel = session.agent._host.kernel
        variables = kernel.variables() if kernel else {}
        secrets.refresh(variables)
        request = Request(
            text,
            [of_object(item, number, variables) for number, item in enumerate(attachments, 1)],
            policy=Policy.of(allow, deny),
            timeout=seconds(timeout),
            answer=None if schema is None else Answer(schema),
            fresh=fresh,
            main_thread=on_main_thread(),
        )
        # Anything after a slash command would be read as its argument.
        word = text.split()[0]
        is_command = any(word == f"/{command.get('name')}" for command in session.commands)
        if kernel and context and session.agent._launch.kernel and not is_command:
            cells, label, request.context_mark = kernel.recent_cells(session._context_mark)
            if cells:
                request.context = Attachment(label, "notebook://recent-cells", cells)
        return request

    def _starter(self, turn: Turn, request: Request) -> Callable[[], None]:
        session = self._session
        if session.agent._ledger:
            errand = errand_for(session, turn, request, session.agent._ledger)
        else:
            session.agent._require_usable()
            errand = Prompting(session, turn, request)
        turn.agent, turn.cwd = session.agent.title, session.agent._launch.roots.named[0]
        show = session.agent._host.watch(turn, turn._control)

        async def run() -> None:
            show()
            await errand.run()

        def start() -> None:
            session._running.add(turn)
            turn._control.future.add_done_callback(lambda _: session._running.discard(turn))
            runtime.submit(run())

        runtime.loop()
        return start
