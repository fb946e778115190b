"""The "ACP Agent" kernel, as it is installed."""

import os
import sys
from pathlib import Path

import pexpect
import pytest

from tests.support import steady_console


@pytest.mark.parametrize("ipykernel", [6, 7])
def test_a_plain_cell_is_a_prompt_and_the_rest_works_as_usual(start_kernel, sent, ipykernel):
    kernel = start_kernel(ipykernel, name="acp")
    first = kernel.start("Hello")
    assert '"%acp connect NAME"' in first.error
    assert "demo" in first.text and "built in" in first.text
    while kernel.start("%%py\npass").status != "ok":
        pass
    kernel.connect()

    for text in ("# Title\n>>> 1 + {x} $y", "![alt](a.png)", "% of rows?", "what?", "exit codes"):
        kernel.run(text)
        assert sent("session/prompt")[-1]["prompt"][0]["text"] == text
    assert (
        kernel.run("%%py\nimport asyncio\nsales = await asyncio.sleep(0, 41)\nsales").text == "41"
    )
    assert kernel.run("!echo shell").text.strip() == "shell"
    assert "41" in kernel.run("%%prompt --allow kernel\ndo say(python('sales'))").text

    asking = kernel.start("do python('sales += 1'); say('waiting'); cancelled()")
    kernel.click("Allow once")
    kernel.until(lambda: "waiting" in kernel.live)
    kernel.manager.interrupt_kernel()
    assert "KeyboardInterrupt" in asking.error
    while kernel.start("%%py\npass").status != "ok":
        pass
    assert kernel.run("%%py\nsales").text == "42"

    assert kernel.complete("Plot @sal") == ["Plot @sales"]
    assert "%%py\nsales.bit_length" in kernel.complete("%%py\nsales.bit_l")
    assert kernel.complete("%acp disc") == ["%acp disconnect"]
    assert kernel.complete("pri") == []
    quiet = kernel.client.execute(
        "sales", store_history=False, user_expressions={"s": "sales"}, reply=True, timeout=30
    )
    assert quiet["content"]["user_expressions"]["s"]["data"]["text/plain"] == "42"
    assert sent("session/prompt")[-1]["prompt"][0]["text"].startswith("do python")


def test_a_console_connects_to_the_configured_agent_and_asks_by_text(work):
    (profile := Path(os.environ["IPYTHONDIR"], "profile_default")).mkdir(parents=True)
    (profile / "ipython_kernel_config.py").write_text('c.PromptKernel.agent = "demo"')
    words = ["-P", steady_console.__file__, "--kernel", "acp", "--simple-prompt"]
    console = pexpect.spawn(sys.executable, words, timeout=60, encoding="utf-8")
    try:
        console.expect_exact("What you type is a prompt")
        console.expect_exact("In [1]")
        console.sendline("hello")
        console.expect_exact("Connected to demo")
        while console.expect_exact(["[1] Allow", "In [2]"]) == 0:
            console.sendline("y")
        assert "Allowed by you" in console.before
        console.sendline("exit")
        console.expect(pexpect.EOF)
    finally:
        console.close(force=True)


def test_a_comment_may_follow_the_python_line(start_kernel):
    assert start_kernel(name="acp").run("%%py # note\nprint(1)").text == "1\n"
