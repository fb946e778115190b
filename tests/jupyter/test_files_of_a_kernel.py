"""The files that code changes, in a kernel of the usual project with its databases open."""

import subprocess
import sys

import pytest

from tests.jupyter.test_rewind import prompt

JOB = """
import queue, threading
jobs = queue.Queue()
def serve():
    while True: jobs.get()(); jobs.task_done()
threading.Thread(target=serve, daemon=True).start()
def let_the_job_work(): jobs.put(job); jobs.join()
"""
IS_LOCKED = "import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'a'), fcntl.LOCK_EX | fcntl.LOCK_NB)"


@pytest.fixture
def kernel(project, start_kernel):
    kernel = start_kernel()
    kernel.run(project.kernel_setup + JOB)
    return kernel


def in_notebooks(kernel, flags):
    kernel.run("os.chdir('notebooks')")
    kernel.connect(flags)


def test_nothing_that_reads_a_database_drops_its_lock(kernel, work):
    def locked():
        names = ("shop.duckdb", "shop.sqlite", "shop.sqlite-shm", "closed.duckdb")
        tries = ([sys.executable, "-c", IS_LOCKED, name] for name in names)
        return [b"BlockingIOError" in subprocess.run(each, stderr=-1).stderr for each in tries]

    kernel.run("duckdb.connect('closed.duckdb').close()")
    kernel.run("reader = duckdb.connect('closed.duckdb', read_only=True)")
    kernel.connect("--allow all --journal j.jsonl")
    for text in (
        "hello",
        "Look at @shop.duckdb, @shop.sqlite, @shop.sqlite-shm and @closed.duckdb",
        "do call('fs/read_text_file', path=os.path.abspath('shop.duckdb'))",
        "do call('fs/write_text_file', path=os.path.abspath('shop.sqlite'), content='x')",
        "do ask(kind='edit', locations=[{'path': 'shop.duckdb'}]); run('touch closed.duckdb')",
    ):
        kernel.run(f"%%prompt\n{text}")
        assert all(locked()), text
    kernel.run("%acp rewind 5 --force")
    assert all(locked())


def test_open_databases_and_logs_are_never_replaced(kernel, work):
    kernel.connect("--allow all")
    code = """
duck.execute('insert into t values (2)'); lite.execute('insert into t values (2)')
log.warning('by the agent'); fresh = sqlite3.connect('fresh.db'); fresh.execute('create table t (n)')
"""
    assert "cannot restore fresh.db: it is open for writing" in kernel.run(prompt(code)).text
    refusal = kernel.do(
        "tell(call('fs/write_text_file', path=os.path.abspath('run.log'), content=''))"
    )
    assert "open for writing" in refusal["message"]
    report = kernel.run("%acp rewind 2 --force").text
    for name in ("shop.duckdb.wal", "shop.sqlite-wal", "run.log", "fresh.db"):
        assert f"{name}: it is open for writing" in report
    kernel.run("for db in duck, lite: db.execute('insert into t values (3)'); db.close()")
    kernel.run("log.warning('later')")
    rows = "[each.execute('select n from t').fetchall() for each in (duckdb.connect('shop.duckdb'), sqlite3.connect('shop.sqlite'))]"
    assert kernel.value(rows) == [[[1], [2], [3]], [[2], [3]]]
    assert (work / "run.log").read_text() == "started\nby the agent\nlater\n"


def test_what_code_changes_is_saved_first_and_the_users_job_is_left(project, kernel):
    project.grow_sales(17)
    project.link_data()
    kernel.run("import acp_notebook.limits; acp_notebook.limits.DATA_FILES = 0")
    kernel.run(
        "import pathlib, shutil, subprocess, concurrent.futures, pandas as pd, polars as pl\n"
        "DATA = pathlib.Path('../data'); hidden = {'path': '../data/sales.csv'}\n"
        "def job(): log.warning('epoch'); open('../results/model.pkl', 'w').write('fitted')"
    )
    in_notebooks(kernel, "--allow kernel")
    for code in (
        "pd.DataFrame({'a': [1]}).to_csv(hidden['path'])",
        "pl.DataFrame({'a': [1]}).write_parquet(DATA / 'sales.csv')",
        "duckdb.sql(\"copy (select 1) to '../data/sales.csv'\")",
        "concurrent.futures.ThreadPoolExecutor().submit(os.remove, hidden['path']).result()",
        "subprocess.run('echo > %(path)s' % hidden, shell=True)",
        "!rm ../data/sales.csv",
        "shutil.rmtree(os.path.dirname(os.path.realpath(hidden['path'])))",
        "os.makedirs('out/a'); os.rename(hidden['path'], 'out/a/b'); open('out/a/b', 'a').write('x')",
    ):
        before = project.files()
        footer = kernel.run(prompt(f"{code}\nlet_the_job_work()", "-o turn")).text
        assert "../data/sales.csv" in kernel.value("[c.name for c in turn.changes.files]"), footer
        assert "../run.log" in kernel.value("[c.name for c in turn.changes.other_files]")
        users = {k: v for k, v in project.files().items() if k in ("run.log", "results/model.pkl")}
        report = kernel.run("%acp rewind").text
        assert project.files() == before | users, report


def test_the_caches_and_temporary_files_of_libraries_are_not_the_agents(kernel, work):
    kernel.connect("--allow kernel")
    code = """
import tempfile, py_compile; spill = tempfile.TemporaryDirectory()
open(spill.name + '/part', 'w').close(); py_compile.compile(helpers.__file__)
open('node_modules/x/' + str(1 + len('a')), 'w').close()"""
    (work / "node_modules/x").mkdir(parents=True)
    kernel.run(prompt(code, "-o turn"))
    assert kernel.value("[turn.text[:13], len(turn.changes.files)]") == ["The code ran.", 0]


def test_the_question_names_what_will_not_fit_and_the_footer_what_was_not_saved(project, kernel):
    project.grow_sales(17)
    kernel.run(
        "import acp_notebook.limits, shutil\n"
        "acp_notebook.limits.DISK_SHARE = 2**23 / shutil.disk_usage('.').free"
    )
    kernel.connect()
    caution = "A rewind could not restore data/sales.csv: its copy does not fit in 8 MB"
    for script in (
        "ask(rawInput=dict(command='rm -r data'))",
        "ask(kind='delete', locations=[{'path': 'data'}])",
        "run('rm data/s*.csv')",
    ):
        cell = kernel.start(f"%%prompt\ndo {script}")
        kernel.until(lambda: caution in kernel.live)
        kernel.click("Reject")
        cell.wait()
    cell = kernel.start(prompt("open('data/sales.csv', 'w').write('x'); rows = 1"))
    kernel.until(lambda: caution in kernel.live)
    kernel.click("Allow once")
    assert "A rewind cannot restore data/sales.csv: its copy does not fit" in cell.wait().text
    kernel.run("%acp rewind")
    kernel.until(lambda: "Changes (partly rewound)" in cell.text)
    struck = [row.partition("</s>")[0] for row in cell.html.split("<s ")[1:]]
    assert len(struck) == 1 and ">rows<" in struck[0]


def test_a_dry_run_judges_variables_as_the_rewind_will(kernel):
    kernel.run("rows = [1]; kept = [1]; n = 1")
    kernel.connect("--allow kernel -o agent")
    kernel.run(prompt("rows.append(2); n = 2; kept.append(2)"))
    kernel.run(prompt("rows.append(3); n = 3; new = 1"))
    kernel.run("kept.append('mine')")
    assert "Would rewind 2 turns" in kernel.run("%acp rewind 2 --dry-run").text
    kernel.run("_foretold = agent.rewind(2, dry_run=True)")
    assert kernel.value("[rows, n, new]") == [[1, 2, 3], 3, 1]
    assert kernel.value("[_foretold == agent.rewind(2), rows, len(_foretold.refused)]") == [
        True,
        [1],
        1,
    ]
