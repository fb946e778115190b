import json

from hypothesis import given
from hypothesis import strategies as st

from acp_notebook.protocol.v1.updates import Conversation
from acp_notebook.records.capturing import recorded_entries
from acp_notebook.records.file import JournalFile
from acp_notebook.records.portable import PortablePaths
from acp_notebook.records.record import Query, TurnRecord
from acp_notebook.transcript.turn import Transcript
from acp_notebook.views.text import bundle
from tests.views.test_rendering import updates


@given(st.lists(updates, max_size=6))
def test_a_replayed_turn_looks_as_the_saved_one_did(tmp_path_factory, sequence):
    conversation, place = Conversation(), PortablePaths("/project")
    for update in json.loads(json.dumps(sequence)):
        conversation.apply(update)
    path = tmp_path_factory.mktemp("journal") / "a.jsonl"
    record = TurnRecord(id="1", query=Query("a", "p"), entries=recorded_entries(conversation.turn))
    JournalFile(path).add(place.store(record))
    (journal := JournalFile(path)).refresh()

    saved, replayed = Transcript(), Transcript()
    saved.entries = conversation.turn.entries
    replayed.entries = list(place.restore(journal.records[0]).entries)
    assert bundle(replayed) == bundle(saved)
