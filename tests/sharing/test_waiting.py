"""When an outside agent's call runs, and when it stops."""

import sys

import pytest

from tests.support import until

HOLD = "import os, time\nopen('began', 'a').write('.')\nwhile not os.path.exists('go'): time.sleep(0.01)"
BOTH = pytest.mark.parametrize("ipykernel", [pytest.param(6, id="ipykernel6"), 7])


@pytest.fixture
def start(shared, outsider):
    def start(ipykernel=7, **options):
        kernel = shared("--allow kernel", "analysis.ipynb", ipykernel)
        return kernel, outsider(wait=kernel.until, **options)

    return start


@BOTH
def test_a_call_waits_for_the_running_cell_and_those_queued_behind_it(start, work, ipykernel):
    kernel, agent = start(ipykernel)
    kernel.run("order = []")
    cells = [kernel.start(f"{HOLD}\norder.append(0)")]
    cells += [kernel.start(f"order.append({number})") for number in range(1, 9)]
    until((work / "began").exists)
    call = agent.start("run_python", code="order.append('agent')")
    agent.until_told("Waiting for a cell that the user is running")
    (work / "go").touch()
    assert not agent.result(call).failed and all(cell.status == "ok" for cell in cells)
    assert kernel.value("order") == [*range(9), "agent"]


def test_a_call_that_was_allowed_during_a_prompt_does_not_run_inside_it(shared, outsider, work):
    kernel = shared("")
    kernel.connect("--allow kernel")
    kernel.run("order = []")
    agent = outsider(wait=kernel.until)
    call = agent.start("run_python", code="order.append('outside')")
    kernel.until(lambda: kernel.buttons("Allow once"))
    script = "open('began', 'w')\nwhile not os.path.exists('go'): time.sleep(0.01)"
    prompt = kernel.start(f"%%prompt\ndo\nimport time\n{script}\npython('order.append(1)')")
    kernel.until((work / "began").exists)
    kernel.click("Allow once")
    agent.until_told("Waiting for a cell")
    (work / "go").touch()
    assert prompt.status == "ok" and not agent.result(call).failed
    assert kernel.value("order") == [1, "outside"]


@BOTH
def test_a_cell_does_not_start_inside_code_that_awaits(start, work, ipykernel):
    kernel, agent = start(ipykernel)
    kernel.run("import asyncio, os, time; order = []")
    code = "open('began', 'w')\nwhile not os.path.exists('go'): await asyncio.sleep(0.01)"
    call = agent.start("run_python", code=f"{code}\norder.append('agent')")
    until((work / "began").exists)
    # Python would sleep through a signal that came while the file was being closed.
    cell = kernel.start("order.append('user'); open('user', 'w')\nwhile True: time.sleep(0.01)")
    kernel.until(lambda: "status" in cell.kinds)
    (work / "go").touch()
    kernel.until((work / "user").exists)
    kernel.manager.interrupt_kernel()
    assert "KeyboardInterrupt" in cell.error
    kernel.settle()
    assert "order" in agent.result(call).text
    assert kernel.value("order") == ["agent", "user"]


@pytest.mark.parametrize("how", ["cancel", "die", "close", "button", "interrupt"])
def test_the_code_stops_and_what_it_did_can_be_rewound(start, work, how):
    kernel, agent = start()
    call = agent.start("run_python", code=f"x = 1\n{HOLD}\nx = 2")
    until((work / "began").exists)
    {
        "cancel": lambda: agent.cancel(call),
        "die": agent.process.kill,
        "close": agent.close,
        "button": lambda: kernel.click("Stop"),
        "interrupt": kernel.manager.interrupt_kernel,
    }[how]()
    if how in ("button", "interrupt"):
        assert "The user stopped this call" in agent.result(call).text
    kernel.until(lambda: kernel.buttons("Rewind") and not kernel.buttons("Stop"))
    assert kernel.value("x") == 1
    kernel.run("%acp rewind")
    assert kernel.value("'x' in globals()") is False
    if how not in ("die", "close"):
        assert "4" in agent.python("2 + 2")


@pytest.mark.parametrize(
    ("how", "first"), [("button", ""), ("interrupt", "import asyncio; await asyncio.sleep(0)")]
)
def test_a_stop_that_a_library_turns_into_an_error_is_told_as_a_stop(start, work, how, first):
    kernel, agent = start()
    as_duckdb_does = "except KeyboardInterrupt: raise RuntimeError('Query interrupted')"
    call = agent.start("run_python", code=f"{first}\ntry: exec({HOLD!r})\n{as_duckdb_does}")
    until((work / "began").exists)
    kernel.click("Stop") if how == "button" else kernel.manager.interrupt_kernel()
    told = agent.result(call).text
    assert "the code was stopped" in told and "Traceback" not in told


def test_cancelling_a_waiting_call_never_touches_the_users_cell(start, work):
    kernel, agent = start()
    cell = kernel.start(HOLD)
    until((work / "began").exists)
    call = agent.start("run_python", code="x = 1")
    agent.until_told("Waiting for a cell")
    agent.cancel(call)
    agent.request("ping")
    (work / "go").touch()
    assert cell.status == "ok"
    assert "False" in agent.python("'x' in globals()") and call not in agent.replies


@pytest.mark.parametrize("has_ended", [False, True])
def test_a_call_that_outlasts_its_client_runs_once(start, work, has_ended):
    kernel, agent = start()
    code = f"{HOLD}\nprint('fitted')"
    first = agent.start("run_python", code=code)
    until((work / "began").exists)
    agent.cancel(first, "McpError: MCP error -32001: Request timed out")
    if has_ended:
        (work / "go").touch()
        kernel.until(
            lambda: "fitted</pre>" in kernel.live.replace("\n", "") and not kernel.buttons("Stop")
        )
    second = agent.start("run_python", code=code)
    agent.request("ping")
    (work / "go").touch()
    text = agent.result(second).text
    assert "did not run again" in text and "fitted" in text
    assert (work / "began").read_text() == "."
    assert "did not run again" not in agent.python(code)


def test_the_result_that_nobody_waited_for_comes_with_the_next(start, work):
    _, agent = start()
    first = agent.start("run_python", code=f"{HOLD}\nprint('fitted')")
    until((work / "began").exists)
    agent.cancel(first, "request timeout")
    following = agent.start("list_variables")
    agent.until_told("Waiting for an earlier call of tester")
    (work / "go").touch()
    told = agent.result(following).text + agent.call("list_variables")
    assert told.count("You stopped waiting for run_python") == 1 and "fitted" in told


def test_a_slow_call_is_not_run_again_for_a_client_that_gave_up_silently(start, work):
    patient = "import acp_notebook.limits as l, acp_notebook.__main__ as m; l.SURE_TO_WAIT_SECONDS = 0; m.main()"
    kernel, agent = start(command=[sys.executable, "-c", patient, "mcp"])
    agent.python("n = 0")  # The first call loads modules. The next ones come in quick succession.
    agent.python("n += 1")
    assert "did not run again" not in agent.call("list_variables") + agent.call("list_variables")
    assert "did not run again" in agent.python("n += 1")
    assert kernel.value("n") == 1
    agent.python("n += 1")
    agent.python("m = 1")
    agent.python("n += 1")
    assert kernel.value("n") == 3


def test_equal_calls_that_are_sent_together_all_run(start):
    kernel, agent = start()
    kernel.run("n = 0")
    calls = [agent.start("run_python", code="n += 1") for _ in range(3)]
    assert not any(agent.result(each).failed for each in calls)
    assert kernel.value("n") == 3


def test_calls_run_in_the_order_in_which_they_were_sent(start):
    kernel, agent = start()
    kernel.run("order = []")
    calls = [agent.start("run_python", code=f"order.append({n})") for n in range(20)]
    assert not any(agent.result(each).failed for each in calls)
    assert kernel.value("order") == list(range(20))


@BOTH
def test_a_call_runs_while_a_gui_loop_waits_for_messages_as_qts_does(start, ipykernel):
    kernel, agent = start(ipykernel)
    kernel.run(
        "import time\n"
        "def gui(kernel):\n"
        "    manager = getattr(getattr(kernel, 'shell_channel_thread', None), 'manager', None)\n"
        "    pair = manager and manager.get_shell_channel_to_subshell_pair(None)\n"
        "    while not (pair.to_stream if pair else kernel.shell_stream).flush(limit=1):\n"
        "        time.sleep(0.01)\n"
        "get_ipython().kernel.eventloop = gui"
    )
    agent.python("x = 1")
    assert "x: 1 → 2" in agent.python("x = 2")
