"""Signs in to an agent, by whichever kind of method it offers."""

from __future__ import annotations

import os
import subprocess
from typing import TYPE_CHECKING

from acp_notebook.client import runtime
from acp_notebook.client.connection import Connection
from acp_notebook.client.prompting import Errand
from acp_notebook.client.turn import Turn
from acp_notebook.errors import AuthRequired, RpcError, Unsupported, UsageError
from acp_notebook.masking import secrets
from acp_notebook.shapes import Json, as_dict, as_dicts, as_list, as_text
from acp_notebook.transcript.entries import Notice
from acp_notebook.wire.process import join_command, locate

if TYPE_CHECKING:
    from acp_notebook.client.agent import Agent

SIGN_IN_SECONDS = 600


class _Authenticate(Errand):
    """Shown as a turn, since the agent may ask for a URL to be visited meanwhile."""

    def __init__(self, turn: Turn, connection: Connection, method: str) -> None:
        super().__init__(turn, SIGN_IN_SECONDS)
        self._connection, self._method = connection, method

    async def work(self) -> str:
        self._connection.errand = self.turn
        self.turn.set_state("signing in")
        try:
            await self._connection.request("authenticate", {"methodId": self._method}, None)
        finally:
            self._connection.errand = None
        self.turn.add(Notice("info", "The agent accepted the sign-in."))
        return "end_turn"


def _method(connection: Connection, wanted: str | None) -> Json:
    methods = connection.auth_methods
    if not methods:
        raise Unsupported(f"{connection.title or 'This agent'} does not offer signing in.")
    fitting = [method for method in methods if wanted in (None, method.get("id"))]
    if len(fitting) != 1:
        problem = f'There is no sign-in method "{wanted}".' if wanted else "Choose how to sign in."
        raise UsageError(f"{problem}\n{connection.ways_to_sign_in()}")
    return fitting[0]


def _in_terminal(agent: Agent, argv: list[str], extra: dict[str, str]) -> None:
    launch = agent._launch
    if launch.url or not agent._host.has_terminal():
        settings = [f"{name}={value}" for name, value in {**launch.env, **extra}.items()]
        line = secrets.mask(join_command(["env", *settings, *argv] if settings else argv))
        where = "on the agent's machine" if launch.url else "in a terminal"
        raise AuthRequired(
            RpcError.AUTH_REQUIRED,
            f'This sign-in needs a terminal. Run this {where}, and then "%acp restart":\n  {line}',
        )
    env = {**os.environ, **launch.env, **extra}
    cwd = launch.local_folder
    if code := subprocess.run(locate(argv, env, cwd), env=env, cwd=cwd).returncode:
        failed = f'Signing in failed with exit code {code}. Try "%acp login" again.'
        raise AuthRequired(RpcError.AUTH_REQUIRED, failed)


def _read_keys(agent: Agent, names: list[str]) -> dict[str, str]:
    """Asks for the variables that are not set. They live only in the agent's environment."""
    typed = {}
    for name in names:
        if not (os.environ.get(name) or agent._launch.env.get(name)):
            if not (value := (agent._host.ask(f"{name}: ", secret=True) or "").strip()):
                raise UsageError(f"No key was given. Set the environment variable {name} instead.")
            secrets.keep(name, value)
            typed[name] = value
    return typed


def login(agent: Agent, wanted: str | None) -> None:
    connection = runtime.block(agent._connected)
    method, launch = _method(connection, wanted), agent._launch
    id, argv = as_text(method.get("id")), connection.preset.login_command(launch.argv)
    if method.get("type") == "terminal":
        argv = [*(launch.argv or ["AGENT-COMMAND"]), *map(str, as_list(method.get("args")))]
    if argv is not None:
        _in_terminal(agent, argv, {k: str(v) for k, v in as_dict(method.get("env")).items()})
        return agent.restart()
    names = [as_text(v.get("name")) for v in as_dicts(method.get("vars")) if not v.get("optional")]
    names += filter(None, [connection.preset.key_variables.get(id)])
    if not launch.remote and (keys := _read_keys(agent, names)):
        agent._keys |= keys
        connection = runtime.block(agent._reconnect)
    turn = Turn(agent=agent.title)
    show = agent._host.watch(turn, turn._control)

    async def authenticate() -> None:
        show()
        await _Authenticate(turn, connection, id).run()

    turn._wait(lambda: runtime.submit(authenticate()))
    runtime.block(agent.session._ready)
