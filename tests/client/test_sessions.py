import pytest

from acp_notebook import AuthRequired, RpcError, Unsupported, UsageError
from acp_notebook.engine.host import Host

RESUMES = "CAN['sessionCapabilities'] = {'resume': {}}; handlers['session/resume'] = open_session"
LOADS = """
CAN["loadSession"] = True
def load(params):
    say("old question", "user_message_chunk")
    say("old answer")
    return open_session(params)
handlers["session/load"] = load
"""
LEGACY = """
NEW["modes"] = {"currentModeId": "a", "availableModes": [{"id": "a", "name": "A"}, {"id": "b", "name": "Bold"}]}
NEW["models"] = {"currentModelId": "m", "availableModels": [{"modelId": "n", "name": "N"}]}
handlers["session/set_mode"] = handlers["session/set_model"] = lambda params: {}
"""
LOCKED = """
HELLO["authMethods"] = [
    {"id": "web", "name": "Browser"},
    {"id": "tui", "name": "Terminal", "type": "terminal", "args": ["open('in', 'w'); sys.exit()"]},
    {"id": "key", "name": "Key", "type": "env_var", "vars": [{"name": "PUPPET_API_KEY"}]},
]
CAN["auth"] = {"logout": {}}
def guarded(handler):
    def guard(params):
        if not os.path.exists("in"):
            raise Fail(-32000, "Authentication required")
        return handler(params)
    return guard
for method in ("session/new", "session/prompt"):
    handlers[method] = guarded(handlers[method])
handlers["authenticate"] = lambda params: open("in", "w").close()
handlers["logout"] = lambda params: os.remove("in")
"""


def test_the_life_of_a_session(connect):
    agent = connect("demo")
    agent.configure("pace", "instant")
    first = agent.session
    said = agent.prompt("read one").text
    agent.prompt("read two")
    fork = agent.fork()
    assert fork.config["pace"].value == "instant"
    fork.prompt("read three")
    first.close()
    with pytest.raises(UsageError, match="closed"):
        first.prompt("hi")
    assert [(s.id, s.title) for s in agent.sessions()] == [
        ("demo-1", "read one"),
        ("demo-2", "read one"),
    ]
    history = agent.load("demo-1").history
    assert [(turn.prompt, turn.text) for turn in history] == [
        ("read one", said),
        ("read two", said),
    ]
    assert agent.resume("demo-2").history == []
    agent.delete("demo-2")
    with pytest.raises(RpcError, match="no session demo-2"):
        agent.load("demo-2")
    assert agent.prompt("read").session_id == "demo-3"


@pytest.mark.parametrize(
    "use",
    [
        "sessions()",
        "load('x')",
        "resume('x')",
        "fork()",
        "session.close()",
        "delete('x')",
        "logout()",
        "login()",
        "configure('a', 'b')",
    ],
)
def test_what_is_not_offered_says_so(puppet, sent, use):
    with pytest.raises(Unsupported, match="does not offer"):
        eval(f"agent.{use}", {"agent": puppet()})
    assert len(sent()) == 2


def test_all_pages_of_sessions_are_read(puppet):
    pages = """
    CAN["sessionCapabilities"] = {"list": {}}
    def page(params):
        n = int(params.get("cursor", 0))
        return {"sessions": [{"sessionId": str(n), "cwd": "/"}], "nextCursor": str(n + 1) if n < 2 else None}
    handlers["session/list"] = page
    """
    assert [session.id for session in puppet(pages).sessions()] == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("setup", "method"), [(RESUMES, "session/resume"), (LOADS, "session/load")]
)
def test_restart_picks_up_the_conversation_and_its_options(puppet, sent, setup, method):
    agent = puppet(setup, LEGACY)
    agent.new_session()
    agent.configure("mode", "b")
    agent.prompt("one")
    agent.restart()
    assert (agent.prompt("two").text, agent.session.warnings) == ("two", [])
    assert [params["sessionId"] for params in sent(method)] == ["s1"]
    assert len(sent("session/set_mode")) == 2


def test_legacy_modes_and_models_are_the_fallback(puppet, sent):
    agent = puppet(LEGACY)
    agent.configure("mode", "bold")
    agent.configure("Model", "n")
    assert sent("session/set_mode") == [{"sessionId": "s1", "modeId": "b"}]
    assert sent("session/set_model") == [{"sessionId": "s1", "modelId": "n"}]
    agent.prompt("do update('current_mode_update', currentModeId='a')")
    assert {key: option.value for key, option in agent.session.config.items()} == {
        "mode": "a",
        "model": "n",
    }
    with pytest.raises(UsageError, match="Use one of a, b"):
        agent.configure("mode", "c")
    with pytest.raises(UsageError, match='Did you mean "model"'):
        agent.configure("modell", "n")


def test_grouped_and_boolean_options(puppet, sent):
    options = """
    group = {"group": "g", "name": "G", "options": [{"value": "x", "name": "X"}]}
    NEW["configOptions"] = [
        {"id": "llm", "name": "LLM", "category": "model", "type": "select", "currentValue": "w", "options": [group]},
        {"id": "fast", "name": "Fast", "type": "boolean", "currentValue": False},
    ]
    handlers["session/set_config_option"] = lambda params: NEW
    """
    agent = puppet(options)
    agent.configure("model", "x")
    agent.configure("fast", "on")
    assert sent("session/set_config_option") == [
        {"sessionId": "s1", "configId": "llm", "value": "x"},
        {"sessionId": "s1", "configId": "fast", "value": True, "type": "boolean"},
    ]


def test_added_folders_are_passed_on_or_warned_about(puppet, sent, tmp_path):
    puppet("CAN['sessionCapabilities'] = {'additionalDirectories': {}}", add_dirs=[tmp_path])
    assert "cannot be told" in puppet(add_dirs=[tmp_path]).session.warnings[0]
    assert [p.get("additionalDirectories") for p in sent("session/new")] == [[str(tmp_path)], None]


@pytest.fixture
def locked_out(puppet):
    with pytest.raises(AuthRequired, match=r"(?s)sign in.*%acp login web +Browser") as raised:
        puppet(LOCKED)
    yield raised.value.agent
    raised.value.agent.close()


class Terminal(Host):
    def has_terminal(self):
        return True

    def ask(self, prompt, *, secret=False):
        assert secret
        return "typed-secret-1"


def test_signing_in_and_out(locked_out):
    with pytest.raises(UsageError, match="Choose how to sign in"):
        locked_out.login()
    locked_out.login("web")
    assert locked_out.prompt("hi").text == "hi"
    locked_out.logout()
    with pytest.raises(AuthRequired, match="%acp login tui"):
        locked_out.prompt("hi")


def test_a_terminal_sign_in_is_printed_or_run(locked_out, sent):
    with pytest.raises(AuthRequired, match=r"(?s)Run this in a terminal.*puppet\.py.*sys\.exit"):
        locked_out.login("tui")
    locked_out.engine.connector.host = Terminal()
    locked_out.login("tui")
    assert locked_out.prompt("hi").text == "hi"
    assert not sent("authenticate")


def test_a_key_is_read_masked_and_lives_only_in_the_agent(locked_out, sent):
    with pytest.raises(UsageError, match="Set the environment variable PUPPET_API_KEY"):
        locked_out.login("key")
    locked_out.engine.connector.host = Terminal()
    locked_out.login("key")
    turn = locked_out.prompt("do say(os.environ['PUPPET_API_KEY'])")
    from acp_notebook.views.text import bundle

    assert turn.text == "typed-secret-1"
    assert "typed-secret" not in str([bundle(turn._turn), sent()])
