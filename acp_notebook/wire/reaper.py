"""Ends a process tree when its own stdin closes, which it does even if the kernel is killed.

Run as a script, beside each process that we start: `reaper.py PID MARK`. MARK is an environment
variable that the tree inherits, and finds the members that left the group and lost their parent.
"""

from __future__ import annotations

import contextlib
import os
import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

GRACE = 1.0


def members(root: int, mark: str, watched_since: float) -> list[psutil.Process]:
    import psutil

    reused = False
    with contextlib.suppress(psutil.Error):
        reused = psutil.Process(root).create_time() > watched_since
    found = set()
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            group = process.pid
            if sys.platform != "win32":
                group = os.getsid(process.pid)
            if (group == root and not reused) or mark in process.environ():
                found |= {process, *process.children(recursive=True)}
    return [process for process in found if running(process)]


def running(process: psutil.Process) -> bool:
    import psutil

    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def main(root: int, mark: str) -> None:
    sys.stdin.buffer.read()
    import psutil

    since = psutil.Process().create_time()
    for attempt in range(5):  # A member may start another while it is being ended.
        if not (tree := members(root, mark, since)):
            return
        for process in tree:
            with contextlib.suppress(psutil.Error):
                (process.kill if attempt else process.terminate)()
        deadline = time.monotonic() + GRACE
        while any(map(running, tree)) and time.monotonic() < deadline:
            time.sleep(0.01)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
