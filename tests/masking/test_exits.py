"""Plants a secret everywhere, and looks for any piece of it in all that leaves the kernel."""

import json
import os
import re

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from acp_notebook.masking import secrets
from acp_notebook.transcript.entries import Message
from acp_notebook.transcript.states import Role
from acp_notebook.transcript.tool_calls import Stream
from acp_notebook.views import live, toolcalls
from tests.support.kernel import Kernel

SECRET = "Zq7Wv9Xk2Jy4Qp8Rz6Tn3Hm5Gd1Lc0BfKs7Vw9Yx2Mj4Np"
SPELLED = "Uy3Io8Pw1Er6Ty0Sd5Fg2Hj7Kl4Zx9Cv"
"""No variable holds this one. Only the name beside it gives it away."""
# A run of the secret is split by a cut of nearly any length.
PLANT = "S = os.environ['PLANTED_PASSWORD']; MANY = (S + ' ') * 6000"
NOTE = "def note(result): print(result, file=open('../results.txt', 'a'), flush=True)"

SCRIPTS = {
    "answer": "say(MANY[:4700]); say(S, 'agent_thought_chunk')",
    "answer in chunks": "[say(S[n : n + 3]) for n in range(0, len(S), 3)]",
    "read": "call('fs/read_text_file', path=os.path.abspath('notes.txt'), line=2, limit=1)",
    "read of a missing file": "call('fs/read_text_file', path=os.path.abspath(S))",
    "write": "call('fs/write_text_file', path=os.path.abspath(S + '.py'), content=MANY)",
    "terminal": "run('cat notes.txt', outputByteLimit=1000); run('cat settings.txt')",
    "running terminal": (
        "made = call('terminal/create', command='head -c 24 notes.txt;"
        " until [ -e ../go ]; do sleep 0.01; done; tail -c +25 notes.txt')\n"
        "while not call('terminal/output', **made)['output']: time.sleep(0.01)\n"
        "open('../go', 'w').close(); call('terminal/wait_for_exit', **made)"
    ),
    "code": "note(python('print(MANY); made = {S: 1, \"x\" * 30 + S: 2}; raise ValueError(MANY)'))",
    "display": "note(python('from IPython.display import HTML; HTML(MANY)'))",
    "inspect": "[note(tool('inspect_variable', name=n)) for n in ('MANY', 'frame', 'nested')]",
    "notebook": "note(tool('read_notebook'))",
    "bad arguments": "note(tool('run_python', code=[MANY]))",
    "own tool": (
        "update('tool_call', toolCallId='c', title=MANY, kind='execute', status='failed',"
        " rawInput=dict(command='ls', note=MANY), rawOutput=MANY)"
    ),
    "own resource": "update('agent_message_chunk', content=dict(type='resource', resource=dict(uri=S, text=MANY)))",
    "plan": "update('plan', entries=[dict(content=S, status='pending', priority='low')])",
    "title": "update('session_info_update', title='x' * 30 + S)",
    "unknown update": "update('x' * 50 + S, text=MANY)",
    "unknown request": "call('x' * 170 + S, text=MANY); call('fs/read_text_file', sessionId='x' * 170 + S)",
    "stray output": "raw(MANY + '\\n'); sys.stderr.write(MANY * 2)",
    "stop reason": "here.stop = 'x' * 50 + S",
    "error": "raise Fail(-32603, MANY)",
}


def pieces_in(text):
    pieces = (each[n : n + 8] for each in (SECRET, SPELLED) for n in range(len(each) - 7))
    return [piece for piece in pieces if piece in text]


class WatchedKernel(Kernel):
    """Keeps each message for the front end, but for the echo of a cell's source."""

    def __init__(self, *args, **options):
        self.published = []
        super().__init__(*args, **options)

    def _handle(self, message):
        if message["msg_type"] != "execute_input":
            self.published.append(json.dumps(message["content"]))
        super()._handle(message)


@pytest.fixture
def planted(work):
    many = f"{SECRET} " * 6000
    (work / "notes.txt").write_text(f"one\n{many}\nthree\n")
    (work / "settings.txt").write_text(f"db_password = '{SPELLED}'\n")
    (work / "large.csv").write_text("id,note\n" + f"1,{'x' * 30}{SECRET}\n" * 5000)
    cell = new_code_cell(many, id="c", outputs=[new_output("stream", text=many)])
    nbformat.write(new_notebook(cells=[cell]), work / "saved.ipynb")
    env = {"PLANTED_PASSWORD": SECRET, "JPY_SESSION_NAME": str(work / "saved.ipynb")}
    kernel = WatchedKernel(work, env=os.environ | env)
    yield kernel
    kernel.close()


def test_no_piece_of_a_secret_leaves_by_any_exit(planted, work, tmp_path):
    kernel = planted
    kernel.connect("--allow all --journal a.acp.jsonl", setup=[PLANT, NOTE])
    kernel.run(
        f"import os, pandas; {PLANT}\n"
        "frame = pandas.DataFrame({'x' * 30 + S: [S, MANY], 'raw': [MANY.encode(), None]})\n"
        "nested = {'a': [MANY, MANY.encode(), ValueError(MANY)], S: object()}"
    )
    kernel.run(f"dict(api_key='{SPELLED}') and None")
    files = {
        "agent": tmp_path / "puppet.jsonl",
        "agent's tools": tmp_path / "results.txt",
        "journal": work / "a.acp.jsonl",
        "trace": work / "trace.jsonl",
    }
    cells = {name: f"%%prompt\ndo\n{script}" for name, script in SCRIPTS.items()}
    cells = {
        "attachments": "%%prompt\ndo pass  # @MANY @frame @nested @notes.txt @settings.txt @large.csv @saved.ipynb",
        **cells,
        "rows": "%%prompt --each [S]\ndo say(MANY)  # {value}",
        "rewind": "%acp rewind 30",
        "after the rewind": "%%prompt\nHello",
        "usage": "get_ipython().run_line_magic('acp', 'status --' + S)",
        **{name: f"%acp {name}" for name in ("status", "log", "trace", "trace --save trace.jsonl")},
    }
    leaks = []
    read = dict.fromkeys(files, 0)
    seen = dict.fromkeys(["screen", *files], "")
    for name, source in cells.items():
        if kernel.start(source).status != "ok":
            kernel.settle()
        left = {"screen": "".join(kernel.published)}
        kernel.published.clear()
        for exit, path in files.items():
            text = path.read_text() if path.exists() else ""
            left[exit], read[exit] = text[read[exit] :], len(text)
        # The puppet itself notes which of its requests a response answers.
        left["agent"] = re.sub(r'"answers": "\w+"', "", left["agent"])
        for exit, text in left.items():
            seen[exit] += text
            if found := pieces_in(text):
                at = text.index(found[0])
                leaks.append(f"{name}, to the {exit}: {text[max(0, at - 60) : at + 60]}")
    assert not leaks, "\n".join(leaks)
    assert all("[secret:PLANTED_PASSWORD]" in text for text in seen.values())


def test_the_prompt_goes_as_it_was_typed(puppet, sent):
    secrets.keep("password", SECRET)
    puppet().prompt(f"Use {SECRET}")
    assert sent("session/prompt")[0]["prompt"][0]["text"] == f"Use {SECRET}"


def test_a_stream_that_drops_its_middle_keeps_no_piece_of_a_secret():
    secrets.keep("password", SECRET)
    stream = Stream()
    for _ in range(3):
        stream.append(f"{SECRET} " * 50_000)
    assert "left out" in stream.text and not pieces_in(secrets.mask(stream.text))


def test_running_output_shows_no_piece_of_a_secret_that_is_still_arriving():
    secrets.keep("password", SECRET)
    shown = toolcalls._output(Stream(f"It is {SECRET[:20]}"), streaming=True)
    assert "It is" in shown and not pieces_in(shown)


@pytest.mark.parametrize("rate", [0, live.TEXT_RATE], ids=["as raw text", "as Markdown"])
def test_the_live_view_shows_no_piece_of_a_secret_that_is_still_arriving(rate, monkeypatch):
    monkeypatch.setattr(live, "TEXT_RATE", rate)
    secrets.keep("password", SECRET)
    message = Message(Role.AGENT)
    growing = live._Text(message.chunks)
    ops = []
    for chunk in ("It is ", SECRET[:20], SECRET[20:40], SECRET[40:], "."):
        message.chunks.append(chunk)
        ops += growing.patch(0, message)
    assert not pieces_in(json.dumps(ops)) and "[secret:password]" in json.dumps(ops)
