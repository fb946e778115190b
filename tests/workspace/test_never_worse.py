"""A rewind in the usual project: it never destroys, and takes back only what the agent did."""

import os
import subprocess
import sys
from itertools import permutations

import pytest

from tests.support import until
from tests.support.ignoring_case import ignore_case
from tests.support.project import GIT_ENV
from tests.workspace.test_undo import SETUP


@pytest.fixture
def agent(project, puppet, monkeypatch):
    for name, value in GIT_ENV.items():
        monkeypatch.setenv(name, value)
    return puppet(SETUP, allow="all")


@pytest.fixture
def no_room_for_large_files(project, work, monkeypatch):
    project.grow_sales(17)
    disk = os.statvfs(work)
    monkeypatch.setattr("acp_notebook.limits.DISK_SHARE", 2**23 / disk.f_bavail / disk.f_frsize)


def names(changes):
    return [each.name for each in changes]


def meanwhile(agent, work, command, users_work):
    """Runs a turn in which the user works while the agent's command runs."""
    pause = "touch ../waiting; while [ -e ../waiting ]; do sleep 0.01; done"
    turn = agent.prompt(f"do by_itself({command + '; ' + pause!r})", background=True)
    until((work / "../waiting").exists)
    users_work()
    (work / "../waiting").unlink()
    return turn.wait()


@pytest.mark.parametrize("is_linked", [False, True], ids=["ignored", "linked"])
@pytest.mark.parametrize(
    "command",
    [
        "mv data raw_data",
        "mv data/*.csv results && rm results/month1.csv",
        "rm -r data/ regions.csv",
        "rm -r data; echo file > data",
        "rm notes.md; mkdir -p notes.md/empty; echo x > notes.md/x",
        "cd data && for f in *.csv; do sed -i 1d $f; done",
        "mv data/sales.csv data/x; mv data/month1.csv data/sales.csv; mv data/x data/month1.csv",
        "mv data/sales.csv regions.csv",
        "cp -r data/. backup && echo 0 > data/sales.csv",
        "find data/ -name 'month*' -delete",
        "git clean -fdx",
        "gzip data/sales.csv",
        "rm -r results && perl -e 'mkdir $ARGV[0]; open F, qq(>$ARGV[0]/part-$$)' results",
        f"{sys.executable} -c \"open('data/sales.csv', 'w').write('x')\"",
    ],
)
def test_data_is_rewound_and_redone_exactly(project, agent, command, is_linked, monkeypatch):
    monkeypatch.setattr("acp_notebook.limits.DATA_FILES", 0)  # Only what is named gets saved.
    project.grow_sales(17)
    if is_linked:
        project.link_data()
    before = project.files()
    turn = agent.prompt(f"do by_itself({command!r})")
    after = project.files()
    assert after != before
    assert (turn.changes.other_files, turn.changes.not_kept) == ([], {})
    for _ in range(2):
        assert agent.rewind().refused == []
        assert project.files() == before
        assert turn.changes.taken_back == set(turn.changes.files)
        assert agent.redo().refused == []
        assert project.files() == after


def test_a_move_needs_no_copy_and_brings_a_repository_back_whole(
    project, agent, work, no_room_for_large_files
):
    subprocess.run(["git", "init", "-q", "data/nested"], check=True)
    before = project.files()
    turn = agent.prompt("do run('mv data raw_data')")
    assert "data/sales.csv: moved to raw_data/sales.csv" in map(str, turn.changes.files)
    report = agent.rewind()
    assert (report.refused, report.trashed, turn.changes.not_kept) == ([], [], {})
    assert project.files() == before and (work / "data/nested/.git/HEAD").exists()


@pytest.mark.parametrize(
    ("script", "lost"),
    [
        ("run('cp data/sales.csv sales.parquet; rm data/sales.csv')", "data/sales.csv"),
        ("run('cp data/sales.csv sales.parquet; echo > data/sales.csv')", "data/sales.csv"),
        ("run('cp data/sales.csv sales.parquet; rm $(ls data/s*)')", "data/sales.csv"),
        ("by_itself('mv data/sales.csv sales.parquet', asks=False)", "data"),
        ("by_itself('mv data sales.parquet', asks=False)", "data"),
    ],
)
def test_new_files_stay_if_an_old_one_cannot_come_back(
    project, agent, work, no_room_for_large_files, script, lost
):
    turn = agent.prompt(f"do write('new.py', 'x'); write('notes.md', 'x'); {script}")
    assert lost in turn.changes.not_kept
    after = project.files()
    for force in (False, True):
        report = agent.rewind(force=force)
        assert f"new.py: {lost} is not back" in " ".join(report.refused)
        assert project.files() == after | {"notes.md": b"one\ntwo\nthree\n"}
    assert names(turn.changes.taken_back) == ["notes.md"]


@pytest.mark.parametrize("turns", [[2], [1, 1]], ids=["at once", "one by one"])
def test_a_later_turns_loss_keeps_an_earlier_turns_new_file(
    agent, work, no_room_for_large_files, turns
):
    agent.prompt("do run('gzip -c < data/sales.csv > sales.gz')")
    agent.prompt("do run('rm data/sales.csv')")
    reports = [agent.rewind(count) for count in turns]
    assert reports[-1].refused[0].startswith("sales.gz: data/sales.csv is not back")
    assert (work / "sales.gz").exists()


@pytest.mark.parametrize("how", ["rewind", "undo"])
def test_a_loss_is_heeded_whatever_came_after_it(agent, work, no_room_for_large_files, how):
    other = agent.new_session()
    agent.prompt("do run('gzip -c < data/sales.csv > sales.gz')")
    other.prompt("do run('rm data/sales.csv')")
    other.rewind()
    if how == "rewind":
        agent.prompt("hello")
    report = agent.rewind(2) if how == "rewind" else agent.undo()
    assert report.refused[0].startswith("sales.gz: data/sales.csv is not back")
    assert (work / "sales.gz").exists()


def test_a_backup_stays_while_its_original_is_left(agent, work):
    agent.prompt("do run('cp notes.md notes.bak; echo x > notes.md; echo y > other')")
    (work / "notes.md").write_text("mine")
    assert agent.rewind().restored == ["other (removed)"]
    assert (work / "notes.bak").exists()


def test_a_removed_file_is_in_the_trash_or_else_stays(agent, work, trash, monkeypatch):
    agent.prompt("do write('only-here.txt', 'precious'); write('notes.md', 'x')")
    assert agent.rewind().trashed == ["notes.md", "only-here.txt"]
    assert (trash / "only-here.txt").read_text() == "precious"

    def refuse(path):
        raise PermissionError(13, "Permission denied")

    agent.redo()
    monkeypatch.setattr("send2trash.send2trash", refuse)
    report = agent.rewind()
    assert "could not be moved to the trash" in report.refused[0] and report.restored == [
        "notes.md"
    ]
    assert (work / "only-here.txt").exists()


@pytest.mark.parametrize(
    "command",
    ["mv Sales.csv sales.csv", "mv Sales.csv sales.csv; echo more >> sales.csv", "mv src Src"],
)
def test_a_rename_of_capitals_is_rewound_where_names_ignore_case(
    project, agent, work, monkeypatch, command
):
    project.write("Sales.csv", "1\n")
    before = project.files()
    with ignore_case(monkeypatch, work):
        agent.prompt(f"do by_itself({command!r})")
        assert agent.rewind().refused == []
    assert project.files() == before


@pytest.mark.parametrize(
    "command", ["git checkout exp", "git checkout exp && echo more >> src/helpers.py"]
)
def test_what_git_changed_is_left_with_the_command_that_goes_back(project, agent, work, command):
    turn = agent.prompt(f"do by_itself({command!r}); write('notes.md', 'x')")
    assert 'To go back, run "git switch main"' in turn.changes.not_kept["git's HEAD"]
    on_exp = project.files() | {"notes.md": b"one\ntwo\nthree\n"}
    for force in (False, True):
        report = agent.rewind(force=force)
        assert "git switch main" in " ".join(report.irreversible)
        assert project.files() == on_exp


def test_uncommitted_work_that_git_replaced_is_restored_once_head_is_back(project, agent, work):
    project.write("src/helpers.py", "mine")
    agent.prompt("do run('git checkout -f exp')")
    assert agent.rewind(force=True).restored == []
    project.git("switch", "main")
    assert agent.rewind(force=True).restored == ["src/helpers.py"]
    assert (work / "src/helpers.py").read_text() == "mine"


def test_a_redo_that_is_refused_does_not_go_on_to_an_earlier_turn(project, agent):
    for name in ("data/sales.csv", "notes.md"):
        turn = agent.prompt(f"do run('echo x > {name}')")
        agent.rewind()
    project.write("notes.md", "mine")
    before = project.files()
    assert agent.redo().refused == turn.changes.left == ["notes.md: it has changed since"]
    assert project.files() == before and turn.changes.rewound


def test_an_edit_after_a_checkout_goes_back_to_that_branchs_file(project, agent):
    agent.prompt("do run('git checkout exp'); write('src/helpers.py', 'RATE = 3')")
    agent.rewind()
    assert project.git("status", "--short", "--branch") == "## exp\n"


@pytest.mark.parametrize(
    "command",
    [
        "git commit -am More",
        "git switch -c new; git commit -am More",
        "git commit -am A; git merge exp",
    ],
)
def test_the_rewind_and_its_command_together_undo_what_moved_head(project, agent, command):
    before = project.files(), project.git("rev-parse", "HEAD")
    turn = agent.prompt(f"do write('notes.md', 'x'); run({command!r})")
    agent.rewind()
    project.git(*turn.changes.not_kept["git's HEAD"].split('"')[1].split()[1:])
    assert (project.files(), project.git("rev-parse", "HEAD")) == before


def test_what_the_user_and_their_job_write_during_a_command_is_left(project, agent, work):
    def users_work():
        project.write("results/model.pkl", "fitted")
        project.write("notes.md", "typed meanwhile")
        project.write("data/month1.csv", "refreshed")

    command = "ls results data; cat notes.md; head -1 data/month1.csv > results/head.txt"
    turn = meanwhile(agent, work, command, users_work)
    mine = ["data/month1.csv", "notes.md", "results/model.pkl"]
    assert names(turn.changes.files) == ["results/head.txt"]
    assert names(turn.changes.other_files) == mine
    assert not any(each.detail for each in turn.changes.other_files)
    expected = project.files()
    del expected["results/head.txt"]
    assert agent.rewind().restored == ["results/head.txt (removed)"]
    assert project.files() == expected
    assert sorted(agent.rewind(force=True).trashed) == mine
    assert (work / "notes.md").read_text() == "one\ntwo\nthree\n"


def test_a_file_that_another_process_has_open_stays_with_its_companions(project, agent, work):
    agent.prompt("do run('echo x > shop.db; echo y > shop.db-wal; echo z >> notes.md')")
    code = "files = open('shop.db', 'a'), open('notes.md', 'a'); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=-1, stdout=-1) as writer:
        writer.stdout.readline()
        before = project.files()
        report = agent.rewind(force=True)
        writer.communicate(b"\n")
    assert project.files() == before
    assert sum("it is open for writing" in line for line in report.irreversible) == 3


def test_a_dry_run_says_what_a_rewind_of_several_turns_then_does(project, agent, work):
    agent.prompt("do run('echo 1 > notes.md; echo 1 > new; mv data raw')")
    turn = agent.prompt("do run('echo 2 > notes.md; echo 2 > .env; rm raw/month1.csv')")
    (work / ".env").write_text("mine")
    before = project.files()
    foretold = agent.rewind(2, dry_run=True)
    assert project.files() == before and not turn.changes.rewound
    assert foretold.refused == [".env: it has changed since"]
    assert agent.rewind(2) == foretold


def test_older_copies_make_room_for_the_latest_turn(project, agent, work, monkeypatch):
    monkeypatch.setattr("acp_notebook.limits.DATA_FILES", 0)
    monkeypatch.setattr("acp_notebook.limits.DISK_SHARE", 0.25)
    monkeypatch.setattr("acp_notebook.snapshots.files.packs.Pack.free_bytes", lambda _: 10**8)
    for name in "ab":
        project.write(f"data/{name}", name * 17 * 2**20)
        agent.prompt(f"do run('echo > data/{name}')")
    report = agent.rewind(2)
    assert report.restored == ["data/b"] and (work / "data/b").stat().st_size == 17 * 2**20
    assert "data/a: its copy was dropped, to make room" in " ".join(report.irreversible)


def test_the_footer_holds_no_text_of_an_ignored_file_or_of_one_outside(agent, work):
    (work / "../private").write_text("old")
    turn = agent.prompt("do run('echo x | tee notes.md regions.csv ../private')")
    assert len(turn.changes.files) == 3
    assert [each.name for each in turn.changes.files if each.detail] == ["notes.md"]


def test_folders_past_the_limit_are_named(agent, monkeypatch):
    monkeypatch.setattr("acp_notebook.limits.DATA_ENTRIES", 5)
    assert "too many files" in agent.prompt("do run('true')").changes.not_kept["all in data"]


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_late_repeats_of_edits_revert_nothing_in_any_order(agent, work, order):
    script = f"""
def edit(id, old, new):
    text = open("notes.md").read()
    ask(id, kind="edit", rawInput=dict(path="notes.md", old_string=old, new_string=new))
    open("notes.md", "w").write(text.replace(old, new)); done(id)
    return text.replace(old, new)
texts = [edit("e1", "one", "1"), edit("e2", "two", "2"), edit("e3", "three", "3")]
for number in {order}:
    write("notes.md", texts[number])
"""
    turn = agent.prompt(f"do{script}")
    assert (work / "notes.md").read_text() == "1\n2\n3\n" and len(turn.tool_calls) == 3
    agent.undo()
    assert (work / "notes.md").read_text() == "one\ntwo\nthree\n"
