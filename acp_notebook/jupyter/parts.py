"""The parts of a kernel's host that its sharing and its side panel work with."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from acp_notebook.client.agents import Agents
from acp_notebook.jupyter.kernel.executor import Executor
from acp_notebook.jupyter.kernel.idleness import Idleness
from acp_notebook.jupyter.kernel.queue import RequestQueue
from acp_notebook.jupyter.kernel.tap import Tap
from acp_notebook.jupyter.lab.link import Link
from acp_notebook.jupyter.lab.redrawing import Drawings
from acp_notebook.jupyter.lab.statusbar import StatusBar
from acp_notebook.jupyter.outdating.watcher import Watcher


@dataclass(frozen=True)
class Parts:
    shell: Any
    executor: Executor
    tap: Tap
    link: Link
    queue: RequestQueue
    idleness: Idleness
    drawings: Drawings
    watcher: Watcher
    agents: Agents
    bar: StatusBar
