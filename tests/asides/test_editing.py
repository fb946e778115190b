"""Edits of one cell, of which the user reviews each change."""

import pytest

OLD = "total = sales.price.sum()\n\nlimit = 1\n\nprint(total)"
NEW = "total = sales.price.mean()\n\nlimit = 1\n\nprint(round(total))"
EDIT = f"say(tool('edit_cell', id='sum', source={NEW!r}, run=True)['content'][0]['text'])"
ACCEPT, ACCEPT_AND_RUN, REJECT = range(3)


@pytest.fixture
def page(open_page):
    return open_page(sum=OLD, other="unnamed = 'not for the agent'")


def test_the_agent_gets_the_cell_its_output_the_selection_and_its_variables(page, prompts):
    page.ended(page.ask("Shorter", "sum", selection="price.sum"))
    sent = prompts()[-1]
    for part in ("limit = 1", "9.0", "selected this part:\\nprice.sum", "variables/sales"):
        assert part in sent
    assert "unnamed" not in sent and len(page.cells) == 4


@pytest.mark.parametrize("flags", ["--no-kernel", "--deny read"])
def test_an_agent_that_may_not_see_variables_gets_none(open_page, prompts, flags):
    page = open_page(flags, sum=OLD)
    page.ended(page.ask("Shorter", "sum"))
    assert "limit = 1" in prompts()[-1] and "variables/" not in prompts()[-1]


def test_while_a_cell_runs_it_goes_without_the_variables_and_says_so(page, keep_busy):
    end = keep_busy(page)
    page.answer(aside := page.ask(f"do {EDIT}", "sum"), ACCEPT)
    assert "was not sent this cell" in page.ended(aside) and page.cell("sum")["source"] == NEW
    end()


@pytest.mark.parametrize(
    ("answer", "source", "total", "told"),
    [
        (ACCEPT, NEW, 9, "The user will run it themselves."),
        (ACCEPT_AND_RUN, NEW, 3, "Changed cell 3."),
        (REJECT, OLD, 9, "The user rejected it"),
    ],
)
def test_whatever_is_allowed_the_user_decides(page, answer, source, total, told):
    aside = page.ask(f"do {EDIT}", "sum")
    at = page.question(aside)["cell"]
    assert (at["id"], at["diff"]) == ("sum", {"old": OLD, "new": NEW})
    assert page.cell("sum")["source"] == OLD
    page.answer(aside, answer)
    assert told in page.ended(aside)
    assert (page.cell("sum")["source"], page.kernel.value("float(total)")) == (source, total)


def test_the_model_is_told_which_part_was_taken_and_a_rewind_takes_it_back(page):
    part = OLD.replace("sum()", "mean()")
    page.answer(aside := page.ask(f"do {EDIT}", "sum"), ACCEPT_AND_RUN, edited=part)
    entry = page.ended(aside)
    assert "did not take all of your change" in entry and page.cell("sum")["source"] == part
    assert page.cell("sum")["outputs"][0]["text"].strip() == "3.0"
    assert "Rewound 1 turn" in page.kernel.run("%acp rewind").text
    assert (page.cell("sum")["source"], page.kernel.value("float(total)")) == (OLD, 9)


def test_a_rejected_hunk_stays_rejected_after_a_reload(page):
    part = OLD.replace("sum()", "mean()")
    question = page.question(aside := page.ask(f"do {EDIT}", "sum"))
    page.tell(aside, act="narrow", id=question["id"], source=part)
    page.reload()
    assert page.question(aside)["cell"]["diff"]["new"] == part
    page.answer(aside, ACCEPT)
    page.ended(aside)
    assert page.cell("sum")["source"] == part


def test_a_further_instruction_reaches_the_agent(page):
    page.answer(aside := page.ask(f"do {EDIT}", "sum"), REJECT, reason="use the median")
    assert "this change to your proposal: use the median" in page.ended(aside)


def test_a_cell_that_changed_meanwhile_is_left_alone(page):
    page.question(aside := page.ask(f"do {EDIT}", "sum"))
    page.edit("sum", "mine = 1")
    page.answer(aside, ACCEPT_AND_RUN)
    assert "Not applied: The cell has changed since" in page.ended(aside)
    assert page.cell("sum")["source"] == "mine = 1"


@pytest.mark.parametrize(
    "step",
    [
        "python('sales = sales.dropna()')",
        "tool('run_cell', id='sum')",
        "tool('delete_cell', id='sum')",
        "tool('insert_cell', source='Text', cell_type='markdown')",
    ],
)
def test_nothing_else_is_changed_or_run_unasked_but_it_may_look(page, step):
    aside = page.ask(f"do python('print(sales.shape)'); {step}", "sum")
    assert "shape" not in page.question(aside)["title"]
    assert page.kernel.value("len(sales)") == 5 and len(page.cells) == 4


def test_a_new_cell_goes_under_the_edited_one(page):
    aside = page.ask("do tool('insert_cell', source='x = 1')", "sum")
    assert page.question(aside)["cell"]["is_under"]
    page.answer(aside, ACCEPT)
    page.ended(aside)
    assert page.cells[3]["source"] == "x = 1"


def test_a_denial_holds(open_page):
    page = open_page("--deny kernel", sum=OLD)
    html = page.question(page.ask(f"do {EDIT}", "sum"))["cell"]["html"]
    assert ">Accept<" in html and "Accept and run" not in html


def test_an_answer_that_is_a_code_block_is_proposed_too(page, prompts):
    answer = f"Here:\n```python\n{NEW}\n```"
    aside = page.ask(f"do say({answer!r})", "sum")
    assert page.question(aside)["cell"]["diff"]["new"] == NEW
    page.answer(aside, ACCEPT)
    page.ended(aside)
    assert page.cell("sum")["source"] == NEW
    page.ended(page.ask("Thanks"))
    assert "Changed cell 3" in prompts()[-1]


def test_a_hunk_that_is_rejected_keeps_its_secret(open_page):
    old = f"api_key = 'sk-{'a1B2c3D4' * 5}'\n\nx = 1"
    page = open_page(key=old)
    aside = page.ask("do tool('edit_cell', id='key', source='api_key = None\\n\\nx = 2')", "key")
    shown = page.question(aside)["cell"]["diff"]["old"]
    assert "a1B2c3D4" not in shown
    page.answer(aside, ACCEPT, edited=shown.replace("x = 1", "x = 2"))
    page.ended(aside)
    assert page.cell("key")["source"] == old.replace("x = 1", "x = 2")


def test_hidden_characters_are_never_put_in_an_editor(page):
    aside = page.ask("do tool('edit_cell', id='sum', source='x = 1 # \\u202e')", "sum")
    at = page.question(aside)["cell"]
    assert at["diff"] is None and "\\u202e" in at["html"]


def test_the_demo_agent_proposes_a_comment(open_page):
    page = open_page(demo="%acp connect demo", sum=OLD)
    diff = page.question(page.ask("Tidy it", "sum"))["cell"]["diff"]
    assert diff["new"] == f"# You asked: Tidy it\n{OLD}"


def test_a_cell_that_the_agent_runs_is_as_if_the_user_had(open_page):
    sources = ["1 + 1;  # quiet", "import warnings; warnings.warn('careful')", "1 / 0"]
    steps = "; ".join(f"tool('insert_cell', source={each!r}, run=True)" for each in sources)
    quiet, warned, failed = open_page(prompt=f"%%prompt\ndo {steps}").cells[3:]
    assert quiet["outputs"] == [] and "UserWarning: careful" in warned["outputs"][0]["text"]
    assert "agent code" not in str([warned, failed]) and "Cell In[" in str(failed["outputs"])
