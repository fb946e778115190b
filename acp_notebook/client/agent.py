"""An agent and its sessions, as the user holds them. The work is done in `engine`."""

from __future__ import annotations

from types import TracebackType
from typing import Self

from acp_notebook.client.actions import SessionActions
from acp_notebook.client.turn import Turn
from acp_notebook.engine import signin
from acp_notebook.engine.agent import AgentState
from acp_notebook.engine.connection import Extension
from acp_notebook.engine.connector import Connector, Progress, ignore_progress
from acp_notebook.engine.session import SessionState
from acp_notebook.engine.spending import Spending
from acp_notebook.engine.will_it_ask import describe_policy
from acp_notebook.errors import AuthRequired, UsageError
from acp_notebook.permissions.policy import Kinds, Policy
from acp_notebook.protocol.v1.agent_requests import Call, SessionInfo
from acp_notebook.protocol.v1.methods import Method
from acp_notebook.replay.conversation import RecordedConversation
from acp_notebook.shapes import Json
from acp_notebook.transcript.options import Setting
from acp_notebook.transcript.turn import Usage
from acp_notebook.wire.trace import Trace


class Session(SessionActions):
    """One conversation. Get one from `agent.session`, `new_session`, `load`, `resume` or `fork`.

    Attributes:
        agent: The agent that it belongs to.
        engine: The state behind it, which is internal.
    """

    def __init__(self, agent: Agent, engine: SessionState) -> None:
        self.agent = agent
        self.engine = engine

    @property
    def _state(self) -> SessionState:
        return self.engine

    @property
    def id(self) -> str:
        """The agent's id for this session. It is empty until the session has been opened."""
        return self.engine.id

    @property
    def title(self) -> str:
        """The title that the agent has given the conversation, if any."""
        return self.engine.conversation.title

    @property
    def usage(self) -> Usage:
        """How full the context window is, and the tokens and the cost so far."""
        return self.engine.conversation.usage

    @property
    def config(self) -> dict[str, Setting]:
        """The model, the mode and the agent's other options, by id. `configure` sets one."""
        return {setting.id: setting for setting in self.engine.conversation.settings.all()}

    @property
    def commands(self) -> list[Json]:
        """The agent's slash commands, each with a `name` and a `description`."""
        return list(self.engine.conversation.commands)

    @property
    def history(self) -> list[Turn]:
        """The earlier turns that the agent replayed when this session was loaded."""
        return [turn for turn in self.engine.history if isinstance(turn, Turn)]

    @property
    def warnings(self) -> list[str]:
        """What did not go as asked when the session was opened."""
        return self.engine.warnings

    def fork(self) -> Session:
        """Returns a new session that starts with this one's history and options."""
        return _session_for(self.agent, self._block(self.engine.fork))

    def close(self) -> None:
        """Ends the session in the agent. It can still be loaded or resumed later."""
        self._block(self.engine.close)

    def __repr__(self) -> str:
        return f"<Session {self.id or 'not opened'} of {self.agent.name}>"


class Agent(SessionActions):
    """A coding agent, made by `acp_notebook.connect`. It outlasts restarts of its process.

    `prompt` and the other actions of a session go to the current one, `session`. In a `with`
    statement, the agent is closed at the end.

    Attributes:
        engine: The state behind it, which is internal.
    """

    def __init__(self, connector: Connector, policy: Policy) -> None:
        self._connector = connector
        self.engine = AgentState(connector, policy, Turn, RecordedConversation)

    @property
    def _state(self) -> SessionState:
        return self.engine.current

    @property
    def session(self) -> Session:
        """The session that prompts go to. Set it to another of this agent's sessions to switch."""
        return _session_for(self, self.engine.current)

    @session.setter
    def session(self, session: Session) -> None:
        if not isinstance(session, Session):
            raise UsageError(f"{session!r} is no Session. Use one from new_session() or load().")
        self.engine.current = session.engine

    @property
    def name(self) -> str:
        """Our name for the agent, as in `%acp use NAME` and in a journal."""
        return self._connector.name

    @name.setter
    def name(self, name: str) -> None:
        self._connector.name = name

    @property
    def title(self) -> str:
        """What the agent calls itself."""
        return self._connector.title

    @property
    def info(self) -> Json:
        """The agent's answer to `initialize`: its version, capabilities and sign-in methods."""
        connection = self._connector.connection
        return connection.hello.raw if connection else {}

    @property
    def connected(self) -> bool:
        """Whether the agent is running and can be reached."""
        return self._connector.is_connected

    @property
    def log(self) -> str:
        """The end of what the agent has written to stderr."""
        return self._connector.memory.log.text

    @property
    def trace(self) -> Trace:
        """The messages and permission decisions so far, over all restarts."""
        return self._connector.memory.trace

    @property
    def usage(self) -> Spending:
        """The tokens and the cost of all sessions. Its `sessions` has each one's, by id."""
        return self._connector.spending.copy()

    def permissions(self, *, allow: Kinds = (), deny: Kinds = (), reset: bool = False) -> str:
        """Changes what the agent may do without a question, and describes the policy.

        Args:
            allow: Kinds of action to allow, such as "read,edit".
            deny: Kinds of action to deny.
            reset: First go back to the policy that was given to `connect`.
        """
        change = Policy.of(allow, deny)
        if reset:
            self.engine.reset_policy()
        self.engine.policy = self.engine.policy.amended(change)
        return describe_policy(self.engine.current)

    def new_session(self) -> Session:
        """Returns an empty conversation with the options that you chose. It is not made current."""
        state = self.engine.next_session()
        if not state.is_dormant:
            self._block(state.ready)
        return _session_for(self, state)

    def fork(self) -> Session:
        """Returns a new session that starts with the current one's history and options."""
        return self.session.fork()

    def sessions(self) -> list[SessionInfo]:
        """Returns the sessions that the agent has stored for this folder."""
        return self._block(self.engine.list_sessions)

    def load(self, session_id: str) -> Session:
        """Opens a stored session, and returns it with its earlier turns in `history`."""
        state = self._block(lambda: self.engine.reopen(session_id, Method.LOAD_SESSION))
        return _session_for(self, state)

    def resume(self, session_id: str) -> Session:
        """Opens a stored session, and returns it without its earlier turns."""
        state = self._block(lambda: self.engine.reopen(session_id, Method.RESUME_SESSION))
        return _session_for(self, state)

    def delete(self, session_id: str) -> None:
        """Removes a session from the agent's store."""
        self._block(lambda: self.engine.delete_session(session_id))

    def login(self, method: str | None = None) -> None:
        """Signs in. `method` is needed if `AuthRequired` listed several."""
        self._connector.require_this_process()
        signin.login(self.engine, method)

    def logout(self) -> None:
        """Signs out, and forgets any key that `login` asked for."""
        self._block(lambda: signin.logout(self.engine))

    def request(self, method: str, params: Json | None = None, timeout: float = 60) -> Json:
        """Returns the result of an extension method of the agent's, whose name starts with "_"."""
        call = Call(_extension_name(method), params or {})

        async def request() -> Json:
            connection = await self._connector.connect()
            return await connection.request(call, timeout)

        return self._block(request)

    def notify(self, method: str, params: Json | None = None) -> None:
        """Sends an extension notification, whose name starts with "_"."""
        call = Call(_extension_name(method), params or {})

        async def notify() -> None:
            connection = await self._connector.connect()
            connection.notify(call)

        self._block(notify)

    def on(self, method: str, handler: Extension) -> None:
        """Has `handler(params)` called when the agent sends an extension method.

        It runs on another thread. For a request, what it returns is the result.
        """
        self._connector.memory.extensions[_extension_name(method)] = handler

    def restart(self) -> None:
        """Starts the agent again, and picks its conversations up where it can."""
        self._block(self.engine.restart)

    def close(self) -> None:
        """Disconnects, and ends the agent and all that it started.

        In a forked worker this does nothing, since the agent is the parent's.
        """
        if not self._connector.is_inherited:
            self._connector.closed = True
            self._block(self.engine.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Agent {self.name}: {'connected' if self.connected else 'not connected'}>"


async def start(agent: Agent, progress: Progress = ignore_progress) -> None:
    """Connects for the first time. If the agent wants a sign-in, the error holds the agent."""
    try:
        await agent.engine.start(progress)
    except AuthRequired as error:
        error.agent = agent
        raise


def _session_for(agent: Agent, state: SessionState) -> Session:
    """Returns the same handle each time for the same session."""
    if not isinstance(state.handle, Session):
        state.handle = Session(agent, state)
    return state.handle


def _extension_name(method: str) -> str:
    if not method.startswith("_"):
        raise UsageError(f'An extension method\'s name starts with "_", as in "_{method}".')
    return method
