"""Before a live turn, tells the agent of the replayed ones. After it, makes its record."""

from __future__ import annotations

import time
import uuid
from dataclasses import replace
from datetime import UTC, datetime

from acp_notebook import limits
from acp_notebook.engine.connection import Connection
from acp_notebook.engine.session import SessionState
from acp_notebook.engine.turn import RunningTurn
from acp_notebook.errors import AuthRequired, RpcError, Unsupported
from acp_notebook.log import log
from acp_notebook.masking import PLACEHOLDER, secrets
from acp_notebook.prompts.attachments import Attachment
from acp_notebook.protocol.v1.methods import Method
from acp_notebook.records.capturing import recorded_entries
from acp_notebook.records.portable import PortablePaths
from acp_notebook.records.record import TurnRecord
from acp_notebook.replay.conversation import Position, RecordedConversation
from acp_notebook.replay.journal import Journal
from acp_notebook.replay.matching import Asking
from acp_notebook.shapes import clip
from acp_notebook.transcript.entries import Message, Notice, Remark
from acp_notebook.transcript.states import Outcome, Role, Severity
from acp_notebook.transcript.tool_calls import ToolCall
from acp_notebook.transcript.turn import final_answer

_PREFACE = (
    "This conversation began earlier, and this is what was said. Do not repeat the work. "
    "Answer the new prompt."
)


def _retold(record: TurnRecord, *, is_out_of_date: bool) -> str:
    parts = [f"## User\n{record.query.prompt}", "## You"]
    if is_out_of_date:
        parts.append("[This answer is out of date. Do not rely on it.]")
    for entry in record.entries:
        match entry:
            case Message(role=Role.AGENT, source=""):
                parts.append(clip(entry.text, 20_000, known_only=True))
            case Message(role=Role.USER, source=""):
                parts.append(f"[The user added: {clip(entry.text, 20_000, known_only=True)}]")
            case ToolCall(action=action):
                was_rejected = any(each.outcome == Outcome.REJECTED for each in entry.questions)
                status = Outcome.REJECTED if was_rejected else entry.status
                title = (action and action.title) or entry.title
                code = action.code if action else ""
                parts.append(f"[{title}: {status}]\n{clip(code, 10_000)}".strip())
    return "\n".join(parts)


async def bring_up_to_date(
    session: SessionState,
    journal: Journal,
    conversation: RecordedConversation,
    turn: RunningTurn,
    paths: PortablePaths,
) -> tuple[Attachment | None, list[Notice]]:
    """Opens the session. Returns the replayed turns that the agent lacks, and notices."""
    is_opening = session.connection is None
    connection = await session.connector.connect(turn.set_state)
    how = ""
    session.note_earlier_turns(conversation.untold)
    if session.has_history:
        conversation.note_continued(session.id)
    elif conversation.untold:
        how = await _continue_recorded(session, journal, conversation, connection, paths)
    connection = await session.ready(turn.set_state)
    conversation.note_losses(session.times_lost)
    # There was no connection card to show these.
    warnings = [*connection.warnings, *session.warnings, *session.conversation.settings.warnings]
    notices: list[Notice] = [
        Remark(Severity.WARNING, warning) for warning in warnings if is_opening
    ]
    if how:
        notices.append(Remark(Severity.INFO, f"The agent has the conversation so far: {how}."))
    if how or not conversation.untold:
        return None, notices
    steps = conversation.untold.values()
    turns = "\n".join(
        _retold(paths.restore(step.record), is_out_of_date=bool(step.out_of_date)) for step in steps
    )
    text = f"{_PREFACE}\n\n{clip(turns, limits.RETOLD_CHARACTERS, known_only=True)}"
    said = "The agent got the conversation so far as a transcript."
    if len(turns) > limits.RETOLD_CHARACTERS:
        said += f" Its middle is left out, to keep to {limits.RETOLD_CHARACTERS:,} characters."
    notices.append(Remark(Severity.INFO, said))
    uri = "notebook://earlier-turns"
    return Attachment("earlier turns", uri, text, known_only=True, is_optional=True), notices


def _last_of_recorded_session(
    session: SessionState, journal: Journal, conversation: RecordedConversation
) -> TurnRecord | None:
    """Returns the last replayed turn, if its session held exactly the turns that were replayed."""
    untold = conversation.untold
    position = Position()
    for step in untold.values():
        record = step.record
        if not record.session or (record.after, record.before) != (
            position.previous,
            position.digest,
        ):
            return None
        position = position.after(step)
    last = untold[position.previous].record
    records = list(journal.file.index.by_id.values())
    went_on = any(other.session == last.session and other.id not in untold for other in records)
    is_same_agent = last.agent_title == session.connector.title
    return last if is_same_agent and not went_on else None


async def _continue_recorded(
    session: SessionState,
    journal: Journal,
    conversation: RecordedConversation,
    connection: Connection,
    paths: PortablePaths,
) -> str:
    """Opens the recorded session if the agent still has it as it was, and says how."""
    last = _last_of_recorded_session(session, journal, conversation)
    # Only a load shows whether the session went on, in a turn that was never recorded.
    if (
        last is None
        or not connection.hello.offers(Method.LOAD_SESSION)
        or last.session in connection.routes
    ):
        return ""
    how = "it goes on in its earlier session"
    try:
        await session.detach()
        await session.attach(connection, Method.LOAD_SESSION, last.session)
        asked = [turn.prompt for turn in session.history]
        prompt = paths.restored(last.query.prompt)
        if len(asked) != last.prompts_sent or not any(prompt in a for a in asked[-2:]):
            await session.detach()
            return ""
        if connection.hello.offers(Method.FORK_SESSION):
            await session.become_a_fork(connection)
            how = "it goes on in a copy of its earlier session"
    except AuthRequired:
        raise
    except (RpcError, Unsupported) as error:
        log.info("The recorded session could not be opened: %s", error)
        return ""
    conversation.mark_all_told()
    session.told.prompts = len(asked)
    return how


def _masked_in_answer(turn: RunningTurn, paths: PortablePaths) -> list[str]:
    """Returns the placeholders that stand for real secrets in the recorded answer.

    A placeholder that the agent wrote itself is only text, and is left out.
    """
    answer = final_answer(turn.entries)
    stored = paths.stored(answer)
    marks = {match[0] for match in PLACEHOLDER.finditer(stored)}
    return sorted(marks - {match[0] for match in PLACEHOLDER.finditer(secrets.by_name(answer))})


def record_of(
    session: SessionState,
    turn: RunningTurn,
    asking: Asking,
    paths: PortablePaths,
    stop_reason: str,
) -> TurnRecord:
    """Returns the record of a turn that has been answered, with a new id."""
    turn.elapsed = round((turn.done and turn.elapsed) or time.monotonic() - turn.started, 1)
    settings = session.conversation.settings.all()
    names = (name.lower() for each in settings for name in (each.id, each.category, each.name))
    shown = TurnRecord(
        query=asking.query,
        entries=recorded_entries(turn),
        stop_reason=stop_reason,
        session=turn.session_id,
        prompts_sent=session.told.prompts,
        option_names=tuple(name for name in dict.fromkeys(names) if name),
        date=datetime.now(UTC).isoformat(timespec="seconds"),
        agent_title=turn.agent,
        labels=tuple(turn.attachments),
        seconds=turn.elapsed,
        usage=turn.usage,
        title=turn.title,
    )
    # The query is in its stored form already, and digests must not be masked.
    return replace(
        paths.store(shown),
        id=uuid.uuid4().hex[:12],
        query=asking.query,
        above=asking.position.digest,
        after=asking.position.previous,
        cell=asking.cell.id,
        masked=tuple(_masked_in_answer(turn, paths)),
    )
