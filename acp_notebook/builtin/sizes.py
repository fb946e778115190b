"""Estimates how much of a model's context a text takes. No server counts before it is asked."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence

from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.tools import ToolDefinition

from acp_notebook.builtin.content import items_of
from acp_notebook.builtin.cutting import clip

IMAGE_TOKENS = 1500
_PART_TOKENS = 8
"""What a chat template puts around a message."""
# Counting characters would be far too low for data: many local models take a token for each digit.
_TOKEN = re.compile(r" ?[A-Za-z][a-z]{0,7}| ?[!-/:-@\[-`{-~]{1,3}\n?|\s{1,8}|.")


def tokens_in(text: str) -> int:
    return _TOKEN.subn("", text)[1]


def tokens_in_tools(tools: Iterable[ToolDefinition]) -> int:
    described = (json.dumps([t.name, t.description, t.parameters_json_schema]) for t in tools)
    return sum(tokens_in(text) + 2 * _PART_TOKENS for text in described)


def tokens_in_messages(messages: Iterable[ModelMessage]) -> int:
    items = (item for message in messages for part in message.parts for item in items_of(part))
    return sum(tokens_in(i) + _PART_TOKENS if isinstance(i, str) else IMAGE_TOKENS for i in items)


def tokens_in_request(messages: Sequence[ModelMessage], fixed: int) -> int:
    """Goes on from the server's last count. `fixed` is the size of the instructions and tools."""
    for position in reversed(range(len(messages))):
        message = messages[position]
        if isinstance(message, ModelResponse) and (counted := message.usage.total_tokens):
            return max(counted, fixed) + tokens_in_messages(messages[position + 1 :])
    return fixed + tokens_in_messages(messages)


def clip_to_tokens(text: str, limit: int) -> str:
    """Cuts a text to about `limit` tokens, as `clip` does."""
    kept = text
    characters = len(text)
    while characters > max(limit, 2) and (tokens := tokens_in(kept)) > limit:
        characters = min(characters - 1, int(characters * 0.95 * limit / tokens))
        kept = clip(text, max(characters, 2))
    return kept
