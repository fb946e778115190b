"""Environments with other versions of libraries, for the slow tests."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
UV = [sys.executable, "-m", "uv", "--quiet"]


def environment(folder, *requirements):
    """Makes one with this package and `requirements`, and returns its Python."""
    python = str(folder / "bin/python")
    subprocess.run([*UV, "venv", "--python", sys.executable, str(folder)], check=True)
    install = [*UV, "pip", "install", "--python", python, "--editable", str(ROOT), *requirements]
    subprocess.run(install, check=True)
    return python


def run_tests(python, *arguments):
    command = [python, "-m", "pytest", "-q", "-m", "not slow", *arguments]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr[-2000:]
