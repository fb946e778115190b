"""The old ends of what we support: Jupyter AI's libraries, and Colab's kernel."""

import pytest

from tests.support.environments import environment, run_tests

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
TESTING = ["hypothesis", "pytest", "pytest-timeout", "pandas", "matplotlib"]


def test_the_sdk_and_mcp_that_jupyter_ai_needs(tmp_path):
    pins = ["agent-client-protocol==0.11.1", "mcp==1.30.0"]
    shown = ["altair", "plotly", "scikit-learn", "tqdm"]
    python = environment(tmp_path / "env", *pins, *TESTING, *shown)
    folders = ["tests/teaching/test_demo.py", "tests/teaching/test_cell_agents.py", "tests/tools"]
    run_tests(python, *folders, "-k", "not ipykernel6 and not progress[acp]")


def test_colabs_kernel(tmp_path):
    kernel = ["ipykernel==6.17.1", "ipython==7.34.0", "ipywidgets==7.7.1"]
    beneath = ["jupyter-client==7.4.9", "psutil==5.9.5", "traitlets==5.7.1"]
    python = environment(tmp_path / "env", *kernel, *beneath, *TESTING)
    run_tests(
        python,
        "tests/jupyter/test_stand_ins.py",
        "tests/jupyter/test_magics.py",
        "tests/jupyter/test_rewind.py",
        "tests/sharing/test_waiting.py",
        "-k",
        "not ipykernel and not completion and not tab_offers",
    )
