"""A call of our tools can overtake its announcement, which travels on another channel."""

LATE = """
def unannounced(code):
    return mcp('tools/call', name='run_python', arguments={'code': code})['content'][0]['text']
def announce_late(code, status):
    update('tool_call', toolCallId='late', title='notebook_run_python', rawInput={})
    update('tool_call_update', toolCallId='late', status='in_progress', rawInput={'code': code})
    update('tool_call_update', toolCallId='late', status=status)
def wait_for(name):
    while not os.path.exists(name): time.sleep(0.01)
SLOW = "import os, time; runs += 1; open('began', 'w').close()\\nwhile not os.path.exists('go'): time.sleep(0.01)\\n6 * 7"
"""
SHOWN = "[[call.action and call.action.code, call.status] for call in _told.tool_calls]"


def test_it_is_shown_once(kernel):
    kernel.connect("--allow kernel", [LATE])
    kernel.do("unannounced('6 * 7'); announce_late('6 * 7', 'completed'); tell(python('6 * 7'))")
    assert kernel.value(SHOWN) == [["6 * 7", "completed"]] * 2


def test_an_announcement_of_other_code_is_not_taken_for_it(kernel):
    kernel.connect("--allow kernel", [LATE])
    kernel.do("unannounced('6 * 7'); announce_late('6 * 8', 'failed'); tell(1)")
    assert kernel.value(SHOWN) == [["6 * 7", "completed"], [None, "failed"]]


def test_it_runs_once_if_the_agent_gives_up_and_repeats_it(kernel):
    kernel.connect("--allow kernel", [LATE])
    kernel.run("runs = 0")
    told = kernel.do("""
later(lambda: unannounced(SLOW)); wait_for('began'); announce_late(SLOW, 'failed')
call('_to_know_that_it_was_read'); open('go', 'w').close(); tell(python(SLOW))""")
    assert "did not run again" in told and "42" in told and kernel.value("runs") == 1


def test_a_question_about_the_late_announcement_is_still_shown(kernel):
    kernel.connect("--allow kernel", [LATE])
    cell = kernel.start("""%%prompt
do
unannounced('6 * 7')
update('tool_call', toolCallId='t1', title='notebook_run_python', rawInput={'code': '6 * 7'})
update('tool_call_update', toolCallId='t1', kind='execute', rawInput={'command': 'rm x'})
say(ask(title='Delete x'))""")
    kernel.until(lambda: "rm x" in kernel.live)
    kernel.click("Allow once")
    assert "Delete x" in cell.wait().text and "yes" in cell.text
