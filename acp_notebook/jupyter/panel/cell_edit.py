"""What goes with a request to edit one cell, and what becomes of an answer that is only code."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from acp_notebook import limits
from acp_notebook.engine.prompt_request import Request
from acp_notebook.engine.session import SessionState
from acp_notebook.errors import UsageError
from acp_notebook.jupyter.magics.cell_mentions import attachments_of
from acp_notebook.messages.cells import ReadCells
from acp_notebook.messages.front_end import FrontEnd
from acp_notebook.prompts.attachments import Attachment, of_value
from acp_notebook.shapes import clip, counted
from acp_notebook.tools.cell_tools import edit_cell
from acp_notebook.tools.running import result_of
from acp_notebook.tools.using import Use
from acp_notebook.transcript.entries import Notice
from acp_notebook.transcript.states import Kind, Severity
from acp_notebook.transcript.turn import closing_words
from acp_notebook.workspace.activity import Activity
from acp_notebook.workspace.cells.readers import names_read_by, names_set_by

_TASK = (
    "The prompt is about the cell with the id {id}, which follows. Call edit_cell with that id and "
    "the whole new source, and change no more than is asked. The user reviews your change as a "
    "diff, and decides whether it runs, so do not try it out first. Then answer in a sentence or "
    "two. If you have no such tool, answer with the whole new source in one code block. If the "
    "prompt only asks a question, just answer it."
)
_BUSY = "A cell is running, so the agent was not sent this cell's variables."
_BLOCK = re.compile(r"^(`{3,})(?:python3?|py|ipython)?[ \t]*\n(.*?)\n\1[ \t]*$", re.M | re.S)


@dataclass(frozen=True)
class CellEdit:
    id: str
    code: str
    """The cell's source, or "" if it holds text."""
    attachments: list[Attachment]

    @classmethod
    async def of(cls, front_end: FrontEnd, selection: str) -> CellEdit:
        id = front_end.edited_cell
        cells = (await front_end.ask(ReadCells(outputs_of=[])))["cells"]
        cell = next((each for each in cells if each["id"] == id), None)
        if cell is None:
            raise UsageError("The cell is no longer in the notebook.")
        listed, *pictures = await attachments_of(front_end, [id])
        text = f"{_TASK.format(id=id)}\n\n{listed.text}"
        attachments = [replace(listed, label="this cell with its output", text=text), *pictures]
        if selection.strip():
            text = f"The user has selected this part:\n{clip(selection, limits.RESULT_CHARACTERS)}"
            attachments.append(Attachment("your selection", "notebook://selection", text))
        return cls(id, cell["source"] if cell["cell_type"] == "code" else "", attachments)

    def added_to(
        self, request: Request, session: SessionState, variables: Mapping[str, Any] | None
    ) -> Request:
        """There are no `variables` while the kernel is busy."""
        attachments, notices = [*request.attachments, *self.attachments], list(request.notices)
        names = names_read_by(self.code) | names_set_by(self.code, self.code)
        names -= {each.name for each in attachments}
        if not session.launch.kernel or session.actor.consent.policy.denies(Kind.READ):
            names = set()
        if names and variables is None:
            notices.append(Notice(Severity.INFO, _BUSY))
        elif variables:
            known = sorted(names & variables.keys(), key=self.code.find)
            sent, left = known[: limits.EDIT_VARIABLES], known[limits.EDIT_VARIABLES :]
            attachments += [of_value(n, variables[n], limit=limits.SUMMARY_BYTES) for n in sent]
            if left:
                title = f"Not attached: {counted(len(left), 'more variable')} of this cell."
                notices.append(Notice(Severity.INFO, title, ", ".join(left)))
        return replace(
            request, attachments=attachments, notices=notices, after_an_answer=self._propose_code
        )

    async def _propose_code(self, activity: Activity) -> str:
        """Shows an answer's one code block as the change. Returns what the user then asks for."""
        turn = activity.turn
        blocks = _BLOCK.findall(closing_words(turn.entries))
        was_accepted = any(call.is_a_proposal and call.was_permitted for call in turn.tool_calls)
        if was_accepted or not self.code or len(blocks) != 1 or blocks[0][1] == self.code:
            return ""
        use = Use(activity, {"id": self.id, "source": blocks[0][1]})
        before = len(turn.tool_calls)
        result = await activity.around_a_tool(activity, lambda: result_of(edit_cell(use)))
        questions = [each for call in turn.tool_calls[before:] for each in call.questions]
        if any(question.reason for question in questions):
            return result.text
        if not questions and result.failed:
            turn.add(Notice(Severity.WARNING, "Its code cannot be shown as a change.", result.text))
        note = f"Your last code block was shown to the user as a change of the cell. {result.text}"
        activity.actor.notes_for_agent.append(clip(note, 5000))
        return ""
