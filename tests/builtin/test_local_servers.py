"""The built-in agent on Ollama, llama.cpp and LM Studio, whose models are small."""

from base64 import b64decode

import pytest

from acp_notebook import RpcError
from tests.agents.strict_model import Local
from tests.builtin.harness import DONE, notices
from tests.support import PIXEL, slow
from tests.support.real_agents import offline_env

ADVICE = {
    "ollama": "OLLAMA_CONTEXT_LENGTH",
    "llama.cpp": "--ctx-size",
    "lmstudio": "LM Studio",
    "gateway": "larger context",
}


@pytest.fixture(params=["ollama", slow("llama.cpp"), slow("lmstudio"), "gateway"])
def local(request, builtin, model):
    model.local = Local(request.param)
    if request.param == "ollama":
        return builtin(model="ollama:m1", env={"OLLAMA_BASE_URL": f"{model.url}/v1"})
    return builtin()


def test_a_small_context_is_learned_and_never_loses_the_question(local, model, work):
    (work / "a.csv").write_text("".join(f"{n},{n * 7919}.25,north\n" for n in range(3000)))
    read = {"tool": "read_file", "args": {"path": "a.csv"}}
    said = []
    for n in range(3):
        model.script[f"Question {n}"] = [read, read | {"again": [read["args"]] * 2}, read, DONE]
        turn = local.prompt(f"Question {n}")
        assert turn.text == "Done." and f"Question {n}" in model.last
        said += [f"{e.title} {e.detail}" for e in turn._turn.entries if hasattr(e, "severity")]
    assert model.local.dropped == 0 and turn.usage.context_size == 4096
    assert any("4,096 tokens" in each and ADVICE[model.local.kind] in each for each in said)

    with pytest.raises(RpcError, match=rf"too long.*4,096 tokens.*{ADVICE[model.local.kind]}"):
        local.prompt("A long question. " * 2000)
    assert local.prompt("A short one").stop_reason == "end_turn" and model.local.dropped == 0
    model.local.context = 32768
    assert local.prompt("A long question. " * 2000).usage.context_size != 4096


def test_a_picture_for_a_text_only_model_becomes_a_note(local, model, work):
    (work / "a.png").write_bytes(b64decode(PIXEL))
    turn = local.prompt("See", work / "a.png")
    (said,) = [each for each in notices(turn) if "context" not in each]
    assert turn.text == "ok" and "image" in said and "image was left out" in model.last
    local.restart()
    assert local.prompt("And now?").text == "ok" and model.local.dropped == 0


def test_a_model_without_tools_still_talks_and_the_user_is_told(builtin, model):
    model.local = Local("ollama", 32768, takes_tools=False)
    turn = builtin().prompt("Hello")
    assert turn.text == "ok" and "cannot use tools" in notices(turn)[0]


@pytest.mark.parametrize(
    ("chunks", "answer"),
    [
        (["It may be 7.", "\n</th", "ink>\n", "\n12"], "12"),
        slow(["It may be 7.</think>12"], "12"),
        slow(["<think>It may be 7.</think>12"], "12"),
        (["It ends with `</think>`."], "It ends with `</think>`."),
    ],
)
def test_reasoning_before_a_lone_closing_tag_is_not_the_answer(builtin, model, chunks, answer):
    model.script["Count"] = [{"text": chunks}]
    agent = builtin()
    turn = agent.prompt("Count")
    thoughts = [each.text.strip() for each in turn._turn.entries if each.role == "thought"]
    assert turn.text == answer and thoughts == ["It may be 7."] * (answer == "12")
    assert agent.load(agent.session.id).history[0].text == answer


def test_a_call_that_was_written_as_text_is_pointed_out(builtin, model):
    agent = builtin()
    model.script["Look"] = [{"text": ['```json\n{"name": "list_files"}\n```\nThere are 3.']}]
    assert "wrote a tool call as text" in notices(agent.prompt("Look"))[0]
    model.script["Who"] = [{"text": ['{"name": "Ann"}']}]
    assert notices(agent.prompt("Who")) == []


def test_in_a_notebook_a_plot_and_many_recent_cells_do_not_end_the_conversation(
    start_kernel, model, tmp_path
):
    model.local = Local("llama.cpp")
    plot = "import matplotlib.pyplot as plt; plt.plot([1, 2]); plt.show()"
    model.script["Plot"] = [{"tool": "run_python", "args": {"code": plot}}, DONE]
    kernel = start_kernel(env=offline_env("builtin", model, tmp_path / "home"))
    kernel.run("%acp connect builtin --allow kernel")
    for n in range(6):
        kernel.run(f"x{n} = {list(range(300))}")
    kernel.run("%%prompt -o turn\nPlot")
    assert kernel.value("turn.text") == "Done." and "image was left out" in model.last
    kernel.run("%acp rewind")
    kernel.run("%%prompt -o turn\nPlot again")
    assert kernel.value("turn.stop_reason") == "end_turn"
