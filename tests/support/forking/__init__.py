"""Kernels that are forked from a process which has already imported what they need.

Most of the time until a kernel's first turn ends goes on imports. A forked kernel skips them, and
is still a new process with its own folder and environment, so no test has to reset one.
`launcher.py` is the command in the kernelspec, and `server.py` does the forking.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.support import OLD_IPYKERNEL
from tests.support.forking.launcher import address

HERE = Path(__file__).parent
# ipykernel reads these as it is imported. Without them, it prints advice for a person.
QUIET = {"JPY_PARENT_PID": "1", "PYDEVD_DISABLE_FILE_VALIDATION": "1"}


def kernel_command(python="python"):
    """The `argv` of a kernelspec. Outside `forked_kernels`, it starts a kernel in the usual way."""
    if folder := os.environ.get("FORKED_KERNELS"):
        return [python, "-I", "-S", str(HERE / "launcher.py"), folder, "-f", "{connection_file}"]
    return [python, "-m", "ipykernel_launcher", "-f", "{connection_file}"]


@contextmanager
def forked_kernels():
    """Puts a `python3` kernelspec that forks ahead of the installed one, for every client."""
    with ExitStack() as stack:
        # The path of a Unix socket must be short.
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="acp-", dir="/tmp"))
        for path in ("", str(OLD_IPYKERNEL)):
            env = {"HOME": folder, "PATH": os.defpath, "LANG": "C.UTF-8", "PYTHONPATH": path}
            env |= QUIET
            command = [sys.executable, "-P", str(HERE / "server.py"), address(folder, path)]
            server = subprocess.Popen(command, env=env, cwd=folder, stdin=-1, stdout=-1)
            assert stack.enter_context(server).stdout.readline() == b"listening\n"
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("FORKED_KERNELS", folder)
        patch.setenv("JUPYTER_PATH", folder)
        (spec := Path(folder, "kernels", "python3")).mkdir(parents=True)
        described = {"argv": kernel_command(), "display_name": "Python 3", "language": "python"}
        (spec / "kernel.json").write_text(json.dumps(described))
        yield
