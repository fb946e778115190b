"""A view that raises never hangs or ends a turn, and the logger says what went wrong."""

import pytest

REPORT = "could not show part of this turn (ZeroDivisionError)"
CALLED_AS_A_VIEW_STARTS = "jupyter.lab.statusbar:StatusBar.follow"


def break_function(kernel, path):
    module, _, name = f"acp_notebook.{path}".rpartition(":")
    kernel.run(f"import {module} as broken; broken.{name} = lambda *args, **options: 1 / 0")


@pytest.mark.parametrize(
    "path",
    [
        "views.turns:head",
        "views.turns:tool_call",
        "views.widget:Canvas.send",
        "views.widget:Canvas.__init__",
    ],
)
def test_the_turn_goes_on_as_text_and_still_asks(kernel, path):
    kernel.connect()
    break_function(kernel, path)
    cell = kernel.start("%%prompt -o turn\ndo say('before'); say(ask())")
    kernel.type("y")
    assert cell.status == "ok"
    assert REPORT in cell.text
    assert kernel.value("turn.text") == "before\n\nyes"
    assert kernel.views == {}


def test_a_question_that_no_view_can_show_is_rejected(kernel):
    kernel.connect()
    break_function(kernel, "views.describe:CallView.__init__")
    cell = kernel.run("%%prompt -o turn\ndo say(ask())")
    assert REPORT in cell.text
    assert kernel.value("turn.text") == "no"


def test_a_sign_in_ends_though_its_view_cannot_start(kernel, work):
    offer = "HELLO['authMethods'] = [{'id': 'web', 'name': 'Browser'}]"
    accept = "handlers['authenticate'] = lambda params: open('signed-in', 'w').close()"
    kernel.connect(setup=[offer, accept])
    break_function(kernel, CALLED_AS_A_VIEW_STARTS)
    assert REPORT in kernel.run("%acp login web").text
    assert (work / "signed-in").exists()


def test_a_prompt_sent_by_hand_ends_though_its_view_cannot_start(kernel):
    kernel.connect()
    break_function(kernel, CALLED_AS_A_VIEW_STARTS)
    params = '{"sessionId": $sessionId, "prompt": [{"type": "text", "text": "hello"}]}'
    assert REPORT in kernel.run(f"%acp send -o reply session/prompt {params}").text
    assert kernel.value("reply") == {"result": {"stopReason": "end_turn"}}


def test_a_late_question_is_rejected_if_its_view_cannot_start(kernel, work):
    kernel.connect()
    cell = kernel.run("""%%prompt
do
def afterwards():
    while not os.path.exists('go'): time.sleep(0.01)
    say('The answer was ' + ask())
later(afterwards)""")
    break_function(kernel, CALLED_AS_A_VIEW_STARTS)
    (work / "go").touch()
    kernel.until(lambda: "The answer was no" in cell.text)
    assert REPORT in cell.text


def test_an_unattended_run_keeps_the_answer_and_the_log_has_the_traceback(start_kernel, work):
    kernel = start_kernel(stdin=False)
    kernel.run("import logging; logging.basicConfig(filename='log.txt')")
    kernel.connect("--journal journal.jsonl")
    break_function(kernel, "views.markdown:to_html")
    cell = kernel.run("%%prompt\nThe answer")
    assert "The answer" in cell.text
    assert REPORT in cell.text
    assert "acp_notebook:A view raised ZeroDivisionError" in (work / "log.txt").read_text()
    assert REPORT not in (work / "journal.jsonl").read_text()


def test_debug_logging_does_not_fill_the_cell_with_our_libraries_lines(kernel, work):
    kernel.run("import logging; logging.basicConfig(level=logging.DEBUG, filename='log.txt')")
    kernel.connect("--allow kernel --journal journal.jsonl")
    kernel.run("%%prompt\ndo python('1'); say('# A **heading**')")
    lines = (work / "log.txt").read_text().splitlines()
    loggers = {line.split(":")[1] for line in lines if line.startswith(("DEBUG:", "INFO:"))}
    assert loggers <= {"acp_notebook", "asyncio"}
    assert len(lines) < 10
