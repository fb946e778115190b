import os

import pytest

from tests.support.real_agents import offline_env


@pytest.fixture
def builtin(connect, model, tmp_path, monkeypatch):
    """Connects to the built-in agent, in an environment that reaches only the scripted model."""
    model.echoes_model = True
    env = offline_env("builtin", model, tmp_path / "home")
    for name in set(os.environ) - {"JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    return lambda **options: connect("builtin", **options)
