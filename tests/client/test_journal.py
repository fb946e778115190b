"""The journal through the Python API. tests/jupyter/test_replay.py has the kernel's part."""

import json
import shutil
import subprocess
import sys

import pytest

from acp_notebook import AgentTimeout, JournalError, RpcError, UsageError
from acp_notebook.views.text import bundle
from tests.support import PUPPET, ROOT

pytestmark = pytest.mark.usefixtures("in_process")

RANDOM = "do say(os.urandom(4).hex())"
# Keeps each session's prompts in a file, and so can load it in another process.
STORE = """
CAN["loadSession"] = True
answer, numbers = handlers["session/prompt"], (os.urandom(4).hex() for _ in ids)
def remember(params):
    open(params["sessionId"], "a").write(json.dumps(params["prompt"][0]["text"]) + "\\n")
    return answer(params)
def load(params):
    if not os.path.exists(params["sessionId"]): raise Fail(-32002, "No such session")
    for line in open(params["sessionId"]):
        say(json.loads(line), "user_message_chunk"); say("an answer")
    return open_session(params)
handlers.update({"session/prompt": remember, "session/load": load})
"""
FORKS = """
CAN["sessionCapabilities"] = {"fork": {}}
def fork(params):
    made = open_session({})
    open(made["sessionId"], "w").write(open(params["sessionId"]).read())
    return made
handlers["session/fork"] = fork
"""


@pytest.fixture
def path(work):
    return work / "a.acp.jsonl"


@pytest.fixture
def run(puppet, path):
    """One run of a script: connects, makes the prompts, and disconnects."""

    def run(*prompts, setup=(), **options):
        with puppet(*setup, journal=path, **options) as agent:
            return [agent.prompt(prompt) for prompt in prompts]

    return run


def texts(turns):
    return [turn.text for turn in turns]


def test_a_second_run_replays_in_order_and_starts_no_agent(run, sent):
    first = run(RANDOM, "hello", RANDOM)
    before = len(sent())
    again = run(RANDOM, "hello", RANDOM)
    assert texts(again) == texts(first) and first[0].text != first[2].text
    assert len(sent()) == before
    assert first[0].replayed is None
    assert again[0]._turn.state == "replaying"
    assert all(f"recorded {again[0].replayed}" in form for form in bundle(again[0]._turn).values())


def test_edits_and_commands_are_shown_as_they_were_and_never_repeated(run, work):
    (work / "a.txt").write_text("".join(f"{n}\n" for n in range(9999)))
    script = """do
say("Hm", "agent_thought_chunk"); update("plan", entries=[{"content": "Go", "status": "pending"}])
path = os.path.abspath("a.txt")
call("fs/write_text_file", path=path, content=open(path).read().replace("5000", "x"))
run("echo made | tee made"); ask(kind="fetch", rawInput={"url": "u"})
update("usage_update", used=1, size=2); update("notice", severity="info", title="Note")"""
    (first,) = run(script, allow="edit,execute")
    for name in ("made", "a.txt"):
        (work / name).unlink()
    (again,) = run(script, allow="all")
    assert first.changes.files and not again.changes
    again._turn.replayed, again._turn.changes = None, first.changes
    assert bundle(again._turn) == bundle(first._turn) and again.usage == first.usage
    assert [p.name for p in work.iterdir() if p.name[0] != "."] == ["a.acp.jsonl"]
    assert (work / "a.acp.jsonl").stat().st_size < 2500


def test_fresh_replaces_the_record_in_its_place(run, puppet, path):
    old = run(RANDOM, "second")
    new = puppet(journal=path).prompt(RANDOM, fresh=True)
    assert texts(run(RANDOM, "second")) == [new.text, "second"] != texts(old)
    assert old[0].text not in path.read_text()


def test_a_value_replays_even_after_a_repair_but_not_for_another_schema(puppet, path):
    answers = (
        "handlers['session/prompt'] = lambda p: say(answers.pop(0)) or {'stopReason': 'end_turn'}"
    )

    def ask(schema, *said):
        return puppet(f"answers = {list(said)}", answers, journal=path).prompt("go", schema=schema)

    assert ask(list[int], '```json\n["a"]\n```', "[1]").value == ask(list[int]).value == [1]
    assert ask(dict[str, int], '{"a": 2}').value == {"a": 2}


def test_a_recorded_answer_with_several_values_still_gives_the_last(puppet, path):
    puppet(journal=path).prompt("do tell([7 + 1])", schema=list[int])
    path.write_text(path.read_text().replace('"[8]"', '"As in [1], it is [9]"'))
    agent = puppet(journal=path, replay_only=True)
    assert agent.prompt("do tell([7 + 1])", schema=list[int]).value == [9]


def test_cancelled_and_failed_turns_are_not_recorded(puppet, path):
    agent = puppet(journal=path)
    agent.prompt("do here.stop = 'cancelled'")
    with pytest.raises(RpcError):
        agent.prompt("do raise Fail(1, 'no')")
    with pytest.raises(AgentTimeout):
        agent.prompt("do cancelled(); here.stop = 'end_turn'", timeout=0.2)
    assert not path.exists()


def test_a_file_counts_as_changed_only_if_its_text_has(puppet, path, work):
    (notes := work / "notes.md").write_text("one\n")
    puppet(journal=path).prompt("Read", notes, [1])
    notes.write_bytes(b"\xef\xbb\xbfone\r\n")
    assert puppet(journal=path).prompt("Read", notes, [1]).replayed
    notes.write_text("two")
    with pytest.warns(UserWarning, match="is out of date: notes.md changed"):
        turn = puppet(journal=path, replay_only=True).prompt("Read", notes, [1])
    assert turn.stale and "notes.md changed" in bundle(turn._turn)["text/plain"]
    assert not puppet(journal=path).prompt("Read", notes, [1]).replayed


@pytest.mark.parametrize(
    ("setup", "recorded", "how"),
    [
        ([], ["one", "two"], "as a transcript"),
        ([STORE], ["one", "two"], "in its earlier session"),
        ([STORE, FORKS], ["one", "two"], "in a copy of"),
        ([STORE, FORKS], ["one", "two", "a prompt since changed"], "as a transcript"),
        ([STORE], ["one", "two", "do here.stop = 'cancelled'"], "as a transcript"),
        (
            [STORE],
            ["one", "two", "do os.remove(here.session); raise SystemError"],
            "as a transcript",
        ),
    ],
)
def test_a_new_prompt_gets_the_conversation_so_far(run, sent, setup, recorded, how):
    try:
        run(*recorded, setup=setup)
    except RpcError:
        assert "SystemError" in recorded[-1]
    turns = run("one", "two", "new", "newer", setup=setup)
    assert how in bundle(turns[2]._turn)["text/plain"]
    new, newer = (params["prompt"] for params in sent("session/prompt")[-2:])
    assert len(newer) == 1
    if "transcript" in how:
        assert new[1]["text"].endswith("## User\none\n## You\none\n## User\ntwo\n## You\ntwo")
    else:
        assert len(new) == 1
        assert (
            "it goes on"
            in bundle(run("one", "two", "new", "newer", "last", setup=setup)[-1]._turn)[
                "text/plain"
            ]
        )


def test_options_and_sessions_wait_for_the_agent(connect, path):
    agent = connect("demo", journal=path)
    agent.configure("pace", "instant")
    fork = agent.fork()
    agent.new_session().close()
    assert not agent.connected
    fork.prompt("read")
    assert fork.config["pace"].value == "instant"


def test_replay_only_never_starts_the_agent(run, puppet, path, sent):
    with pytest.raises(UsageError, match="needs --journal"):
        puppet(replay_only=True)
    with pytest.raises(JournalError, match="There is no journal"):
        run(replay_only=True)
    run("one")
    before, agent = len(sent()), puppet(journal=path, replay_only=True)
    for use, said in [
        (lambda: agent.prompt("two"), '"two" is not recorded'),
        (lambda: agent.prompt("one", fresh=True), "asks for --fresh"),
        (agent.sessions, "never starts"),
        (agent.restart, "never starts"),
    ]:
        with pytest.raises(JournalError, match=said):
            use()
    assert len(sent()) == before


def test_it_holds_no_secret_and_moves_with_the_project(run, connect, path, work, tmp_path):
    script = "do say(os.environ['MY_TOKEN'] + ' ' + os.getcwd() + '/a ${ACP_ROOT}'); run('env')"
    run(script, env={"MY_TOKEN": "t0p-s3cret"}, allow="all")
    assert "t0p-s3cret" not in path.read_text() and str(work) not in path.read_text()
    moved = shutil.move(work, tmp_path / "moved")
    agent = connect(["/absent/python"], cwd=moved, journal=moved / path.name, replay_only=True)
    assert agent.prompt(script).text == f"[secret:MY_TOKEN] {moved}/a ${{ACP_ROOT}}"


def test_a_write_cut_off_at_any_byte_leaves_the_finished_turns(run, path):
    from acp_notebook.records.file import JournalFile

    run("one")
    whole = len(path.read_bytes())
    run("one", "twö")
    data = path.read_bytes()
    for size in range(whole, len(data) - 1):
        path.write_bytes(data[:size])
        (journal := JournalFile(path)).refresh()
        assert [record.query.prompt for record in journal.records] == ["one"]
    run("one", "three")
    assert texts(run("one", "three", replay_only=True)) == ["one", "three"]


@pytest.mark.parametrize(
    "change",
    [
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
        lambda data: data.rstrip(),
        lambda data: data.replace(b"\n", b"\n\n"),
        lambda data: "\n".join(
            json.dumps(json.loads(x), sort_keys=True) for x in data.splitlines()
        ).encode(),
    ],
    ids=["bom and crlf", "no last newline", "blank lines", "sorted keys"],
)
def test_a_journal_as_people_save_it_reads_and_grows(run, path, change):
    run("one")
    path.write_bytes(saved := change(path.read_bytes()))
    assert run("one", "two")[0].replayed
    assert path.read_bytes().startswith(saved.rstrip())
    assert texts(run("one", "two", replay_only=True)) == ["one", "two"]


@pytest.mark.parametrize(
    ("number", "line", "said"),
    [
        (2, "<<<<<<< HEAD", "line 2: a merge marker"),
        (3, '{"message": "agent", "te', "line 3: the line is damaged"),
        (3, '{"message": "agent", "text": 5}', 'line 3: "text" is missing or of the wrong type'),
        (4, "", "line 5: a turn's first or last line is missing"),
        (
            1,
            '{"journal": "acp-notebook", "version": 3}',
            "line 1: the format is version 3.*Upgrade",
        ),
        (1, "My shopping list", "line 1: this is not a journal"),
    ],
)
def test_a_damaged_journal_names_the_line_and_is_left_alone(run, puppet, path, number, line, said):
    agent = puppet(journal=path)
    agent.prompt("one"), agent.prompt("two")
    lines = path.read_text().split("\n")
    lines[number - 1] = line
    path.write_text(damaged := "\n".join(lines))
    for use in (run, lambda: agent.prompt("three")):
        with pytest.raises(JournalError, match=said):
            use()
    assert path.read_text() == damaged


def script(body):
    start = f"import acp_notebook\nagent = acp_notebook.connect({PUPPET}, journal='a.acp.jsonl')\n"
    return [sys.executable, "-c", start + body]


def test_two_processes_share_one_journal(puppet, path):
    body = "for n in range(30): agent.prompt(f'{name} {{n}}'); agent.session = agent.new_session(); agent.prompt('{name}', fresh=True); agent.session = agent.new_session(); agent.journal.matcher.start_over()"
    writers = [subprocess.Popen(script(body.format(name=name))) for name in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    prompts = [f"{name} {n}" for name in "ab" for n in range(30)] + ["a", "b"]
    agent = puppet(journal=path, replay_only=True)
    assert [agent.new_session().prompt(prompt).text for prompt in prompts] == prompts
    assert path.read_text().count('"turn"') == len(prompts)


def test_a_full_disk_fails_clearly_and_keeps_the_answer(run, path, monkeypatch):
    run("one")
    before = path.read_bytes()
    body = f"""
import resource
agent.prompt("do here.stop = 'cancelled'")
resource.setrlimit(resource.RLIMIT_FSIZE, ({len(before) + 50},) * 2)
for text, fresh in (("two" * 99, False), ("one", True)):
    try:
        agent.prompt(text + " " * 999 * fresh, fresh=fresh)
    except acp_notebook.JournalError as error:
        print(error.turn.text[:3], error.turn.stop_reason, "could not be recorded" in str(error))"""
    said = subprocess.run(script(body), capture_output=True, text=True)
    assert said.stdout == "two end_turn True\none end_turn True\n", said.stderr
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", ["journal-1.acp.jsonl", "journal-2.acp.jsonl"])
def test_each_format_keeps_opening(start_kernel, work, name):
    shutil.copy(ROOT / "tests/fixtures" / name, work)
    kernel = start_kernel(stdin=False)
    kernel.run(f"%acp connect python --journal {name} --replay-only")
    html = kernel.run("%%prompt -o r --schema list[int]\nShow every kind of line").html
    shown = [
        "Hm.",
        "Step",
        "Careful",
        "Gist",
        "Scout",
        "Declined",
        "<img",
        "+new",
        "printed",
        "--deny fetch",
    ]
    assert [text for text in shown if text not in html] == []
    facts = kernel.value("[r.value, made, r.usage.context_used, r.stale]")
    assert facts == [[1, 2], str(work), 5, False]
