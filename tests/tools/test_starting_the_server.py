"""The tools' server is imported on a thread, and must neither fail by chance nor hang."""

import subprocess
import sys

PARSING_MEANWHILE = """
import ast, gc, threading, time
from concurrent.futures import ThreadPoolExecutor
from acp_notebook.engine.endpoints import preload

# ipykernel has such a callback. It lets another thread run in the middle of `ast.parse`.
def other_threads_run(phase, info):
    if threading.current_thread() is not threading.main_thread():
        time.sleep(0.0002)

gc.callbacks.append(other_threads_run)
gc.set_threshold(100, 1000, 1000)
loading = ThreadPoolExecutor().submit(preload)
while not loading.done():
    ast.parse("a_cell = 1")
    time.sleep(0.0001)
loading.result()
assert gc.isenabled()
"""


def test_the_import_survives_cells_that_are_parsed_meanwhile():
    done = subprocess.run([sys.executable, "-c", PARSING_MEANWHILE], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-500:]


def test_a_server_that_cannot_start_refuses_calls_and_says_why(cold_kernels, kernel):
    kernel.run("import sys; sys.modules['mcp.server.lowlevel'] = None")
    kernel.connect()
    error = kernel.fail("%%prompt\ndo python('1')")
    assert "503" in error
    assert (
        "The kernel's tools could not start: ModuleNotFoundError" in kernel.run("%acp status").text
    )
