"""A change to the notebook's cells has the kind `cells`."""

import pytest

from acp_notebook.exporting.turns import note_actions
from acp_notebook.permissions.matching import kind_of
from acp_notebook.records import codec
from acp_notebook.transcript.states import Kind
from acp_notebook.transcript.tool_calls import ToolCall


@pytest.mark.parametrize(
    ("stored", "kind", "is_left_out"),
    [
        ({"kind": "cells"}, "cells", False),
        ({"kind": "edit"}, "cells", False),
        ({"kind": "edit", "path": "a.py"}, "edit", True),
    ],
)
def test_an_export_misses_a_stored_edit_only_if_it_was_of_a_file(stored, kind, is_left_out):
    call = {"tool": "Edit", "kind": "edit", "status": "completed", "action": stored}
    record = codec.decode([{"format": 2, "turn": "t", "prompt": "p"}, call, {"end": "t"}])
    assert [each.action.kind for each in record.tool_calls] == [kind]
    notes = []
    note_actions(record, notes.append)
    assert bool(notes) == is_left_out


def test_a_rule_for_cells_does_not_cover_an_agents_own_call_with_that_label():
    assert kind_of(ToolCall("a", kind=Kind.read("cells"))) == Kind.OTHER


def test_a_cell_is_shown_and_judged_as_cells(kernel):
    kernel.connect()
    script = "do tool('insert_cell', source='a = 1')"
    allowed = kernel.run(f"%%prompt --allow cells\n{script}")
    assert allowed.reply["payload"] and "[cells] Offer a cell" in allowed.text
    assert not kernel.run(f"%%prompt --allow edit --deny cells\n{script}").reply["payload"]
