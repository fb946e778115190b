"""Masking never changes what is run or written."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from acp_notebook.masking import PLACEHOLDER, secrets
from acp_notebook.views.text import bundle

SETTINGS = "[dev]\npassword = dev-pass-1\n\n[prod]\npassword = prod-pass-2\nport = 1\n"
PIECES = [
    "PASSWORD=",
    "password: ",
    "api_key = '",
    "'",
    "\n",
    " ",
    "secret",
    "postgres",
    "abc-123-def",
    "abc-123-def-456",
    "://me:",
    "@host",
    "[secret:other]",
]


@given(st.lists(st.sampled_from(PIECES), max_size=14))
def test_masking_can_be_reversed_and_never_nests(pieces):
    secrets.__init__()
    secrets.keep("kept", "secret")
    text = "".join(pieces)
    masked = secrets.mask_source(text)
    assert secrets.unmask(masked, text) == text
    assert secrets.mask(masked) == masked
    assert "[secret:" not in PLACEHOLDER.sub("", secrets.mask_source(masked))


def write_back(how):
    return f"""do
path, new = os.path.abspath("settings.ini"), blocks[1]["text"].partition("]\\n")[2].replace("port = 1", "port = 2")
assert "pass-" not in new
diff = dict(type="diff", path=path, oldText=None, newText=new)
{how}
update("tool_call_update", toolCallId="e", status="completed")"""


@pytest.mark.parametrize(
    "how",
    [
        "call('fs/write_text_file', path=path, content=new)",
        "ask('e', kind='edit', content=[diff]); open(path, 'w').write(new)",
        "open(path, 'w').write(new); update('tool_call', toolCallId='e', title='', kind='edit', content=[diff])",
    ],
    ids=["through us", "by itself", "reported late"],
)
def test_an_attached_file_that_is_written_back_keeps_each_of_its_secrets(puppet, work, how):
    (path := work / "settings.ini").write_text(SETTINGS)
    agent = puppet(allow="edit", journal="a.acp.jsonl")
    turn = agent.prompt(write_back(how), path)
    assert path.read_text() == SETTINGS.replace("port = 1", "port = 2")
    agent.trace.save("trace.jsonl")
    stored = [(work / name).read_text() for name in ("a.acp.jsonl", "trace.jsonl")]
    assert "prod-pass" not in json.dumps([bundle(turn._turn), stored])
    agent.undo()
    assert path.read_text() == SETTINGS


@pytest.mark.parametrize(
    "script",
    [
        "call('fs/write_text_file', path=os.path.abspath('made'), content=MARK)",
        "run('echo ' + MARK + ' > made')",
        'python(f\'open("made", "w").write({MARK!r})\')',
        "tool('insert_cell', source=MARK)",
        "ask(rawInput=dict(command='echo ' + MARK)) == 'no' or open('made', 'w')",
        "ask(kind='edit', rawInput=dict(path='made', content=MARK)) == 'no' or open('made', 'w')",
    ],
)
def test_a_placeholder_that_stands_for_nothing_is_refused(kernel, work, script):
    kernel.connect("--allow all", setup=["MARK = '[secret' + ':GONE]'"])
    text = kernel.run(f"%%prompt\ndo tell({script})").text
    assert (
        "[secret:GONE] stands for a secret whose value is not known" in text
        or "in place of the secret" in text
    )
    assert not (work / "made").exists()


def test_text_that_only_looks_like_a_placeholder_is_written_as_it_was(puppet, work):
    (path := work / "notes.md").write_text("We show [secret:NAME].\n")
    script = "do call('fs/write_text_file', path=os.path.abspath('notes.md'), content=open('notes.md').read() + 'More')"
    puppet(allow="edit").prompt(script)
    assert path.read_text() == "We show [secret:NAME].\nMore"


def test_code_gets_the_secret_unless_quoting_could_change_it(kernel, work):
    kernel.connect("--allow all")
    kernel.run("""api_key, password = 'plain-value-1', "it's-a-value" """)
    script = """tell([
    python("same = api_key == '[secret:api_key]'"),
    run("echo [secret:api_key] > made"),
    python("other = '[secret:password]'"),
])  # @api_key @password"""
    assert "would need quoting" in kernel.do(script)[2]
    assert kernel.value("[same, 'other' in dir()]") == [True, False]
    assert (work / "made").read_text() == "plain-value-1\n"


def test_replayed_code_is_the_code_that_ran_or_is_not_run(start_kernel, work):
    source = """%%prompt
do python("REGION_KEY = 'eu-west'"); python("used = '" + "first-" + "value-1'")"""

    def run(setup):
        kernel = start_kernel(stdin=False)
        kernel.connect("--journal a.acp.jsonl --allow kernel")
        kernel.run(setup)
        return kernel, kernel.start(source).wait()

    run("api_key = 'first-value-1'")
    assert "first-value" not in (work / "a.acp.jsonl").read_text()
    kernel, cell = run("api_key = 'rotated-value-2'")
    assert kernel.value("[REGION_KEY, used]") == ["eu-west", "rotated-value-2"]
    kernel, cell = run("dev, prod = {'api_key': 'dev-value-1'}, {'api_key': 'prod-value-2'}")
    assert "needs exactly one secret named api_key" in cell.error
    kernel.settle()
    assert kernel.value("'used' in dir()") is False
