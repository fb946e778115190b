import re

from tests.batches.conftest import ROWS_AGENT


def test_each_has_a_dry_run_one_display_a_stop_and_a_short_summary(kernel, sent):
    kernel.connect("--allow all", [ROWS_AGENT])
    kernel.run("rows = [{'n': n} for n in range(300)]")
    card = kernel.run("%%prompt --each rows --dry-run --batch-size 7\nIs {n} odd?").text
    assert (
        "300 rows would take 43 prompts" in card
        and "Is 2 odd?" in card
        and not sent("session/prompt")
    )

    cell = kernel.start(
        "%%prompt --each rows -o batch --schema int\ndo cost(0.5); cancelled() if {n} >= 200 else tell({n})"
    )
    kernel.until(lambda: "200 of 300 rows done, cost 102.00 USD, about" in kernel.live)
    kernel.click("Stop")
    assert "finished rows are kept" in cell.error
    kernel.settle()
    (output,) = cell.outputs
    assert re.search(r"^ +2 +2 +2$", cell.text, re.MULTILINE)
    assert len(output["data"]["text/plain"]) < 600
    assert kernel.value("[batch.values[199], len(batch.unfinished)]") == [199, 100]
    assert [params["mcpServers"] for params in sent("session/new")[1:3]] == [[], []]


def test_rows_that_are_allowed_the_kernel_can_be_rewound(kernel):
    kernel.connect("", [ROWS_AGENT])
    kernel.run("seen = []")
    cell = kernel.run("%%prompt --each [1,2,3] --allow kernel\ndo say(python('seen.append({})'))")
    assert kernel.value("sorted(seen)") == [1, 2, 3] and "variable seen" in cell.text
    kernel.run("%acp rewind")
    assert kernel.value("seen") == []


def test_the_summary_has_inputs_classes_labels_and_what_a_failed_row_said(kernel):
    kernel.connect("", [ROWS_AGENT])
    kernel.run("import pandas as pd; said = ['true'] * 8 + ['false', '<b>maybe</b>']")
    kernel.run("rows = pd.DataFrame({'said': said}, index=[f'r{n}' for n in range(10)])")
    cell = kernel.run("%%prompt --each rows --schema bool --retries 0\ndo say('{said}')")
    assert "Answers: True 8, False 1" in cell.text
    assert re.search(r"r8 +false +False\n +r9 +<b>maybe</b> +Failed: .*It said: ", cell.text)
    assert "<b>maybe" not in cell.html
    text = kernel.run("%%prompt --each rows --sample 4\ndo cost(0.5); say('{said}')").text
    assert "4 of 4 rows done in a sample of the 10" in text
    assert re.search(r"The other 6 rows would take about \d+ s, and cost about 3.00 USD", text)


def test_tools_that_cannot_be_turned_off_are_named_before_the_first_row(kernel):
    kernel.connect("", [ROWS_AGENT])
    warning = "own tools cannot be turned off"
    assert warning in kernel.run("%%prompt --each [1] --dry-run\n{}").text
    cell = kernel.start("%%prompt --each [1]\ndo cancelled() # {}")
    kernel.until(lambda: warning in kernel.live)
    kernel.click("Stop")
    assert warning in cell.wait().text


def test_what_goes_only_as_a_summary_or_a_link_is_named(kernel, work):
    (work / "small.txt").write_text("whole")
    for name in ("a.csv", "b.csv", "c.log"):
        (work / name).write_text("1,2\n" * 100_000)
    kernel.connect("", [ROWS_AGENT])
    kernel.run(
        "from pathlib import Path; rows = list(map(Path, 'small.txt a.csv b.csv c.log'.split()))"
    )
    text = kernel.run("%%prompt --each rows\ndo tell(1) # {value}").text
    assert "Failed: c.log cannot be attached" in text and kernel.value("list(_batch.errors)") == [3]
    assert "c.log cannot be attached" in kernel.fail("%%prompt --each [1]\n{value} @c.log")
    text = kernel.run("%%prompt --each rows --allow read\ndo tell(1) # {value} @b.csv").text
    assert "b.csv goes to every row only as a summary." in text
    assert (
        "Some rows have a file that goes only as a summary. The first is a.csv, in row 1." in text
    )
    assert "Some rows have a file that goes only as a link. The first is c.log, in row 3." in text
    assert text.count("only as") == 3


def test_a_mention_of_a_cell_is_refused_before_any_row_is_sent(kernel, sent):
    kernel.connect("", [ROWS_AGENT])
    said = kernel.fail("%%prompt --each [1]\ndo tell({}) # @cell:c0")
    assert "--each cannot attach a cell. Remove @cell:c0" in said
    assert not sent("session/prompt")


def test_rows_may_be_typed_with_spaces_or_in_quotes(kernel):
    kernel.connect("", [ROWS_AGENT])
    line = "%%prompt --schema list[str] --each [1, 2, 3][:2] --dry-run"
    assert "2 rows" in kernel.run(f"{line}\nIs {{}} odd?").text
    assert "Is 2 odd?" in kernel.run("%%prompt --each '[1, 2]' --dry-run\nIs {} odd?").text


def test_a_dry_run_warns_of_a_mistyped_mention(kernel):
    kernel.connect("", [ROWS_AGENT])
    kernel.run("table = 1")
    card = kernel.run("%%prompt --each [1] --dry-run\nIs {} in @tabel?").text
    assert "@tabel is no variable or file" in card


def test_warnings_past_the_tenth_are_counted(kernel):
    kernel.connect("", [ROWS_AGENT])
    kernel.run("table = 1")
    mentions = " ".join(f"@table{letter}" for letter in "abcdefghijklm")
    text = kernel.run(f"%%prompt --each [1]\ndo tell(1) # {{}} {mentions}").text
    assert text.count("stays plain text") == 10
    assert "3 more warnings are not shown." in text


def test_the_agents_warnings_about_rows_are_shown_once(kernel):
    kernel.connect("", [ROWS_AGENT])
    remarks = "update('notice', severity='warning', title='Unsure'); update('notice', severity='info', title='Busy')"
    text = kernel.run(f"%%prompt --each [1,2]\ndo {remarks}; tell({{}})").text
    assert text.count("Unsure") == 1 and "Busy" not in text
