import os
import random
import sys
import time

import nbformat
import pexpect
import pytest

from tests.support import PUPPET, slow


def test_an_interrupt_cancels_keeps_the_session_and_stops_run_all(any_kernel, sent):
    any_kernel.connect()
    cell = any_kernel.start("%%prompt -o r\ndo say('so far '); say(ask()); cancelled()")
    queued = any_kernel.start("print('ran on')")
    any_kernel.until(lambda: any_kernel.buttons("Reject"))
    any_kernel.manager.interrupt_kernel()
    assert cell.error.startswith("KeyboardInterrupt: The turn was cancelled")
    assert queued.status == "aborted"
    assert "so far" in cell.html and "Cancelled before an answer" in cell.html
    assert sent("session/cancel") == [{"sessionId": "s1"}]
    any_kernel.settle()
    assert any_kernel.value("r.stop_reason") == "cancelled"
    assert any_kernel.do("tell(here.session)") == "s1"
    assert not any_kernel.comms


def test_a_second_interrupt_gives_up_on_the_agent(kernel):
    kernel.connect()
    kernel.wait_for_cancels(999)
    cell = kernel.start("%%prompt\ndo say('deaf'); time.sleep(999)")
    kernel.until(lambda: "deaf" in kernel.live)
    kernel.manager.interrupt_kernel()
    kernel.until(lambda: "stopping" in kernel.live)
    kernel.manager.interrupt_kernel()
    assert "did not confirm the cancel" in cell.wait().text


def test_an_interrupt_while_connecting_leaves_no_process(kernel, work):
    from tests.support import alive, until

    script = "open('pid', 'w').write(str(os.getpid())); time.sleep(99)"
    cell = kernel.start(f'%acp connect {" ".join(PUPPET)} "{script}"')
    pid = int(until(lambda: (work / "pid").exists() and (work / "pid").read_text()))
    kernel.until(lambda: "Connecting to" in cell.text)
    kernel.manager.interrupt_kernel()
    assert cell.error.startswith("KeyboardInterrupt")
    assert not alive(pid)


@pytest.mark.parametrize("rounds", [40, slow(200)])
def test_interrupts_at_random_moments_never_break_the_next_turn(kernel, rounds):
    kernel.connect("--allow all")
    chance = random.Random(1)
    script = "do say('a'); python('sum(range(10**5))'); run('true'); cancelled()"
    for _ in range(rounds):
        cell = kernel.start(f"%%prompt --timeout 1\n{script}", "one cell")
        kernel.until(lambda cell=cell: "execute_input" in cell.kinds)
        time.sleep(chance.random() ** 2 * 0.12)
        kernel.manager.interrupt_kernel()
        kernel.until(lambda cell=cell: cell.idle)
        kernel.settle()
        assert kernel.do("tell(python('6 * 7'))") == "The code ran.\n42"
        kernel.cells.clear()
    assert not kernel.comms


def test_output_from_two_threads_stays_whole_after_interrupts_in_its_sending(any_kernel):
    any_kernel.connect()
    any_kernel.run("""
import signal, threading
kernel = get_ipython().kernel
signal.signal(signal.SIGALRM, signal.default_int_handler)
for _ in range(200):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.0005)
        while True: kernel.iopub_thread.thread.is_alive()  # Each message that is sent asks this.
    except KeyboardInterrupt: pass""")
    cell = any_kernel.run("""
parent = kernel.get_parent()
def send():
    for _ in range(200): kernel.session.send(kernel.iopub_socket, 'stream', {'name': 'stdout', 'text': 'x'}, parent)
other = threading.Thread(target=send); other.start(); send(); other.join()""")
    assert cell.text == "x" * 400
    assert any_kernel.value("kernel.iopub_thread.thread.is_alive()")


@pytest.mark.parametrize("whose", ["an earlier cell", "this cell", "the agent"])
def test_an_interrupted_import_does_not_block_our_threads(cold_kernels, kernel, whose):
    kernel.connect("--allow all")
    leak = "__import__('_imp').acquire_lock()"  # As an interrupt inside importlib can leave it.
    kernel.run(f"""
import acp_notebook, threading
def others_can_import():
    thread = threading.Thread(target=__import__, args=["colorsys"], daemon=True)
    thread.start()
    thread.join(20)
    return not thread.is_alive()
agent = acp_notebook.connect({PUPPET!r}, allow="all")""")
    if whose == "an earlier cell":
        kernel.run(leak)
        assert kernel.value("others_can_import()")
    else:
        ours, theirs = (leak, "0") if whose == "this cell" else ("0", leak)
        script = f"do python({theirs!r}); say(python('others_can_import()'))"
        kernel.run(f"{ours}; turn = agent.prompt({script!r})")
        assert kernel.value("turn.text") == "The code ran.\nTrue"


def test_a_late_chunk_lands_in_its_own_cell(any_kernel):
    any_kernel.connect()
    script = "do say('early', messageId='m'); later(lambda: time.sleep(1) or say(' late', messageId='m'))"
    cell, other = any_kernel.run(f"%%prompt\n{script}"), any_kernel.run("1")
    any_kernel.until(lambda: cell.text.endswith("early late"))
    assert other.text == "1"


def test_an_unattended_run_sends_one_output_and_never_waits(start_kernel):
    kernel = start_kernel(stdin=False)
    card = kernel.connect()
    cell = kernel.run("%%prompt\ndo time.sleep(0.3); say(ask())")
    for each in (card, cell):
        assert [kind for kind in each.kinds if "display" in kind] == ["display_data"]
    assert "add --allow execute" in cell.text and not kernel.comms


@pytest.mark.parametrize("ipykernel", [6, 7])
def test_a_front_end_without_widgets_gets_text_and_input(start_kernel, ipykernel):
    kernel = start_kernel(ipykernel, widgets=False)
    assert "Connected to" in kernel.connect().text
    assert kernel.run("%%prompt\nquick").text.endswith("quick")
    cell = kernel.start("%%prompt\ndo say('First'); say(ask(rawInput={'command': 'rm x'}))")
    assert kernel.type("what?")["prompt"].startswith("[1] Allow once  [2] Reject  [3] Allow ")
    kernel.until(lambda: "First\n" in cell.text and "rm x" in cell.text)
    kernel.type("1")
    assert cell.wait().text.endswith("yes\n") and cell.text.count("First") == 1

    schema = {"properties": {"n": {"type": "integer"}, "s": {"type": "string", "default": "d"}}}
    form = f"call('elicitation/create', mode='form', message='Numbers', requestedSchema={schema})"
    cell = kernel.start(f"%%prompt\ndo tell({form}['content'])")
    for typed in ("y", "many", "3", ""):
        kernel.type(typed)
    assert '{"n": 3, "s": "d"}' in cell.wait().text and "must be a whole number" in cell.text

    assert "cancelled after 1 s" in kernel.fail("%%prompt --timeout 1\ndo ask(); cancelled()")


def test_terminal_ipython(work):
    command = ["-m", "IPython", "--simple-prompt", "--no-banner", "--ext", "acp_notebook"]
    with pexpect.spawn(
        sys.executable, command, encoding="utf-8", timeout=60, env=os.environ
    ) as shell:
        for typed, expected in [
            ("%acp connect demo", "Connected to demo"),
            ("%%prompt -o r\nwrite a note\n\n", r"(?s)no model.*\+# Notes.*\[2\] Reject .*turn: "),
            ("y", r"I added a line"),
            ("print(r.stop_reason.upper())", "END_TURN"),
            ("%%prompt\ncount\n\n", "1 2 "),
        ]:
            shell.sendline(typed)
            shell.expect(expected)
        shell.sendintr()
        shell.expect("The turn was cancelled")
    assert (work / "demo-notes.md").exists()


def test_the_api_in_a_cell_asks_with_buttons_for_each_session(any_kernel):
    code = f"""
import acp_notebook, asyncio
agent = acp_notebook.connect({PUPPET})
other = agent.new_session()
turns = await asyncio.gather(
    agent.aprompt("do python('a = 1')"), other.aprompt("do python('b = 2')", allow="kernel"), other.aprompt("do say(ask())")
)
print(a, b, turns[2].text)"""
    cell = any_kernel.start(code)
    any_kernel.until(lambda: len({button["comm"] for button in any_kernel.buttons("Reject")}) == 2)
    any_kernel.click("Allow once")
    any_kernel.click("Allow once")
    assert cell.wait().text.endswith("1 2 yes\n")


def test_a_background_turn_frees_the_kernel_and_runs_between_cells(any_kernel, work):
    any_kernel.connect()
    any_kernel.run("log = []")
    turn = any_kernel.run("%%prompt --background -o r\ndo python('log.append(2)'); say(ask())")
    any_kernel.until(lambda: any_kernel.buttons("Allow once"))
    code = "import asyncio, os\nprint('in', flush=True)\nwhile not os.path.exists('go'): await asyncio.sleep(0.01)"
    busy = any_kernel.start(f"{code}\nawait asyncio.sleep(0.3)\nlog.append(1)")
    any_kernel.until(lambda: busy.text)
    any_kernel.click("Allow once")
    (work / "go").touch()
    any_kernel.until(lambda: any_kernel.buttons("Always"))
    assert any_kernel.value("[log, r.done]") == [[1, 2], False]
    waiting = any_kernel.start("print(r.wait().text)")
    any_kernel.click("Always")
    assert waiting.wait().text == "always\n"
    any_kernel.until(lambda: "always\n\n[Changes]" in turn.text)


def test_live_bytes_stay_in_proportion_to_the_text(kernel):
    kernel.connect()
    script = "for i in range(2000): say('word ' * 20 + '\\n\\n' * (i < 1000)); time.sleep(0.001)"
    kernel.run(f"%%prompt\ndo\n{script}")
    assert 100_000 < kernel.live_bytes < 5 * 200_000


def test_a_saved_turn_goes_through_nbconvert(start_kernel):
    from nbconvert import HTMLExporter, MarkdownExporter

    kernel = start_kernel(stdin=False)
    kernel.connect()
    data = kernel.run("%%prompt\n**Bold** at $5 ![x](http://127.0.0.1:9/x.png)").outputs[0]["data"]
    cell = nbformat.v4.new_code_cell(outputs=[nbformat.v4.new_output("display_data", data)])
    for exporter in (HTMLExporter(), HTMLExporter(sanitize_html=True), MarkdownExporter()):
        page = exporter.from_notebook_node(nbformat.v4.new_notebook(cells=[cell]))[0]
        assert "<strong>Bold</strong> at $5" in page
        assert 'src="http://127.0.0.1:9' not in page


def test_without_the_extension_a_draft_is_kept_in_the_output(kernel):
    kernel.connect()
    cell = kernel.start("%%prompt\ndo ask()")
    (button,) = kernel.until(lambda: kernel.buttons("Reject"))
    kernel.send(button["comm"], act="draft", values={"text": "And in eu"})
    kernel.click("Reject")
    assert "was not sent" in cell.wait().text and "And in eu" in cell.text
