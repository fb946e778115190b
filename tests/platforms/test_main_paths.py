"""The main paths, in the usual project, in words that each system understands.

They run wherever the other tests do, under Wine with `make test-windows`, on a disk that ignores
case with `make test-ignoring-case`, and on Windows and macOS in the GitHub workflow.
"""

import os
import shlex
import sys

import nbformat
import pytest

from acp_notebook.open_files import OpenForWriting
from tests.support import WINDOWS, alive, until
from tests.support.notebooks import CONNECT, asking, executed, written
from tests.support.outside import Outsider, in_a_shell
from tests.support.real_agents import offline_env

SALES = "import pandas as pd; sales = pd.DataFrame({'price': [1.0, None, 3.0]})"
ARROW = "import sys; print('café → 東京'); print('é', file=sys.stderr)\n"


def lines(output):
    return sorted(line.strip() for line in output["output"].splitlines())


def test_a_turn_runs_kernel_code_and_commands_and_any_letter_survives(usual, project):
    project.write("src/arrow.py", ARROW)
    usual.connect("--allow all")
    code, script, words, echo = usual.do(
        "tell([python('print(len(helpers.__name__), \"→\")'), run('python src/arrow.py'),"
        " run('python', args=['src/arrow.py']), run('echo café')])"
    )
    assert "7 →" in code
    assert lines(script) == lines(words) == ["café → 東京", "é"]
    assert lines(echo) == ["café"] and script["exitStatus"]["exitCode"] == 0
    assert usual.do("tell(run('exit 3'))")["exitStatus"]["exitCode"] == 3


def test_a_rule_allows_a_command_and_nothing_that_rides_on_it(start_kernel, project):
    project.write("src/hello.py", "print('hello')")
    script = os.path.join("src", "hello.py")
    kernel = start_kernel(widgets=False, stdin=False)
    kernel.connect(f"--allow 'execute(python {script} *)'")
    allowed = [f"python {script}", f'python {script} "a b" --n=1 && python {script} 2>&1']
    rejected = [f"python {script} {rest}" for rest in ("& mkdir x", "> x", "$(mkdir x)", "| sort")]
    told = kernel.do(f"tell([run(line) for line in {allowed + rejected}])")
    assert [lines(each) for each in told[:2]] == [["hello"], ["hello", "hello"]]
    assert all("Rejected" in each["message"] for each in told[2:]), told
    assert not (project.top / "x").exists()


def test_a_denial_holds_against_the_systems_own_commands(start_kernel, project):
    kernel = start_kernel(widgets=False, stdin=False)
    kernel.connect("--allow all --deny 'read(regions.csv),delete(data)'")
    commands = ["cat regions.csv", "rm data/month1.csv", "echo fine"]
    if WINDOWS:
        commands[:2] = "type REGIONS.csv", r"del /q data\month1.csv"
    shown, deleted, fine = kernel.do(f"tell([run(line) for line in {commands}])")
    assert "output" not in shown and "output" not in deleted and lines(fine) == ["fine"]
    assert (project.top / "data/month1.csv").exists()


SLEEPER = (
    "import os, pathlib, time; pathlib.Path('../pid').write_text(str(os.getpid())); time.sleep(600)"
)


@pytest.mark.parametrize("how", ["Stop", "interrupt"])
def test_stop_breaks_a_sleep_and_ends_what_was_started(usual, project, how):
    project.write("sleeper.py", SLEEPER)
    usual.run("kept = 1")
    usual.connect("--allow all")
    pid = project.top.parent / "pid"
    in_a_child = "import subprocess, sys; subprocess.run([sys.executable, 'sleeper.py'])"
    for script in (f"python({SLEEPER!r})", f"python({in_a_child!r})", "run('python sleeper.py')"):
        cell = usual.start(f"%%prompt\ndo {script}; cancelled()")
        sleeper = int(usual.until(lambda: pid.exists() and pid.read_text()))
        usual.click("Stop") if how == "Stop" else usual.manager.interrupt_kernel()
        assert cell.status == "error"
        usual.settle()
        until(lambda sleeper=sleeper: sleeper == usual.process.pid or not alive(sleeper))
        pid.unlink()
    assert usual.do("tell(python('kept'))").split()[-1] == "1"


def files_but_those_in_use(project):
    paths = (path for path in project.top.rglob("*") if ".git" not in path.parts)
    return {
        path.relative_to(project.top).as_posix(): path.is_file() and path.read_bytes()
        for path in paths
        if not path.name.startswith(("shop.", "run.log")) and "__pycache__" not in path.parts
    }


def test_a_rewind_and_a_redo_of_variables_and_files(usual, project):
    project.grow_sales(20)
    project.write("by_itself.py", "open('notes.md', 'a').write('four')")
    usual.run(SALES)
    usual.connect("--allow all")
    before = files_but_those_in_use(project)
    code = (
        "sales.dropna(inplace=True); fresh = 1; sales.to_csv('results/clean.csv')\n"
        "log.warning('cleaned')"
    )
    commands = "rm data/sales.csv && mv regions.csv results/Regions.csv"
    if WINDOWS:
        commands = r"del data\sales.csv && move regions.csv results\Regions.csv"
    usual.do(
        f"python({code!r}); run({commands!r}); run('python by_itself.py')\n"
        "call('fs/write_text_file', path=os.path.abspath('src/helpers.py'), content='RATE = 3')\n"
        "tell(0)"
    )
    after = files_but_those_in_use(project)
    changed = ["data/sales.csv", "notes.md", "results/clean.csv", "src/helpers.py"]
    assert set(changed) < set(usual.value("[each.name for each in _told.changes.files]"))

    said = usual.run("%acp rewind").text
    assert files_but_those_in_use(project) == before, said
    assert usual.value("[len(sales), 'fresh' in globals()]") == [3, False]
    usual.run("lite.execute('insert into t values (1)'); duck.execute('insert into t values (2)')")
    assert (project.top / "run.log").read_text().split() == ["started", "cleaned"]

    said = usual.run("%acp redo").text
    assert files_but_those_in_use(project) == after, said
    assert usual.value("[len(sales), fresh]") == [2, 1]


def test_a_write_that_keeps_the_size_and_the_time_is_seen(project, puppet):
    agent = puppet(allow="all")
    agent.prompt("The first checkpoint.")
    turn = agent.prompt(
        "do was = os.stat('notes.md'); open('notes.md', 'r+b').write(b'ONE')\n"
        "os.utime('notes.md', ns=(was.st_atime_ns, was.st_mtime_ns)); run('echo done')"
    )
    assert [each.name for each in turn.changes.other_files] == ["notes.md"]
    agent.rewind(force=True)
    assert (project.top / "notes.md").read_bytes() == b"one\ntwo\nthree\n"


@pytest.mark.parametrize(
    ("old", "new", "then"),
    [
        ("notes.md", "Notes.md", ""),
        ("notes.md", "Notes.md", "open('Notes.md', 'a').write('four')"),
        ("data/sales.csv", "data/SALES.csv", ""),
        ("src", "Src", ""),
    ],
)
def test_a_rename_of_capitals_is_rewound_and_redone(project, puppet, old, new, then):
    before = project.files()
    agent = puppet(allow="all")
    rename = f"import os; os.rename({old!r}, 'between'); os.rename('between', {new!r}); {then}"
    project.write("../rename.py", rename)
    agent.prompt("do run('python ../rename.py')")
    after = project.files()
    assert os.path.normpath(new) in after
    assert agent.rewind().refused == [] and project.files() == before
    assert agent.redo().refused == [] and project.files() == after


def test_a_large_file_that_a_command_names_with_other_capitals_is_saved(project, puppet):
    project.grow_sales(17)
    before = project.files()
    name = "Data/SALES.csv" if os.path.exists("DATA") else "data/sales.csv"
    agent = puppet(allow="all")
    command = f"del {os.path.normpath(name)}" if WINDOWS else f"rm {name}"
    agent.prompt(f"do run({command!r})")
    assert not os.path.exists(name)
    assert agent.rewind().refused == [] and project.files() == before


def test_a_folder_or_a_file_that_is_named_with_other_capitals(project, puppet):
    """Where case counts, those are another folder and another file."""
    folder = project.top / "SRC"
    folder.mkdir(exist_ok=True)
    before = project.files()
    agent = puppet(allow="all", cwd=folder)
    turn = agent.prompt(
        f"do call('fs/write_text_file', path={str(folder / 'HELPERS.py')!r}, content='RATE = 3')"
    )
    assert len(turn.changes.files) == 1 and project.files() != before
    assert agent.rewind().refused == []
    assert project.files() == before


def test_a_notebook_replays_and_verifies_and_exports(project, sent):
    cells = [CONNECT, SALES, asking("sales = sales.dropna() # →"), "assert len(sales) == 2"]
    path = executed(project.top / "a.ipynb", cells)
    done = in_a_shell("verify", str(path))
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(sent("session/prompt")) == 1
    assert in_a_shell("export", str(path), "clean.py").returncode == 0
    assert "dropna() # →" in (project.top / "clean.py").read_text("utf-8")

    written(path, ["raise ValueError('→')"])
    done = in_a_shell("verify", str(path))
    assert done.returncode == 1 and "ValueError: →" in done.stdout.decode()


def test_a_journal_answers_after_a_restart(project, start_kernel, sent):
    for _ in range(2):
        kernel = start_kernel()
        kernel.run(SALES)
        kernel.connect("--allow all --journal turns.jsonl")
        cell = kernel.start(asking("sales = sales.dropna()", after="say('Cleaned → 2')"), "clean")
        assert cell.status == "ok" and "Cleaned → 2" in cell.text
        assert kernel.value("len(sales)") == 2
    assert len(sent("session/prompt")) == 1


def test_verify_is_not_helped_by_a_variable_that_a_cell_has_set(usual, project):
    written(project.top / "b.ipynb", ["import os; os.environ['REGION']"])
    usual.run("import acp_notebook; os.environ['REGION'] = 'north'")
    assert "KeyError" in usual.value("acp_notebook.verify('b.ipynb').error")


def test_rows_are_answered_in_their_order(usual):
    usual.connect()
    usual.run("import pandas as pd; towns = pd.DataFrame({'name': ['Zürich', '東京', 'Oslo']})")
    usual.run("%%prompt --each towns -o batch\nIn {name}")
    assert usual.value("batch.join().answer.tolist()") == ["In Zürich", "In 東京", "In Oslo"]


def test_a_shared_kernel_serves_an_agent_and_a_shell(usual, project):
    nbformat.write(nbformat.v4.new_notebook(), project.top / "a.ipynb")
    usual.run("import acp_notebook.jupyter.lending.lending as _l; _l._EXTENSION_SECONDS = 0")
    usual.run("%acp share --allow kernel")
    outsider = Outsider(wait=usual.until)
    assert "→" in outsider.python("total = 41; print('→')")
    assert outsider.close() == 0
    done = in_a_shell("run", "print(total + 1, 'é')")
    assert "42 é" in done.stdout.decode(), done.stderr
    usual.run("%acp share --stop")
    assert in_a_shell("run", "1").returncode == 1


def test_the_built_in_agent_knows_its_shell_and_runs_a_command(
    project, start_kernel, model, tmp_path
):
    project.write("src/arrow.py", ARROW)
    run = {"tool": "run_command", "args": {"command": "python src/arrow.py"}}
    model.script["Run it"] = [run, {"text": ["Done."]}]
    kernel = start_kernel(env=offline_env("builtin", model, tmp_path / "home"))
    agent = shlex.join([sys.executable, "-m", "acp_notebook", "agent"])
    kernel.run(f"%acp connect {shlex.quote(agent)} --allow 'execute(python src/arrow.py)'")
    assert "Done." in kernel.run("%%prompt\nRun it").text
    assert "café → 東京" in model.last
    assert ("cmd.exe" in model.last) == WINDOWS and ("POSIX sh" in model.last) != WINDOWS


def test_an_agent_ends_with_a_kernel_that_is_killed(start_kernel):
    kernel = start_kernel()
    kernel.connect()
    agent = kernel.do("tell(os.getpid())")
    kernel.process.kill()
    until(lambda: not alive(agent))


def test_a_file_that_is_open_for_writing_is_known_under_any_name(work):
    with (path := work / "café 東京.log").open("w"):
        assert path in OpenForWriting()
    assert path not in OpenForWriting() and work / "gone" not in OpenForWriting()


@pytest.mark.parametrize("mode", ["a", "r"] if WINDOWS else ["a"])
def test_a_rewind_that_an_open_file_held_up_is_tried_again(project, puppet, mode):
    agent = puppet(allow="all")
    for name in ("src/helpers.py", "notes.md"):
        agent.prompt(f"do call('fs/write_text_file', path=os.path.abspath({name!r}), content='x')")
    with (project.top / "notes.md").open(mode):
        assert agent.rewind().restored == agent.rewind().restored == []
    assert agent.rewind().restored == ["notes.md"]
    assert agent.rewind().restored == ["src/helpers.py"]
