"""A live turn under a journal: brings the agent up to date first, and records the turn after."""

from __future__ import annotations

import asyncio
import time
import uuid
from dataclasses import asdict
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from acp_notebook.client.attachments import Attachment
from acp_notebook.client.connection import Connection
from acp_notebook.client.journal.codec import Place, filled, to_lines
from acp_notebook.client.journal.file import Record
from acp_notebook.client.journal.ledger import Key, Ledger
from acp_notebook.client.prompting import Prompting, Request
from acp_notebook.client.turn import Turn
from acp_notebook.errors import AuthRequired, RpcError, Unsupported
from acp_notebook.shapes import Json, as_dict, as_dicts, as_text, clip
from acp_notebook.transcript.entries import Notice

if TYPE_CHECKING:
    from acp_notebook.client.session import Session

TRANSCRIPT_LIMIT = 100_000
_PREFACE = (
    "This conversation began earlier, and this is what was said. Its kernel code has been run "
    "again, but its commands and edits have not. Do not repeat the work. Answer the new prompt."
)


def _retold(lines: list[Json]) -> str:
    parts = [f"## User\n{lines[0]['prompt']}", "## You"]
    for line in lines:
        if line.get("message") == "agent" and not line.get("source"):
            parts.append(clip(line["text"], 20_000))
        elif "tool" in line:
            action = as_dict(line.get("action"))
            outcomes = [as_text(item.get("outcome")) for item in as_dicts(line.get("decisions"))]
            status = "rejected" if "rejected" in outcomes else line.get("status")
            title, code = action.get("title") or line["tool"], as_text(action.get("code"))
            parts.append(f"[{title}: {status}]\n{clip(code, 10_000)}".strip())
    return "\n".join(parts)


class Recording(Prompting):
    def __init__(
        self,
        session: Session,
        turn: Turn,
        request: Request,
        key: Key,
        ledger: Ledger,
        place: Place,
        replacing: str,
    ) -> None:
        super().__init__(session, turn, request)
        self._key, self._ledger, self._place, self._replacing = key, ledger, place, replacing
        self._thread = session._thread

    async def _open(self) -> Connection:
        session, thread, notices = self._session, self._thread, self._request.notices
        thread.untold = [record for record in thread.untold if record.id != self._replacing]
        opening, how = session._connection is None, ""
        connection = await session.agent._connected(self.turn.set_state)
        if opening and thread.untold:
            how = await self._continue_recorded(connection)
        connection = await super()._open()
        if opening:  # There was no connection card to show these.
            notices += [Notice("warning", w) for w in (*connection.warnings, *session.warnings)]
        if how:
            notices.append(Notice("info", f"The agent has the conversation so far: {how}."))
        elif thread.untold:
            turns = (_retold(self._place.restored(record.lines)) for record in thread.untold)
            text = f"{_PREFACE}\n\n{clip(chr(10).join(turns), TRANSCRIPT_LIMIT)}"
            self._request.earlier = Attachment("earlier turns", "notebook://earlier-turns", text)
            notices.append(Notice("info", "The agent got the conversation so far as a transcript."))
        return connection

    def _recorded_session(self, connection: Connection) -> Record | None:
        """The last replayed turn, if its session held exactly the turns that were replayed."""
        records = self._thread.untold
        ids = ["", *(record.id for record in records)]
        if any(r.head.get("after", "") != id for r, id in zip(records, ids, strict=False)):
            return None
        head = records[-1].head
        others = (r.head for r in self._ledger.file.records if r.id not in ids)
        went_on = any(other.get("session") == head.get("session") for other in others)
        return None if went_on or head.get("by") != self._title(connection) else records[-1]

    def _title(self, connection: Connection) -> str:
        return connection.title or self._session.agent.name

    async def _continue_recorded(self, connection: Connection) -> str:
        """Opens the recorded session if the agent still has it as it was, and says how."""
        session, thread = self._session, self._thread
        last = self._recorded_session(connection)
        # Only a load shows whether the session went on, in a turn that was never recorded.
        if last is None or not connection.offers("loadSession"):
            return ""
        id, how = as_text(last.head.get("session")), "the recorded session was resumed"
        if id in connection.routes:
            return ""
        try:
            await session._attach(connection, "session/load", id)
            asked = [turn.prompt for turn in session.history]
            prompt = self._place.restored(last.head["prompt"])
            if len(asked) != last.head.get("prompts") or not any(prompt in a for a in asked[-2:]):
                await session._detach()
                return ""
            if connection.offers("sessionCapabilities", "fork"):
                session._chosen = {k: s.value for k, s in session.config.items()} | session._chosen
                await session._detach()
                await session._attach(connection, "session/fork", id)
                how = "the recorded session was forked"
        except AuthRequired:
            raise
        except (RpcError, Unsupported):
            return ""
        thread.told, thread.untold, thread.prompts = thread.untold, [], len(asked)
        return how

    async def _exchange(self, connection: Connection, blocks: list[Json]) -> str:
        thread = self._thread
        reason = await super()._exchange(connection, blocks)
        thread.told, thread.untold = [*thread.told, *thread.untold], []
        return reason

    async def _converse(self, connection: Connection) -> str:
        reason = await super()._converse(connection)
        if self._control.why or reason == "cancelled":
            return reason
        turn, thread, id = self.turn, self._thread, uuid.uuid4().hex[:8]
        turn.elapsed = round(time.monotonic() - turn.started, 1)
        head = {
            "date": datetime.now(UTC).isoformat(timespec="seconds"),
            "by": turn.agent,
            "labels": turn.attachments,
            "session": turn.session_id,
            "after": thread.told[-1].id if thread.told else "?" * thread.unrecorded,
            "prompts": thread.prompts,
        }
        usage = {name: value for name, value in asdict(turn.usage).items() if value is not None}
        end = {"stop": reason, "seconds": turn.elapsed, "usage": usage, "title": turn.title}
        lines = [
            filled({"turn": id, **asdict(self._key), **self._place.stored(head)}),
            *self._place.stored(to_lines(turn.entries, self._workspace.kernel.runs)),
            {"end": id, **self._place.stored(end)},
        ]
        self.reason = reason
        record = await asyncio.to_thread(self._ledger.file.add, lines, self._replacing)
        self._ledger.take(self._key, record)
        thread.told.append(record)
        return reason
