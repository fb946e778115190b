"""When a cell's replay is stale, and that it ends in the recorded state."""

import pytest

JOURNAL = "--journal a.acp.jsonl --allow kernel"
SALES = "import pandas as pd\nsales = pd.DataFrame({{'units': [{}]}})"


def prompt(words, flags=""):
    return f"%%prompt -o r --no-context {flags}\ndo say(os.urandom(4).hex())  # {words}"


def run(kernel, source, cell):
    """Returns the answer, and whether it was asked for, replayed or stale."""
    running = kernel.start(source, cell)
    assert running.status == "ok", running.error
    text, replayed, stale = kernel.value("[r.text, r.replayed, r.stale]")
    return text, "stale" if stale else "replayed" if replayed else "asked"


@pytest.fixture
def restart(start_kernel):
    def restart(flags="", **options):
        kernel = start_kernel(**options)
        kernel.connect(f"{JOURNAL} {flags}")
        return kernel

    return restart


def test_a_cell_replays_its_own_answers_until_an_earlier_prompt_is_edited(restart):
    kernel = restart()
    answers = {cell: run(kernel, prompt(cell), cell)[0] for cell in "abc"}
    for cell in "bcaac":
        assert run(kernel, prompt(cell), cell) == (answers[cell], "replayed")
    edited, how = run(kernel, prompt("a, reworded"), "a")
    assert how == "asked"
    for each in (kernel, restart(), restart(widgets=False, stdin=False)):
        assert run(each, prompt("a, reworded"), "a") == (edited, "replayed")
        text = each.start(prompt("b").replace("-o r", ""), "b").wait().text
        assert "Out of date: the earlier turn" in text and answers["b"] in text
    only_replays = restart("--replay-only")
    run(only_replays, prompt("a, reworded"), "a")
    assert "UserWarning: The replayed answer" in only_replays.start(prompt("b"), "b").wait().text
    assert run(only_replays, prompt("c"), "c") == (answers["c"], "stale")

    fresh = {cell: run(kernel, prompt(cell), cell)[0] for cell in "bc"}
    assert not {*fresh.values()} & {*answers.values()}
    kernel = restart()
    run(kernel, prompt("a, reworded"), "a")
    assert [run(kernel, prompt(cell), cell) for cell in "bc"] == [
        (fresh[c], "replayed") for c in "bc"
    ]


def test_a_loop_in_a_cell_replays_its_own_answers(restart):
    kernel = restart()
    kernel.run("agent = get_ipython().meta['acp_notebook'].current")
    loop = "turns = [agent.prompt('do say(os.urandom(4).hex())', row) for row in rows]"
    seen = []
    for rows in ("aab", "aab", "xyz", "xyz", "aab"):
        kernel.run(f"rows = {rows!r}")
        kernel.start(loop, "loop").wait()
        seen.append(kernel.value("[turn.text for turn in turns if not turn.stale]"))
    assert seen[0] == seen[1] == seen[4] and seen[2] == seen[3]
    assert len({*seen[0], *seen[2]}) == 6


def test_a_changed_attachment_is_folded_or_else_asked_about_for_a_program(restart):
    kernel = restart()

    def with_value(source, name, cell):
        kernel.run(f"%acp new\n{source}")
        return run(kernel, prompt(f"@{name}"), cell)

    first, _ = with_value(SALES.format(1), "sales", "a")
    kernel.run(SALES.format(2))
    quiet = kernel.start(prompt("@sales").replace("-o r", ""), "a").wait().text
    assert "Out of date: sales changed" in quiet and first in quiet and "UserWarning" not in quiet
    assert with_value(SALES.format(2), "sales", "a")[1] == "asked"

    for name, source in [
        ("region", "region = {!r}"),
        ("row", "row = pd.Series({{'id': 1, 'text': {!r}}})"),
    ]:
        north, south, north_again = (
            with_value(source.format(word), name, name) for word in ("north", "south", "north")
        )
        assert south[1] == "asked" and north_again == (north[0], "replayed")


def test_another_parameter_is_asked_about_when_nobody_is_there(restart):
    source = prompt("@region").replace("-o r", "")
    for region, says in [("north", False), ("south", False), ("north", True)]:
        kernel = restart(widgets=False, stdin=False)
        kernel.run(f"region = {region!r}")
        assert ("Replayed" in kernel.run(source).text) == says


def test_an_id_that_is_a_position_decides_nothing(restart):
    def run_all(kernel, first_position):
        answers = []
        for position, word in enumerate(("north", "south"), first_position):
            kernel.run(f"region = {word!r}")
            answers.append(run(kernel, prompt("@region"), f"position-{position}"))
        return answers

    kernel = restart()
    expected = [(text, "replayed") for text, _ in run_all(kernel, 1)]
    kernel.connect(JOURNAL)
    assert run_all(kernel, 2) == expected
    assert run_all(restart(), 2) == expected


def test_run_all_again_with_several_sessions_is_not_stale(restart):
    kernel = restart()
    for how in ("asked", "replayed", "replayed"):
        kernel.connect(JOURNAL)
        assert run(kernel, prompt("a"), "a")[1] == how
        kernel.run("%acp new")
        assert run(kernel, prompt("b"), "b")[1] == how


def test_what_cannot_be_checked_yet_is_said_to_be_pending(kernel):
    assert "Pending: Whether the agent starts" in kernel.connect(JOURNAL).text
    said = kernel.run("%acp config modle x").text
    assert "will be set" in said and "Pending" in said and "are model and mode" in said
    assert "opncode was not found" in kernel.fail(f"%acp connect opncode {JOURNAL}")


def test_code_that_failed_for_a_missing_name_is_not_applied_twice(restart):
    kernel = restart()
    source = "%%prompt\ndo python('tries = 1\\nx *= float(rate)'); python('rate = 2\\nx *= rate')"
    for _ in range(2):
        kernel.run("x, tries = 10, 0")
        assert "NameError" in kernel.start(source, "a").wait().text
        assert kernel.value("[x, tries]") == [20, 1]


@pytest.mark.parametrize(
    ("later", "said"), [("{'a': 2}", "has now worked"), ("None", "has now failed otherwise")]
)
def test_code_that_ends_otherwise_than_recorded_fails_the_cell(restart, later, said):
    kernel = restart()
    source = """%%prompt\ndo python('x *= rates["a"]'); python('x *= 2; retried = True')"""
    kernel.run("x, rates = 10, {}")
    kernel.start(source, "a").wait()
    kernel.run(f"x, rates, retried = 10, {later}, False")
    cell = kernel.start(source, "a")
    assert f"(KeyError on line 1) {said}" in cell.error and "Not run again" in cell.text
    kernel.settle()
    assert kernel.value("retried") is False


def test_code_that_was_stopped_halfway_cannot_be_replayed(restart):
    kernel = restart()
    source = """%%prompt
do
made = call("terminal/create", command="kernel", args=["open('began', 'w').close()\\nwhile True: pass"])
while not os.path.exists("began"): time.sleep(0.01)
call("terminal/kill", **made)"""
    assert kernel.start(source, "a").status == "ok"
    assert "stopped halfway" in kernel.start(source, "a").error
