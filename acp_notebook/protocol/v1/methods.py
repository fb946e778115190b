"""The names of ACP's methods."""

from acp_notebook.transcript.states import Word

VERSION = 1
STEER = "_session/steering"
"""An extension that several agents have agreed on."""


class Method(Word):
    # The agent handles these.
    INITIALIZE = "initialize"
    AUTHENTICATE = "authenticate"
    LOGOUT = "logout"
    NEW_SESSION = "session/new"
    LOAD_SESSION = "session/load"
    RESUME_SESSION = "session/resume"
    FORK_SESSION = "session/fork"
    LIST_SESSIONS = "session/list"
    CLOSE_SESSION = "session/close"
    DELETE_SESSION = "session/delete"
    PROMPT = "session/prompt"
    CANCEL = "session/cancel"
    SET_CONFIG_OPTION = "session/set_config_option"
    SET_MODE = "session/set_mode"
    SET_MODEL = "session/set_model"

    # The client handles these.
    UPDATE = "session/update"
    REQUEST_PERMISSION = "session/request_permission"
    READ_TEXT_FILE = "fs/read_text_file"
    WRITE_TEXT_FILE = "fs/write_text_file"
    CREATE_TERMINAL = "terminal/create"
    TERMINAL_OUTPUT = "terminal/output"
    WAIT_FOR_EXIT = "terminal/wait_for_exit"
    KILL_TERMINAL = "terminal/kill"
    RELEASE_TERMINAL = "terminal/release"
    CREATE_ELICITATION = "elicitation/create"
    COMPLETE_ELICITATION = "elicitation/complete"

    # Both sides send these.
    MCP_MESSAGE = "mcp/message"
    CANCEL_REQUEST = "$/cancel_request"
