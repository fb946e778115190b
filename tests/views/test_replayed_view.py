import json

from hypothesis import given
from hypothesis import strategies as st

from acp_notebook.journal.codec import PortablePaths, to_entry, to_lines
from acp_notebook.journal.file import JournalFile
from acp_notebook.protocol.v1.updates import Conversation
from acp_notebook.transcript.turn import Transcript
from acp_notebook.views.text import bundle
from tests.views.test_rendering import updates


@given(st.lists(updates, max_size=6))
def test_a_replayed_turn_looks_as_the_saved_one_did(tmp_path_factory, sequence):
    conversation, place = Conversation(), PortablePaths("/project")
    for update in json.loads(json.dumps(sequence)):
        conversation.apply(update)
    path = tmp_path_factory.mktemp("journal") / "a.jsonl"
    head = {"turn": "1", "prompt": "p", "agent": "a", "date": "d"}
    lines = place.stored(to_lines(conversation.turn.entries, []))
    JournalFile(path).add([head, *lines, {"end": "1", "stop": "end_turn"}])
    (journal := JournalFile(path)).refresh()

    saved, replayed = Transcript(), Transcript()
    saved.entries = conversation.turn.entries
    replayed.entries = [to_entry(line) for line in place.restored(journal.records[0].lines[1:-1])]
    assert bundle(replayed) == bundle(saved)
