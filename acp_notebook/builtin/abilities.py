"""What a model can take. For a local one that is set in its server, so the server is asked."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai.models import Model

from acp_notebook.shapes import Json, as_dict, as_dicts, as_list, as_number, dig

ASKING_SECONDS = 5
LOADING_SECONDS = 600


@dataclass(frozen=True)
class Abilities:
    context: int | None = None
    """In tokens."""
    takes_images: bool = True
    takes_tools: bool = True
    truncates: bool = False
    """The server may drop the start of a long conversation, and give no error."""
    how_to_raise: str = ""
    """A sentence on how to get a larger context."""


class _Server:
    """The endpoints that a server has beside its OpenAI-compatible ones."""

    def __init__(self, model: Any) -> None:
        self.name: str = model.model_name
        self.has_answered = False
        self._sdk = model.client
        self._root = model.base_url.rstrip("/").removesuffix("/v1")

    async def ask(self, path: str, body: Json | None = None, seconds: int = ASKING_SECONDS) -> Json:
        """Returns {} for any failure. The request to the model then shows what is wrong."""
        from openai import APIError, APIStatusError

        given = {"cast_to": object, "options": {"timeout": seconds}}
        try:
            if body is None:
                return as_dict(await self._sdk.get(self._root + path, **given))
            return as_dict(await self._sdk.post(self._root + path, body=body, **given))
        except (APIError, ValueError) as failure:
            self.has_answered |= isinstance(failure, APIStatusError) and failure.status_code < 500
            return {}


def _count(value: object) -> int | None:
    return int(as_number(value) or 0) or None


async def _ollama(server: _Server) -> Abilities | None:
    if "models" not in await server.ask("/api/ps"):
        return None
    # Only a loaded model has a context. Another program may have loaded it with another size.
    await server.ask("/api/generate", {"model": server.name}, LOADING_SECONDS)
    names = (server.name.lower(), f"{server.name.lower()}:latest")
    loaded = as_dicts((await server.ask("/api/ps")).get("models"))
    found = next((each for each in loaded if str(each.get("name")).lower() in names), {})
    can = as_list((await server.ask("/api/show", {"model": server.name})).get("capabilities"))
    return Abilities(
        _count(found.get("context_length")),
        takes_images=not can or "vision" in can,
        takes_tools=not can or "tools" in can,
        truncates=True,
        how_to_raise="To raise the context, start Ollama with OLLAMA_CONTEXT_LENGTH=32768 or more.",
    )


async def _llama_cpp(server: _Server) -> Abilities | None:
    found = await server.ask("/props")
    if "default_generation_settings" not in found:
        return None
    return Abilities(
        _count(dig(found, "default_generation_settings", "n_ctx")),
        takes_images=dig(found, "modalities", "vision") is not False,
        how_to_raise="To raise the context, start llama-server with --ctx-size 32768 or more.",
    )


async def _lm_studio(server: _Server) -> Abilities | None:
    listed = as_dicts((await server.ask("/api/v0/models")).get("data"))
    if not any("max_context_length" in each for each in listed):
        return None
    found = next((each for each in listed if each.get("id") == server.name), {})
    return Abilities(
        _count(found.get("loaded_context_length")),
        takes_images=found.get("type") != "llm",
        truncates=True,
        how_to_raise="To raise the context, load the model in LM Studio with a greater length.",
    )


_Asker = Callable[[_Server], Awaitable[Abilities | None]]
_ASKERS: list[_Asker] = [_ollama, _llama_cpp, _lm_studio]
_of_no_known_kind: set[str] = set()
"""The addresses of the servers that have none of those endpoints."""
_named_contexts: dict[str, int] = {}
"""By a model's id, the size that its server named in an error."""


async def abilities_of(model: Model) -> Abilities:
    """Asks afresh, since the user may have started the server again with other settings."""
    address = model.base_url or ""
    is_own = model.system in ("openai", "ollama") and "//api.openai.com" not in address
    if is_own and address not in _of_no_known_kind:
        server = _Server(model)
        for found in filter(None, await asyncio.gather(*(ask(server) for ask in _ASKERS))):
            return replace(found, context=found.context or _named_contexts.get(model.model_id))
        if server.has_answered:
            _of_no_known_kind.add(address)
    takes_images = model.profile.get("supports_image_input", True)
    if context := _named_contexts.get(model.model_id):
        advice = "If the server is yours, start it with a larger context."
        return Abilities(context, takes_images, how_to_raise=advice)
    return Abilities(model.context_window, takes_images)


def note_context(model: Model, tokens: int | None) -> None:
    """Keeps the size that an error named. None forgets it, once a larger request has passed."""
    if tokens:
        _named_contexts[model.model_id] = tokens
    else:
        _named_contexts.pop(model.model_id, None)
