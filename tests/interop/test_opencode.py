"""OpenCode's preset: it must ask, and must not lose a `deny`."""

import json

import pytest

from tests.interop.test_agents import DONE, edit, shell
from tests.support.real_agents import offline_env


@pytest.fixture
def opencode(start_kernel, model, tmp_path):
    def start(config=None, **variables):
        env = offline_env("opencode", model, tmp_path / "home") | variables
        if config:
            (tmp_path / "home/.config/opencode/opencode.json").write_text(json.dumps(config))
        return start_kernel(env=env, stdin=False)

    return start


RULES = {"bash": {"*": "allow", "touch denied*": "deny"}}


@pytest.mark.parametrize(
    ("config", "variables", "others_run"),
    [
        ({"permission": RULES}, {}, True),
        ({"agent": {"build": {"permission": RULES}}}, {}, True),
        ({}, {"OPENCODE_PERMISSION": json.dumps(RULES)}, True),
        ({"agent": {"build": {"permission": "deny"}}}, {}, False),
        ({"tools": {"bash": False}}, {}, False),
    ],
)
def test_a_deny_holds_and_an_allow_asks(opencode, model, work, config, variables, others_run):
    kernel = opencode(config, **variables)
    assert "Warning" not in kernel.run("%acp connect opencode").text
    for name, flag in (("denied", "--allow all"), ("unasked", ""), ("allowed", "--allow all")):
        model.script[f"Make {name}"] = [shell("opencode", f"touch {name}"), DONE]
        kernel.run(f"%%prompt {flag}\nMake {name}")
    assert [path.name for path in work.iterdir()] == ["allowed"] * others_run


def test_plan_mode_still_denies_edits(opencode, model, work):
    (path := work / "a.txt").write_text("two\n")
    model.script["Edit it"] = [*edit("opencode", path), DONE]
    kernel = opencode()
    kernel.run("%acp connect opencode --allow all\n%acp config mode plan")
    kernel.run("%%prompt\nEdit it")
    assert path.read_text() == "two\n"


def test_a_subagent_neither_hangs_nor_runs_a_command_unasked(opencode, model, work):
    task = {"description": "Delegate", "prompt": "Inner job", "subagent_type": "general"}
    model.script["Outer job"] = [{"tool": "task", "args": task}, DONE]
    model.script["Inner job"] = [shell("opencode", "touch inner"), DONE]
    kernel = opencode()
    kernel.run("%acp connect opencode")
    assert kernel.run("%%prompt\nOuter job").text.endswith("Finished.")
    assert not (work / "inner").exists()


def test_its_server_gets_a_password_and_tells_of_a_new_rule(opencode, model, work, tmp_path):
    kernel = opencode()
    kernel.run(
        "import sys; started = []\n"
        "sys.addaudithook(lambda event, args: event == 'subprocess.Popen' and started.append(args[1][-1]))"
    )
    kernel.run('%acp connect "opencode acp"')
    children = kernel.process.children()
    (agent,) = (child for child in children if child.cmdline()[-1] == "acp")
    assert len(agent.environ()["OPENCODE_SERVER_PASSWORD"]) >= 32
    assert kernel.value("[started.count('acp'), started.count('config')]") == [1, 0]

    config = {"permission": {"*": "deny", "read": "allow"}}
    (tmp_path / "home/.config/opencode/opencode.json").write_text(json.dumps(config))
    model.script["Make it"] = [shell("opencode", "touch denied"), DONE]
    kernel.run("%acp restart")
    kernel.run("%%prompt --allow all\nMake it")
    assert not any(work.iterdir())


def test_without_acp_the_error_says_to_add_it(opencode):
    error = opencode().fail('%acp connect "opencode --pure" --timeout 3')
    assert 'try "opencode --pure acp"' in error and "\x1b" not in error
