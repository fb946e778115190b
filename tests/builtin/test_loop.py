"""Cancelling, steering, limits, retries and compaction, in this process."""

from functools import partial

import pytest
from acp import RequestError
from pydantic_ai import exceptions

from tests.builtin.harness import HANG, Finish, Harness, call

LOOK = call("read_file", path="a")
FULL = exceptions.ModelContextWindowExceededError("listed", "Too long")


def limited(seconds=None):
    return exceptions.ModelRateLimitError("listed", "Slow down", retry_after=seconds)


def test_a_cancelled_answer_is_kept_as_far_as_it_came(inside):
    inside.begin("One", ["It is ", "12", HANG, "5"])
    assert inside.cancel() == "cancelled"
    inside.prompt("Two")
    assert inside.model.seen() == ["One", "It is 12", "Two"]


def test_a_prompt_that_was_never_answered_is_forgotten(inside):
    inside.begin("One", HANG)
    assert inside.cancel() == "cancelled"
    with pytest.raises(RequestError):
        inside.prompt("Two", exceptions.ModelAPIError("listed", "Bad image"))
    inside.prompt("Three")
    assert inside.model.seen() == ["Three"]


def test_a_cancel_releases_the_terminal_and_gives_every_call_a_result(inside):
    inside.answers["terminal/wait_for_exit"] = HANG
    write = call("write_file", path="a", content="x")
    inside.begin("One", [write, call("run_command", command="sleep 9"), LOOK])
    assert inside.cancel() == "cancelled"
    assert inside.requests[-1][0] == "terminal/release"
    inside.prompt("Two")
    written, *others = inside.model.results
    assert written == "Written." and len(others) == 2


def test_a_session_runs_one_turn_at_a_time_and_closing_cancels_it(inside):
    inside.begin("One", HANG)
    with pytest.raises(RequestError, match="still running"):
        inside.prompt("Two")
    inside.ask("session/close")
    assert inside.finish() == "cancelled"


def test_steering_gets_an_answer_in_the_same_turn_and_is_refused_between_turns(inside):
    steering = {"prompt": [{"type": "text", "text": "In euros"}]}
    inside.begin("Total", ["$1. ", HANG], "€1.")
    assert inside.ask("_session/steering", **steering) == {"outcome": "injected"}
    assert (inside.finish(), inside.text) == ("end_turn", "$1. €1.")
    assert inside.model.seen() == ["Total", "$1. ", "In euros"]
    assert inside.ask("_session/steering", **steering) == {"outcome": "promptRequired"}


def test_a_turn_stops_after_50_requests_and_the_next_goes_on(inside):
    assert inside.prompt("Loop", *[LOOK] * 60) == "max_turn_requests"
    assert len(inside.model.requests) == 50
    assert inside.prompt("Go on") == "end_turn" and len(inside.model.results) == 50


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (["Cut", Finish("length")], "max_tokens"),
        (["No", Finish("content_filter")], "refusal"),
        (["", Finish("length")], "max_tokens"),
        (["", Finish("content_filter")], "refusal"),
        (["", Finish("stop")], "end_turn"),
    ],
)
def test_the_models_reason_for_stopping_ends_the_turn_with_no_further_request(
    inside, reply, reason
):
    assert inside.prompt("Go", reply) == reason
    assert len(inside.model.requests) == 1


def test_usage_is_reported_after_each_request_and_totalled(inside):
    inside.prompt("Go", LOOK)
    used = [update["used"] for update in inside.sent("usage_update")]
    assert len(used) == 2 and inside.response["usage"]["totalTokens"] == sum(used) > 0


def test_each_wait_for_a_retry_is_shown(inside):
    inside.prompt("Go", limited(0.01), exceptions.ModelUnavailableError("listed", "Busy"))
    assert inside.text == "Done." and inside.notices == [
        "The model has reached its rate limit. Trying again in 0.01 s.",
        "The model is not available. Trying again in 0 s.",
    ]


@pytest.mark.parametrize(
    ("replies", "requests"),
    [([limited()] * 9, 5), ([limited(61)], 1), ([["Half", limited()]], 1)],
    ids=["four times", "a long wait", "text was shown"],
)
def test_retrying_ends(inside, replies, requests):
    with pytest.raises(RequestError, match="rate limit of listed still holds"):
        inside.prompt("Go", *replies)
    assert len(inside.model.requests) == requests


def test_the_wait_for_a_retry_can_be_cancelled(inside):
    inside.begin("Go", [HANG, limited(50)])
    inside.release()
    while not inside.notices:
        inside.ask("session/list")
    assert inside.cancel() == "cancelled"


@pytest.mark.parametrize(
    ("error", "code", "advice"),
    [
        (exceptions.ModelAuthenticationError, -32000, "refused the key"),
        (exceptions.ModelNotFoundError, -32602, "Check the name"),
        (exceptions.ModelContextWindowExceededError, -32602, "Send less"),
        (partial(exceptions.ModelConnectionError, phase="connect"), -32603, "could not be reached"),
        (exceptions.ModelAPIError, -32603, "choose another model"),
    ],
)
def test_an_error_names_the_next_step_and_no_key(inside, error, code, advice):
    with pytest.raises(RequestError, match=advice) as raised:
        inside.prompt("Go", error("listed", "Bad dummy-key-4f9a81c2e7"))
    assert raised.value.code == code and "dummy-key" not in str(raised.value)
    assert len(inside.model.requests) == 1


def test_a_nearly_full_context_is_compacted_before_the_next_request(inside):
    inside.prompt("Old words", "Old answer " * 2000)
    inside.model.context_window = inside.sent("usage_update")[0]["used"]
    inside.prompt("New words", *["The gist."] * 9)
    assert inside.text == "The gist." and "compacted" in inside.notices[0]
    summary, prompt = inside.model.seen()
    assert "The gist." in summary and prompt == "New words"


def test_compaction_in_a_turn_keeps_the_prompt_and_outlasts_the_session(inside):
    inside.prompt("Old words")
    inside.prompt("New words", LOOK, FULL, "The gist.", "Answer.")
    inside.ask("session/close")
    inside.ask("session/load")
    assert len(inside.sent("user_message_chunk")) == 2
    inside.prompt("Next")
    summary, *rest = inside.model.seen()
    assert "The gist." in summary and rest == ["New words", "Answer.", "Next"]
    assert "Result of read_file: Failed: No such file" in summary


def test_a_conversation_too_long_to_summarise_is_read_in_pieces(inside):
    inside.prompt("START " + "word " * 1000 + "END")
    inside.prompt("New", FULL, FULL, "First gist.", "Second gist.", "Third gist.")
    first, second = (request[0].parts[0].content for request in inside.model.requests[3:5])
    assert "START" in first and "END" not in first
    assert "First gist." in second and "END" in second


def test_a_failed_compaction_loses_nothing(inside):
    inside.prompt("Old words")
    with pytest.raises(RequestError, match="too long"):
        inside.prompt("New", FULL, FULL)
    inside.prompt("Next")
    assert inside.model.seen() == ["Old words", "Done.", "Next"]


@pytest.mark.parametrize("reply", [["", Finish("stop")], " \n", ["The gi", Finish("length")]])
def test_a_summary_that_is_empty_or_cut_off_does_not_wipe_the_history(inside, reply):
    inside.prompt("Old words")
    inside.prompt("New", FULL, reply, "Answer.")
    assert "Old words" in inside.model.seen()[0] and "no summary" in inside.notices[1]


RUN = call("run_command", command="drop table")


def test_a_turn_that_fails_after_a_compaction_still_knows_its_command(inside):
    inside.prompt("Old words")
    with pytest.raises(RequestError):
        inside.prompt("New", RUN, FULL, "The gist.", exceptions.ModelAPIError("listed", "Down"))
    inside.prompt("Next")
    summary, prompt, *_ = inside.model.seen()
    assert "drop table" in summary and prompt == "New"


def test_a_turn_that_is_killed_still_knows_its_command(inside):
    inside.answers["terminal/wait_for_exit"] = HANG
    inside.begin("One", LOOK, [RUN, LOOK])
    after = Harness(inside._runner, inside.cwd)  # The first agent never gets to end its turn.
    after.ask("session/resume", sessionId=inside.id)
    messages = after.agent._store.steps(inside.id)
    assert "drop table" in str(messages) and "It may have taken effect" in str(messages)
    assert "It was not run" in str(messages[-1].messages[-1].parts[-1])
    inside.cancel()


@pytest.mark.parametrize("first", [[HANG], ["Half", HANG]], ids=["unanswered", "half answered"])
def test_steering_outlasts_a_stop(inside, first):
    inside.begin("Total", first)
    inside.ask("_session/steering", prompt=[{"type": "text", "text": "In euros"}])
    inside.cancel()
    inside.prompt("Go on")
    assert [text for text in inside.model.seen("user-prompt") if text[0] != "["] == [
        "Total",
        "In euros",
        "Go on",
    ]


def test_a_store_that_cannot_be_written_loses_no_answer(inside):
    inside.prompt("One")
    store = inside.agent._store._db
    store.execute("PRAGMA query_only = 1")
    assert inside.prompt("Two", LOOK, "Paid for.") == "end_turn"
    assert inside.text == "Paid for." and "not stored" in inside.notices[0]
    store.execute("PRAGMA query_only = 0")
    inside.prompt("Three")
    assert "Paid for." in inside.model.seen() and not inside.notices
    inside.ask("session/close")
    inside.updates.clear()
    inside.ask("session/load")
    assert inside.text == "Done.Paid for.Done."


def test_a_call_in_an_answer_that_was_cut_off_is_not_run(inside):
    assert inside.prompt("Go", [RUN, Finish("length")]) == "max_tokens"
    assert inside.requests == []


def test_a_store_that_cannot_be_opened_leaves_the_conversation_in_memory(inside, tmp_path):
    (tmp_path / "sessions.sqlite3").mkdir()
    inside.prompt("One")
    inside.prompt("Two")
    assert inside.model.seen() == ["One", "Done.", "Two"] and "not stored" in inside.notices[0]
