"""One turn: asks the model, runs the tools that it calls, and asks again.

This loop stands in for pydantic-ai's `Agent`, which can do the same but is no shorter. As of 2.84
its `UsageLimits` replaces only our `for`. Its retries cannot show their waits, and it has no
summariser, so we would still write both, as hooks. Steering, stop reasons and calls of unknown
tools need further hooks. It also takes over twice the processor time for each streamed chunk, and
several times as much for a short turn, which `map` runs for every row.
"""

from __future__ import annotations

import asyncio
import uuid
from dataclasses import replace

from acp import RequestError
from pydantic_ai import exceptions
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from acp_notebook.builtin.compaction import summary_of
from acp_notebook.builtin.content import Content, prompt_of
from acp_notebook.builtin.cutting import one_line
from acp_notebook.builtin.keys import without_keys
from acp_notebook.builtin.models import ModelCall, cost_of, explained, find_model
from acp_notebook.builtin.session import Session
from acp_notebook.builtin.store import Store
from acp_notebook.builtin.tools import Tool, ToolFailed, ToolUse, tools_for
from acp_notebook.shapes import Json, as_text

MAX_STEPS = 50
"""The requests to the model in one turn."""
COMPACT_AT = 0.8
"""The share of the context at which the conversation is compacted."""
_STOP_REASONS = {"length": "max_tokens", "content_filter": "refusal"}


class Turn:
    def __init__(self, session: Session, store: Store, blocks: list[Json]) -> None:
        self._session = session
        self._client = session.client
        self._store = store
        self._model = find_model(session.stored.model)
        self._earlier = store.messages(session.stored.id)
        self._messages: list[ModelMessage] = []
        """This turn's messages, or after a compaction the whole conversation."""
        self._starts_over = False
        self._instructions = ""
        self._prompts: list[ModelRequestPart] = []
        """All that the user has said in this turn, which a compaction keeps word for word."""
        self.steering: list[list[Json]] = []
        """The steering prompts that the model has yet to see."""
        self.usage = {"inputTokens": 0, "outputTokens": 0, "totalTokens": 0}
        self._client.shown.clear()
        self._take_prompt(blocks)

    def _take_prompt(self, blocks: list[Json]) -> None:
        part = UserPromptPart(prompt_of(blocks))
        self._prompts.append(part)
        self._messages.append(ModelRequest([part]))
        id = uuid.uuid4().hex
        for block in blocks:
            update = {"sessionUpdate": "user_message_chunk", "messageId": id, "content": block}
            self._client.shown.append(update)
        first = next((as_text(block.get("text")) for block in blocks), "")
        self._session.set_default_title(one_line(without_keys(first), 60))

    async def run(self) -> str:
        """Returns the stop reason. Whatever has happened is stored, however it ends."""
        try:
            return await self._loop()
        except exceptions.AgentRunError as error:
            raise explained(error, self._model) from None
        finally:
            # A prompt that the model refused outright would make every later one fail too.
            if any(isinstance(message, ModelResponse) for message in self._messages):
                stored = self._session.stored
                shown = self._client.shown
                self._store.add_turn(stored, self._messages, shown, starts_over=self._starts_over)
            self._client.shown.clear()

    async def _loop(self) -> str:
        servers = self._session.servers
        await asyncio.gather(*(server.connect(self._client) for server in servers))
        offered = [*tools_for(self._client), *(tool for each in servers for tool in each.tools)]
        tools = {tool.definition.name: tool for tool in offered}
        self._instructions = await self._session.instructions()
        for _ in range(MAX_STEPS):
            response = await self._ask_with_compaction(tools)
            await self._run_tools(response.tool_calls, tools)
            if not (response.tool_calls or self.steering):
                return _STOP_REASONS.get(response.finish_reason or "", "end_turn")
            while self.steering:
                self._take_prompt(self.steering.pop(0))
        return "max_turn_requests"

    async def _ask_with_compaction(self, tools: dict[str, Tool]) -> ModelResponse:
        window = self._model.context_window
        if window and self._session.context_used > COMPACT_AT * window:
            await self._compact()
        try:
            return await self._ask(tools)
        except exceptions.ModelContextWindowExceededError:
            if len(self._earlier) + len(self._messages) == 1:
                raise
        await self._compact()
        return await self._ask(tools)

    async def _ask(self, tools: dict[str, Tool]) -> ModelResponse:
        *history, last = [*self._earlier, *self._messages]
        assert isinstance(last, ModelRequest)
        history.append(replace(last, instructions=self._instructions))
        call = ModelCall(self._model, self._client, history, [t.definition for t in tools.values()])
        try:
            response = await call.response()
        except BaseException:
            if call.streamed:
                self._messages.append(ModelResponse([TextPart("".join(call.streamed))]))
            raise
        self._messages.append(response)
        self._session.note_context_used(response.usage.total_tokens)
        await self._count(response)
        return response

    async def _count(self, response: ModelResponse) -> None:
        self.usage["inputTokens"] += response.usage.input_tokens
        self.usage["outputTokens"] += response.usage.output_tokens
        self.usage["totalTokens"] += response.usage.total_tokens
        session = self._session
        update: Json = {"used": session.context_used, "size": self._model.context_window or 0}
        if (cost := cost_of(response)) is not None:
            session.add_cost(cost)
            update["cost"] = {"amount": session.stored.cost, "currency": "USD"}
        await self._client.send({"sessionUpdate": "usage_update", **update})

    async def _compact(self) -> None:
        async def ask(history: list[ModelMessage]) -> ModelResponse:
            response = await ModelCall(
                self._model, self._client, history, is_shown=False
            ).response()
            await self._count(response)
            return response

        title = (
            "The conversation has outgrown the model's context, so it is compacted to a summary."
        )
        await self._client.notice(title, "info")
        summary = await summary_of([*self._earlier, *self._messages], ask)
        preface = f"A summary of the conversation so far:\n{summary}\n\nThe latest request follows."
        self._earlier = []
        self._messages = [ModelRequest([UserPromptPart(preface), *self._prompts])]
        self._starts_over = True
        self._session.note_context_used(0)

    async def _run_tools(self, calls: list[ToolCallPart], tools: dict[str, Tool]) -> None:
        if not calls:
            return
        # Providers refuse a conversation in which a call has no result, as after a cancel.
        results = [ToolReturnPart(c.tool_name, "It was cancelled.", c.tool_call_id) for c in calls]
        self._messages.append(ModelRequest(results))
        for position, call in enumerate(calls):
            parts = await self._run_tool(call, tools)
            content = parts[0] if len(parts) == 1 else parts
            results[position] = replace(results[position], content=content)

    async def _run_tool(self, call: ToolCallPart, tools: dict[str, Tool]) -> list[Content]:
        use = ToolUse(self._client, self._session.stored.cwd, uuid.uuid4().hex)
        try:
            if call.tool_name not in tools:
                raise ToolFailed(f"There is no such tool. The tools are {', '.join(tools)}.")
            parts = await tools[call.tool_name].run(use, call.args_as_dict())
        except (ToolFailed, RequestError, ValueError) as error:
            await use.fail(call.tool_name, str(error))
            return [f"Failed: {error}"]
        await use.report("completed")
        return parts
