"""Wrong and right answers to each lesson's exercise, as changes to its printed solution."""

from tests.support import ROOT

COURSE = ROOT / "notebooks" / "course"
FAILED = "ended in an error"

# The text to replace, its replacement, and a part of the advice that the check then gives.
WRONG = {
    1: [
        ('"client"', '"agent"', "session/prompt arrow"),
        (', "tools/call": "agent"', "", "tools/call arrow"),
        ("= {", "= None  # ", "a dict"),
        ('"client"', "client", FAILED),
    ],
    2: [
        ('"protocolVersion": 1, ', "", "refused"),
        ("true}", 'true, "fs": false}', "clientCapabilities.fs"),
        ("true}", 'true, "fs": {"readTextFile": true}}', "Leave fs out"),
        ("true", "false", "may not run commands"),
        ('{"terminal": true}', "null", "clientCapabilities"),
        ("%acp send", "# %acp send", "no initialize request"),
        ("send initialize", "send --notify initialize", "no initialize request"),
        ("%acp send", '%acp send initialize {"protocolVersion": 1}\n%acp send', "only once"),
        ("true", "True", FAILED),
    ],
    3: [
        ("$cwd", "relative", "has 0 of"),
        (
            "%acp send session/list",
            '%acp send session/delete {"sessionId": "$sessionId"}\n%acp send session/list',
            "has 1 of",
        ),
        ("session/list", "session/lst", "no session/list request"),
        ("session/list {}", "session/list {", FAILED),
    ],
    4: [
        ("--allow fetch", "--allow edit", "read its kind"),
        ("--allow fetch", "--deny all", "A rule denies"),
        ('[{"type": "text", "text": "go"}]', "3", "refused"),
        ("--allow fetch", "--allow fech", FAILED),
    ],
    5: [
        ("--deny kernel", "--deny all", "did not run"),
        ("--deny kernel", "--deny execute", "No rule denies"),
        ("--deny kernel", "--deny kernel,execute", "did not run"),
        ("--deny kernel", "--deny edit", "No rule denies"),
        ("--deny kernel", "--deny", FAILED),
    ],
    6: [
        ('"close"', '"close", "delete"', "sessionCapabilities"),
        (', "fork"', "", "sessionCapabilities"),
        ("= {", "= 4  # ", "a list of strings"),
        ('"fork"', "fork", FAILED),
    ],
    7: [
        ('word + " "', '"x"', "['x', 'x', 'x']"),
        (".split()", ".split()[::-1]", "once for each word"),
        (".split()", ".split()[:0]", "were []"),
        (".split()", ".splt()", "splt"),
        ("from acp", "from absent", "absent"),
        ("split():", "split()", FAILED),
    ],
    8: [
        ("--deny kernel", "--deny edit", "changed one of your variables"),
        ("--deny kernel", "--allow kernel", "changed one of your variables"),
        ("--deny kernel", "--deny kernal", FAILED),
    ],
    9: [
        ('"assistant", "tool"', '"tool"', "a message too"),
        ('"tool"', '"user"', "a message too"),
        ("= [", "= None  # ", "a list of strings"),
        ("]", "", FAILED),
    ],
    10: [
        ('"idle"', '"running"', "In v2"),
        (' or update.get("state") == "idle"', "", "In v2"),
        ('.get("result", {})', '["result"]', "KeyError('result')"),
        ("(message)", "()", "TypeError"),
        ("(message):", "(message)", FAILED),
    ],
}

RIGHT = {
    1: [('"client"', '"Client "')],
    2: [
        ("true}", 'true, "fs": {"readTextFile": false}}'),
        ("%acp send", "%acp send initialize {}\n%acp send"),
    ],
    3: [("send session/new", "send -o made session/new")],
    4: [("--allow fetch", "--allow all")],
    5: [("--deny", "--allow all --deny")],
    6: [('{"list", "resume", "fork", "close"}', '["close", "list", "resume", "Fork"]')],
    7: [('word + " "', "word.upper()"), ("%%agent echo", "%%agent mine")],
    8: [("--deny kernel", "--deny all")],
    9: [('"user"', '"User"')],
    10: [('update.get("state") == "idle"', '"stopReason" in update')],
}
