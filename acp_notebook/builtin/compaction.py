"""Summarises a conversation that has outgrown the model's context."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from pydantic_ai.exceptions import AgentRunError
from pydantic_ai.messages import ModelMessage, ModelResponse

from acp_notebook.builtin.content import items_of
from acp_notebook.builtin.failures import is_overflow, refuses_content
from acp_notebook.builtin.sizes import clip_to_tokens, tokens_in

Ask = Callable[[str], Awaitable[ModelResponse]]
SUMMARY_TOKENS = 5000
_SMALLEST_PIECE = 1000
_REQUEST = (
    "Summarise this conversation so that you can go on with it. Keep the user's goals and rules, "
    "the names of variables and files, the commands and code that ran, the results, and what is "
    "left to do. Be brief.\n\n"
)
_SPEAKERS = {"user-prompt": "User", "text": "You", "tool-call": "You called"}


def _as_text(history: list[ModelMessage]) -> str:
    lines = []
    for part in (part for message in history for part in message.parts):
        if part.part_kind != "thinking":
            who = f"{_SPEAKERS.get(part.part_kind, 'Result of')} {getattr(part, 'tool_name', '')}"
            words = (item if isinstance(item, str) else "[an image]" for item in items_of(part))
            lines.append(f"{who.strip()}: {' '.join(words)}")
    return "\n".join(lines)


async def _summary_of(text: str, ask: Ask, context: int | None, limit: int) -> str:
    """Reads the text in pieces that the model can take. Returns "" if it gives no summary."""
    size = len(text)
    summary = ""
    while text:
        while context and size > _SMALLEST_PIECE and tokens_in(text[:size]) > context // 2:
            size = size * 3 // 4
        try:
            response = await ask(f"{_REQUEST}{summary}\n\n{text[:size]}")
        except AgentRunError as failure:
            if refuses_content(failure):
                return ""
            size //= 2
            if size < _SMALLEST_PIECE or not is_overflow(failure):
                raise
            continue
        summary = clip_to_tokens((response.text or "").strip(), limit)
        if not summary or response.finish_reason in ("length", "content_filter"):
            return ""
        text = text[size:]
    return summary


async def shortened(
    history: list[ModelMessage], ask: Ask, context: int | None, room: int | None
) -> tuple[str, bool]:
    """Returns a text of under `room` tokens to stand for the history, and whether it is a summary.

    Calls whose results the model has yet to see stay word for word, or it would make them again.
    """
    whole = _as_text(history)
    room = room or max(tokens_in(whole), 2 * SUMMARY_TOKENS)
    last = history[-2] if len(history) > 2 else None
    split = -2 if isinstance(last, ModelResponse) and last.tool_calls else len(history)
    limit = min(SUMMARY_TOKENS, room // 4)
    if not (summary := await _summary_of(_as_text(history[:split]), ask, context, limit)):
        return f"The conversation so far:\n{clip_to_tokens(whole, room * 2 // 3)}", False
    text = f"A summary of the conversation so far:\n{summary}"
    if latest := _as_text(history[split:]):
        text += f"\n\nYour latest step:\n{clip_to_tokens(latest, room // 2)}"
    return text, True
