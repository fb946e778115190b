"""While the user works, an answer is marked once a variable that it read has really changed."""

import pytest

SETUP = """import numpy as np, pandas as pd
def load(): return pd.DataFrame({"price": [1.0, None, 3.0], "name": ["a", "b", "c"]})
df = load(); rate = 2"""


class Notebook:
    def __init__(self, kernel):
        self.kernel = kernel
        kernel.connect("--allow all")
        self.run(SETUP, "setup")

    def run(self, code, cell_id=None):
        cell = self.kernel.start(code, cell_id)
        assert cell.status == "ok", cell.error
        return cell

    def ask(self, script, flags=""):
        return self.run(f"%%prompt -o r {flags}\ndo say('7'); {script}")

    def shows(self, cell, text):
        return self.kernel.until(lambda: text in cell.text)

    def marks(self, turn="r"):
        """Returns the marks, once all that the earlier cells set off has been published."""
        self.run(
            "import asyncio; from acp_notebook.threads import event_loop as _loop\n"
            "async def _published():\n"
            "    tasks = asyncio.all_tasks()\n"
            "    await asyncio.gather(*(t for t in tasks if '_publish' in repr(t.get_coro())"
            " and t is not asyncio.current_task() and 'Publisher' in repr(t.get_coro())))\n"
            "_loop.block(_published)"
        )
        return self.kernel.value(f"[each.clause for each in {turn}._turn.later_changes]")


@pytest.fixture
def notebook(kernel):
    return Notebook(kernel)


@pytest.mark.parametrize(
    "reading",
    [
        "# @df",
        "tool('inspect_variable', name='df')",
        "python('print(len(df))')",
        "python('%time print(df.shape)')",
        "python('def size(): return len(df)'); python('size()')",
    ],
)
def test_each_way_of_reading_counts_and_the_value_can_still_be_read(notebook, reading):
    answer = notebook.ask(reading, "--schema int")
    notebook.run("rate = 3")
    assert notebook.marks() == []
    count = notebook.run("df = df.dropna()").reply["execution_count"]
    note = f"Since this answer, df has been changed by cell [{count}]."
    notebook.shows(answer, note)
    assert note in answer.html and "Out of date" not in answer.html
    assert notebook.kernel.value("r.value") == 7


def test_every_real_change_is_seen_and_the_same_value_takes_the_mark_away(notebook):
    reset = (
        "df = load(); grid = np.zeros(4); view = grid[:2]; box = {'df': df}; rows = [[1], [2]]\n"
        "first = rows[0]; rate = 2\ndef bump():\n    global rate; rate += 1"
    )
    notebook.run(reset)
    notebook.ask("# @df @grid @rows @rate")
    for name, change in [
        ("df", "df.loc[0, 'price'] = 9"),
        ("df", "df.loc[0, 'name'] = 'z'"),
        ("df", "df.rename(columns={'name': 'n'}, inplace=True)"),
        ("df", "box['df']['tax'] = 1; del box"),
        ("df", "globals()['df'].dropna(inplace=True)"),
        ("df", "%%capture\ndf.sort_values('price', ascending=False, inplace=True)"),
        ("grid", "view += 1"),
        ("rows", "first.append(5)"),
        ("rate", "bump()"),
        ("rate", "del rate"),
    ]:
        notebook.run(change)
        assert [mark.split()[0] for mark in notebook.marks()] == [name], change
        notebook.run(reset)
        assert notebook.marks() == [], change


def test_reading_and_setting_the_same_value_are_no_change(notebook):
    notebook.run(
        "from functools import cached_property\n"
        "class Shop:\n    @cached_property\n    def total(self): return 3\n"
        "shop = Shop(); rng = np.random.default_rng(0); tags = {'a', 'b'}"
    )
    notebook.ask("python('print(df, shop, rng.random(), tags, load())')")
    for code in (
        "stats = df.describe(); df.groupby('name').sum()",
        "df = df.copy(); df = pd.concat([df[:1], df[1:]])",
        SETUP,
        "shop.total; rng.random(); tags = {'b', 'a'}",
        "kept = df.price[0]; df.loc[0, 'price'] = 5; df.loc[0, 'price'] = kept",
    ):
        notebook.run(code)
        assert notebook.marks() == [], code


def test_only_the_part_that_was_attached_counts(notebook):
    notebook.ask("# @df.price")
    notebook.run("df['tax'] = 1")
    assert notebook.marks() == []
    notebook.run("df['price'] *= 2")
    assert notebook.marks()[0].startswith("df.price has been changed by cell")


def test_its_own_changes_and_the_reuse_of_its_scratch_names_do_not_count(notebook):
    notebook.ask("python('df = df.dropna(); top = df.head(1)\\nfor i in range(2): print(i, top)')")
    notebook.run("for i in range(5): pass")
    assert notebook.marks() == []
    notebook.run("top['price'] = 0")
    assert notebook.marks()[0].startswith("top has been changed")


def test_a_later_turn_is_named_and_its_rewind_takes_the_mark_away(notebook):
    answer = notebook.ask("# @df @rate")
    notebook.run("%%prompt\ndo python('df.dropna(inplace=True); rate = 5')")
    notebook.shows(answer, 'df and rate have been changed by the turn "do python(')
    notebook.run("%acp rewind")
    notebook.kernel.until(lambda: "Since this answer" not in answer.text)
    notebook.run("%acp redo")
    notebook.shows(answer, "df and rate have been changed by")


def test_cleaning_step_by_step_is_one_calm_line_and_a_cell_above_outdates_the_answer(notebook):
    answer = notebook.ask("# @df", "--schema int")
    count = notebook.run("df = df.dropna()").reply["execution_count"]
    notebook.run("df['price'] *= 2")
    assert notebook.marks() == [f"df has been changed by cell [{count}]"]
    count = notebook.run(SETUP.replace("3.0", "4.0"), "setup").reply["execution_count"]
    notebook.shows(answer, f"Out of date: df has been changed by cell [{count}].\n    7")
    assert "is out of date" in notebook.kernel.fail("r.value")
    notebook.run(SETUP, "setup")
    notebook.kernel.until(lambda: "Out of date" not in answer.text)


def test_turns_of_the_api_mark_each_other_and_not_their_own_loop(notebook):
    notebook.run(
        "import acp_notebook; agent = get_ipython().meta['acp_notebook'].current\n"
        "for rate in (10, 20): r = agent.prompt('do say(1)', rate)\n"
        "first = agent.prompt('do say(1)', df)\n"
        "agent.prompt('do python(\"df.dropna(inplace=True)\")');"
    )
    assert notebook.marks() == []
    assert notebook.marks("first")[0].startswith("df has been changed by the turn")


def test_a_change_while_a_background_turn_runs_counts(notebook):
    script = "[time.sleep(0.01) for _ in iter(lambda: os.path.exists('go'), True)] # @rate"
    answer = notebook.ask(script, "--background")
    notebook.run("rate = 9")
    notebook.run("open('go', 'w').close(); r.wait();")
    notebook.shows(answer, "rate has been changed by cell")


def test_a_value_is_read_only_after_a_cell_that_can_reach_it_and_once_for_all_turns(notebook):
    for _ in range(3):
        notebook.ask("# @df")
    notebook.run(
        "from acp_notebook.jupyter.outdating import variables as v\n"
        "read = []; real = v.fingerprint\n"
        "v.fingerprint = lambda *args: (read.append(1), real(*args))[1]"
    )
    notebook.run("read.clear()")
    for code in ("other = load()", "df.head()", "n = df.shape[0]", "%%prompt\ndo say(1) # @df"):
        notebook.run(code)
    assert notebook.kernel.value("len(read)") == 0
    notebook.run("df['tax'] = 1")
    assert notebook.kernel.value("len(read)") == 1


def test_a_value_that_is_too_large_is_checked_by_a_sample_and_that_is_said(notebook):
    notebook.run("import acp_notebook.limits as l; l.WATCHED_BYTES = 50_000; big = np.zeros(10**5)")
    notebook.ask("# @big")
    assert notebook.marks() == []
    notebook.run("big[1] = 1")
    assert notebook.marks() == ["big may have changed, which could not be checked in full"]
    notebook.run("big += 1")
    assert notebook.marks()[0].startswith("big has been changed by cell")
