"""An agent and its sessions, as the user holds them. The work is done in `engine`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Self
from weakref import WeakKeyDictionary, WeakValueDictionary

from acp_notebook.client.actions import SessionActions
from acp_notebook.client.connecting import Plan
from acp_notebook.client.sending import Recipient
from acp_notebook.client.turn import Turn
from acp_notebook.engine import signin
from acp_notebook.engine.agent import AgentState
from acp_notebook.engine.connection import Extension
from acp_notebook.engine.connector import Connector
from acp_notebook.engine.host import Host
from acp_notebook.engine.session import SessionState
from acp_notebook.engine.spending import Spending
from acp_notebook.engine.turn import RunningTurn
from acp_notebook.engine.will_it_ask import describe_policy
from acp_notebook.errors import UsageError
from acp_notebook.permissions.policy import Kinds, Policy
from acp_notebook.protocol.v1.agent_requests import Call, SessionInfo
from acp_notebook.protocol.v1.methods import Method
from acp_notebook.replay.conversation import RecordedConversation
from acp_notebook.shapes import Json
from acp_notebook.transcript.options import Setting, Settings
from acp_notebook.transcript.turn import Usage
from acp_notebook.wire.trace import Trace


class Session(SessionActions):
    """One conversation. Get one from `agent.session`, `new_session`, `load`, `resume` or `fork`.

    Attributes:
        agent: The agent that it belongs to.
        engine: The state behind it, which is internal.
    """

    def __init__(self, agent: Agent, engine: SessionState, recorded: RecordedConversation) -> None:
        self.agent = agent
        self.engine = engine
        self._recorded = recorded

    @property
    def recipient(self) -> Recipient:
        return Recipient(self.engine, self.agent.journal, self._recorded)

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
        return [Turn(turn) for turn in self.engine.history if isinstance(turn, RunningTurn)]

    @property
    def warnings(self) -> list[str]:
        """What did not go as asked when the session was opened."""
        return self.engine.warnings

    def open_settings(self) -> Settings:
        """Opens the session if it is dormant, and returns its options. It is internal."""
        self._block(self.engine.ready)
        return self.engine.conversation.settings

    def fork(self) -> Session:
        """Returns a new session that starts with this one's history and options."""
        twin = self._block(self.engine.fork)
        return self.agent.handle_for(twin, self._recorded.for_a_fork(self.engine.times_lost))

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

    def __init__(self, plan: Plan, host: Host, on_close: Callable[[Agent], None]) -> None:
        self._on_close = on_close
        self._connector = Connector(plan.launch, host, plan.options)
        self._sessions: WeakValueDictionary[SessionState, Session] = WeakValueDictionary()
        self._recorded: WeakKeyDictionary[SessionState, RecordedConversation] = WeakKeyDictionary()
        self.engine = AgentState(self._connector)
        self.journal = plan.journal
        self._recorded[self.engine.current] = RecordedConversation(is_the_notebooks=True)
        if plan.options.model:
            self.engine.current.choices.defer("model", plan.options.model)

    def reconfigure(self, plan: Plan) -> None:
        """Takes the options of a `%acp connect` that is run again. It is internal."""
        state = self.engine.current
        if (model := plan.options.model) and state.connection and self.connected:
            self.configure("model", model)
        elif model:
            state.choices.defer("model", model)
        self._connector.options = plan.options
        if self.journal and plan.journal and self.journal.typed == plan.journal.typed:
            self.journal.start_over(replay_only=plan.journal.replay_only)
            self.recipient.recorded.is_from_the_top = True
        else:
            self.journal = plan.journal
            if state.has_history:
                self.recipient.recorded.begin_with_unrecorded(state.id)

    @property
    def recipient(self) -> Recipient:
        return self.session.recipient

    def handle_for(
        self, state: SessionState, recorded: RecordedConversation | None = None
    ) -> Session:
        """Returns the same `Session` each time for the same state. It is internal."""
        recorded = self._recorded.setdefault(state, recorded or RecordedConversation())
        return self._sessions.setdefault(state, Session(self, state, recorded))

    def _reopen(self, session_id: str, method: Method) -> Session:
        state = self._block(lambda: self.engine.reopen(session_id, method))
        recorded = RecordedConversation()
        recorded.begin_with_unrecorded(state.id)
        return self.handle_for(state, recorded)

    @property
    def session(self) -> Session:
        """The session that prompts go to. Set it to another of this agent's sessions to switch."""
        return self.handle_for(self.engine.current)

    @session.setter
    def session(self, session: Session) -> None:
        if not isinstance(session, Session):
            raise UsageError(f"{session!r} is no Session. Use one from new_session() or load().")
        if session.agent is not self:
            raise UsageError(f"{session!r} belongs to another agent. Prompt it directly instead.")
        self.engine.current = session.engine

    @property
    def name(self) -> str:
        """Our name for the agent, as in `%acp use NAME` and in a journal."""
        return self._connector.name

    @name.setter
    def name(self, name: str) -> None:
        self._connector.options = replace(self._connector.options, name=name)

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
        self.engine.amend_policy(Policy.of(allow, deny), reset=reset)
        return describe_policy(self.engine.current)

    def new_session(self) -> Session:
        """Returns an empty conversation with the options that you chose. It is not made current."""
        state = self.engine.next_session()
        if not state.is_dormant:
            self._block(state.ready)
        return self.handle_for(state)

    def fork(self) -> Session:
        """Returns a new session that starts with the current one's history and options."""
        return self.session.fork()

    def sessions(self) -> list[SessionInfo]:
        """Returns the sessions that the agent has stored for this folder."""
        return self._block(self.engine.list_sessions)

    def load(self, session_id: str) -> Session:
        """Opens a stored session, and returns it with its earlier turns in `history`."""
        return self._reopen(session_id, Method.LOAD_SESSION)

    def resume(self, session_id: str) -> Session:
        """Opens a stored session, and returns it without its earlier turns."""
        return self._reopen(session_id, Method.RESUME_SESSION)

    def delete(self, session_id: str) -> str:
        """Removes a session from the agent's store, and returns its whole id."""
        return self._block(lambda: self.engine.delete_session(session_id))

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
            self._on_close(self)
            self._connector.closed = True
            self._block(self.engine.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Agent {self.name}: {'connected' if self.connected else 'not connected'}>"


def _extension_name(method: str) -> str:
    if not method.startswith("_"):
        raise UsageError(f'An extension method\'s name starts with "_", as in "_{method}".')
    return method
