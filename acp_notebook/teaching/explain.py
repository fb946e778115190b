"""One plain sentence on what each message does, and where the specification says more."""

from __future__ import annotations

from acp_notebook.shapes import as_text, dig
from acp_notebook.wire.trace import Message

SPEC = "https://agentclientprotocol.com/protocol/v1/"
MCP_SPEC = "https://modelcontextprotocol.io/specification"
INITIALIZATION, SETUP, TURN = "Initialization", "Session setup", "Prompt turn"

# The page, what the request does, and what its response does.
METHODS = {
    "initialize": (
        "initialization",
        "The client proposes a protocol version and says what it can do for the agent.",
        "The agent settles the version and says what it can do, and how to sign in.",
    ),
    "authenticate": (
        "authentication",
        "The client picks one of the agent's ways to sign in.",
        "The user is signed in.",
    ),
    "logout": ("authentication", "The client asks the agent to sign out.", "It has signed out."),
    "session/new": (
        "session-setup#creating-a-session",
        "The client starts a conversation, and names its folder and MCP servers.",
        "The agent gives the id that every later message about this session carries.",
    ),
    "session/load": (
        "session-setup#loading-sessions",
        "The client reopens a stored session, which the agent replays as updates.",
        "The replay is over, and the session is ready.",
    ),
    "session/resume": (
        "session-setup#resuming-sessions",
        "The client reopens a stored session without a replay.",
        "The session is ready.",
    ),
    "session/fork": (
        "session-setup",
        "The client asks for a copy of a session; this method is not yet stable.",
        "The agent gives the copy's id.",
    ),
    "session/close": (
        "session-setup#closing-active-sessions",
        "The client lets the agent stop this session's work and free what it holds.",
        "The session is closed.",
    ),
    "session/list": (
        "session-list",
        "The client asks which sessions the agent has stored.",
        "The agent gives a page of them, with a cursor if there are more.",
    ),
    "session/delete": ("session-delete", "The client removes a stored session.", "It is gone."),
    "session/set_mode": (
        "session-modes",
        "The client changes the session's mode, in the older way.",
        "The mode has changed.",
    ),
    "session/set_config_option": (
        "session-config-options",
        "The client changes one option, such as the model or the mode.",
        "The agent gives all options again, since one may have changed others.",
    ),
    "session/prompt": (
        "prompt-turn",
        "The client sends the user's message; this request stays open for the whole turn.",
        "The turn is over, and the stop reason says why.",
    ),
    "session/cancel": (
        "prompt-turn#cancellation",
        "The client asks for the turn to stop; the open prompt must then end as cancelled.",
        "",
    ),
    "session/update": ("prompt-turn#3-agent-reports-output", "The agent reports progress.", ""),
    "session/request_permission": (
        "tool-calls#requesting-permission",
        "The agent asks before it acts, and offers the possible answers.",
        "The client gives the chosen option, or says that the turn was cancelled.",
    ),
    "fs/read_text_file": (
        "file-system#reading-files",
        "The agent reads a file through the client, which may hold unsaved changes.",
        "The client gives the text.",
    ),
    "fs/write_text_file": (
        "file-system#writing-files",
        "The agent has the client write a whole file.",
        "The file is written.",
    ),
    "terminal/create": (
        "terminals#executing-commands",
        "The agent has the client start a command.",
        "The client gives the terminal's id at once, while the command runs.",
    ),
    "terminal/output": (
        "terminals#getting-output",
        "The agent asks what the command has printed.",
        "The client gives the output so far, and the exit status if there is one.",
    ),
    "terminal/wait_for_exit": (
        "terminals#waiting-for-exit",
        "The agent waits for the command to end.",
        "The command has ended, with this code or signal.",
    ),
    "terminal/kill": (
        "terminals#killing-commands",
        "The agent stops the command, and keeps its output readable.",
        "The command is stopped.",
    ),
    "terminal/release": (
        "terminals#releasing-terminals",
        "The agent is done with the terminal.",
        "The terminal's id is no longer valid.",
    ),
    "elicitation/create": (
        "elicitation",
        "The agent asks the user to fill in a form, or to visit a page.",
        "The client says whether the user accepted, declined or cancelled.",
    ),
    "elicitation/complete": (
        "elicitation#url-completion",
        "The agent says that the user has finished on that page.",
        "",
    ),
    "mcp/message": (
        "session-setup#mcp-servers",
        "An MCP message travels inside ACP, so no port is needed; this is not yet stable.",
        "The client gives the MCP server's answer.",
    ),
    "$/cancel_request": ("cancellation", "The sender withdraws one of its open requests.", ""),
}

UPDATES = {
    "agent_message_chunk": ("prompt-turn", "The agent streams a piece of its answer."),
    "agent_thought_chunk": ("prompt-turn", "The agent streams a piece of its reasoning."),
    "user_message_chunk": ("session-setup#loading-sessions", "The agent replays the user's words."),
    "tool_call": ("tool-calls#creating", "The agent announces something that it means to do."),
    "tool_call_update": ("tool-calls#updating", "The agent changes some fields of a tool call."),
    "plan": ("agent-plan", "The agent gives its whole plan, in place of the last."),
    "plan_update": ("agent-plan", "The agent replaces one of its plans, by id."),
    "plan_removed": ("agent-plan", "The agent withdraws one of its plans."),
    "available_commands_update": ("slash-commands", "The agent lists its slash commands."),
    "current_mode_update": ("session-modes", "The agent has changed mode by itself."),
    "config_option_update": ("session-config-options", "The agent's options have changed."),
    "session_info_update": ("session-list", "The session's title or time has changed."),
    "usage_update": ("prompt-turn", "The agent says how full its context is, and the cost."),
    "notice": ("schema", "The agent has a remark that is not part of the conversation."),
    "compaction_update": ("schema", "The agent is shortening its context."),
    "compaction_summary_chunk": ("schema", "The agent streams a piece of that summary."),
    "subagent_update": ("schema", "The agent announces or updates a session that works for it."),
    "session_message": ("schema", "One of the agent's sessions writes to another."),
    "session_message_chunk": ("schema", "The agent streams a piece of such a message."),
}

_MCP = {
    "initialize": "The agent opens an MCP connection to the notebook's tools.",
    "server/discover": "The agent asks what the notebook's MCP server offers.",
    "tools/list": "The agent asks which tools the notebook has.",
    "tools/call": "The agent calls one of the notebook's tools.",
}
_ERRORS = {
    -32700: "The message was not valid JSON.",
    -32600: "The request is not valid at this point.",
    -32601: "The receiver has no such method.",
    -32602: "The parameters are wrong.",
    -32000: "The agent wants a sign-in first.",
    -32002: "What the request names was not found.",
    -32800: "The request was cancelled.",
}
_PHASES = dict.fromkeys(("initialize", "authenticate", "logout"), INITIALIZATION)


def phase_of(message: Message) -> str:
    """The phase that a message opens, if it opens one."""
    if (message.sender, message.kind) != ("client", "request") or message.method not in METHODS:
        return ""
    return TURN if message.method == "session/prompt" else _PHASES.get(message.method, SETUP)


def explain(message: Message) -> tuple[str, str]:
    """A sentence, and a link."""
    if message.kind == "decision":
        sentence = "This is no message: the user or the policy decided on an action."
        return sentence, SPEC + METHODS["session/request_permission"][0]
    if "mcp" in (message.sender, message.receiver):
        said = _MCP.get(message.method, "The agent tells the notebook's MCP server something.")
        return said if message.sender == "agent" else "The notebook's tools answer.", MCP_SPEC
    if message.kind == "error":
        code = dig(message.body, "error", "code")
        said = _ERRORS.get(code if isinstance(code, int) else 0, "The request failed.")
        return said, SPEC + "overview#error-handling"
    if known := UPDATES.get(as_text(dig(message.body, "params", "update", "sessionUpdate"))):
        return known[1], SPEC + known[0]
    if message.method not in METHODS:
        return "This method is not part of ACP; extensions begin with _.", SPEC + "extensibility"
    page, asks, answers = METHODS[message.method]
    return (answers if message.kind == "response" else asks) or "It has no answer.", SPEC + page
