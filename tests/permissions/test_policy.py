import json

import pytest

from acp_notebook.views.text import bundle

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.mark.parametrize(
    ("at_connect", "in_turn", "answer"),
    [
        ({}, {}, "no"),
        ({"allow": "edit, execute"}, {}, "yes"),
        ({"allow": ["edit"]}, {}, "no"),
        ({}, {"allow": "all"}, "yes"),
        ({"allow": "all"}, {"deny": "execute"}, "no"),
        ({"deny": "execute"}, {"allow": "execute"}, "no"),
        ({"deny": "all", "allow": "execute"}, {}, "no"),
    ],
)
def test_deny_beats_allow_and_nobody_means_no(puppet, at_connect, in_turn, answer):
    assert puppet(**at_connect).prompt("do say(ask())", **in_turn).text == answer


def test_a_turns_flags_hold_for_that_turn_only(puppet):
    agent = puppet()
    agent.prompt("do ask()", allow="execute")
    turn = agent.prompt("do say(ask())")
    assert turn.text == "no"
    assert all("add --allow execute" in form for form in bundle(turn._turn).values())


@pytest.mark.parametrize("policy", [{"allow": "all"}, {"deny": "all"}, {}])
def test_a_policy_never_picks_always(puppet, policy):
    options = [{"optionId": k, "name": k, "kind": k} for k in ("allow_always", "reject_always")]
    assert puppet(**policy).prompt(f"do say(ask(options={options}))").text == "cancelled"


def test_reading_is_allowed_only_inside_the_roots(puppet, work):
    places = [[f"{work}/a"], [f"{work}/a", "/etc/passwd"], ["../x"], ["~/x"], []]
    script = f"do tell([ask(str(p), kind='read', locations=[{{'path': x}} for x in p]) for p in {places}])"
    assert json.loads(puppet().prompt(script).text) == ["yes", "no", "no", "no", "no"]


def test_the_policy_can_be_changed_and_reset(puppet):
    agent = puppet(deny="execute")
    assert agent.permissions(allow="execute").startswith("allows execute")
    assert agent.prompt("do say(ask())").text == "yes"
    assert agent.permissions(reset=True).startswith("denies execute")
    assert agent.prompt("do say(ask())").text == "no"


def test_with_nobody_to_ask_a_form_is_cancelled(puppet):
    turn = puppet().prompt(
        "do tell(call('elicitation/create', mode='form', message='?', requestedSchema={}))"
    )
    assert json.loads(turn.text) == {"action": "cancel"}
    assert "Nobody was there" in bundle(turn._turn)["text/plain"]


def test_a_url_that_is_not_the_web_is_refused(puppet):
    request = (
        "call('elicitation/create', mode='url', message='', elicitationId='e', url='javascript:x')"
    )
    assert json.loads(puppet().prompt(f"do tell({request})").text)["code"] == -32602


@pytest.mark.parametrize("fields", ["kind='other'", "kind='read', locations=[{'path': 'a'}]"])
def test_a_policy_never_chooses_among_answers(puppet, fields):
    options = [{"optionId": name, "name": name, "kind": "allow_once"} for name in ("Red", "Blue")]
    turn = puppet(allow="all").prompt(f"do say(ask(options={options}, {fields}))")
    assert turn.text == "cancelled" and "never chooses" in bundle(turn._turn)["text/plain"]


def test_what_a_policy_allowed_as_one_kind_covers_no_other(puppet):
    script = "do ask(kind='other', rawInput={'command': 'echo a'}); tell('output' in run('echo a'))"
    assert puppet(allow="other").prompt(script).text == "false"


def test_a_request_is_judged_by_what_it_shows_and_not_by_its_label(puppet):
    script = """do
here = dict(locations=[dict(path='a')])
diff = dict(type='diff', path=os.path.abspath('a'), newText='x')
tell([ask('a', kind='read', rawInput=dict(command='rm a'), **here), ask('b', kind='search', content=[diff])])"""
    agent = puppet()
    assert json.loads(agent.prompt(script).text) == ["no", "no"]
    assert json.loads(agent.prompt(script, allow="execute,edit").text) == ["yes", "yes"]


def test_allowing_edits_stops_at_the_roots(puppet, work):
    script = (
        "do tell([ask(p, kind='edit', locations=[dict(path=p)]) for p in ('a', '../beside/b')])"
    )
    agent = puppet(allow="edit")
    turn = agent.prompt(script)
    rule = f"edit({work.parent}/beside/b)"
    assert json.loads(turn.text) == ["yes", "no"]
    assert (
        f"outside the roots. To allow it, add --allow '{rule}'." in bundle(turn._turn)["text/plain"]
    )
    for wider in (rule, "edit(../beside)", "all"):
        assert json.loads(agent.prompt(script, allow=wider).text) == ["yes", "yes"]
