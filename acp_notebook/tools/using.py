"""One call of a tool, and how it passes the gate."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace

from acp_notebook.errors import RpcError
from acp_notebook.permissions import matching
from acp_notebook.permissions.gate import Match
from acp_notebook.shapes import Json
from acp_notebook.transcript.questions import Option
from acp_notebook.transcript.states import Kind, ToolStatus
from acp_notebook.transcript.tool_calls import Action, ToolCall
from acp_notebook.workspace.activity import Activity
from acp_notebook.workspace.announcements import Announcement
from acp_notebook.workspace.kernel import record
from acp_notebook.workspace.results import Event, Result

Work = Callable[[Callable[[Event], None]], Awaitable[Result]]
"""Does an action, and hands its events to the function that shows them."""
_CORRECTED = "The user changed your code to this:"
_TOOK_A_PART = "The user did not take all of your change. Leave it at that. The cell is now:"


def _announced_nothing(call: ToolCall) -> bool:
    return False


@dataclass(frozen=True)
class Use:
    """One call of a tool, with the activity that it is credited to."""

    activity: Activity
    arguments: Json
    about: Match = _announced_nothing
    """Finds the tool call that the agent announced for it."""
    announcement: Announcement = field(default_factory=lambda: Announcement(_announced_nothing))

    async def perform(
        self,
        action: Action,
        work: Work,
        amend: Callable[[str], Action] | None = None,
    ) -> Result:
        """Asks the gate, and then does `work`, whose events are shown under the tool call."""
        return await self.do(await self.ask(action, amend), work)

    async def ask(
        self,
        action: Action,
        amend: Callable[[str], Action] | None,
        proposal: Sequence[Option] = (),
    ) -> ToolCall:
        """With `amend` the user may correct the code first. It is called with their version."""

        def approved(call: ToolCall) -> bool:
            # Only code speaks for itself. A cell's id says nothing of what happens to the cell.
            is_code = action.kind == Kind.KERNEL and not action.in_a_cell
            return is_code and matching.describes_code(call, "run_python", self.arguments)

        self.announcement.action = action
        return await self.activity.gate.permit(
            action, about=self.about, approved=approved, amend=amend, proposal=proposal
        )

    async def perform_in_order(
        self, summary: Action, parts: Sequence[tuple[Action, Work]]
    ) -> list[Result]:
        """Asks once, about `summary`. Returns the results up to the first that has failed.

        Each part gets a tool call of its own, since a record holds one run for each call.
        """
        gate = self.activity.gate
        self.announcement.action = summary
        actions = [action for action, _ in parts]
        asked = await gate.permit(summary, about=self.about, parts=actions)
        self.announcement.action = replace(summary, code="")  # Each part shows its own.
        gate.show(self.announcement.action, asked)
        results: list[Result] = []
        status = ToolStatus.FAILED
        try:
            for action, work in parts:
                results.append(await self.do(gate.show(action, None), work))
                if results[-1].failed:
                    break
            else:
                status = ToolStatus.COMPLETED
        except RpcError as error:
            results.append(Result(str(error), failed=True))
        finally:
            gate.finish(asked, status)
        return results

    async def do(self, call: ToolCall, work: Work) -> Result:
        """Does the work of a call that has been permitted, and ends the call."""
        turn = self.activity.turn

        def show(event: Event) -> None:
            record(call, event)
            turn.changed(call)

        status = ToolStatus.FAILED
        try:
            result = await work(show)
            if call.questions and (edited := call.questions[-1].edited) is not None:
                did = _TOOK_A_PART if call.is_a_proposal else _CORRECTED
                result = result.after(f"{did}\n{edited}\n\n")
            status = ToolStatus.FAILED if result.failed else ToolStatus.COMPLETED
            return result
        except RpcError as error:
            cause = str(error).partition(". ")[0]  # What follows is advice for the model.
            call.write(f"Not applied: {cause}\n" if call.is_a_proposal else f"{error}\n")
            raise
        finally:
            self.activity.gate.finish(call, status)
