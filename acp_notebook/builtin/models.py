"""Finds a model by its name, streams its answer, and says what to do when it fails."""

from __future__ import annotations

import asyncio
import contextlib
from dataclasses import dataclass, field
from functools import cache

from acp import RequestError
from pydantic_ai import exceptions, messages
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import Model, ModelRequestParameters, infer_model
from pydantic_ai.tools import ToolDefinition

from acp_notebook.builtin.client import Client, text_block
from acp_notebook.builtin.cutting import one_line
from acp_notebook.builtin.keys import without_keys

RETRY_PAUSES = (1.0, 2.0, 4.0, 8.0)
LONGEST_PAUSE = 60.0
EXAMPLES = "such as anthropic:claude-sonnet-4-5, openai:gpt-5 or ollama:qwen3"
_MAY_BE_CUT_OFF = "The model's server did not say that it had finished, so this may be cut off."
_TRANSIENT = (
    exceptions.ModelRateLimitError,
    exceptions.ModelUnavailableError,
    exceptions.ModelServerError,
)


def _error(code: int, text: str) -> RequestError:
    return RequestError(code, without_keys(text))


@cache
def find_model(name: str) -> Model:
    """Returns the model. It is cached, so that all sessions share one connection pool."""
    if ":" not in name:
        problem = f'"{name}" names no provider' if name else "No model has been chosen"
        raise _error(-32602, f"{problem}. Use --model PROVIDER:NAME, {EXAMPLES}")
    try:
        model = infer_model(name)
    except ImportError as error:
        raise _error(-32602, f"{name} needs another package: {one_line(str(error))}") from None
    except Exception as error:  # Each provider's library has its own errors.
        said = str(error).partition(" or pass it")[0].partition("\n")[0]
        if "API_KEY" in str(error):
            raise _error(-32000, f"there is no key for {name}. {said}") from None
        raise _error(-32602, f"{name} cannot be used: {said}") from None
    # Turn off the SDK's silent retries. We retry ourselves, and show each wait.
    if hasattr(sdk := getattr(model, "client", None), "max_retries"):
        sdk.max_retries = 0  # type: ignore[union-attr]
    return model


def explained(error: exceptions.AgentRunError, model: Model) -> RequestError:
    said = one_line(without_keys(str(getattr(error, "body", None) or error)), 250)
    name = model.model_name
    if isinstance(error, exceptions.ModelAuthenticationError):
        return _error(-32000, f"{model.system} refused the key. Correct it, and restart ({said})")
    if isinstance(error, exceptions.ModelConnectionError):
        where = (model.base_url or model.system).rpartition("@")[2]
        if error.phase == "read":
            return _error(-32603, f"The model's server at {where} stopped answering. Try again")
        advice = "Check the address and that it is running"
        return _error(-32603, f"The model's server at {where} could not be reached. {advice}")
    if isinstance(error, exceptions.ModelRateLimitError):
        return _error(-32603, f"The rate limit of {name} still holds. Try again later ({said})")
    if isinstance(error, exceptions.ModelNotFoundError):
        return _error(-32602, f"The server has no model {name}. Check the name ({said})")
    if isinstance(error, exceptions.ModelContextWindowExceededError):
        return _error(-32602, f"The prompt is too long for {name}. Send less ({said})")
    return _error(-32603, f"{name} failed. Try again, or choose another model ({said})")


def cost_of(response: messages.ModelResponse) -> float | None:
    """Returns the price in US dollars, if that of the model is known."""
    if response.usage.cost is not None:
        return float(response.usage.cost)
    with contextlib.suppress(LookupError, ValueError):  # An unknown model, or no counts.
        return float(response.cost().total_price)
    return None


def _chunk_of(event: object) -> tuple[str, str]:
    """Returns the kind of update and the text for an event of the model's stream."""
    part = (
        event.part if isinstance(event, messages.PartStartEvent) else getattr(event, "delta", None)
    )
    match part:
        case messages.TextPart(content=text) | messages.TextPartDelta(content_delta=text):
            return "agent_message_chunk", text
        case messages.ThinkingPart(content=text):
            return "agent_thought_chunk", text
        case messages.ThinkingPartDelta(content_delta=thought):
            return "agent_thought_chunk", thought or ""
    return "", ""


@dataclass
class ModelCall:
    """One streamed request to the model, with its retries."""

    model: Model
    client: Client
    history: list[messages.ModelMessage]
    tools: list[ToolDefinition] = field(default_factory=list)
    is_shown: bool = True
    streamed: list[str] = field(default_factory=list)
    """The answer so far, which is kept if the request is cancelled."""

    async def response(self) -> messages.ModelResponse:
        for pause in RETRY_PAUSES:
            try:
                return await self._stream()
            except _TRANSIENT as error:
                seconds = pause if error.retry_after is None else error.retry_after
                if self.streamed or seconds > LONGEST_PAUSE:  # Text cannot be taken back.
                    raise
                is_limit = isinstance(error, exceptions.ModelRateLimitError)
                cause = "has reached its rate limit" if is_limit else "is not available"
                await self.client.notice(f"The model {cause}. Trying again in {seconds:g} s.")
            await asyncio.sleep(seconds)
        return await self._stream()

    async def _stream(self) -> messages.ModelResponse:
        parameters = ModelRequestParameters(function_tools=self.tools)
        request = model_request_stream(
            self.model, self.history, model_request_parameters=parameters
        )
        async with request as stream:
            async for event in stream:
                kind, text = _chunk_of(event)
                if text and self.is_shown:
                    if kind == "agent_message_chunk":
                        self.streamed.append(text)
                    await self.client.update(kind, content=text_block(text))
        response = stream.get()
        await self._require_whole(response)
        return response

    async def _require_whole(self, response: messages.ModelResponse) -> None:
        """A stream can end early with no error, as when a gateway gives up on it."""
        reason = (response.provider_details or {}).get("finish_reason")
        if response.state == "incomplete" or response.finish_reason == "error":
            why = reason or "its stream ended early"
            raise _error(-32603, f"{self.model.model_name} broke off its answer ({why}). Try again")
        # Some servers never give a reason. Their count of tokens, which comes last, will do.
        if reason is None and not response.usage.output_tokens:
            await self.client.notice(_MAY_BE_CUT_OFF)
