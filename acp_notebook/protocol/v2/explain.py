"""One plain sentence on each message whose meaning is new in v2."""

from __future__ import annotations

from acp_notebook.protocol.v1 import explain as v1
from acp_notebook.protocol.v1.explain import About, Glossary
from acp_notebook.protocol.v1.methods import Method
from acp_notebook.protocol.v2.dialect import RENAMED
from acp_notebook.protocol.v2.updates import FOLDS

_METHODS = {RENAMED.get(method, method): about for method, about in v1.METHODS.items()} | {
    Method.RESUME_SESSION: About(
        "session-setup",
        "The client reopens a stored session, which the agent replays if replayFrom is given.",
        "The session is ready.",
    ),
    Method.PROMPT: About(
        "prompt-lifecycle",
        "The client sends the user's message.",
        "The agent has accepted the prompt. The turn goes on until a state update says idle.",
    ),
    Method.CANCEL: About(
        "prompt-lifecycle",
        "The client asks for the turn to stop; the agent must then go idle, as cancelled.",
    ),
}
_UPDATES = {
    kind: About(fold.page.replace("prompt-turn", "prompt-lifecycle"), fold.meaning)
    for kind, fold in FOLDS.items()
}
GLOSSARY = Glossary("https://agentclientprotocol.com/protocol/v2/", _METHODS, _UPDATES)
