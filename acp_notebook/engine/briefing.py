"""What goes with a prompt because the agent has yet to hear it, and whether it has now.

An agent may drop a prompt that was stopped, failed or was refused, and it loses old ones when it
compacts its context. So nothing counts as told merely because it was sent.
"""

from __future__ import annotations

from collections.abc import Sequence

from acp_notebook.engine.connection import Connection
from acp_notebook.engine.prompt_request import Request
from acp_notebook.engine.session import SessionState
from acp_notebook.prompts.attachments import Attachment
from acp_notebook.shapes import Json
from acp_notebook.tools.catalog import HINT
from acp_notebook.transcript.entries import Compaction, Entry, Message
from acp_notebook.transcript.states import Kind, Role, StopReason
from acp_notebook.transcript.tool_calls import ToolCall
from acp_notebook.workspace.activity import Activity

_NEW_KERNEL = (
    "The kernel is new: it was restarted after the earlier turns of this conversation. It has only "
    "the variables that code has made since, so check before you rely on one."
)
_ANSWERED = (StopReason.END_TURN, StopReason.MAX_TOKENS, StopReason.MAX_TURN_REQUESTS)


def _shows_the_model_answered(entry: Entry) -> bool:
    """An agent may read files before it has asked its model."""
    if isinstance(entry, ToolCall):
        return entry.kind != Kind.READ
    return isinstance(entry, Message) and entry.role == Role.AGENT and not entry.source


class Briefing:
    def __init__(self, session: SessionState, request: Request) -> None:
        self._session = session
        self._request = request
        self._notes = list(session.actor.notes_for_agent)
        self._context_used = session.conversation.usage.context_used or 0

    async def content(
        self, connection: Connection, activity: Activity
    ) -> tuple[list[Json], list[str]]:
        """Returns the prompt's blocks, and a label for each attachment."""
        session, request = self._session, self._request
        more = []
        if notes := "\n".join(self._notes):
            more.append(Attachment("notes on its earlier work", "notebook://news", notes))
        if not request.is_slash_command and (cells := await activity.notebook.recall()):
            more.append(Attachment("the cells that it made before", "notebook://own-cells", cells))
        if session.told.of_another_kernel and (held := await self._what_the_kernel_holds(activity)):
            more.append(
                Attachment("the variables since the restart", "notebook://new-kernel", held)
            )
        instructions = session.connector.options.standing_instructions
        if instructions and not (
            session.told.instructions or connection.hello.takes_a_system_prompt
        ):
            more.append(Attachment("your instructions", "notebook://instructions", instructions))
        # Some agents drop an MCP server's instructions, or hide its tools behind a search.
        has_heard = session.told.instructions or session.preset.heeds_mcp_instructions
        hint = HINT if not has_heard and session.toolbox and session.toolbox.endpoint else ""
        for attachment in filter(None, [request.context, *request.attachments]):
            session.actor.seen_sources.update(attachment.cell_sources)
        is_attended = activity.gate.questions.attended
        return request.blocks(
            connection.hello.prompt_content,
            local=connection.local_files,
            more=more,
            hint=hint,
            reaches_kernel=session.reaches_kernel(request.policy, is_attended=is_attended),
        )

    async def _what_the_kernel_holds(self, activity: Activity) -> str:
        if not activity.kernel.kernel:
            return ""
        is_at_hand = self._request.main_thread and activity.kernel.is_free()
        if not is_at_hand or activity.gate.policy.denies(Kind.READ):
            return _NEW_KERNEL
        return f"{_NEW_KERNEL} It now holds:\n{(await activity.kernel.list_variables()).text}"

    def settle(self, reason: str, entries: Sequence[Entry]) -> bool:
        """Notes what the agent knows, given what came of the prompt. Says whether it kept that."""
        session, request = self._session, self._request
        told = session.told
        is_answered = reason in _ANSWERED
        is_kept = is_answered or (
            reason != StopReason.REFUSAL and any(map(_shows_the_model_answered, entries))
        )
        used = session.conversation.usage.context_used or 0
        has_shrunk = used < self._context_used or any(isinstance(e, Compaction) for e in entries)
        if has_shrunk:
            told.instructions = False
        if request.is_slash_command:
            return is_kept
        if is_answered and not has_shrunk:
            told.instructions = True
        if is_kept:
            del session.actor.notes_for_agent[: len(self._notes)]
            told.of_another_kernel = False
        if is_kept or reason == StopReason.REFUSAL:  # The cells may be what was refused.
            told.context_mark = max(told.context_mark, request.context_mark)
        return is_kept
