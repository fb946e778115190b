"""One turn: asks the model, runs the tools that it calls, and asks again.

This loop stands in for pydantic-ai's `Agent`, which can do the same but is no shorter. As of 2.84
its `UsageLimits` replaces only our `for`. Its retries cannot show their waits, and it has no
summariser, so we would still write both, as hooks. Steering, stop reasons and calls of unknown
tools need further hooks. It also takes over twice the processor time for each streamed chunk, and
several times as much for a short turn, which `map` runs for every row.
"""

from __future__ import annotations

import asyncio
import re
import uuid
from dataclasses import replace

from acp import RequestError
from pydantic_ai.exceptions import AgentRunError
from pydantic_ai.messages import (
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.settings import CacheSetting

from acp_notebook.builtin import failures
from acp_notebook.builtin.asking import Asker, noting_as_refused
from acp_notebook.builtin.content import Content, contents_of, joined
from acp_notebook.builtin.cutting import clip, one_line
from acp_notebook.builtin.keys import without_keys
from acp_notebook.builtin.models import cost_of, find_model, retirement
from acp_notebook.builtin.rows import row_content
from acp_notebook.builtin.session import Session
from acp_notebook.builtin.sizes import clip_to_tokens
from acp_notebook.builtin.store import Store
from acp_notebook.builtin.tools import RESULT_CHARACTERS, Tool, ToolFailed, ToolUse, tools_for
from acp_notebook.shapes import Json, as_dict, as_text, dig

MAX_STEPS = 50
"""The requests to the model in one turn."""
SMALL_CONTEXT = 16_000
"""With fewer tokens than this, the user is told how to get more."""
_NOT_RUN = "It was not run, since the turn ended first."
_MAY_HAVE_RUN = "The turn ended before this did. It may have taken effect, in whole or in part."
_UNANSWERED = "[The turn ended before you answered that. Heed it, and answer what follows.]"
_CALL_AS_TEXT = re.compile(r"""(?:\{\s*"name":\s*"|<function=)([\w-]+)""")


class Turn:
    def __init__(self, session: Session, store: Store, blocks: list[Json]) -> None:
        if not blocks:
            raise RequestError(-32602, "The prompt is empty")
        self._session = session
        self._client = session.client
        self._store = store
        self._model = find_model(session.stored.model)
        self._conversation = session.conversation(store)
        self._asker = Asker(self._model, self._client, self._conversation, self._count, session.row)
        self._blocks = blocks
        self.steering: list[list[Json]] = []
        """The steering prompts that the model has yet to see."""
        self.usage = {"inputTokens": 0, "outputTokens": 0, "totalTokens": 0}
        self._is_answered = False
        self._store_failure = ""
        self._client.shown.clear()

    async def run(self) -> str:
        """Returns the stop reason. Whatever has happened is stored, however it ends."""
        try:
            return await self._loop()
        except AgentRunError as failure:
            if failures.refuses_content(failure) or failures.is_overflow(failure):
                self._forget_prompts()
            retired = retirement(self._session.stored.model)[0]
            raise failures.explained(failure, self._model, self._asker.abilities, retired) from None
        except RequestError:  # It is too long.
            self._forget_prompts()
            raise
        finally:
            self._keep_what_is_unfinished()
            self._store_failure = ""
            self._save()
            self._client.shown.clear()
            self._session.hold_if_unsaved(self._conversation)
            if self._store_failure:
                title = "This turn was not stored, so the agent forgets it when it is restarted."
                await self._client.notice(title, detail=self._store_failure)

    def _forget_prompts(self) -> None:
        """A prompt that was refused would make every later one fail too."""
        if not self._asker.streamed:
            self._conversation.waiting.clear()
            self._blocks = []

    def _keep_what_is_unfinished(self) -> None:
        """Only a prompt that nothing came of is forgotten, since the user may have regretted it."""
        conversation = self._conversation
        if text := "".join(self._asker.streamed).rstrip():
            conversation.add(ModelResponse([TextPart(text)]))
            self._is_answered = True
        if self.steering:
            self._take_prompts()
            self._is_answered = True
        if conversation.waiting and self._is_answered:
            conversation.add(ModelRequest([UserPromptPart(_UNANSWERED)]))
        conversation.waiting.clear()

    def _save(self) -> None:
        """After a failure, it is tried again only as the turn ends, since each try can be slow."""
        if self._is_answered:
            self._conversation.note_shown(self._client.shown)
            self._client.shown.clear()
        if not (self._store_failure or self._session.row):
            try:
                self._conversation.save(self._store, self._session.stored)
            except RequestError as failure:
                self._store_failure = str(failure)

    def _take_prompts(self) -> list[str]:
        """Adds what the user has said to the conversation. Returns the attachments that it cut."""
        cut: list[str] = []
        for blocks in filter(None, [self._blocks, *self.steering]):
            fitted = [self._fitted(block, cut) for block in blocks]
            is_a_row = self._session.row is not None
            content = row_content(fitted, self._model) if is_a_row else joined(contents_of(fitted))
            request = ModelRequest([UserPromptPart(content)])
            self._asker.prompts.append(request)
            self._conversation.waiting.append(request)
            shown = {"sessionUpdate": "user_message_chunk", "messageId": uuid.uuid4().hex}
            self._client.shown.extend(shown | {"content": block} for block in blocks)
            title = one_line(without_keys(as_text(blocks[0].get("text"))), 60)
            self._session.set_default_title(title)
        self._blocks = []
        self.steering.clear()
        return cut

    def _fitted(self, block: Json, cut: list[str]) -> Json:
        """Cuts an attachment that the client has marked as optional, if the context is small."""
        resource = as_dict(block.get("resource"))
        text = as_text(resource.get("text"))
        room = self._asker.room if dig(block, "annotations", "priority") == 0 else None
        if not room or (short := clip_to_tokens(text, room // 4)) == text:
            return block
        cut.append(as_text(resource.get("uri")))
        return block | {"resource": resource | {"text": short}}

    async def _loop(self) -> str:
        session = self._session
        await asyncio.gather(*(server.connect(self._client) for server in session.servers))
        own = tools_for(self._client, session.row.tools if session.row else None)
        offered = [*own, *(t for each in session.servers for t in each.tools)]
        tools = {tool.definition.name: tool for tool in offered}
        definitions = [tool.definition for tool in tools.values()]
        await self._asker.prepare(await session.instructions(), definitions)
        if not (self._conversation.answered or session.row):
            await self._warn_of_a_small_context()
        for step in range(MAX_STEPS if tools or not session.row else 2):
            for name in self._take_prompts():
                await self._client.notice(f"The middle of {name} was cut, to fit the context.")
            # Writing to the cache costs a quarter more, which a lone request never gets back.
            is_lone = session.row and step == 0
            cache: CacheSetting = {"messages": False} if is_lone else True
            response = await self._asker.response(cache)
            if response.finish_reason == "content_filter":
                self._withdraw_prompts()
                return "refusal"
            results = self._add(response)
            await self._remark_on(response, tools)
            if response.finish_reason == "length":
                return "max_tokens"
            await self._run_tools(response.tool_calls, results, tools)
            if not (response.tool_calls or self.steering):
                return "end_turn"
        return "max_turn_requests"

    async def _warn_of_a_small_context(self) -> None:
        abilities = self._asker.abilities
        if abilities.how_to_raise and (abilities.context or SMALL_CONTEXT) < SMALL_CONTEXT:
            title = f"The model's context is only {abilities.context:,} tokens, so results are cut."
            await self._client.notice(title, detail=abilities.how_to_raise)

    def _withdraw_prompts(self) -> None:
        """After a refusal the model is not sent the prompt again, but still knows what it did."""
        prompts = [p for m in self._asker.prompts if isinstance(m, ModelRequest) for p in m.parts]
        self._forget_prompts()
        conversation = self._conversation
        conversation.edit(noting_as_refused([*prompts, *conversation.unanswered_parts()]))

    def _add(self, response: ModelResponse) -> list[ToolReturnPart]:
        # Providers refuse a conversation in which a call has no result, as after a cancel.
        calls = response.tool_calls
        results = [ToolReturnPart(call.tool_name, _NOT_RUN, call.tool_call_id) for call in calls]
        self._conversation.add(response, *[ModelRequest(list(results))] * bool(calls))
        self._is_answered = True
        return results

    async def _remark_on(self, response: ModelResponse, tools: dict[str, Tool]) -> None:
        abilities = self._asker.abilities
        if abilities.context and response.usage.total_tokens >= abilities.context:
            title = f"The answer filled the model's context of {abilities.context:,} tokens."
            await self._client.notice(title, detail=abilities.how_to_raise)
        if not response.tool_calls and tools.keys() & _CALL_AS_TEXT.findall(response.text or ""):
            await self._client.notice(
                "The model wrote a tool call as text. It was not run, so any result is made up.",
                detail="Use a larger model, or a chat template that supports tool calls.",
            )

    async def _count(self, response: ModelResponse) -> None:
        usage = response.usage
        self.usage["inputTokens"] += usage.input_tokens
        self.usage["outputTokens"] += usage.output_tokens
        self.usage["totalTokens"] += usage.total_tokens
        session = self._session
        update: Json = {"used": usage.total_tokens, "size": self._asker.abilities.context or 0}
        if (cost := cost_of(response)) is not None:
            session.add_cost(cost)
            update["cost"] = {"amount": session.stored.cost, "currency": "USD"}
        await self._client.send({"sessionUpdate": "usage_update", **update})

    async def _run_tools(
        self, calls: list[ToolCallPart], results: list[ToolReturnPart], tools: dict[str, Tool]
    ) -> None:
        def note(position: int, content: str | list[Content]) -> None:
            results[position] = replace(results[position], content=content)
            self._conversation.set_results(results)

        for position, call in enumerate(calls):
            note(position, _MAY_HAVE_RUN)
            self._save()
            contents = await self._run_tool(call, tools)
            note(position, self._cut(contents, len(calls)) or "[The result is empty.]")
        if calls:
            self._save()

    def _cut(self, contents: list[Content], calls: int) -> str | list[Content]:
        """The results of one step share under half of the room, so that a compaction keeps them."""
        text = clip("\n".join(c for c in contents if isinstance(c, str)), RESULT_CHARACTERS)
        if room := self._asker.room:
            text = clip_to_tokens(text, int(0.45 * room / calls))
        images = [each for each in contents if not isinstance(each, str)]
        return [*filter(None, [text]), *images] if images else text

    async def _run_tool(self, call: ToolCallPart, tools: dict[str, Tool]) -> list[Content]:
        use = ToolUse(self._client, self._session.stored.cwd, uuid.uuid4().hex)
        try:
            if call.tool_name not in tools:
                raise ToolFailed(f"There is no such tool. The tools are {', '.join(tools)}.")
            arguments = call.args_as_dict(raise_if_invalid=True)
            contents = await tools[call.tool_name].run(use, arguments)
        except (ToolFailed, RequestError, ValueError, AssertionError) as error:
            await use.fail(call.tool_name, clip(str(error), RESULT_CHARACTERS))
            return [f"Failed: {error}"]
        await use.report("completed")
        return contents
