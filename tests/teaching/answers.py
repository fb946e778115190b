"""Wrong and right answers to each lesson's exercise, as changes to its printed solution."""

CHANGES = {
    1: ([('"client"', '"agent"'), (', "tools/call": "agent"', "")], [('"client"', '"Client "')]),
    2: (
        [
            ("true}", 'true, "fs": false}'),
            ("true}", 'true, "fs": {"readTextFile": true}}'),
            ("true", "false"),
            ('{"terminal": true}', "null"),
        ],
        [("true}", 'true, "fs": {"readTextFile": false}}')],
    ),
    3: (
        [("$cwd", "relative"), ("session/list", "session/lst")],
        [("send session/new", "send -o made session/new")],
    ),
    4: (
        [("--allow fetch", "--reset --allow edit"), ("--allow fetch", "--deny fetch")],
        [("--allow fetch", "--reset --allow all")],
    ),
    5: (
        [("--deny kernel", "--reset --deny all"), ("--deny kernel", "--reset --deny edit")],
        [("--deny", "--reset --allow all --deny")],
    ),
    6: (
        [('"close"', '"close", "delete"'), (', "fork"', "")],
        [('{"list", "resume", "fork", "close"}', '["close", "list", "resume", "fork"]')],
    ),
    7: (
        [('word + " "', '"x"'), (".split()", ".split()[::-1]"), (".split()", ".split(',')")],
        [('word + " "', "word.upper()")],
    ),
    8: (
        [("--deny kernel", "--deny edit"), ("--deny kernel", "--allow kernel")],
        [("--deny kernel", "--reset --deny all")],
    ),
    9: ([('"assistant", "tool"', '"tool"'), ('"tool"', '"user"')], [('"user"', '"User"')]),
    10: (
        [('"idle"', '"running"'), (' or update.get("state") == "idle"', "")],
        [('update.get("state") == "idle"', '"stopReason" in update')],
    ),
}


def answers_for(lesson, solution):
    """Returns the wrong answers, and the right ones other than the solution."""
    assert all(old in solution for changes in CHANGES[lesson] for old, _ in changes)
    return [[solution.replace(*change) for change in changes] for changes in CHANGES[lesson]]
