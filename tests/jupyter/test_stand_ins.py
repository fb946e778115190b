"""Colab and VS Code, by stand-ins that send what their sources say that they send."""

import pytest

from tests.support.kernel import Kernel

WIDGET = "application/vnd.jupyter.widget-view+json"
COLAB_MODULE = """
import sys, types
sys.modules['google.colab.output'] = types.SimpleNamespace(
    enable_custom_widget_manager=lambda: None, _widgets=types.SimpleNamespace(_installed_url='manager.js'))"""


class Colab(Kernel):
    def metadata(self, cell_id):
        return {"colab": {"cell_id": cell_id}}


class VsCode(Kernel):
    def metadata(self, cell_id):
        return {"cellId": f"vscode-notebook-cell:/a.ipynb#W{len(self.cells)}sZmlsZQ%3D%3D"}


@pytest.fixture(params=[Colab, VsCode])
def front_end(request, work):
    kernel = request.param(work)
    if request.param is Colab:
        kernel.run(COLAB_MODULE)
    yield kernel
    kernel.close()


def test_streaming_a_question_kernel_code_and_a_new_cell(front_end):
    kernel = front_end
    kernel.connect("--allow cells")
    cell = kernel.start(
        "%%prompt\ndo say('alpha'); python('x = 6 * 7'); tool('insert_cell', source='y = 1'); say('omega')"
    )
    kernel.until(lambda: "alpha" in kernel.live and cell.outputs)
    (live,) = cell.outputs
    if isinstance(kernel, Colab):
        assert live["metadata"][WIDGET] == {
            "colab": {"custom_widget_manager": {"url": "manager.js"}}
        }
    kernel.click("Allow once")
    (saved,) = cell.wait().outputs
    assert "omega" in saved["data"]["text/html"] and WIDGET not in saved["data"]
    assert cell.reply["payload"][0]["text"] == "y = 1" and kernel.value("x") == 42
    assert kernel.value("bool(get_ipython().meta['acp_notebook'].host.running_cell()[0])")
