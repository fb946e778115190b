"""A replay whose code shows something else folds the old words, and says what changed."""

import json
import re
import shutil

import pytest

from tests.support import ROOT

JOURNAL = "--journal a.acp.jsonl --allow all"
MEAN = "%%prompt\ndo python('print(sum(prices) / 2)'); say('The mean is ' + '154.8')"
CHANGED = 'Out of date: its code now shows "175.19" where it showed "154.8".'


@pytest.fixture
def run_all(start_kernel):
    """Runs cells in a new kernel, and returns the last."""

    def run(*cells, flags="", **options):
        kernel = start_kernel(**options)
        kernel.connect(f"{JOURNAL} {flags}")
        return [kernel.run(cell) for cell in cells][-1]

    return run


def outside_folds(html):
    return re.sub(r"(?s)</summary>.*?</details>", "", html)


def test_the_old_words_are_folded_and_the_new_output_is_not(run_all):
    run_all("prices = [154.8, 154.8]", MEAN)
    same = run_all("prices = [154.8, 154.8]", MEAN)
    assert "Replayed" in same.text and "Out of date" not in same.text + same.html
    cell = run_all("prices = [175.19, 175.19]", MEAN)
    assert f"175.19\n\n{CHANGED}\n    The mean is 154.8" in cell.text
    assert "> The mean is 154.8" in cell.shown("text/markdown")
    assert "The mean is 154.8" in cell.html
    in_sight = outside_folds(cell.html)
    assert "The mean is 154.8" not in in_sight and re.search(r"<pre[^>]*>175.19", in_sight)
    assert cell.outputs[-1]["metadata"]["acp_notebook"]["out_of_date"] == [CHANGED[13:-1]]


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("n * 2", 'now shows "4" where it showed "2"'),
        ("import pandas; display(pandas.DataFrame(dict(a=[n])))", 'now shows "0 2"'),
        ("import pandas; pandas.DataFrame(dict(a=[n])).style", 'now shows "0 2"'),
        ("import sys; print(n, 'bad rows', file=sys.stderr)", 'now shows "2 bad rows"'),
        ("raise ValueError(n)", 'now shows "ValueError: 2"'),
        ("print('x' * 3000, n)", "now shows other text after its first 2,000 characters"),
        ("import matplotlib.pyplot as p; p.plot([0, n, 1]);", "now draws a different figure"),
    ],
)
def test_each_kind_of_output_is_compared(kernel, code, said):
    def run(n):
        kernel.connect(JOURNAL)
        kernel.run(f"n = {n}")
        return kernel.run(f"%%prompt\ndo python({code!r}); say('Yes')").text

    run(1)
    assert "Out of date" not in run(1)
    assert f"Out of date: its code {said}" in run(2)


def test_what_differs_on_every_run_is_no_difference(run_all):
    code = (
        "import logging, os, time, warnings; t = time.time(); print(object(), os.getcwd())\n"
        "%time sum(range(1000))\nprint(f'took {time.time() - t}s'); warnings.warn('old')\n"
        "logging.basicConfig(format='%(asctime)s %(message)s'); logging.warning('done')"
    )
    prompt = f"%%prompt\ndo python({code!r}); python('print(1); missing'); say('Yes')"
    run_all(prompt)
    text = run_all(prompt).text
    assert "Replayed" in text and "Out of date" not in text


def test_a_variable_that_the_agent_inspected_is_compared(run_all):
    prompt = "%%prompt\ndo tool('inspect_variable', name='prices'); say('Three')"
    run_all("prices = [1, 2]", prompt)
    assert "Out of date" not in run_all("prices = [1, 2]", prompt).text
    assert (
        "Out of date: prices, which it inspected, has changed"
        in run_all("prices = [5]", prompt).text
    )
    assert "prices, which it inspected, is not defined" in run_all(prompt).text


def test_the_live_view_and_a_console_fold_the_words_too(run_all, start_kernel, work):
    wait = 'import os, time\\nwhile os.path.exists("wait"): time.sleep(0.01)'
    prompt = f"{MEAN}; python('{wait}')"
    run_all("prices = [154.8, 154.8]", prompt)
    for widgets in (True, False):
        kernel = start_kernel(widgets=widgets)
        kernel.connect(JOURNAL)
        kernel.run("prices = [175.19, 175.19]")
        (work / "wait").touch()
        cell = kernel.start(prompt)
        if widgets:
            kernel.until(lambda: "Out of date" in kernel.live)  # noqa: B023
            assert "The mean is 154.8" in kernel.live
            assert "The mean is 154.8" not in outside_folds(kernel.live)
        else:
            kernel.until(lambda: "(running)" in cell.text)  # noqa: B023
        (work / "wait").unlink()
        assert cell.wait().text.count("The mean is 154.8") == 1
        assert f"{CHANGED}\n    The mean is 154.8" in cell.text


def test_a_record_keeps_a_bounded_masked_start_and_a_quiet_output_keeps_none(kernel, work):
    kernel.connect(JOURNAL)
    kernel.run("API_KEY = 'sk-' + 'a1B2c3D4' * 5; row = 'Ada ' + 'Lovelace '")
    cell = kernel.run("%%prompt --quiet\ndo python('print(API_KEY, row * 9000)')")
    journal = (work / "a.acp.jsonl").read_text()
    assert "a1B2c3D4" not in journal and "] Ada Lovelace" in journal and len(journal) < 5000
    saved = json.dumps(cell.outputs)
    assert '"digest"' in saved and "Lovelace" not in saved


def test_an_older_record_replays_and_says_that_it_was_not_checked(run_all, work):
    run_all("prices = [154.8, 154.8]", MEAN)
    path = work / "a.acp.jsonl"
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    for line in lines:
        line.get("ran", {}).pop("shown", None)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert "Not checked: an earlier release" in run_all("prices = [1, 1]", MEAN).text


class TestCodeInCells:
    """The fixture's turn edited and ran the cell `above`, and then made and ran `below`."""

    PROMPT = "%%prompt -o r\nWhat is the mean?"
    ABOVE = "len(prices)"
    BELOW = "prices = [round(each, 2) for each in prices]\nprint(sum(prices) / len(prices))"

    @pytest.fixture
    def replay(self, start_kernel, work):
        shutil.copy(ROOT / "tests/fixtures/journal-2-shown.acp.jsonl", work / "a.acp.jsonl")

        def run(prices, **options):
            kernel = start_kernel(**options)
            kernel.connect("--journal a.acp.jsonl --replay-only")
            kernel.start(f"prices = {prices}; unit = 'EUR'", "data").wait()
            kernel.start(self.ABOVE, "above").wait()
            answer = kernel.start(self.PROMPT, "prompt")
            assert answer.status == "ok", answer.error
            kernel.start(self.BELOW, "below").wait()
            return kernel, answer

        return run

    def test_a_healthy_replay_is_calm(self, replay):
        kernel, answer = replay([154.801, 154.8])
        assert kernel.value("[r._turn.out_of_date, r._turn.later_changes]") == [[], []]
        assert "acp-bad" not in answer.html.partition("</style>")[2]
        assert "acp-diff" not in outside_folds(answer.html.partition("</style>")[2])
        assert "skipped" not in answer.text and "Not run again" not in answer.text

    @pytest.mark.parametrize("attended", [True, False], ids=["ids", "no-ids"])
    def test_a_cell_that_runs_after_the_prompt_is_compared(self, replay, attended):
        kernel, _ = replay([175.19, 175.19], widgets=attended, stdin=attended)
        (reason,) = kernel.value("r._turn.out_of_date")
        assert reason.startswith('its cell "prices = [round(')
        assert reason.endswith('now shows "175.19" where it showed "154.8"')

    def test_the_mark_reaches_the_output_and_goes_when_the_cell_agrees_again(self, replay):
        kernel, answer = replay([175.19, 175.19])
        kernel.until(lambda: 'where it showed "154.8".\n    The mean is 154.8' in answer.text)
        kernel.start("prices = [154.8, 154.8]", "data").wait()
        kernel.start(self.BELOW, "below").wait()
        assert kernel.value("r._turn.out_of_date") == []

    def test_a_cell_that_ran_before_the_prompt_is_compared(self, replay):
        kernel, _ = replay([154.8])
        said = 'its cell "len(prices)" now shows "1" where it showed "2"'
        assert kernel.value("r._turn.out_of_date") == [said]

    def test_running_its_cell_again_later_marks_the_answer_and_leaves_the_value(self, replay):
        kernel, answer = replay([154.8, 154.8])
        kernel.start(f"print('mean:')\n{self.BELOW}", "below").wait()
        kernel.run("prices = [1, 3]")
        kernel.until(lambda: "Since this answer, prices has been changed" in answer.text)
        assert "Out of date" not in answer.text
        kernel.start(self.BELOW, "below").wait()
        kernel.until(lambda: 'now shows "2.0" where it showed "154.8"' in answer.text)
        assert kernel.value("r._turn.out_of_date") == []
