"""What many tests share."""

import sys
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
PUPPET = [sys.executable, str(ROOT / "tests" / "agents" / "puppet.py")]
NODE_BIN = ROOT / "node_modules" / ".bin"
OLD_IPYKERNEL = ROOT / ".venv" / "ipykernel6"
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
