"""Runs one turn: sends the prompt, and sees it to its end however it is stopped."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from acp_notebook.client import runtime
from acp_notebook.client.answers import Answer
from acp_notebook.client.attachments import Attachment
from acp_notebook.client.connection import Connection
from acp_notebook.client.turn import Turn
from acp_notebook.errors import AcpError, AgentTimeout, SchemaError, TurnStopped
from acp_notebook.permissions.policy import Policy
from acp_notebook.shapes import Json, as_dict, as_number, as_text, dig
from acp_notebook.transcript.entries import Entry, Notice
from acp_notebook.transcript.turn import answer_text

if TYPE_CHECKING:
    from acp_notebook.client.session import Session

CANCEL_GRACE = 4.0
_ASKED_AGAIN = "The answer does not fit the schema."


def final_answer(entries: list[Entry]) -> str:
    """The text after the repair attempt, if there was one. Journals hold its notice's title."""
    marks = [i for i, e in enumerate(entries) if isinstance(e, Notice) and e.title == _ASKED_AGAIN]
    return answer_text(entries[max(marks, default=0) :])


@dataclass
class Request:
    """A prompt, ready to send. It is put together on the caller's thread."""

    text: str
    attachments: list[Attachment] = field(default_factory=list)
    context: Attachment | None = None
    context_mark: int | None = None
    earlier: Attachment | None = None
    """Turns that were replayed, and that the agent has yet to hear of."""
    notices: list[Notice] = field(default_factory=list)
    policy: Policy = field(default_factory=Policy)
    timeout: float | None = None
    answer: Answer | None = None
    fresh: bool = False
    main_thread: bool = True

    def blocks(self, hello: Json, *, local: bool) -> tuple[list[Json], list[str]]:
        """The content for the agent that said `hello`, and a label for each attachment."""
        accepts = as_dict(dig(hello, "agentCapabilities", "promptCapabilities"))
        blocks, labels = [{"type": "text", "text": self.text}], []
        for attachment in filter(None, [*self.attachments, self.context, self.earlier]):
            more, label = attachment.blocks(accepts, local=local)
            blocks += more
            labels.append(label)
        if self.answer:
            blocks.append({"type": "text", "text": self.answer.instruction})
        return blocks, labels


class Errand:
    """Something shown as a turn, which Stop, an interrupt or a timeout can end."""

    def __init__(self, turn: Turn, timeout: float | None) -> None:
        self.turn, self._control, self._timeout = turn, turn._control, timeout
        self.reason = "error"
        """The stop reason. Work that fails after the agent has finished sets it first."""

    async def work(self) -> str:
        """Returns the stop reason."""
        raise NotImplementedError

    async def wind_down(self, work: asyncio.Task[str]) -> None:
        """Gives the work its chance to stop before it is cancelled."""

    async def run(self) -> None:
        turn, control = self.turn, self._control
        work = asyncio.create_task(self.work())
        stopping = asyncio.create_task(control.stopping.wait())
        try:
            first = asyncio.FIRST_COMPLETED
            await asyncio.wait([work, stopping], timeout=self._timeout, return_when=first)
            if not work.done():
                control.stop_now("timeout")
                turn.set_state("stopping")
                await self.wind_down(work)
                work.cancel()
                await asyncio.wait([work])
            self.reason = "cancelled" if work.cancelled() else work.result()
        except Exception as error:
            turn.error = error
        finally:
            stopping.cancel()
            turn.error = turn.error or self._stop_error()
            if isinstance(turn.error, AcpError | KeyboardInterrupt):
                turn.error.turn = turn  # type: ignore[union-attr]
            if turn.error and control.background:  # No cell is waiting to show it.
                turn.add(Notice("error", str(turn.error)))
            control.desk.withdraw()
            for _ in range(3):  # Withdrawn questions record their outcome before the last drawing.
                await asyncio.sleep(0)
            turn.finish(self.reason)

    def _stop_error(self) -> BaseException | None:
        kept = "The output so far and the conversation are kept."
        match self._control.why:
            case "button":
                return TurnStopped(f"You stopped the turn. {kept}")
            case "interrupt":
                return runtime.interrupted(f"The turn was cancelled. {kept}")
            case "timeout":
                late = f"The turn was cancelled after {self._timeout:g} s."
                return AgentTimeout(f"{late} {kept} To wait longer, raise --timeout.")
        return None


class Prompting(Errand):
    def __init__(self, session: Session, turn: Turn, request: Request) -> None:
        super().__init__(turn, request.timeout)
        self._session, self._request = session, request
        self._workspace = session._workspace
        self._connection: Connection | None = None
        """Set once the prompt has gone out."""

    async def work(self) -> str:
        session, turn, request = self._session, self.turn, self._request
        if session._busy.locked():
            turn.set_state("queued")
        async with session._busy:
            connection = await self._open()
            turn.session_id, turn.agent = session.id, connection.title or turn.agent
            turn.sent, turn.attachments = request.blocks(
                connection.hello, local=connection.local_files
            )
            self._workspace.conversation.begin(turn)
            for notice in request.notices:
                turn.add(notice)
            on_interrupt = self._control.interrupt if request.main_thread else None
            desk, front = self._control.desk, self._control.front
            self._workspace.begin(desk, request.policy, on_interrupt, front)
            turn.set_state("working")
            try:
                return await self._converse(connection)
            finally:
                self._workspace.end(cancelled=bool(self._control.why))

    async def _open(self) -> Connection:
        return await self._session._ready(self.turn.set_state)

    async def _converse(self, connection: Connection) -> str:
        turn, answer = self.turn, self._request.answer
        reason = await self._exchange(connection, turn.sent)
        for last_try in (False, True):
            if answer is None or self._control.why:
                break
            try:
                turn.value = answer.read(final_answer(turn.entries))
                break
            except ValueError as problem:
                if last_try or reason != "end_turn":
                    self.reason = reason
                    raise SchemaError(
                        f"The answer does not fit the schema: {problem} Its text is kept in the "
                        "turn. Reword the prompt, or loosen the schema."
                    ) from None
                note = Notice("info", _ASKED_AGAIN, f"{problem} Asked again.")
                self._workspace.conversation.add(note)
                turn.sent = [{"type": "text", "text": answer.repair(str(problem))}]
                reason = await self._exchange(connection, turn.sent)
        return reason

    async def _exchange(self, connection: Connection, blocks: list[Json]) -> str:
        session, self._connection = self._session, connection
        session._has_history = True
        session._thread.prompts += 1
        result = await connection.request(
            "session/prompt", {"sessionId": session.id, "prompt": blocks}, None
        )
        if self._request.context_mark is not None:
            session._context_mark = max(session._context_mark, self._request.context_mark)
        for side in ("input", "output", "total"):
            if (count := as_number(dig(result, "usage", f"{side}Tokens"))) is not None:
                name = f"{side}_tokens"
                setattr(self.turn.usage, name, (getattr(self.turn.usage, name) or 0) + count)
        return as_text(result.get("stopReason")) or "unknown"

    async def wind_down(self, work: asyncio.Task[str]) -> None:
        if self._connection is None:
            return
        self._connection.peer.notify("session/cancel", {"sessionId": self._session.id})
        self._control.desk.withdraw()
        self._workspace.kernel.close()
        killing = asyncio.create_task(self._workspace.terminals.stop_turn())
        giving_up = asyncio.create_task(self._control.giving_up.wait())
        first = asyncio.FIRST_COMPLETED
        await asyncio.wait([work, giving_up], timeout=CANCEL_GRACE, return_when=first)
        if not work.done():
            advice = 'It may still be working. "%acp restart" ends it for certain.'
            self.turn.add(Notice("warning", "The agent did not confirm the cancel.", advice))
        giving_up.cancel()
        await killing
