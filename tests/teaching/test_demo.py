from tests.support import until


def test_the_tour_reads_a_file_runs_a_command_and_profiles_a_frame(kernel, work):
    (work / "data.csv").write_text("a\n1\n2\n")
    kernel.run("import pandas as pd\nsales = pd.read_csv('data.csv')\n%acp connect demo")
    cell = kernel.start("%%prompt\ntour")
    for _ in range(3):
        kernel.click("Allow once")
    said = ["no model", "3 lines", "printed 42", "2 rows and 1 column.", "+- You asked: tour"]
    assert [text for text in said if text not in cell.wait().text] == []
    assert all(text in cell.html for text in ("Thinking", "Plan (4 of 4 done)", "<img"))
    assert kernel.value("sales_profile.a['mean']") == 1.5


def test_it_can_be_cancelled(connect):
    turn = connect("demo").prompt("count", background=True)
    until(lambda: "2" in turn.text)
    turn.cancel()
    assert turn.wait().stop_reason == "cancelled" and "60" not in turn.text
