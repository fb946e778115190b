"""Running the cell that connects again."""


def test_an_agent_with_a_journal_that_a_program_closed_is_connected_again(start_kernel):
    kernel = start_kernel(widgets=False, stdin=False)
    kernel.connect("--journal a.acp.jsonl -o agent")
    kernel.run("agent.close()")
    kernel.connect("--journal a.acp.jsonl -o agent")
    kernel.run("%%prompt -o turn\ndo say('here again')")
    assert kernel.value("turn.text") == "here again"
