import asyncio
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


@pytest.fixture
def inside(tmp_path, monkeypatch):
    """The agent in this process, with one session open."""
    from acp_notebook.builtin import agent, keys, models, streaming
    from tests.builtin.harness import Harness

    monkeypatch.setenv("SERVICE_API_KEY", "dummy-key-4f9a81c2e7")
    monkeypatch.setattr(agent, "default_path", lambda: tmp_path / "sessions.sqlite3")
    monkeypatch.setattr(models, "infer_model", lambda name: harness.model)
    monkeypatch.setattr(streaming, "RETRY_PAUSES", (0.0,) * len(streaming.RETRY_PAUSES))
    with asyncio.Runner() as runner:
        harness = Harness(runner, tmp_path)
        keys._keys.cache_clear()
        harness.open()
        yield harness
        harness.close()
    models.find_model.cache_clear()
