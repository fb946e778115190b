"""Gets the model's next response, and fits the conversation to what the model can take."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace

from pydantic_ai.exceptions import AgentRunError
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
)
from pydantic_ai.models import Model
from pydantic_ai.settings import CacheSetting
from pydantic_ai.tools import ToolDefinition

from acp_notebook.builtin import failures
from acp_notebook.builtin.abilities import Abilities, abilities_of, note_context
from acp_notebook.builtin.client import Client, text_block
from acp_notebook.builtin.compaction import shortened
from acp_notebook.builtin.content import with_text, without_images
from acp_notebook.builtin.conversation import Conversation, Edit, changes, edited
from acp_notebook.builtin.models import error
from acp_notebook.builtin.rows import RowTerms, unwrapped
from acp_notebook.builtin.sizes import (
    tokens_in,
    tokens_in_messages,
    tokens_in_request,
    tokens_in_tools,
)
from acp_notebook.builtin.streaming import ModelCall
from acp_notebook.shapes import Json

COMPACT_AT = 0.8
"""The share of the context at which the conversation is compacted."""
_LEAST_ROOM = 400
_REFUSED = "[This was left out, since the model's provider refused it.]"
_NO_TOOLS = "This model cannot use tools, so it can reach neither your files nor the kernel."


def noting_as_refused(parts: list[ModelRequestPart]) -> Edit:
    """Returns the edit that puts a note in place of these parts."""
    return lambda part: with_text(part, _REFUSED) if any(part is p for p in parts) else part


class Asker:
    """One turn's requests to the model."""

    def __init__(
        self,
        model: Model,
        client: Client,
        conversation: Conversation,
        count: Callable[[ModelResponse], Awaitable[None]],
        row: RowTerms | None,
    ) -> None:
        """`count` is given each response, also one that only summarises."""
        self._model = model
        self._client = client
        self._conversation = conversation
        self._count = count
        self._row = row
        self.abilities = Abilities()
        self.prompts: list[ModelMessage] = []
        """All that the user has said in this turn, which a compaction keeps word for word."""
        self.streamed: list[str] = []
        """The text of a response that has not ended."""
        self._instructions = ""
        self._tools: list[ToolDefinition] = []
        self._fixed = 0
        """The tokens of the instructions and the tools."""

    async def prepare(self, instructions: str, tools: list[ToolDefinition]) -> None:
        self.abilities = await abilities_of(self._model)
        self._instructions = instructions
        self._offer(tools)
        if tools and not self.abilities.takes_tools:
            await self._do_without_tools()

    def _offer(self, tools: list[ToolDefinition]) -> None:
        self._tools = tools
        self._fixed = tokens_in(self._instructions) + tokens_in_tools(tools)

    async def _do_without_tools(self) -> None:
        self._offer([])
        await self._client.notice(_NO_TOOLS, detail="Choose a model that is trained to use tools.")

    @property
    def room(self) -> int | None:
        """The tokens that are left for the conversation, beside this turn's prompts."""
        if context := self.abilities.context:
            return max(_LEAST_ROOM, int(COMPACT_AT * context) - self._needed)
        return None

    @property
    def _needed(self) -> int:
        return self._fixed + tokens_in_messages(self.prompts)

    @property
    def _prompt_fits(self) -> bool:
        return self.abilities.context is None or self._needed < self.abilities.context

    def _is_nearly_full(self) -> bool:
        if self.abilities.context is None:
            return False
        messages = self._conversation.messages
        used = tokens_in_request(messages, self._fixed)
        if self.abilities.truncates:  # Its count leaves out what it has dropped.
            used = max(used, self._fixed + tokens_in_messages(messages))
        return used > COMPACT_AT * self.abilities.context

    async def response(self, cache: CacheSetting) -> ModelResponse:
        if self.abilities.truncates and not self.abilities.context:
            self.abilities = await abilities_of(self._model)  # It may have been loaded by now.
        conversation = self._conversation
        if not self.abilities.takes_images and changes(conversation.messages, without_images):
            if self._row:  # It would be answered blind.
                raise error(
                    -32602, f"{self._model.model_name} takes no images. Choose another model"
                )
            self._edit(without_images)
            await self._client.notice("This model takes no images, so it was sent a note instead.")
        if self.abilities.truncates and not self._prompt_fits:
            raise failures.too_long(self._model, self.abilities)
        if self._is_nearly_full():
            await self._compact()
        try:
            return await self._ask_around_refusals(cache)
        except AgentRunError as failure:
            if self._tools and "does not support tools" in failures.said_in(failure):
                await self._do_without_tools()
                return await self.response(cache)
            if self.streamed or not failures.is_overflow(failure):
                raise
            if named := failures.context_named_in(failure):
                note_context(self._model, named)
                self.abilities = await abilities_of(self._model)
            if not await self._compact():
                raise
        return await self._ask_around_refusals(cache)

    def _edit(self, edit: Edit) -> None:
        self._conversation.edit(edit)
        self.prompts = edited(self.prompts, edit)

    async def _ask_around_refusals(self, cache: CacheSetting) -> ModelResponse:
        """Providers do not say what they refused. So an edit is kept only if it has helped."""
        messages = self._conversation.messages
        if self._row:
            return await self._ask_about_a_row(self._row, cache)
        try:
            return await self._ask(messages, cache)
        except AgentRunError as failure:
            if self.streamed or not failures.refuses_content(failure):
                raise
            refusal = failure
        unanswered = noting_as_refused(self._conversation.unanswered_parts())
        trials: list[tuple[str, Edit, Edit]] = [
            ("the images were", without_images, without_images),
            ("the latest results were", unanswered, lambda part: without_images(unanswered(part))),
        ]
        for what, needed, edit in trials:
            if not changes(messages, needed):
                continue
            try:
                response = await self._ask(edited(messages, edit), cache)
            except AgentRunError as failure:
                if self.streamed or not failures.refuses_content(failure):
                    raise
                continue
            self._edit(edit)
            why = failures.said_in(refusal)
            await self._client.notice(
                f"A request was refused ({why}), so {what} replaced by a note."
            )
            return response
        raise refusal

    async def _ask_about_a_row(self, row: RowTerms, cache: CacheSetting) -> ModelResponse:
        """Uses the provider's structured output, until it has refused that and nothing else."""
        messages, model = self._conversation.messages, self._model
        if output := None if self._tools else row.output_format(model):
            try:
                response = await self._ask(messages, cache, output)
            except AgentRunError as failure:
                if row.is_format_proven(model) or not failures.refuses_content(failure):
                    raise
            else:
                row.note_format(model, is_taken=True)
                text = text_block(unwrapped(response.text or ""))
                await self._client.update("agent_message_chunk", content=text)
                return response
        response = await self._ask(messages, cache)
        if output:
            row.note_format(model, is_taken=False)
        return response

    async def _ask(
        self, messages: list[ModelMessage], cache: CacheSetting, output: Json | None = None
    ) -> ModelResponse:
        """With an `output` format, the answer is not streamed."""
        *history, last = messages
        assert isinstance(last, ModelRequest)
        instructions = [self._instructions]
        if self._row:
            instructions.append(self._row.about_the_answer(self._model, has_format=bool(output)))
        history.append(replace(last, instructions="\n".join(filter(None, instructions))))
        call = ModelCall(self._model, self._client, history, self._tools, cache, not output, output)
        self.streamed = call.streamed
        try:
            response = await call.response()
        finally:
            for each in call.unfinished:
                if each.usage.total_tokens:
                    await self._count(each)
        self.streamed = []
        if response.usage.input_tokens > (self.abilities.context or response.usage.input_tokens):
            note_context(self._model, None)
            self.abilities = await abilities_of(self._model)
        await self._count(response)
        return response

    async def _compact(self) -> bool:
        """Says whether there was anything to compact, and room for the prompt afterwards."""

        async def ask(text: str) -> ModelResponse:
            history: list[ModelMessage] = [ModelRequest.user_text_prompt(text)]
            call = ModelCall(self._model, self._client, history, is_shown=False)
            await self._count(response := await call.response())
            return response

        if not (self._conversation.answered and self._prompt_fits):
            return False
        context = self.abilities.context
        size = f" of {context:,} tokens" if context else ""
        title = f"The conversation has outgrown the model's context{size}, so it is compacted."
        await self._client.notice(title, "info", self.abilities.how_to_raise)
        text, is_summary = await shortened(self._conversation.answered, ask, context, self.room)
        if not is_summary:
            await self._client.notice(
                "The model wrote no summary, so it keeps the start and the end of the conversation."
            )
        self._conversation.start_over(f"{text}\n\nThe latest request follows.", self.prompts)
        return True
