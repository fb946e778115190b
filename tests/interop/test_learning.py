"""`check` and `serve` with the real agents."""

import pytest

from tests.interop.test_agents import DONE
from tests.support import ROOT, slow
from tests.support.real_agents import WITH_PRESETS, offline_env


@pytest.mark.parametrize(
    "agent", [name if name == "builtin" else slow(name) for name in WITH_PRESETS]
)
def test_the_conformance_report_is_the_documented_one(agent, start_kernel, model, tmp_path):
    model.script["Count slowly"] = [
        {"text": ["1\n"] * 500, "delay": 0.1, "without_tools": agent == "builtin"}
    ]
    kernel = start_kernel(env=offline_env(agent, model, tmp_path / "home"))
    report = kernel.run(f"%acp check {agent} --prompt -o verdicts").text
    verdicts = kernel.value("verdicts")
    failed = ", ".join(name for name in verdicts if verdicts[name] == "fail") or "none"
    row = f"| `{agent}` | {list(verdicts.values()).count('pass')} | {failed} |"
    assert row in (ROOT / "docs/reference.md").read_text(encoding="utf-8"), f"{row}\n{report}"


def test_a_served_codex_reaches_the_kernel_over_acp(start_kernel, model, tmp_path):
    model.script["Compute"] = [{"tool": "run_python", "args": {"code": "x = 42"}}, DONE]
    kernel = start_kernel(env=offline_env("codex", model, tmp_path / "home"))
    kernel.run(kernel.run("%acp serve codex").text.splitlines()[1])
    cell = kernel.start("%%prompt\nCompute")
    kernel.click("Allow once")
    assert cell.status == "ok" and kernel.value("x") == 42
    assert "mcp/message" in kernel.run("%acp trace").text


@pytest.mark.parametrize("agent", [slow("claude"), "codex"])
def test_the_check_understands_v2(agent, start_kernel, model, tmp_path):
    model.script["Count slowly"] = [{"text": ["1\n"] * 500, "delay": 0.1}]
    kernel = start_kernel(env=offline_env(agent, model, tmp_path / "home"))
    report = kernel.run(f"%acp check {agent} --prompt --protocol 2 -o verdicts").text
    assert "version 2" in report and set(kernel.value("verdicts").values()) == {"pass"}, report
