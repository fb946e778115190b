"""Plays a recorded turn back. Only its kernel code is done again."""

from __future__ import annotations

from dataclasses import fields, replace
from typing import TYPE_CHECKING

from acp_notebook.capabilities.kernel import Event, record
from acp_notebook.client.journal.codec import Place, to_entry
from acp_notebook.client.journal.file import Record
from acp_notebook.client.journal.ledger import Key
from acp_notebook.client.prompting import Errand, Request, final_answer
from acp_notebook.client.turn import Turn
from acp_notebook.errors import JournalError
from acp_notebook.masking import secrets
from acp_notebook.shapes import as_dict, as_list, as_number, as_text, one_line
from acp_notebook.transcript.entries import Entry, Failure, Notice, ToolCall
from acp_notebook.transcript.turn import Usage

if TYPE_CHECKING:
    from acp_notebook.client.session import Session


class Replaying(Errand):
    def __init__(
        self, session: Session, turn: Turn, request: Request, key: Key, found: Record, place: Place
    ) -> None:
        """Raises ValueError if the recorded answer does not fit the schema that is asked for."""
        super().__init__(turn, request.timeout)
        self._session, self._request, self._key, self._record = session, request, key, found
        self._head, *self._lines, self._end = place.restored(found.lines)
        self._entries: list[Entry] = [to_entry(line) for line in self._lines]
        self._value = request.answer and request.answer.read(final_answer(self._entries))

    async def work(self) -> str:
        session, turn, workspace = self._session, self.turn, self._session._workspace
        async with session._busy:
            self._show()
            session._thread.replayed(self._record)
            interrupt = self._control.interrupt if self._request.main_thread else None
            workspace.begin(self._control.desk, self._request.policy, interrupt)
            try:
                ran = [
                    (as_number(how.get("order")) or 0, bool(how.get("ok")), entry)
                    for line, entry in zip(self._lines, self._entries, strict=True)
                    if isinstance(entry, ToolCall) and (how := as_dict(line.get("ran")))
                ]
                for _, succeeded, call in sorted(ran, key=lambda item: item[0]):
                    await self._run_again(call, succeeded)
            finally:
                workspace.end(cancelled=True)
        turn.elapsed, turn.value = as_number(self._end.get("seconds")), self._value
        return str(self._end["stop"])

    def _show(self) -> None:
        turn, head, usage = self.turn, self._head, as_dict(self._end.get("usage"))
        turn.replayed = head["date"][:10]
        turn.session_id = as_text(head.get("session"))
        turn.agent = as_text(head.get("by")) or turn.agent
        turn.title = as_text(self._end.get("title"))
        turn.attachments = [as_text(label) for label in as_list(head.get("labels"))]
        for field in fields(Usage):
            read = as_text if field.name == "currency" else as_number
            setattr(
                turn.usage, field.name, read(usage[field.name]) if field.name in usage else None
            )
        then, now = as_dict(self._record.head.get("attached")), self._key.attached
        if changed := sorted(name for name in then | now if then.get(name) != now.get(name)):
            turn.stale = True
            title = f"This replay is stale: {', '.join(changed)} changed since it was recorded."
            turn.add(Notice("warning", title, "Add --fresh to ask again."))
        for entry in self._entries:
            turn.add(entry)
        turn.set_state("replaying")

    async def _run_again(self, call: ToolCall, succeeded: bool) -> None:
        workspace, turn = self._session._workspace, self.turn
        if call.action is None or call.action.kind != "kernel":
            return
        denied = workspace.gate.policy.decide("kernel") == "deny"
        if denied or workspace.kernel.kernel is None:
            why = "--deny kernel" if denied else "no kernel is offered"
            call.status = "skipped"
            call.write(f"Not run again: {why}.")
            return turn.changed(call)

        def show(event: Event) -> None:
            record(call, event)
            turn.changed(call)

        status, call.status = call.status, "in_progress"
        action = replace(call.action, code=secrets.unmask(call.action.code))
        ok = await workspace.kernel.run(action, show)
        call.status = status if ok == succeeded else "completed" if ok else "failed"
        turn.changed(call)
        if succeeded and not ok:
            failures = [o.traceback for o in call.outputs if isinstance(o, Failure)]
            last = one_line(secrets.mask("".join(failures).rpartition("\n")[2]))
            raise JournalError(
                f"Code that worked when this turn was recorded has now failed: {last}. "
                "Run the cells that it depends on, or add --fresh to ask the agent again."
            )
