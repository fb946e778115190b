"""Before a live turn, tells the agent of the replayed ones. After it, makes its record."""

from __future__ import annotations

import time
import uuid
from dataclasses import asdict
from datetime import UTC, datetime

from acp_notebook import limits
from acp_notebook.engine.connection import Connection
from acp_notebook.engine.prompt_request import Request
from acp_notebook.engine.prompting import final_answer
from acp_notebook.engine.session import SessionState
from acp_notebook.engine.turn import RunningTurn
from acp_notebook.errors import AuthRequired, RpcError, Unsupported
from acp_notebook.journal.codec import PortablePaths, filled, to_lines
from acp_notebook.journal.conversation import Position, recorded_in
from acp_notebook.journal.journal import Journal
from acp_notebook.journal.matching import Asking
from acp_notebook.journal.records import Record
from acp_notebook.log import log
from acp_notebook.masking import PLACEHOLDER, secrets
from acp_notebook.prompts.attachments import Attachment
from acp_notebook.protocol.v1.methods import Method
from acp_notebook.shapes import Json, as_dict, as_dicts, as_text, clip
from acp_notebook.transcript.entries import Notice
from acp_notebook.transcript.states import Severity

_PREFACE = (
    "This conversation began earlier, and this is what was said. Its kernel code has been run "
    "again, but its commands and edits have not. Do not repeat the work. Answer the new prompt."
)


def _retold(lines: list[Json]) -> str:
    parts = [f"## User\n{lines[0]['prompt']}", "## You"]
    for line in lines:
        if line.get("message") == "agent" and not line.get("source"):
            parts.append(clip(line["text"], 20_000))
        elif line.get("message") == "user" and not line.get("source"):
            parts.append(f"[The user added: {clip(line['text'], 20_000)}]")
        elif "tool" in line:
            action = as_dict(line.get("action"))
            outcomes = [as_text(item.get("outcome")) for item in as_dicts(line.get("decisions"))]
            status = "rejected" if "rejected" in outcomes else line.get("status")
            title = action.get("title") or line["tool"]
            code = as_text(action.get("code"))
            parts.append(f"[{title}: {status}]\n{clip(code, 10_000)}".strip())
    return "\n".join(parts)


async def bring_up_to_date(
    session: SessionState,
    journal: Journal,
    turn: RunningTurn,
    request: Request,
    paths: PortablePaths,
) -> None:
    """Opens the session, and sees to it that the agent gets the turns that were only replayed."""
    conversation = recorded_in(session)
    is_opening = session.connection is None
    connection = await session.connector.connect(turn.set_state)
    how = ""
    if is_opening and conversation.untold:
        how = await _continue_recorded(session, journal, connection, paths)
    connection = await session.ready(turn.set_state)
    if is_opening:  # There was no connection card to show these.
        for warning in (*connection.warnings, *session.warnings):
            request.notices.append(Notice(Severity.WARNING, warning))
    if how:
        request.notices.append(
            Notice(Severity.INFO, f"The agent has the conversation so far: {how}.")
        )
    elif conversation.untold:
        steps = conversation.untold.values()
        turns = "\n".join(_retold(paths.restored(step.record.lines)) for step in steps)
        text = f"{_PREFACE}\n\n{clip(turns, limits.RETOLD_CHARACTERS)}"
        request.earlier = Attachment("earlier turns", "notebook://earlier-turns", text)
        cut = f" Its middle is left out, to keep to {limits.RETOLD_CHARACTERS:,} characters."
        said = "The agent got the conversation so far as a transcript."
        request.notices.append(
            Notice(Severity.INFO, said + cut if len(turns) > limits.RETOLD_CHARACTERS else said)
        )


def _last_of_recorded_session(session: SessionState, journal: Journal) -> Record | None:
    """Returns the last replayed turn, if its session held exactly the turns that were replayed."""
    untold = recorded_in(session).untold
    position = Position()
    for step in untold.values():
        record = step.record
        if record.after != position.previous:
            return None
        if not record.is_format_1 and record.before != position.digest:
            return None
        position = position.after(step)
    last = untold[position.previous].record
    records = list(journal.file.index.by_id.values())
    went_on = any(other.session == last.session and other.id not in untold for other in records)
    is_same_agent = last.head.get("by") == (session.connector.title)
    return last if is_same_agent and not went_on else None


async def _continue_recorded(
    session: SessionState, journal: Journal, connection: Connection, paths: PortablePaths
) -> str:
    """Opens the recorded session if the agent still has it as it was, and says how."""
    last = _last_of_recorded_session(session, journal)
    # Only a load shows whether the session went on, in a turn that was never recorded.
    if (
        last is None
        or not connection.hello.offers(Method.LOAD_SESSION)
        or last.session in connection.routes
    ):
        return ""
    how = "the recorded session was resumed"
    try:
        await session.attach(connection, Method.LOAD_SESSION, last.session)
        asked = [turn.prompt for turn in session.history]
        prompt = paths.restored(last.query.prompt)
        if len(asked) != last.head.get("prompts") or not any(prompt in a for a in asked[-2:]):
            await session.detach()
            return ""
        if connection.hello.offers(Method.FORK_SESSION):
            session.choices.inherited = session.option_values()
            await session.detach()
            await session.attach(connection, Method.FORK_SESSION, last.session)
            how = "the recorded session was forked"
    except AuthRequired:
        raise
    except (RpcError, Unsupported) as error:
        log.info("The recorded session could not be opened: %s", error)
        return ""
    recorded_in(session).mark_all_told()
    session.prompts_sent = len(asked)
    return how


def _masked_in_answer(turn: RunningTurn) -> list[str]:
    """Returns the placeholders that stand for real secrets in the recorded answer.

    A placeholder that the agent wrote itself is only text, and is left out.
    """
    answer = final_answer(turn.entries)
    stored = secrets.by_name(secrets.mask(answer))
    marks = {match[0] for match in PLACEHOLDER.finditer(stored)}
    return sorted(marks - {match[0] for match in PLACEHOLDER.finditer(secrets.by_name(answer))})


def lines_of(
    session: SessionState,
    turn: RunningTurn,
    asking: Asking,
    paths: PortablePaths,
    stop_reason: str,
    before: Position,
    repeat: int,
    replacing: str,
) -> list[Json]:
    """Returns the record of a turn that has just ended.

    `before` is all that the agent had been told.
    """
    id = replacing or uuid.uuid4().hex[:12]
    turn.elapsed = round(time.monotonic() - turn.started, 1)
    settings = session.conversation.settings.all()
    names = (name.lower() for each in settings for name in (each.id, each.category, each.name))
    about = {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "by": turn.agent,
        "labels": turn.attachments,
        "session": turn.session_id,
        "prompts": session.prompts_sent,
        "settable": [name for name in dict.fromkeys(names) if name],
    }
    where = {
        "before": before.digest,
        "after": asking.position.previous,
        "cell": asking.cell.id,
        "repeat": repeat,
        "masked": _masked_in_answer(turn),
    }
    head = filled({"turn": id, **asking.query.to_json(), **where, **paths.stored(about)})
    if asking.position.digest != before.digest:
        head["above"] = asking.position.digest
    usage = {name: value for name, value in asdict(turn.usage).items() if value is not None}
    end = {"stop": stop_reason, "seconds": turn.elapsed, "usage": usage, "title": turn.title}
    entries = to_lines(turn.entries, session.workspace.kernel.runs)
    return [head, *paths.stored(entries), {"end": id, **paths.stored(end)}]
