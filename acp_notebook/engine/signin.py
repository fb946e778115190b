"""Signs in to an agent, by whichever kind of method it offers, and out again."""

from __future__ import annotations

import os
import subprocess

from acp_notebook import limits
from acp_notebook.command_lines import join_command
from acp_notebook.engine.agent import AgentState
from acp_notebook.engine.connection import Connection
from acp_notebook.engine.connector import Connector, TypedKey
from acp_notebook.engine.runner import TurnRunner
from acp_notebook.engine.turn import RunningTurn, wait_for
from acp_notebook.errors import AuthRequired, RpcError, Unsupported, UsageError
from acp_notebook.masking import secrets
from acp_notebook.protocol.v1 import agent_requests
from acp_notebook.protocol.v1.capabilities import SignInMethod
from acp_notebook.protocol.v1.methods import Method
from acp_notebook.proxies import with_loopback_exempt
from acp_notebook.threads import event_loop
from acp_notebook.transcript.entries import Notice
from acp_notebook.transcript.states import Severity, StopReason, TurnState
from acp_notebook.wire.process import locate


class _Authenticate(TurnRunner):
    """Shown as a turn, since the agent may ask for a URL to be visited meanwhile."""

    def __init__(self, turn: RunningTurn, connection: Connection, method_id: str) -> None:
        super().__init__(turn, limits.SIGN_IN_SECONDS)
        self._connection = connection
        self._method_id = method_id

    async def work(self) -> str:
        self.turn.set_state(TurnState.SIGNING_IN)
        with self._connection.elicitations.signing_in(self.turn):
            await self._connection.request(agent_requests.authenticate(self._method_id), None)
        self.turn.add(Notice(Severity.INFO, "The agent accepted the sign-in."))
        return StopReason.END_TURN


def _choose_method(connection: Connection, wanted: str | None) -> SignInMethod:
    methods = connection.hello.sign_in_methods
    if not methods:
        raise Unsupported(f"{connection.hello.title or 'This agent'} does not offer signing in.")
    fitting = [method for method in methods if wanted in (None, method.id)]
    if len(fitting) != 1:
        problem = f'There is no sign-in method "{wanted}".' if wanted else "Choose how to sign in."
        raise UsageError(f"{problem}\n{connection.ways_to_sign_in()}")
    return fitting[0]


def _sign_in_with_command(connector: Connector, argv: list[str], extra: dict[str, str]) -> None:
    """Runs the command in the user's terminal. With no terminal, says what to run."""
    launch = connector.launch
    if launch.url or not connector.host.has_terminal():
        line = join_command(argv, {**launch.env, **extra})
        where = "on the agent's machine" if launch.url else "in a terminal"
        raise AuthRequired(
            RpcError.AUTH_REQUIRED,
            f'This sign-in needs a terminal. Run this {where}, and then "%acp restart":\n  {line}',
        )
    env = with_loopback_exempt(launch.users_environment | extra)
    cwd = launch.local_folder
    code = subprocess.run(locate(argv, env, cwd), env=env, cwd=cwd).returncode
    if code:
        failed = f'Signing in failed with exit code {code}. Try "%acp login" again.'
        raise AuthRequired(RpcError.AUTH_REQUIRED, failed)


def _ask_for_keys(connector: Connector, names: list[str]) -> dict[str, TypedKey]:
    """Asks also for a key that is set, since a wrong one is the usual reason to sign in."""
    typed = {}
    for name in names:
        is_set = connector.launch.users_environment.get(name) or name in connector.keys
        prompt = f"{name} (Enter keeps the one that is set): " if is_set else f"{name}: "
        if value := (connector.host.ask(prompt, secret=True) or "").strip():
            secrets.keep(name, value)
            typed[name] = TypedKey(value, os.environ.get(name))
        elif not is_set:
            raise UsageError(f"No key was given. Set the environment variable {name} instead.")
    return typed


def login(agent: AgentState, wanted: str | None) -> None:
    """Call on the user's thread, since it may ask for a key or run a command in the terminal."""
    connector = agent.connector
    launch = connector.launch
    connection = event_loop.block(connector.connect)
    method = _choose_method(connection, wanted)
    command = connection.preset.login_command(launch.argv)
    if method.terminal_arguments is not None:
        command = [*(launch.argv or ["AGENT-COMMAND"]), *method.terminal_arguments]
    if command is not None:
        _sign_in_with_command(connector, command, method.env)
        event_loop.block(agent.restart)
        return
    names = list(method.needed_variables)
    if name := connection.preset.key_variables.get(method.id):
        names.append(name)
    typed = {} if launch.remote else _ask_for_keys(connector, names)
    earlier = dict(connector.keys)
    if names and not launch.remote:  # Also with no new key, since a variable may have been set.
        connector.keys.update(typed)
        connection = event_loop.block(agent.reconnect)
    turn = agent.current.new_turn()
    try:
        wait_for(turn, agent.current.starter(_Authenticate(turn, connection, method.id)))
    except RpcError:
        if typed:  # A key that was refused must not stand in front of another.
            connector.keys.clear()
            connector.keys.update(earlier)
            event_loop.block(agent.reconnect)
        raise
    connection.has_signed_in = True
    event_loop.block(agent.current.ready)


async def logout(agent: AgentState) -> None:
    connector = agent.connector
    connection = await connector.connect()
    if connection.hello.offers(Method.LOGOUT) or not connector.keys:
        connection.require(Method.LOGOUT, "signing out")
        await connection.request(agent_requests.logout(), connector.timeout)
    if connector.keys:  # They are in the running agent's environment.
        connector.keys.clear()
        await agent.reconnect()
