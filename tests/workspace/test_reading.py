"""Reads and searches: they obey the rules, show in the turn, and let no secret out."""

import json
import os
import random
from base64 import b64encode

import pytest

from acp_notebook import searching
from acp_notebook.credentials import holds_credentials
from acp_notebook.masking import secrets
from acp_notebook.transcript.diffs import diff_lines
from acp_notebook.views.text import bundle

pytestmark = pytest.mark.usefixtures("in_process")

BODY = [b64encode(random.Random(line).randbytes(48)).decode() for line in range(43)]
KEY = "\n".join(["-----BEGIN " + "PRIVATE KEY-----", *BODY, "-----END PRIVATE KEY-----\n"])


def requested(agent, method, path, deny=(), allow=(), **params):
    request = f"call({method!r}, path=os.path.abspath({path!r}), **{params})"
    turn = agent.prompt(f"do tell({request})", allow=allow, deny=deny)
    reply = json.loads(turn.text)
    return reply.get("content", reply.get("message")), bundle(turn._turn)["text/plain"]


def read(agent, path, **params):
    return requested(agent, "fs/read_text_file", path, **params)


def search(agent, path=".", **params):
    return requested(agent, searching.METHOD, path, **params)[0]


def test_files_for_credentials_are_known_by_their_names():
    secret = [".env", "a/.env.local", "prod.env", ".pgpass", ".netrc", ".ssh/work", "a/KEY.PEM"]
    secret += [".aws/credentials", ".streamlit/secrets.toml", ".kube/config", ".kaggle/kaggle.json"]
    plain = [".env.example", ".env/lib/site.py", ".ssh/id_rsa.pub", "keys.csv", "environment.yml"]
    assert list(filter(holds_credentials, secret + plain)) == secret


def test_every_read_shows_and_one_of_credentials_asks(puppet, project, work):
    project.write(".pgpass", "db:5432:*:me:odd\n")
    (work / "alias").symlink_to(work / ".pgpass")
    agent = puppet()
    assert read(agent, "notes.md")[1].startswith("[read] Read notes.md (done)\n")
    for name in (".pgpass", "alias"):
        refusal, shown = read(agent, name)
        assert "made for credentials" in refusal and "add --allow 'read(.pgpass)'" in shown
    assert read(agent, ".env", allow="read(.env)")[0] == "MODE=test\n"
    assert "does not exist" in read(agent, "app/.env")[0]
    assert agent.prompt("do say(ask(kind='read', locations=[dict(path='.env')]))").text == "no"


def test_an_agents_own_question_about_a_read_covers_that_read(kernel, project):
    kernel.connect()
    cell = kernel.start("""%%prompt
do ask(kind='read', locations=[dict(path='.env')]); say(call('fs/read_text_file', path=os.path.abspath('.env'))['content'])""")
    kernel.until(lambda: "made for credentials" in kernel.live)
    kernel.click("Allow read(.env) for this session")
    assert cell.wait().text.endswith("MODE=test") and cell.text.count("[read]") == 1


def test_no_part_of_a_private_key_goes_out(puppet, work):
    (work / "deploy.txt").write_text(text := f"first\n{KEY}last\n")
    agent = puppet()
    parts = [read(agent, "deploy.txt", line=line, limit=20)[0] for line in (1, 21, 41)]
    assert [part.count("\n") for part in parts] == [20, 20, text.count("\n") - 40]
    assert parts[0].startswith("first\n") and parts[-1].endswith("last\n")
    found = search(agent, pattern=".")
    diff = "\n".join(diff_lines(text, text.replace(BODY[20], BODY[0])))
    assert not any(line[:20] in "".join([*parts, found, diff]) for line in BODY)
    assert BODY[5] not in secrets.mask_source("\n".join(BODY[4:7]))  # As from `sed -n 6,8p`.
    assert "deploy.txt:47:last" in found and "+[secret:" in diff
    assert search(agent, pattern=BODY[5][:10].replace("+", ".")) == "Nothing was found."


def test_a_search_obeys_the_roots_and_the_denials_and_says_what_it_left_out(puppet, project, work):
    project.write("../outside.txt", "needle outside\n")
    for name in ("a.py", "private/b.txt", "app/.env", "app/c.KEYS", "node_modules/d.js"):
        project.write(name, "hay\r\nneedle\r\n")
    project.write("model.bin", b"needle\xff")
    (work / "out").symlink_to(work.parent / "outside.txt")
    (work / "in").symlink_to(work / "private/b.txt")
    os.mkfifo(work / "pipe")
    agent = puppet(deny="read(private),search(*.keys)")
    assert sorted(search(agent, pattern="ne+dle$").splitlines()) == [
        "[Left out: 1 behind links that lead outside the roots.]",
        "[Left out: 1 not UTF-8 text.]",
        "[Left out: 2 hidden or generated folders, which you can name as the path.]",
        "[Left out: 2 made for credentials.]",
        "[Left out: 3 that the user's rules deny.]",
        "a.py:2:needle",
    ]
    listed = search(agent).splitlines()
    assert {"app/", "data/sales.csv"} <= set(listed) and not {"private/", "in"} & set(listed)
    assert search(agent, "src", glob="**/*.py") == "src/helpers.py"
    project.write("src/a/b/deep.py", "")
    assert search(agent, glob="src/**/*.py").startswith("src/a/b/deep.py\nsrc/helpers.py\n[")
    assert "outside the roots" in search(agent, "..")
    assert "--deny read(private)" in search(agent, "private")
    assert "made for credentials" in search(agent, "app/.env", pattern=".")
    assert "not a regular expression" in search(agent, pattern="(")
    assert "No such file" in search(agent, "missing")


def test_a_search_ends_at_its_limits_and_says_so(work, monkeypatch):
    (work / "a.txt").write_text("x" * 5000 + "needle" + "x" * 5000 + "\n" + "hay\n" * 400)
    (line,) = searching.Search((work,)).run(work, "needle", "").splitlines()
    assert line.startswith("a.txt:1:[...]x") and "needle" in line and len(line) < 400
    assert searching.Search((work,)).run(work, "hay", "").endswith("the 300 nearest the top.]")
    monkeypatch.setattr(searching, "SECONDS", 0.2)
    assert "It was stopped" in searching.Search((work,)).run(work, r"(x|xx)+\1y?$z", "")


@pytest.mark.parametrize("where", ["at connect", "in the turn"])
def test_a_folders_tree_leaves_out_what_is_denied(puppet, project, work, sent, where):
    rules = {"deny": "read(helpers.py),read(results)"}
    agent = puppet(**rules) if where == "at connect" else puppet()
    agent.prompt("Look", work, **({} if where == "at connect" else rules))
    tree = str(sent("session/prompt")[-1])
    assert "notes.md" in tree and "Left out: 2 that the user" in tree
    assert "helpers" not in tree and "metrics" not in tree


def test_an_agents_own_search_asks_if_it_would_meet_credentials(puppet, project):
    agent = puppet()
    script = "do say(ask(kind='search', rawInput=dict(pattern='password')))"
    assert agent.prompt(script).text == "yes"  # Git ignores the .env.
    project.write(".pgpass", "db:5432:*:me:odd\n")
    turn = agent.prompt(script)
    assert turn.text == "no" and "add --allow 'search(.)'" in bundle(turn._turn)["text/plain"]
    assert agent.prompt(script, allow="search(.)").text == "yes"
