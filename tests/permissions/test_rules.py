"""Rules with patterns: for commands, and for paths."""

import json

import pytest

from acp_notebook import UsageError
from acp_notebook.permissions.offers import rules_for_its_like
from acp_notebook.permissions.policy import Policy
from acp_notebook.permissions.subjects import Subject
from acp_notebook.views.text import bundle

NARROW = Policy.of("execute(pytest *), execute(git diff *),execute(cat *.txt),execute(tail *)")
WIDE = Policy.of("execute", "execute(rm *)")


@pytest.mark.parametrize(
    "line",
    [
        "pytest",
        "pytest -k 'a; b' \"c d\" tests/*.py",
        "git diff && pytest -q 2>&1 | tail -5 # look",
        "pytest >/dev/null; cat a.txt\npytest < input",
    ],
)
def test_a_line_is_allowed_if_every_command_is(line):
    assert NARROW.judge("execute", Subject(line)).verdict == "allow"


@pytest.mark.parametrize(
    "line",
    [
        *["pytest; rm x", "pytest\nrm x", "pytest | sh", "pytest & rm x", "pytest &"],
        *["pytest $(rm x)", "pytest `rm x`", 'pytest "$(rm x)"', "pytest <(rm x)", "pytest $X"],
        *[
            "pytest > f",
            "pytest >> f",
            "pytest >&f",
            "pytest >/dev/null x > f",
            "pytest <<E\n$(rm x)\nE",
        ],
        *["PATH=. pytest", "export A=1; pytest", "cd /; pytest", "pytest() { rm x; }; pytest"],
        *["./pytest", "pytest2", "git push", "git -c a=b diff", "cat secret a.txt", "{pytest,x}"],
        *["pytest '", "pytest\rrm x", "pytest a#;rm x", "pyt\\\nest", "", "pytest " + "a" * 30_000],
    ],
    ids=lambda line: line[:30],
)
def test_anything_more_asks(line):
    assert NARROW.judge("execute", Subject(line)).verdict == "ask"


@pytest.mark.parametrize(
    ("verdict", "lines"),
    [
        (
            "deny",
            ["rm x", "/bin/rm x", "a && 'r'm x", "echo $(rm x)", "sudo -n rm x", "A=1 \\rm x"],
        ),
        ("ask", ["$X x", "sh -c 'rm x'", "eval x", "r* x", "ls '", ""]),
        ("allow", ["echo rm > f", "ls | wc"]),
    ],
)
def test_deny_beats_allow_and_what_it_cannot_rule_out_asks(verdict, lines):
    assert {line: WIDE.judge("execute", Subject(line)).verdict for line in lines} == dict.fromkeys(
        lines, verdict
    )


def test_paths_are_judged_with_links_resolved(work):
    for name in ("src", "data", "elsewhere"):
        (work / name).mkdir()
    (work / "src" / "link").symlink_to(work / "data")
    (work / "raw").symlink_to(work / "elsewhere")
    policy = Policy.of("edit(src/**),edit(*.md),delete", "edit(data/**),edit(raw)")

    def verdict(*names, kind="edit"):
        return policy.judge(kind, Subject.of_paths(names, work)).verdict

    assert [verdict("src/a/b.py"), verdict("a.md", "src/b")] == ["allow"] * 2
    assert [verdict("b/a.md"), verdict("src/a", "b"), verdict("src/../b"), verdict()] == ["ask"] * 4
    assert [verdict("src/link/x"), verdict("src/a", "data/x"), verdict("elsewhere/x")] == [
        "deny"
    ] * 3
    assert [verdict(name, kind="delete") for name in ("data/x", ".", "b")] == [
        "deny",
        "ask",
        "allow",
    ]


@pytest.mark.parametrize(
    ("text", "column", "words"),
    [
        ("edit,exceute(a)", 5, 'Did you mean "execute"'),
        ("execute(pytest", 7, "is not closed"),
        ("kernel(x)", 7, "takes no pattern"),
        ("edit()", 5, "is empty"),
        ("execute(a && b)", 8, "one command's words"),
        ("read(*.{pem,key})", 5, "Braces are not expanded"),
        ("read(.env,*.key)", 5, "one rule for each"),
        ("read('a' 'b')", 5, "one rule for each"),
        ("read(!a)", 5, "cannot be negated"),
        ("read($HOME/.ssh)", 5, "Variables are not expanded"),
        ("read(^secret)", 5, "not a regular expression"),
        ("read(data/**.csv)", 5, "whole folders"),
        ("read([ab)", 5, "is not closed"),
        ("read(*/../a)", 5, "cannot follow a wildcard"),
        ("read(.*\\.pem)", 5, "no escapes"),
        ("execute(git {push,commit})", 8, "one rule for each"),
        ("execute(rm, mv)", 8, "one rule for each"),
        ("edit(a))", 7, '")" is not a kind'),
    ],
)
def test_a_malformed_rule_points_at_the_place(text, column, words):
    with pytest.raises(UsageError) as caught:
        Policy.of(text)
    assert words in str(caught.value)
    assert str(caught.value).endswith(f"    {text}\n    {' ' * column}^")


def test_the_offered_rule_is_narrow():
    offers = {
        "pytest -q | tail": ["execute(pytest *)", "execute(tail *)"],
        "git diff a": ["execute(git diff *)"],
        "python a.py": ["execute(python a.py)"],
        "rm *": [],
        "ls > f": [],
        "cd . && pytest $(git ls-files) || true": ["execute(pytest *)", "execute(git ls-files *)"],
        "python $(ls)": [],
    }
    assert {
        line: list(map(str, rules_for_its_like("execute", Subject(line)))) for line in offers
    } == offers


def test_the_real_command_is_judged_and_the_decision_names_its_rule(puppet, work):
    (work / "acp.json").write_text('{"deny": ["edit(data/**)", "read(*.key)"]}')
    agent = puppet(allow="execute(echo *),edit", config="acp.json")
    script = """do tell([
ask("a", title="rm x", rawInput=dict(command="echo hi")),
ask("b", title="echo hi", rawInput=dict(command="rm x")),
ask("c", title="echo hi"),
ask("d", rawInput=dict(command="echo hi", cwd="/")),
"output" in run("echo hi"),
"output" in run("echo ho", env=[dict(name="BASH_ENV", value="x")]),
call("fs/write_text_file", path=os.path.abspath("data/x"), content="")["message"],
call("fs/read_text_file", path=os.path.abspath("a.key"))["message"]])"""
    turn = agent.prompt(script)
    denials = [
        f"Not permitted. Rejected by --deny {rule}." for rule in ("edit(data/**)", "read(*.key)")
    ]
    assert json.loads(turn.text) == ["yes", "no", "no", "no", True, False, *denials]
    assert "Allowed by the rule execute(echo *)." in bundle(turn._turn)["text/plain"]


def test_edit_covers_cells_and_cells_cover_no_file():
    assert Policy.of("edit").judge("cells").verdict == "allow"
    assert Policy.of("cells").judge("edit").verdict == "ask"
    assert Policy.of("cells", "edit(**)").judge("cells").verdict == "allow"
