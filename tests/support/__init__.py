"""What many tests share."""

import os
import socket
import sys
import time
from pathlib import Path

import psutil
import pytest

WINDOWS = sys.platform == "win32"
ROOT = Path(__file__).parents[2]
PUPPET = [sys.executable, str(ROOT / "tests" / "agents" / "puppet.py")]
NODE_BIN = ROOT / "node_modules" / ".bin"
OLD_IPYKERNEL = ROOT / os.environ.get("OLD_IPYKERNEL", ".venv/ipykernel6")
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def until(condition, seconds=30):
    """Waits for `condition()` to be true, and returns it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def slow(*values):
    """A case of a matrix that only `make test-all` runs."""
    return pytest.param(*values, marks=pytest.mark.slow)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
