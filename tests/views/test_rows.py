"""A tool call is easy to judge, while it asks and afterwards."""

import pytest

from acp_notebook.transcript.entries import Message
from acp_notebook.transcript.tool_calls import Action, ToolCall
from acp_notebook.transcript.turn import Transcript
from acp_notebook.views.describe import CallView
from acp_notebook.views.text import bundle
from tests.support import until

pytestmark = pytest.mark.usefixtures("in_process")

NUMBERS = "".join(f"line {n}\n" for n in range(1, 100))


def ran(code, status="completed"):
    return ToolCall("t", status=status, action=Action("kernel", "Run in the kernel", code))


def test_a_title_does_not_repeat_its_kind():
    labels = {"edit a.py": "", "Edit a.py": "", "a.py": "edit", "editor.py": "edit"}
    assert {x: CallView(ToolCall("t", x, kind="edit"), "").label for x in labels} == labels


def test_a_row_is_named_by_its_code():
    titles = {"# Count the gaps\nx": "Count the gaps", "import a\n\na.b()": "a.b()"}
    titles |= {
        "pd.set_option('a', 1)\nprint(df.shape)\ndf = df.dropna()": "df = df.dropna()",
        "%matplotlib inline\nfig, ax = plt.subplots()\ndf.plot(ax=ax)": "df.plot(ax=ax)",
        "from a import (\n    b,\n)\nN = 5\nold = df.copy()\n# why\nfit(df, N)": "fit(df, N)",
        "N = 5\nprint(N)": "N = 5",
    }
    assert {code: CallView(ran(code), "").title for code in titles} == titles


def test_a_long_run_of_finished_rows_is_folded_and_the_answer_is_not():
    turn = Transcript()
    turn.entries = [*map(ran, "abcd"), ran("e", "failed"), Message("agent", chunks=["Answer"])]
    before, _, after = bundle(turn)["text/html"].rpartition("</details>")
    assert "<summary>5 steps, 1 failed</summary>" in before and "Answer" in after


def test_an_edit_keeps_its_diff_its_file_and_its_true_lines(puppet, work):
    (work / "a.txt").write_text(NUMBERS)
    script = r"""do
patch = "--- a.txt\n+++ a.txt\n@@ -40,2 +40,2 @@\n line 40\n-line 41\n+patched\n"
ask("p", kind="edit", title="edit", rawInput=dict(filepath="a.txt", diff=patch))
snippet = dict(type="diff", path="a.txt", oldText="line 70\n", newText="seventy\n")
update("tool_call", toolCallId="s", kind="edit", title="edit", content=[snippet])
for id in "ps":
    said = dict(type="content", content=dict(type="text", text="No."))
    update("tool_call_update", toolCallId=id, status="failed", content=[said], locations=[])"""
    text = bundle(puppet().prompt(script)._turn)["text/plain"]
    assert "[edit] a.txt (rejected)" in text and "[edit] a.txt (failed)" in text
    assert "@@ line 40 @@\n     line 40\n    -line 41\n    +patched" in text
    assert "@@ line 70 @@\n    -line 70" in text


def test_a_stopped_command_is_not_done(puppet):
    script = """do
update("tool_call", toolCallId="c", kind="execute", title="sleep 9", status="in_progress")
cancelled()
update("tool_call_update", toolCallId="c", status="completed")"""
    turn = puppet().prompt(script, background=True)
    until(lambda: turn.tool_calls)
    turn.cancel()
    assert "sleep 9 (stopped)" in bundle(turn.wait()._turn)["text/plain"]
