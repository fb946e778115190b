"""All that one session's agent may use, behind that session's gate."""

from __future__ import annotations

from collections.abc import Callable

from acp_notebook.capabilities.editors import Editors
from acp_notebook.capabilities.files import Files
from acp_notebook.capabilities.front import Front
from acp_notebook.capabilities.kernel import Kernel, KernelAccess
from acp_notebook.capabilities.notebook import Notebook
from acp_notebook.capabilities.roots import Roots
from acp_notebook.capabilities.terminals import Terminals
from acp_notebook.capabilities.undo import Edits, UndoReport
from acp_notebook.permissions.desk import Desk
from acp_notebook.permissions.gate import Gate
from acp_notebook.permissions.policy import Policy
from acp_notebook.transcript.reducer import Conversation


class Workspace:
    def __init__(
        self,
        conversation: Conversation,
        roots: Roots,
        policy: Callable[[], Policy],
        kernel: Kernel | None,
    ) -> None:
        self.conversation, self.roots = conversation, roots
        self.gate = Gate(conversation, policy)
        self.kernel = KernelAccess(kernel)
        self.notebook, self._editors = Notebook(), Editors()
        self.edits = Edits(roots, self._editors.update_soon)
        self.files = Files(roots, self.gate, self.edits, self._editors)
        self.terminals = Terminals(roots, self.gate, conversation, self.kernel)
        self.in_turn = False

    def begin(
        self,
        desk: Desk,
        policy: Policy,
        on_interrupt: Callable[[], None] | None,
        front: Front | None = None,
    ) -> None:
        """Without `on_interrupt` the turn has no main thread, and so no kernel."""
        self.in_turn = True
        self.gate.begin(desk, policy)
        self.edits.reset()
        self.notebook.begin(front := front or Front())
        self._editors.begin(front)
        self.conversation.on_tool_call = self.edits.observe
        self.terminals.begin_turn()
        if on_interrupt:
            self.kernel.open(on_interrupt)

    async def undo(self) -> UndoReport:
        report = self.edits.undo(self.conversation.turn.tool_calls)
        await self.notebook.undo(report)
        return report

    def end(self, *, cancelled: bool) -> None:
        self.in_turn = False
        self.kernel.close()
        self.gate.end(cancelled=cancelled)
        self.edits.close()
