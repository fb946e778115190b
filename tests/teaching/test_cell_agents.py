ECHO = """%%agent echo
from acp import schema

class Echo:
    def on_connect(self, client):
        self.client = client
    async def initialize(self, **_):
        return schema.InitializeResponse(protocol_version=1)
    async def new_session(self, **_):
        return schema.NewSessionResponse(session_id="1")
    async def prompt(self, session_id, prompt, **_):
        print("heard")
        text = {"type": "text", "text": prompt[0].text.upper()}
        await self.client.session_update(session_id, {"sessionUpdate": "agent_message_chunk", "content": text})
        return schema.PromptResponse(stop_reason="end_turn")
"""
HELLO = "%%prompt --no-context\nHello"


def test_a_cell_is_an_agent_and_a_rerun_takes_effect_at_the_next_connect(kernel):
    kernel.run(ECHO)
    kernel.run("%acp connect echo")
    assert kernel.run(HELLO).text == "HELLO"
    assert kernel.run("%acp log").text.endswith("\nheard\n")
    assert "old code" not in kernel.run(ECHO).text
    edited = ECHO.replace("upper", "lower") + "\nimport acp\nawait acp.run_agent(Echo())"
    for cell in (edited, edited, "%acp status", HELLO):
        shown = kernel.run(cell).text
        assert "echo still runs the old code" in shown and '"%acp restart echo"' in shown
    assert "HELLO" in shown
    kernel.run("%acp connect echo")
    assert kernel.run(HELLO).text == "hello"
    assert "Already connected" in kernel.run("%acp connect echo").text


def test_connecting_starts_the_cells_code_after_an_edit_was_taken_back(kernel):
    kernel.run(ECHO)
    kernel.run("%acp connect echo --no-journal")
    kernel.run(ECHO.replace("upper", "lower"))
    assert "old code" not in kernel.run("%acp restart echo").text
    assert "old code" in kernel.run(ECHO).text
    kernel.run("%acp connect echo --no-journal")
    assert kernel.run(HELLO).text == "HELLO"


def test_tracebacks_point_at_the_cells_lines(kernel):
    kernel.run(ECHO.replace('print("heard")', "1 / 0"))
    kernel.run("%acp connect echo")
    error = kernel.fail(HELLO)
    assert 'File "<%%agent echo>", line 12, in prompt' in error and "1 / 0" in error
    assert "site-packages" not in error
    kernel.run("%%agent early\nx = 1\nimport absent_module")
    assert '"<%%agent early>", line 3' in kernel.fail("%acp connect early")


def test_mistakes_in_the_cell_are_named(kernel):
    assert "Line 3 of the cell" in kernel.fail("%%agent a\nx = 1\ndef f(:")
    assert "a name of one word" in kernel.fail("%%agent\nx = 1")
    assert "built-in" in kernel.fail("%%agent demo\nx = 1")
    kernel.run("%%agent empty\nx = 1")
    assert "a class with a prompt method" in kernel.fail("%acp connect empty")


def test_a_validation_error_has_its_line_and_a_restart_runs_the_new_code(kernel):
    kernel.run(ECHO.replace('"end_turn"', "3"))
    kernel.run("%acp connect echo")
    error = kernel.fail(HELLO)
    assert '"<%%agent echo>", line 15' in error and "validation error" in error
    kernel.run(ECHO)
    kernel.run("%acp restart")
    assert kernel.run(HELLO).text == "HELLO"


def test_a_journal_answers_only_for_the_code_that_is_running(kernel):
    connect = "%acp connect echo --journal a.acp.jsonl"
    rows = "%%prompt --each ['Row'] -o rows\n{value}"
    answers = []
    for method in ("upper", "lower", "upper"):
        kernel.run(ECHO.replace("upper", method).replace('"1"', "__import__('uuid').uuid4().hex"))
        kernel.run(connect)
        kernel.run("%%prompt --no-context -o turn\nHello")
        kernel.run(rows)
        answers.append(kernel.value("[turn.text, bool(turn.replayed), list(rows.values)]"))
    assert answers == [
        ["HELLO", False, ["ROW"]],
        ["hello", False, ["row"]],
        ["HELLO", True, ["ROW"]],
    ]
