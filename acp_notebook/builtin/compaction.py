"""Replaces a conversation that has outgrown the model's context with a summary."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from pydantic_ai.exceptions import ModelContextWindowExceededError
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, ToolCallPart

from acp_notebook.builtin.cutting import clip

Ask = Callable[[list[ModelMessage]], Awaitable[ModelResponse]]
_SMALLEST_PIECE = 1000
_REQUEST = (
    "Summarise this conversation so that you can go on with it. Keep the user's goals and rules, "
    "the names of variables and files, the results, and what is left to do. Be brief.\n\n"
)


def _as_text(history: list[ModelMessage]) -> str:
    lines = []
    for part in (part for message in history for part in message.parts):
        content = part.args if isinstance(part, ToolCallPart) else getattr(part, "content", "")
        items = content if isinstance(content, list) else [content]
        words = [str(item) if isinstance(item, str | dict) else "[an image]" for item in items]
        if part.part_kind != "thinking":
            lines.append(f"{part.part_kind} {getattr(part, 'tool_name', '')}: {' '.join(words)}")
    return "\n".join(lines)


async def summary_of(history: list[ModelMessage], ask: Ask) -> str:
    """Reads the conversation in pieces that the model can take, each with the summary so far."""
    rest = _as_text(history)
    size = len(rest)
    summary = ""
    while rest:
        request = ModelRequest.user_text_prompt(f"{_REQUEST}{summary}\n\n{rest[:size]}")
        try:
            summary = clip((await ask([request])).text or summary, 20_000)
            rest = rest[size:]
        except ModelContextWindowExceededError:
            size //= 2
            if size < _SMALLEST_PIECE:
                raise
    return summary
