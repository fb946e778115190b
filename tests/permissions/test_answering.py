"""Allowing the like, rejecting with a reason, correcting code, and steering."""

import json

import pytest

from acp_notebook import UsageError
from acp_notebook.views.text import bundle
from tests.support import until

STEERABLE = """
HELLO["_meta"] = {"steering": {"supported": True}}
steered = queue.Queue()
handlers["_session/steering"] = lambda p: steered.put(p["prompt"][0]["text"]) or {"outcome": "injected"}
"""


def test_a_question_offers_a_rule_for_its_like(kernel):
    kernel.connect()
    cell = kernel.start(
        "%%prompt\ndo tell([ask(c, rawInput=dict(command=c)) for c in ('ls a', 'ls b', 'pwd')])"
    )
    kernel.click("Allow execute(ls *) for this session")
    kernel.click("Reject")
    assert '["yes", "yes", "no"]' in cell.wait().text
    assert "Allowed for this session by the rule execute(ls *)." in cell.text
    assert "Allowed for this session  execute(ls *)" in kernel.run("%acp permissions").text


def test_a_reason_reaches_the_model_in_the_result_as_steering_or_in_a_further_prompt(kernel, sent):
    def rejected(script):
        cell = kernel.start(f"%%prompt -o r\ndo {script}")
        kernel.click("Reject and tell the agent", values={"reason": "use <b>polars"})
        assert "use &lt;b&gt;polars" in cell.wait().html
        return kernel.value("r.text")

    kernel.connect()
    assert "Rejected by the user: use <b>polars" in rejected("say(python('1'))")
    for script in ("ask()", "ask(); here.stop = 'cancelled'"):  # The puppet echoes a prompt.
        assert "and said: use <b>polars" in rejected(script)
    kernel.run("%%prompt\nnext")
    assert "polars" not in str(sent("session/prompt")[-1])
    kernel.connect(setup=[STEERABLE])
    assert "and said: use <b>polars" in rejected("ask(); say(steered.get())")


def test_corrected_code_is_what_runs_is_told_and_is_recorded(kernel, work):
    kernel.connect("--journal j.jsonl")
    cell = kernel.start("%%prompt -o r\ndo say(python('x = 1'))")
    kernel.click("Allow my version", values={"edited": "x = 2"})
    assert "with your changes" in cell.wait().text
    assert kernel.value("[x, r.text[:41]]") == [2, "The user changed your code to this:\nx = 2"]
    lines = map(json.loads, (work / "j.jsonl").read_text().splitlines())
    assert [line["action"]["code"] for line in lines if "ran" in line] == ["x = 2"]


def test_it_all_works_as_text(start_kernel):
    kernel = start_kernel(widgets=False)
    kernel.connect()
    cell = kernel.start("%%prompt -o r\ndo say(python('x = 1')); say(python('y = 1'))")
    for typed in ("a", "and then this", "e", "x = 2", ".", "r", "not y"):
        kernel.type(typed)
    assert cell.status == "ok" and kernel.value("x") == 2
    assert kernel.value("r.text").endswith("Rejected by the user: not y\n\nand then this")


def test_steering_goes_into_the_running_turn(puppet, sent):
    turn = puppet(STEERABLE).prompt("do say('got ' + steered.get())", background=True)
    turn.steer("more")
    assert turn.wait().text == "got more" and len(sent("session/prompt")) == 1
    with pytest.raises(UsageError, match="has ended"):
        turn.steer("late")


def test_elsewhere_it_is_the_next_prompt_and_a_stop_says_that_it_was_not_sent(puppet, work):
    agent = puppet()
    for stop in (False, True):
        script = "cancelled()" if stop else "while not os.path.exists('go'): time.sleep(0.01)"
        turn = agent.prompt(f"do {script}", background=True)
        turn.steer("then this")
        until(lambda turn=turn: "queued as the next prompt" in bundle(turn._turn)["text/plain"])
        turn.cancel() if stop else (work / "go").touch()
        assert turn.wait().text == ("" if stop else "then this")
        assert ("was not sent" in bundle(turn._turn)["text/plain"]) is stop


@pytest.mark.parametrize(
    "first_step",
    [
        "update('tool_call', toolCallId='t1', kind='execute', rawInput={'command': 'echo first'}); run('echo first')",
        "made = call('terminal/create', command='echo first'); call('terminal/wait_for_exit', **made); content = [{'type': 'terminal', **made}]",
    ],
    ids=["announced", "named in the request"],
)
def test_a_question_about_a_calls_second_step_shows_that_step(kernel, first_step):
    kernel.connect("--allow 'execute(echo *)'")
    cell = kernel.start(f"""%%prompt -o r
do
content = []
{first_step}
ask(title='touch second', rawInput={{'command': 'touch second'}}, content=content)
update('tool_call_update', toolCallId='t1', status='completed', content=content)""")
    kernel.click("Allow once")
    lines = [line for line in cell.wait().text.splitlines() if line.startswith("[")]
    assert lines == [
        "[execute] echo first (done) Allowed by the rule execute(echo *).",
        "[execute] touch second (done) Allowed by you.",
    ]


def test_every_question_has_its_buttons_in_one_order(kernel):
    kernel.connect()
    cell = kernel.start("%%prompt\ndo python('1'); ask(rawInput=dict(command='ls'))")
    for later in (
        ["Allow all code for this session"],
        ["Allow execute(ls *) for this session", "Always"],
    ):
        kernel.until(lambda later=later: kernel.buttons(later[0]))
        labels = ["Allow once", "Reject", *later]
        assert [int(kernel.buttons(each)[0]["value"]) for each in labels] == [*range(len(labels))]
        is_explained = "so --deny cannot stop it. A rule for this session stays here" in kernel.live
        assert is_explained == ("Always" in later)
        kernel.click("Reject")
    cell.wait()


@pytest.mark.parametrize(
    "asking",
    [
        "ask(title=c, rawInput=dict(command=c))",
        "update('tool_call', toolCallId='t1', title=c, kind='execute', rawInput=dict(command=c)); "
        "call('session/request_permission', toolCall=dict(toolCallId='t1'), options=OPTIONS)",
    ],
    ids=["in the request", "announced before it"],
)
def test_each_question_keeps_its_row_though_all_have_one_id(puppet, asking):
    script = f"do\nfor c in ('ls a', 'rm b', 'ls c'): {asking}"
    turn = puppet(allow="execute(ls *)").prompt(script)
    rows = [(call.title, call.raw_input, call.was_permitted) for call in turn.tool_calls]
    assert rows == [(c, {"command": c}, c != "rm b") for c in ("ls a", "rm b", "ls c")]


def test_a_second_question_with_only_a_title_is_not_taken_for_the_first(puppet):
    script = "do tell([ask(title='ls', rawInput=dict(command='ls')), ask(title='rm b')])"
    assert puppet(allow="execute(ls *)").prompt(script).text == '["yes", "no"]'


def test_two_open_questions_with_one_id_each_show_their_own_command(kernel):
    kernel.connect()
    cell = kernel.start(
        "%%prompt\ndo tell([answer() for answer in "
        "[start_asking(title=c, rawInput=dict(command=c)) for c in ('first', 'second')]])"
    )
    kernel.until(lambda: len(kernel.buttons("Reject")) == 2)
    kernel.click("Reject")
    kernel.click("Allow once")
    assert "first (rejected)" in cell.wait().text and cell.text.endswith('["no", "yes"]')
