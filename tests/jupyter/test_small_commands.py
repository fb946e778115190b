"""What the lesser commands say, also when there is nothing to show."""

import socket

from tests.client.test_sessions import LOCKED


def test_an_agent_with_no_log_options_commands_or_sessions_says_so(kernel):
    listing = [
        "CAN['sessionCapabilities'] = {'list': {}}",
        "handlers['session/list'] = lambda p: {'sessions': []}",
    ]
    kernel.connect(setup=listing)
    assert "is empty" in kernel.run("%acp log").text
    assert "does not offer any options" in kernel.fail("%acp config")
    assert "has announced no slash commands" in kernel.run("%acp commands").text
    assert "has no stored sessions" in kernel.run("%acp sessions").text


def test_logout_signs_out(kernel, work):
    (work / "in").touch()
    kernel.connect(setup=[LOCKED])
    assert "Signed out" in kernel.run("%acp logout").text
    assert not (work / "in").exists()


def test_serving_on_a_port_that_is_taken_names_it(kernel):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        error = kernel.fail(f"%acp serve demo --port {port}")
    assert f"Cannot listen on 127.0.0.1:{port}" in error
