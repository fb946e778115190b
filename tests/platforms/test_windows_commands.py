"""How a command line is read on Windows. These rules are tested on every system."""

import os

import pytest

from acp_notebook import command_lines
from acp_notebook.command_lines import join_command, split_command
from acp_notebook.permissions import commands, matching
from acp_notebook.permissions.offers import rules_for_its_like
from acp_notebook.permissions.rules import parse_rules
from acp_notebook.permissions.shell import read_line
from acp_notebook.permissions.subjects import Subject
from acp_notebook.transcript.tool_calls import ToolCall
from acp_notebook.wire.process import locate
from acp_notebook.workspace.writes.naming import changed_by
from tests.support import WINDOWS


@pytest.fixture(autouse=True)
def as_on_windows(monkeypatch):
    monkeypatch.setattr(command_lines, "WINDOWS", True)


def is_allowed(rule, line):
    (rule,) = parse_rules(rule)
    needed = Subject(line).commands_to_allow
    return bool(needed) and all(commands.allows(rule.pattern, words) for words in needed)


def test_a_path_keeps_its_backslashes_and_a_word_stays_one_word():
    line = r'"C:\Program Files\nodejs\opencode.cmd" acp --dir C:\work "a&b"'
    words = [r"C:\Program Files\nodejs\opencode.cmd", "acp", "--dir", r"C:\work", "a&b"]
    assert split_command(line) == words and join_command(words) == line
    assert join_command(["code", '{"a":1}'], {"K": "v"}) == r'set "K=v" && code "{\"a\":1}"'


@pytest.mark.parametrize(
    ("rule", "line"),
    [
        ("execute(pytest *)", r"pytest -q tests\test_a.py::test_b 2>&1"),
        ("execute(git *)", 'git add . && git commit -m "Fix (a, b); it\'s done" || git status'),
        ("execute(git *)", 'git log --author="A B" | git stripspace'),
        (r"execute(python src\train.py)", r"python src\train.py"),
        (r"execute(.venv\Scripts\ruff.exe *)", r".venv\Scripts\ruff.exe check ."),
    ],
)
def test_a_rule_allows_a_line_that_each_shell_reads_alike(rule, line):
    assert is_allowed(rule, line)


@pytest.mark.parametrize(
    "rest",
    [
        "& calc",
        "; calc",
        "\ncalc",
        "%SECRET%",
        '"%SECRET%"',
        "!SECRET!",
        "$env:SECRET",
        "(calc)",
        "@(calc)",
        "'a & calc'",
        '"a&calc"',
        r"\"a && calc \"",
        r'"a\" && calc "b"',
        '^"a && calc "',
        '"a\u201d; calc; \u201c"',
        "`calc`",
        "> out.txt",
        "# & calc",
        "{calc}",
    ],
)
def test_no_pattern_allows_a_line_that_some_shell_reads_as_more(rest):
    assert not is_allowed("execute(git *)", f"git status {rest}")


@pytest.mark.parametrize(
    "line",
    [
        "GIT.EXE push",
        r"C:\tools\git.cmd push",
        r"g\it push",
        r"git pu\sh",
        "cmd /c git push",
        "powershell -EncodedCommand ZwBpAHQA",
        "g^it push",
    ],
)
def test_a_denial_asks_about_each_spelling(line):
    assert commands.may_deny("git push", read_line(line))
    assert not commands.may_deny("git push", read_line("git status"))


@pytest.mark.parametrize("line", ["del/q t", "erase t", "rd /s /q t", "Remove-Item t"])
def test_a_denial_asks_about_another_name_of_its_command(line):
    assert commands.may_deny("del *", read_line(line))


def test_an_offered_rule_allows_its_command_and_generalises_no_deletion():
    for line, rule in (("PYTEST.EXE -q", "PYTEST.EXE *"), (r"del data\a.csv", r"del 'data\a.csv'")):
        (offered,) = rules_for_its_like("execute", Subject(line))
        assert offered.pattern == rule and is_allowed(str(offered), line)


@pytest.mark.parametrize(
    "shell",
    [
        ["cmd", "/c"],
        ["powershell.exe", "-NoProfile", "-Command"],
        [r"C:\Windows\System32\WindowsPowerShell\v1.0\powershell.exe", "-Command"],
    ],
)
def test_the_systems_own_shell_around_a_line_is_seen_through(shell):
    def shown(words):
        return matching.command_text(ToolCall("id", raw_input={"command": words}))

    assert shown([*shell, "git status"]) == "git status"
    assert shown([rf"C:\work\{shell[0]}", *shell[1:], "git status"]) != "git status"


@pytest.mark.parametrize(
    ("line", "changed"),
    [
        (r"del /q /f data\sales.csv", {"delete": {"data/sales.csv"}}),
        (r"del data\month1?.csv", {"delete": {"data/month10.csv", "data/month11.csv"}}),
        (r"del /s data\x.csv", {"delete": {"data", "data/x.csv"}}),
        (r"del/f/q data\sales.csv", {"delete": {"data/sales.csv"}}),
        (r"RD /S /Q data", {"delete": {"data"}}),
        (r"cd /d data && erase sales.csv", {"delete": {"data/sales.csv"}}),
        (r'cmd.exe /c "del data\sales.csv"', {"delete": {"data/sales.csv"}}),
        (r'pwsh -Command "Remove-Item -Recurse data"', {"delete": {"data"}}),
        (r"ren data\sales.csv a.csv", {"move": {"data/sales.csv"}, "edit": {"data/a.csv"}}),
        (r"copy /y regions.csv data\sales.csv", {"edit": {"data/sales.csv"}}),
        (r"echo x > data\sales.csv", {"edit": {"data/sales.csv"}}),
        (r"type data\sales.csv | findstr north", {}),
    ],
)
def test_the_files_that_a_command_changes_are_known_beforehand(project, line, changed):
    found = {
        kind: {path.relative_to(project.top).as_posix() for path in paths if path.parent.is_dir()}
        for kind, paths in changed_by(line, project.top).items()
    }
    assert found == changed


def test_type_reads_a_file_for_credentials(project):
    assert Subject("type .env", root=project.top).credentials_read.paths


def test_a_program_is_found_on_the_path_and_never_in_the_working_folder(work, tmp_path):
    """npm puts a shell script beside each batch file."""
    for folder in (work, tmp_path):
        for name in ("agent", "agent.cmd"):
            (folder / name).touch(0o755)
    env = {"PATH": f"{tmp_path / 'gone'}{os.pathsep}{tmp_path}"}
    name = "agent.cmd" if WINDOWS else "agent"
    assert locate(["agent"], env, work) == [str(tmp_path / name)]
    assert locate([os.path.join(".", "agent")], env, work) == [str(work / name)]
