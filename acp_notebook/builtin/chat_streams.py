"""Keeps the tool calls of a chat completion apart. Ollama can give all of them the index 0."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator
from typing import Any

from pydantic_ai.models import Model
from pydantic_ai.models.ollama import OllamaModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIStreamedResponse


def _is_whole(arguments: list[str]) -> bool:
    try:
        return isinstance(json.loads("".join(arguments)), dict)
    except ValueError:
        return False


class _Renumbered(OpenAIStreamedResponse):
    async def validate_chunks(self) -> AsyncIterator[Any]:
        calls: list[tuple[str | None, list[str]]] = []  # The id and the arguments so far.
        numbers: dict[object, int] = {}  # The latest of those calls, by the server's index.
        async for chunk in super().validate_chunks():
            delta = chunk.choices[0].delta if chunk.choices else None
            for piece in (delta and delta.tool_calls) or []:
                function = piece.function
                number = numbers.get(piece.index)
                if number is not None and function and function.name:
                    id, arguments = calls[number]
                    if (piece.id and piece.id != id) or (
                        function.arguments and _is_whole(arguments)
                    ):
                        number = None
                if number is None:
                    number = numbers[piece.index] = len(calls)
                    calls.append((piece.id, []))
                calls[number][1].append((function and function.arguments) or "")
                piece.index = number
            yield chunk


class _Chat(OpenAIChatModel):
    @property
    def streamed_response_cls(self) -> type[OpenAIStreamedResponse]:
        return _Renumbered


class _Ollama(OllamaModel, _Chat):
    pass


def with_calls_kept_apart(model: Model) -> Model:
    """A model of any other class has a stream of its own, and stays as it is."""
    kinds: dict[type[Model], type[_Chat]] = {OpenAIChatModel: _Chat, OllamaModel: _Ollama}
    kind = kinds.get(type(model))
    return kind(model.model_name, provider=model.provider) if kind and model.provider else model
