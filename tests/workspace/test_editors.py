"""An open editor follows a command and an undo. tests/browser has the real editors."""

import asyncio
from pathlib import Path

import pytest

from acp_notebook.messages.documents import ListDocuments, ReadDocument, UpdateDocument
from acp_notebook.messages.front_end import FrontEnd
from acp_notebook.permissions.gate import Consent
from acp_notebook.permissions.policy import Policy
from acp_notebook.transcript.turn import Transcript
from acp_notebook.workspace.activity import ActivityOptions
from acp_notebook.workspace.actor import Actor
from acp_notebook.workspace.roots import Roots
from acp_notebook.workspace.workspace import Workspace
from acp_notebook.workspace.writes.naming import in_command


class Window(FrontEnd):
    """It has the file `a` open."""

    text = saved = "old\n"

    def server_root(self):
        return Path.cwd()

    async def ask(self, request):
        if isinstance(request, ListDocuments):
            return ["a"]
        if isinstance(request, ReadDocument):
            dirty = self.text != self.saved
            return {"text": self.text, "saved": self.saved, "dirty": dirty, "reloads": False}
        if isinstance(request, UpdateDocument):
            self.text, self.saved = request.text, request.saved
        return True


async def after_a_command(window, work):
    (work / "a").write_text("old\n")
    workspace = Workspace()
    actor = Actor("agent", Roots(work), Consent(Policy))
    opening = workspace.activity(actor, Transcript(), ActivityOptions(front_end=window))
    async with opening as activity, activity.changes.runs.running() as watch:
        watch.expect(in_command("echo new > a", work))
        (work / "a").write_text("new\n")
    return workspace


def test_a_command_that_clashes_with_unsaved_changes_leaves_both_versions(work):
    window = Window()
    window.text = "typed\n"
    asyncio.run(after_a_command(window, work))
    assert window.text == "typed\n" and (work / "a.agent-version").read_text() == "new\n"


@pytest.mark.parametrize("typed", ["", "typed\n"])
def test_an_editor_follows_an_undo_or_else_is_named(work, typed):
    window = Window()

    async def undo():
        workspace = await after_a_command(window, work)
        assert window.text == "new\n"
        window.text = typed or window.text
        return await workspace.undo()

    report = asyncio.run(undo())
    assert window.text == (typed or "old\n") and (work / "a").read_text() == "old\n"
    assert [line.partition(":")[0] for line in report.refused] == (["a"] if typed else [])
    assert [path.name for path in work.iterdir()] == ["a"]
