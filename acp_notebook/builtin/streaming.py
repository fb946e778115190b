"""One request to the model: streams its answer to the client, and tries again if that may help."""

from __future__ import annotations

import asyncio
import re
import uuid
from dataclasses import dataclass, field, replace
from typing import cast

from pydantic_ai import messages
from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import AgentRunError
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import CacheSetting, ModelSettings
from pydantic_ai.tools import ToolDefinition

from acp_notebook.builtin.client import Client, text_block
from acp_notebook.builtin.failures import BrokenOff, passing_cause
from acp_notebook.builtin.models import speaks_chat_completions
from acp_notebook.builtin_terms import REPLACES_MESSAGE
from acp_notebook.shapes import Json

RETRY_PAUSES = (1.0, 2.0, 4.0, 8.0)
LONGEST_PAUSE = 60.0
_MAY_BE_CUT_OFF = "The model's server did not say that it had finished, so this may be cut off."
_END_OF_THOUGHT = "</think>"
_UNQUOTED_END = re.compile(rf"{_END_OF_THOUGHT}(?![`\"'])")


def _chunk_of(event: object) -> tuple[str, str]:
    """Returns the piece of the answer, and the piece of reasoning, in an event of the stream."""
    part = (
        event.part if isinstance(event, messages.PartStartEvent) else getattr(event, "delta", None)
    )
    match part:
        case messages.TextPart(content=text) | messages.TextPartDelta(content_delta=text):
            return text, ""
        case messages.ThinkingPart(content=text):
            return "", text
        case messages.ThinkingPartDelta(content_delta=thought):
            return "", thought or ""
    return "", ""


def _end_of_thought(text: str) -> re.Match[str] | None:
    """Finds a closing tag that is neither quoted nor in a block of code."""
    ends = _UNQUOTED_END.finditer(text)
    return next((end for end in ends if text.count("```", 0, end.start()) % 2 == 0), None)


@dataclass
class ModelCall:
    model: Model
    client: Client
    history: list[messages.ModelMessage]
    tools: list[ToolDefinition] = field(default_factory=list)
    cache: CacheSetting = False
    is_shown: bool = True
    output: Json | None = None
    """The JSON Schema for the provider's own structured output."""
    streamed: list[str] = field(default_factory=list)
    """The answer so far, which is kept if the request is cancelled."""
    unfinished: list[messages.ModelResponse] = field(default_factory=list)
    """The responses that broke off or were cancelled. Their tokens are billed too."""
    _message_id: str = ""
    _may_be_thinking: bool = False
    """A chat template can supply `<think>`, so that the text is reasoning until `</think>`."""
    _was_thinking: bool = False

    async def response(self) -> messages.ModelResponse:
        was_reached = any(isinstance(each, messages.ModelResponse) for each in self.history)
        for pause in RETRY_PAUSES:
            try:
                return await self._stream()
            except AgentRunError as failure:
                cause = passing_cause(failure, was_reached=was_reached)
                asked = getattr(failure, "retry_after", None)
                seconds = pause if asked is None else asked
                # Text that has been shown cannot be taken back.
                if not cause or (self.streamed and self.is_shown) or seconds > LONGEST_PAUSE:
                    raise
                await self.client.notice(f"{cause} Trying again in {seconds:g} s.")
            was_reached = True
            await asyncio.sleep(seconds)
        return await self._stream()

    async def _stream(self) -> messages.ModelResponse:
        is_chat = speaks_chat_completions(self.model)
        self.streamed.clear()
        self._message_id = uuid.uuid4().hex[:12]
        self._may_be_thinking, self._was_thinking = is_chat, False
        # An announcement would change a request's start, or be a late system message, which some
        # chat templates refuse.
        given: dict[str, object] = {"cache": self.cache, "framing_announcement": "never"}
        if not is_chat:  # A chat completion is not stored, and some servers refuse the field.
            given["openai_store"] = False
        settings = cast(ModelSettings, given)
        parameters = ModelRequestParameters(function_tools=self.tools)
        if self.output:
            described = OutputObjectDefinition(self.output, name="answer")
            parameters = replace(parameters, output_mode="native", output_object=described)
        history = self.history
        authors = {each.provider_name for each in history if each.kind == "response"}
        if authors - {self.model.system, None}:  # Providers differ in the ids that they take.
            _, prepared = self.model.prepare_request(settings, parameters)
            history = self.model.prepare_messages(history, prepared)
        request = model_request_stream(
            self.model, history, model_settings=settings, model_request_parameters=parameters
        )
        async with request as stream:
            try:
                async for event in stream:
                    text, thought = _chunk_of(event)
                    if thought:
                        self._may_be_thinking = False
                        await self._show("agent_thought_chunk", thought)
                    elif text:
                        await self._take(text)
                return self._tidied(await self._checked(stream.get()))
            except BaseException:
                self.unfinished.append(stream.get())
                raise

    async def _show(self, kind: str, text: str, **more: object) -> None:
        if self.is_shown:
            await self.client.update(kind, content=text_block(text), **more)

    async def _take(self, text: str) -> None:
        recent = "".join(self.streamed[-len(_END_OF_THOUGHT) :]) + text
        if self._may_be_thinking and _END_OF_THOUGHT in recent:
            whole = "".join(self.streamed) + text
            if end := _end_of_thought(whole):
                replaces = {REPLACES_MESSAGE: self._message_id}
                await self._show("agent_thought_chunk", whole[: end.start()], _meta=replaces)
                self.streamed.clear()
                self._message_id = uuid.uuid4().hex[:12]
                self._may_be_thinking, self._was_thinking = False, True
                text = whole[end.end() :]
        if self.streamed or (text := text.lstrip("\n")):
            self.streamed.append(text)
            await self._show("agent_message_chunk", text, messageId=self._message_id)

    async def _checked(self, response: messages.ModelResponse) -> messages.ModelResponse:
        reason = (response.provider_details or {}).get("finish_reason")
        if response.state == "incomplete" or response.finish_reason == "error":
            raise BrokenOff(reason or "its stream ended early")
        # Some servers never give a reason. Their count of tokens, which comes last, will do.
        has_ended = reason or response.usage.output_tokens
        if not has_ended and response.finish_reason != "content_filter":
            await self.client.notice(_MAY_BE_CUT_OFF)
            if not response.tool_calls:  # A call that was cut off has no valid arguments.
                return replace(response, finish_reason="length")
        return response

    def _tidied(self, response: messages.ModelResponse) -> messages.ModelResponse:
        """Returns it as providers take it back: with no blank text, and an id for each call."""
        parts: list[messages.ModelResponsePart] = []
        if self._was_thinking and self.streamed:
            parts.append(messages.TextPart("".join(self.streamed)))
        ids = set()
        for part in response.parts:
            if isinstance(part, messages.ToolCallPart):
                if part.tool_call_id in ids:
                    part = replace(part, tool_call_id=uuid.uuid4().hex)
                ids.add(part.tool_call_id)
            elif isinstance(part, messages.TextPart):
                is_blank = part.content.isspace() and not part.provider_details
                if self._was_thinking or is_blank:
                    continue
            parts.append(part)
        return replace(response, parts=parts)
