"""`connect`, which gives the client the host that it finds itself in."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping

from acp_notebook.client import runtime
from acp_notebook.client.agent import Agent
from acp_notebook.client.host import Host
from acp_notebook.client.journal.ledger import Ledger
from acp_notebook.client.launch import PathLike, Target, resolve
from acp_notebook.client.prompter import seconds
from acp_notebook.jupyter.hosts import ScriptHost
from acp_notebook.jupyter.state import state_of
from acp_notebook.permissions.policy import Kinds, Policy


def _host() -> Host:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return state_of(shell).host if shell else ScriptHost()


def connect(
    target: Target,
    *,
    name: str = "",
    cwd: PathLike | None = None,
    add_dirs: Iterable[PathLike] = (),
    env: Mapping[str, str] | None = None,
    headers: Mapping[str, str] | None = None,
    allow: Kinds = (),
    deny: Kinds = (),
    timeout: float | None = None,
    config: PathLike | None = None,
    mcp: PathLike | None = None,
    kernel: bool = True,
    journal: PathLike | None = None,
    replay_only: bool = False,
) -> Agent:
    """Connects to an agent by name, command line or URL. The options are `%acp connect`'s.

    Inside IPython the agent is offered the kernel, and its turns are shown in the running cell.
    """
    launch = resolve(
        target,
        cwd=cwd,
        add_dirs=add_dirs,
        env=env,
        headers=headers,
        config=config,
        mcp=mcp,
        kernel=kernel,
    )
    agent = Agent(launch, Policy.of(allow, deny), seconds(timeout), _host(), name)
    agent._ledger = Ledger.of(journal, agent._host, replay_only=replay_only)
    agent._confirm_download()
    try:
        runtime.block(agent._start)
    except KeyboardInterrupt:
        agent.close()
        raise
    return agent
