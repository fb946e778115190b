"""The journal holds what stands in the history, and never a part of a row as the whole."""

import pytest

from tests.batches.conftest import ROWS_AGENT

ADDS = "%%prompt\ndo python('n += 5')"
EDIT = "def edit(name): call('fs/write_text_file', path=os.path.abspath(name), content='x')"
WRITES = "%%prompt --each [1,2] --allow edit{}\ndo edit('{{}}.txt'); tell(count('../asked'))"


@pytest.fixture
def start(start_kernel):
    def start(flags=""):
        kernel = start_kernel()
        kernel.connect(f"--allow kernel --journal j.jsonl {flags}", [ROWS_AGENT, EDIT])
        kernel.run("n = 0")
        return kernel

    return start


def lines(work, kind):
    text = (work / "j.jsonl").read_text()
    return sorted(line for line in text.splitlines() if line.startswith(f'{{"{kind}"'))


def run_in_one_cell(kernel, code):
    cell = kernel.start(code, "same")
    assert cell.status == "ok", cell.error


def test_rows_whose_code_changed_the_kernel_are_asked_again(start):
    batch = "%%prompt --each ['n','n+=10','n+=1'] --allow kernel\ndo python('{}'); say('ok')"
    assert start().run(batch).text.count("not recorded") == 1
    again = start()
    assert "1 from earlier runs" in again.run(batch).text
    assert again.value("n") == 11
    assert "changed the kernel" in start("--replay-only").fail(batch)


def test_a_fresh_row_that_changes_the_kernel_loses_its_old_answer(start, work):
    batch = "%%prompt --each [1] --allow kernel{}\ndo python('n *= 2'); tell({{}})"
    kernel = start()
    kernel.run(batch.format(""))
    assert lines(work, "row")
    kernel.run("n = 1")
    kernel.run(batch.format(" --fresh"))
    assert not lines(work, "row")


def test_a_rewind_of_a_batch_deletes_no_answer(start, work):
    kernel = start()
    kernel.run(WRITES.format(""))
    recorded = lines(work, "row")
    assert len(recorded) == 2
    kernel.run("%acp rewind")
    assert lines(work, "row") == recorded and not (work / "1.txt").exists()
    kernel.run(WRITES.format(" --fresh"))
    assert lines(work, "row") != recorded and (work / "1.txt").exists()


@pytest.mark.parametrize(
    ("second", "values"),
    [
        (ADDS, [0, 0, 0, 5]),
        (ADDS.replace("\n", " --fresh\n"), [0]),
        (ADDS.replace("5", "7"), [5, 0, 5, 12]),
    ],
)
def test_the_record_of_a_cell_that_ran_twice_follows_each_rewind_and_redo(start, second, values):
    kernel = start()
    run_in_one_cell(kernel, ADDS)
    run_in_one_cell(kernel, second)
    for command, value in zip(["rewind", "rewind", "redo", "redo"], values, strict=False):
        kernel.run(f"%acp {command}")
        again = start("--replay-only")
        run_in_one_cell(again, second.replace("--fresh", ""))
        assert again.value("n") == kernel.value("n") == value
