import http.client
import json
import urllib.error
import urllib.request

import pytest

from acp_notebook.engine.endpoints import AcpEndpoint

WAYS = {
    "http": "pass",
    "stdio": 'CAN["mcpCapabilities"] = dict()',
    "acp": 'CAN["mcpCapabilities"] = dict(acp=True)',
}


@pytest.fixture
def python(kernel):
    kernel.connect("--allow kernel")
    return lambda code: kernel.do(f"tell(python({code!r}))")


@pytest.mark.parametrize("way", WAYS)
def test_each_way_in_lists_validates_runs_and_reports_progress(kernel, sent, way):
    kernel.connect("--allow kernel", setup=[WAYS[way]])
    kernel.run("import acp_notebook.tools.server as s; s.PROGRESS_SECONDS = 0.05; x = 6")
    assert sent("session/new")[0]["mcpServers"][0].get("type", "stdio") == way
    names = kernel.do("tell([t['name'] for t in mcp('tools/list')['tools']])")
    assert names[:3] == ["run_python", "list_variables", "inspect_variable"]
    if AcpEndpoint.is_possible():  # Only such a server can be asked outside a handshake.
        assert "Jupyter notebook" in kernel.do("tell(mcp('server/discover')['instructions'])")
    text, progress = kernel.do(
        "tell([python('import time; time.sleep(0.4); x * 7'), here.progress])"
    )
    assert text == "The code ran.\n42"
    assert progress or sent("mcp/message")
    for call, said in [
        ("'run_python'", "'code' is a required property"),
        ("'run_python', code=1", "code: 1 is not of type 'string'"),
        ("'inspect_variable', name='xx'", 'Did you mean "x"'),
        ("'list_variables', all=True", "'all' was unexpected"),
        ("'read_notebook', ids=[1]", "ids: 1 is not of type 'string'"),
        ("'insert_cell', source='', cell_type='raw'", "is not one of"),
        ("'format_disk'", "There is no tool"),
    ]:
        result = kernel.do(f"tell(tool({call}))")
        assert result["isError"] and said in result["content"][0]["text"]


def test_each_kernel_has_its_own_port_and_token(start_kernel, sent):
    kernels = [start_kernel(), start_kernel()]
    for number, kernel in enumerate(kernels):
        kernel.connect("--allow kernel")
        kernel.run(f"n = {number}")
    assert [kernel.do("tell(python('n')[-1])") for kernel in kernels] == ["0", "1"]
    first, second = (params["mcpServers"][0] for params in sent("session/new"))
    for headers in ({}, {"Authorization": second["headers"][0]["value"]}):
        with pytest.raises(urllib.error.HTTPError, match="401"):
            urllib.request.urlopen(urllib.request.Request(first["url"], b"{}", headers))
    kernels[0].run("%acp disconnect")
    with pytest.raises(urllib.error.URLError, match="refused"):
        urllib.request.urlopen(first["url"])


def test_the_relays_port_wants_the_token(kernel, sent):
    kernel.connect(setup=[WAYS["stdio"]])
    port = int(sent("session/new")[0]["mcpServers"][0]["args"][-1])
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    connection.request("POST", "/relay", headers={"Authorization": "Bearer wrong"})
    assert connection.getresponse().status == 401


def test_all_sessions_share_one_port_and_each_has_its_own_token(kernel, sent):
    kernel.connect("--allow kernel")
    kernel.run("%acp new")
    kernel.connect("--allow kernel --name other")
    servers = [params["mcpServers"][0] for params in sent("session/new")]
    assert len({server["url"] for server in servers}) == 1
    assert len({server["headers"][0]["value"] for server in servers}) == 3
    kernel.run("%acp disconnect other")
    assert kernel.do("tell(python('6 * 7'))").endswith("42")


def test_no_kernel_offers_nothing(kernel, sent):
    kernel.connect("--no-kernel --allow all")
    kernel.run("x = 1")
    assert "not offered a kernel" in kernel.do("tell(run('kernel', args=['1']))")["message"]
    assert sent("session/new")[0]["mcpServers"] == []
    assert len(sent("session/prompt")[0]["prompt"]) == 1


def test_code_runs_on_the_main_thread_and_leaves_no_trace_in_the_history(kernel, python):
    count = kernel.run("'mine'").reply["execution_count"]
    code = "import threading\n%env A=1\n!echo shell\nmade = 5\nthreading.current_thread().name"
    output, changes = python(code).split("Changed by this code: ")
    assert output.split() == ["The", "code", "ran.", "env:", "A=1", "shell", "'MainThread'"]
    assert changes == "made: new int, 5; os.environ: A added."
    assert kernel.value("[made, _, len(Out), len(In)]") == [5, "mine", 1, count + 4]


def test_await_works_with_earlier_futures_and_keeps_queued_cells(any_kernel):
    any_kernel.connect("--allow kernel")
    any_kernel.run("import asyncio\nfuture = asyncio.get_running_loop().create_future()")
    code = "future.get_loop().call_later(0.3, future.set_result, 7)\nasync with asyncio.timeout(9): x = await future\nx"
    cell = any_kernel.start(f"%%prompt\ndo say(python({code!r}))")
    queued = [any_kernel.start(f"await asyncio.sleep(0); print(x + {n})") for n in range(3)]
    assert "The code ran.\n7\n" in cell.wait().text
    assert [each.wait().text for each in queued] == ["7\n", "8\n", "9\n"]
    assert any_kernel.do("tell(python('await asyncio.sleep(0, 8)'))").endswith("8")
    any_kernel.run("%acp restart")


def test_the_user_sees_all_and_the_agent_a_bounded_part(kernel, python):
    code = """
import matplotlib.pyplot as plt, pandas as pd
for i in range(20000): print("line", i)
plt.plot([1, 2]); plt.show()
display(pd.DataFrame({"<b>": ["<script>"]}))
plt.figure().gca().figure"""
    cell = kernel.run(f"%%prompt -o r\ndo tell(tool('run_python', code={code!r}))")
    text, *images = json.loads(kernel.value("r.text"))["content"]
    assert len(text["text"]) < 13_000 and "line 19999" in text["text"]
    assert [image["mimeType"] for image in images] == ["image/png"] * 2
    assert "line 10000\n" in cell.html and "<td>&lt;script&gt;</td>" in cell.html
    assert cell.html.count("<img") == 2 and len(cell.outputs) == 1


HOSTILE = {
    "1 / 0": "ZeroDivisionError",
    "def f(:": "SyntaxError",
    "import sys; sys.exit(2)": "SystemExit: 2",
    "exit()": "SystemExit",
    "quit": "SystemExit",
    "raise KeyboardInterrupt": "KeyboardInterrupt",
    "import asyncio; await asyncio.sleep(0); raise SystemExit": "SystemExit",
    "input('name? ')": "cannot ask for input",
    "import getpass; getpass.getpass()": "cannot ask for input",
    "breakpoint()\n1": "The code",
    "def f(): f()\nf()": "RecursionError",
    "class E(Exception):\n    def __str__(self): raise ValueError\nraise E": "E: <exception str() failed>",
    "import sys; sys.stdout.close(); sys.stdout = None": "The code ran",
    "print('\\ud83d')": "\ufffd",
    "from IPython.display import clear_output; print('a'); clear_output(); print('b')": "ran.\nb",
    "%%prompt\nhello": "cannot prompt an agent",
    "%nomagic": "not found",
}


def test_nothing_that_code_does_fails_the_cell_or_the_kernel(kernel, python):
    for code, said in HOSTILE.items():
        result = python(code)
        assert said in result, code
        assert "acp_notebook/jupyter/executor" not in result, code


ENDLESS = [
    "while True: pass",
    "import time; time.sleep(999)",
    "import asyncio; await asyncio.sleep(999)",
    "import asyncio; await asyncio.sleep(0)\nwhile True: pass",
    "import time\nwhile True:\n    try: time.sleep(9)\n    except: pass",
    "while True: print('x' * 100)",
]


@pytest.mark.parametrize("how", ["Stop", "interrupt"])
def test_endless_code_can_be_broken(any_kernel, how):
    any_kernel.connect("--allow kernel")
    # `system` hides an interrupt from us, and on ipykernel 6 it keeps a click from being read.
    threaded = any_kernel.value("__import__('ipykernel').version_info[0]") > 6
    for code in ENDLESS + ["import os; os.system('sleep 999')"] * (how == "Stop" and threaded):
        code = f"print('under' + 'way')\n{code}"
        cell = any_kernel.start(f"%%prompt --no-context\ndo python({code!r}); cancelled()")
        any_kernel.until(lambda: "underway" in any_kernel.live or "x" * 100 in any_kernel.live)
        any_kernel.click("Stop") if how == "Stop" else any_kernel.manager.interrupt_kernel()
        assert "conversation are kept" in cell.error, code
        any_kernel.settle()
    assert any_kernel.do("tell(python('1'))") == "The code ran.\n1"


def test_a_call_outside_a_turn_is_refused(kernel, python, work):
    script = """
def late():
    while not os.path.exists("go"): time.sleep(0.01)
    open("said", "w").write(python("ran = 1") + str(run("kernel ran = 1")))
    os.rename("said", "done")
later(late); tell(0)"""
    kernel.do(script)
    kernel.run(
        "import os, time; open('go', 'w')\nwhile not os.path.exists('done'): time.sleep(0.01)"
    )
    assert (work / "done").read_text().count("only during a turn") == 2
    assert kernel.value("'ran' in dir()") is False


def test_a_prompt_from_another_thread_gets_no_kernel_rather_than_a_deadlock(kernel):
    from tests.support import PUPPET

    code = f"""
import acp_notebook, concurrent.futures
agent = acp_notebook.connect({PUPPET}, allow="all")
print(concurrent.futures.ThreadPoolExecutor().submit(agent.prompt, "do say(python('1'))").result())"""
    assert "started on its main thread" in kernel.run(code).text


def test_variables_are_listed_without_values_and_without_asking(kernel):
    kernel.connect()
    kernel.run("import numpy as np\na = np.full((2, 3), 1234)\nword = 'private'\n_hidden = 1")
    listing = kernel.do("tell(tool('list_variables'))")["content"][0]["text"]
    assert listing == "a: numpy.ndarray, shape (2, 3)\nword: str, length 7"
    assert kernel.do("tell(tool('list_variables'))", "--deny read")["isError"]


def test_the_kernel_command_runs_in_the_kernel(kernel, python):
    result = kernel.do("tell([run('kernel', args=['y = 2; print(y)']), run('kernel 1 / 0')])")
    assert result[0] == {
        "output": "2\n",
        "truncated": False,
        "exitStatus": {"exitCode": 0, "signal": None},
    }
    assert result[1]["exitStatus"]["exitCode"] == 1
    script = """
t = call("terminal/create", command="kernel", args=["print(1)\\nwhile True: pass"])
while not call("terminal/output", **t)["output"]: pass
call("terminal/kill", **t)
tell([call("terminal/wait_for_exit", **t)["signal"], python("y")])"""
    assert kernel.do(script) == ["SIGINT", "The code ran.\n2"]


def test_what_the_users_threads_print_stays_out_of_the_agents_result(any_kernel):
    any_kernel.connect("--allow kernel")
    any_kernel.run("""
import threading
go, printed = threading.Event(), threading.Event()
def train():
    go.wait()
    print("epoch", 6 * 7, flush=True)
    display("loss" * 2)
    printed.set()
threading.Thread(target=train).start()""")
    code = """
go.set(); printed.wait()
own = threading.Thread(target=print, args=["from its own thread"])
own.start(); own.join()"""
    assert (
        any_kernel.do(f"tell(python({code!r}))")
        == "The code ran.\nfrom its own thread\nChanged by this code: own: new Thread."
    )
    shown = "".join(cell.text for cell in any_kernel.cells.values())
    assert "epoch 42" in shown and "lossloss" in shown
