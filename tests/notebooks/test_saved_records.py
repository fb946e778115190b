"""The record in an output's metadata."""

import nbformat

from acp_notebook.records.record import Query, TurnRecord
from acp_notebook.records.saved import from_metadata, to_metadata, to_save
from acp_notebook.transcript.entries import AskedAgain, Message
from acp_notebook.transcript.runs import Run
from acp_notebook.transcript.tool_calls import Action, RunOutcome, ToolCall
from acp_notebook.transcript.turn import Transcript, final_answer
from tests.support import ROOT


def test_version_1_is_written_back_as_it_was_read():
    notebook = nbformat.read(ROOT / "tests/fixtures/saved-turns-1.ipynb", 4)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    saved = [each for output in outputs if (each := output.get("metadata", {}).get("acp_notebook"))]
    assert saved and [to_metadata(*from_metadata(each)) for each in saved] == saved


def test_the_second_attempt_at_a_schema_is_found_after_nbformat_has_sorted_the_keys():
    turn = Transcript("Count", "puppet")
    turn.add(Message("agent", chunks=["[1]"]))
    turn.add(AskedAgain("info", "Again", "Why"))
    turn.add(Message("agent", chunks=["[2]"]))
    text = nbformat.writes(nbformat.v4.new_notebook(metadata={"saved": to_save(turn)}))
    (record,) = from_metadata(nbformat.reads(text, 4).metadata.saved)
    assert final_answer(record.entries) == "[2]"


def replayed_calls():
    outcomes = [RunOutcome(1, ok=True, cell_id="old"), RunOutcome(2, ok=True)]
    return [
        ToolCall("", "Run", action=Action("kernel", "Run", "x = 1"), ran=each) for each in outcomes
    ]


def test_a_replayed_turn_saves_the_code_that_it_skipped_and_the_cells_that_were_kept_since():
    turn = Transcript("Set x", "puppet")
    _, ran_again = map(turn.add, replayed_calls())
    turn.runs.append(Run(ran_again.action, began=True, ok=True, cell_id="kept"))
    (record,) = from_metadata(to_save(turn))
    assert [(run.outcome.order, run.outcome.cell_id) for run in record.runs] == [
        (1, "old"),
        (2, "kept"),
    ]


def test_keeping_code_as_a_cell_makes_a_new_record_with_the_same_digest():
    record = TurnRecord(query=Query("puppet", "Set x"), entries=tuple(replayed_calls()))
    kept = record.with_cells({2: "kept"})
    assert [run.outcome.cell_id for run in kept.runs] == ["old", "kept"]
    assert [run.outcome.cell_id for run in record.runs] == ["old", ""]
    assert kept.answer_digest == record.answer_digest


def test_why_an_answer_is_out_of_date_is_saved():
    turn = Transcript("Count", "puppet")
    turn.mark_out_of_date("sales has changed")
    (record,) = from_metadata(to_save(turn))
    assert record.out_of_date == ("sales has changed",)
