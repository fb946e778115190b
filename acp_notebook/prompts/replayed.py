"""Tells the user's own words from what we added, in a prompt that an agent replays."""

from __future__ import annotations

import re

from acp_notebook.prompts.answers import INSTRUCTION_START
from acp_notebook.transcript.turn import Transcript

HINT_ADDRESS = "notebook://about"
# Our attachments as plain text, and the forms into which agents turn an embedded resource.
_ADDRESS = r"(?:notebook|file)://[^\s\])\"]+"
_ATTACHMENT = re.compile(
    rf'\n\n\[({_ADDRESS})\]\n|\n?<context ref="({_ADDRESS})">|\[@[^\]\n]*\]\(({_ADDRESS})\)'
    r"|[\[@]?(notebook://[\w/%.-]+)|@(file://[^\s@:]+)"
)


def set_apart_attachments(turn: Transcript) -> None:
    """Cuts a loaded turn's prompt where our additions begin, and names them as attachments."""
    text = turn.prompt
    found = list(_ATTACHMENT.finditer(text))
    names = [next(filter(None, match.groups())) for match in found]
    named = dict.fromkeys([*turn.attachments, *names])
    turn.attachments = [name for name in named if name != HINT_ADDRESS]
    words = text[: found[0].start()] if found else text
    turn.prompt = words.partition(INSTRUCTION_START)[0]
