"""One plain sentence on what each message does, and where the specification says more."""

from __future__ import annotations

from typing import NamedTuple

from acp_notebook.errors import RpcError
from acp_notebook.protocol.v1.methods import Method
from acp_notebook.protocol.v1.updates import FOLDS
from acp_notebook.shapes import dig
from acp_notebook.wire import addressing
from acp_notebook.wire.trace import Message, MessageKind

SPEC = "https://agentclientprotocol.com/protocol/v1/"
MCP_SPEC = "https://modelcontextprotocol.io/specification"
INITIALIZATION = "Initialization"
SETUP = "Session setup"
TURN = "Prompt turn"


class About(NamedTuple):
    """What a method or an update does."""

    page: str
    """The page of the specification that says more."""
    request: str
    response: str = "It has no answer."


METHODS: dict[str, About] = {
    Method.INITIALIZE: About(
        "initialization",
        "The client proposes a protocol version and says what it can do for the agent.",
        "The agent settles the version and says what it can do, and how to sign in.",
    ),
    Method.AUTHENTICATE: About(
        "authentication",
        "The client picks one of the agent's ways to sign in.",
        "The user is signed in.",
    ),
    Method.LOGOUT: About(
        "authentication", "The client asks the agent to sign out.", "It has signed out."
    ),
    Method.NEW_SESSION: About(
        "session-setup#creating-a-session",
        "The client starts a conversation, and names its folder and MCP servers.",
        "The agent gives the id that every later message about this session carries.",
    ),
    Method.LOAD_SESSION: About(
        "session-setup#loading-sessions",
        "The client reopens a stored session, which the agent replays as updates.",
        "The replay is over, and the session is ready.",
    ),
    Method.RESUME_SESSION: About(
        "session-setup#resuming-sessions",
        "The client reopens a stored session without a replay.",
        "The session is ready.",
    ),
    Method.FORK_SESSION: About(
        "session-setup",
        "The client asks for a copy of a session; this method is not yet stable.",
        "The agent gives the copy's id.",
    ),
    Method.CLOSE_SESSION: About(
        "session-setup#closing-active-sessions",
        "The client lets the agent stop this session's work and free what it holds.",
        "The session is closed.",
    ),
    Method.LIST_SESSIONS: About(
        "session-list",
        "The client asks which sessions the agent has stored.",
        "The agent gives a page of them, with a cursor if there are more.",
    ),
    Method.DELETE_SESSION: About(
        "session-delete", "The client removes a stored session.", "It is gone."
    ),
    Method.SET_MODE: About(
        "session-modes",
        "The client changes the session's mode, in the older way.",
        "The mode has changed.",
    ),
    Method.SET_CONFIG_OPTION: About(
        "session-config-options",
        "The client changes one option, such as the model or the mode.",
        "The agent gives all options again, since one may have changed others.",
    ),
    Method.PROMPT: About(
        "prompt-turn",
        "The client sends the user's message; this request stays open for the whole turn.",
        "The turn is over, and the stop reason says why.",
    ),
    Method.CANCEL: About(
        "prompt-turn#cancellation",
        "The client asks for the turn to stop; the open prompt must then end as cancelled.",
    ),
    Method.UPDATE: About("prompt-turn#3-agent-reports-output", "The agent reports progress."),
    Method.REQUEST_PERMISSION: About(
        "tool-calls#requesting-permission",
        "The agent asks before it acts, and offers the possible answers.",
        "The client gives the chosen option, or says that the turn was cancelled.",
    ),
    Method.READ_TEXT_FILE: About(
        "file-system#reading-files",
        "The agent reads a file through the client, which may hold unsaved changes.",
        "The client gives the text.",
    ),
    Method.WRITE_TEXT_FILE: About(
        "file-system#writing-files",
        "The agent has the client write a whole file.",
        "The file is written.",
    ),
    Method.CREATE_TERMINAL: About(
        "terminals#executing-commands",
        "The agent has the client start a command.",
        "The client gives the terminal's id at once, while the command runs.",
    ),
    Method.TERMINAL_OUTPUT: About(
        "terminals#getting-output",
        "The agent asks what the command has printed.",
        "The client gives the output so far, and the exit status if there is one.",
    ),
    Method.WAIT_FOR_EXIT: About(
        "terminals#waiting-for-exit",
        "The agent waits for the command to end.",
        "The command has ended, with this code or signal.",
    ),
    Method.KILL_TERMINAL: About(
        "terminals#killing-commands",
        "The agent stops the command, and keeps its output readable.",
        "The command is stopped.",
    ),
    Method.RELEASE_TERMINAL: About(
        "terminals#releasing-terminals",
        "The agent is done with the terminal.",
        "The terminal's id is no longer valid.",
    ),
    Method.CREATE_ELICITATION: About(
        "elicitation",
        "The agent asks the user to fill in a form, or to visit a page.",
        "The client says whether the user accepted, declined or cancelled.",
    ),
    Method.COMPLETE_ELICITATION: About(
        "elicitation#url-completion",
        "The agent says that the user has finished on that page.",
    ),
    Method.MCP_MESSAGE: About(
        "session-setup#mcp-servers",
        "An MCP message travels inside ACP, so no port is needed; this is not yet stable.",
        "The client gives the MCP server's answer.",
    ),
    Method.CANCEL_REQUEST: About("cancellation", "The sender withdraws one of its open requests."),
}

UPDATES = {kind: About(fold.page, fold.meaning) for kind, fold in FOLDS.items()}

_MCP = {
    "initialize": "The agent opens an MCP connection to the notebook's tools.",
    "server/discover": "The agent asks what the notebook's MCP server offers.",
    "tools/list": "The agent asks which tools the notebook has.",
    "tools/call": "The agent calls one of the notebook's tools.",
}
_ERRORS = {
    -32700: "The message was not valid JSON.",
    -32600: "The request is not valid at this point.",
    RpcError.METHOD_NOT_FOUND: "The receiver has no such method.",
    RpcError.INVALID_PARAMS: "The parameters are wrong.",
    RpcError.AUTH_REQUIRED: "The agent wants a sign-in first.",
    RpcError.NOT_FOUND: "What the request names was not found.",
    RpcError.CANCELLED: "The request was cancelled.",
}


class Glossary(NamedTuple):
    """The meanings of one version's messages."""

    spec: str
    methods: dict[str, About]
    updates: dict[str, About]


GLOSSARY = Glossary(SPEC, METHODS, UPDATES)


def phase_of(message: Message, glossary: Glossary) -> str:
    """Returns the phase of the conversation that a message opens, or nothing."""
    if (
        message.sender != "client"
        or message.kind != MessageKind.REQUEST
        or message.method not in glossary.methods
    ):
        return ""
    if glossary.methods[message.method].page in ("initialization", "authentication"):
        return INITIALIZATION
    return TURN if message.method == Method.PROMPT else SETUP


def explain(message: Message, glossary: Glossary) -> tuple[str, str]:
    """Returns a sentence on what the message does, and a link to the specification."""
    if message.kind == MessageKind.DECISION:
        sentence = "This is no message: the user or the policy decided on an action."
        return sentence, glossary.spec + glossary.methods[Method.REQUEST_PERMISSION].page
    if "mcp" in (message.sender, message.receiver):
        if message.sender != "agent":
            return "The notebook's tools answer.", MCP_SPEC
        sentence = _MCP.get(message.method, "The agent tells the notebook's MCP server something.")
        return sentence, MCP_SPEC
    if message.kind == MessageKind.ERROR:
        code = dig(message.body, "error", "code")
        known = _ERRORS.get(code) if isinstance(code, int) else None
        return known or "The request failed.", glossary.spec + "overview#error-handling"
    update_kind = addressing.update_kind(message.body)
    if update := glossary.updates.get(update_kind):
        return update.request, glossary.spec + update.page
    about = glossary.methods.get(message.method)
    if about is None:
        return (
            "This method is not part of ACP; extensions begin with _.",
            glossary.spec + "extensibility",
        )
    sentence = about.response if message.kind == MessageKind.RESPONSE else about.request
    return sentence, glossary.spec + about.page
