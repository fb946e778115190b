"""An activity needs no agent and no ACP."""

import pytest

from acp_notebook.errors import Refused
from acp_notebook.permissions.gate import Consent
from acp_notebook.permissions.policy import Policy
from acp_notebook.snapshots.report import Attempt
from acp_notebook.threads import event_loop
from acp_notebook.transcript.requests import CreateTerminal, WriteFile
from acp_notebook.transcript.turn import Transcript
from acp_notebook.workspace.activity import ActivityOptions
from acp_notebook.workspace.actor import Actor
from acp_notebook.workspace.roots import Roots
from acp_notebook.workspace.workspace import Workspace


def test_its_changes_are_one_entry_and_its_policy_ends_with_it(work):
    workspace = Workspace()
    actor = Actor("visitor", Roots(work), Consent(Policy))
    options = ActivityOptions(Policy.of("edit,execute", ()))

    async def visit():
        async with workspace.activity(actor, Transcript("Tidy up"), options) as activity:
            await activity.writer.write(WriteFile(str(work / "a"), "x"))
            id = await activity.commands.create(CreateTerminal(["echo y > b"], {}, None, None))
            await actor.terminals.find(id).wait()
        with pytest.raises(Refused):
            await activity.writer.write(WriteFile(str(work / "late"), "x"))

    event_loop.block(visit)
    (entry,) = workspace.history
    assert (entry.agent, entry.prompt) == ("visitor", "Tidy up")
    assert [each.name for each in entry.changes.files] == ["a", "b"]
    assert event_loop.block(lambda: workspace.rewind(Attempt())).removed == ["a", "b"]
    assert not list(work.iterdir())
