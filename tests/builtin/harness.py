"""The built-in agent in the test's process, between a fake client and a model that is a list."""

import asyncio
import contextlib
import copy
import json
from dataclasses import dataclass

from acp import RequestError
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from acp_notebook.builtin.agent import BuiltinAgent

ANTHROPIC = "anthropic:claude-sonnet-5-5"
OPENAI = "openai:gpt-6.2-sol"
GOOGLE = "google:gemini-3.8-flash"
DONE = {"text": ["Done."]}
EVERYTHING = {
    "fs": {"readTextFile": True, "writeTextFile": True},
    "terminal": True,
    "session": {"notices": {}},
}
HANG = object()
"""In a reply of the model or of the client: stop here until the turn is cancelled."""


@dataclass
class Finish:
    reason: str


def notices(turn):
    return [entry.title for entry in turn._turn.entries if hasattr(entry, "severity")]


def call(name, /, **arguments):
    return DeltaToolCall(name, json.dumps(arguments))


class ListModel(FunctionModel):
    """Each request takes the next reply: a text, a call, an error, or a list of such pieces."""

    context_window = None

    def __init__(self, hang):
        super().__init__(stream_function=self._stream, model_name="listed")
        self.replies = []
        self.requests = []
        self.tools = {}
        self.instructions = ""
        self._hang = hang

    @contextlib.asynccontextmanager
    async def request_stream(self, *args, **options):
        async with super().request_stream(*args, **options) as stream:
            self._current = stream
            yield stream

    async def _stream(self, messages, info):
        self.requests.append(copy.deepcopy(messages))
        self.tools = {tool.name: tool for tool in info.function_tools}
        self.instructions = messages[-1].instructions
        reply = self.replies.pop(0) if self.replies else "Done."
        for index, piece in enumerate(reply if isinstance(reply, list) else [reply]):
            if isinstance(piece, Exception):
                raise piece
            if piece is HANG:
                await self._hang()
            elif isinstance(piece, Finish):
                self._current.finish_reason = piece.reason
                self._current.provider_details = {"finish_reason": piece.reason}
            else:
                yield {index: piece} if isinstance(piece, DeltaToolCall) else piece

    def seen(self, kind=None):
        """The contents of the last request's parts."""
        parts = (part for message in self.requests[-1] for part in message.parts)
        return [
            getattr(part, "content", None) or part.part_kind
            for part in parts
            if kind in (None, part.part_kind)
        ]

    @property
    def results(self):
        return self.seen("tool-return")


class Harness:
    """It is also the agent's connection, and so plays the client."""

    def __init__(self, runner, cwd):
        self._runner = runner
        self.cwd = str(cwd)
        self.model = ListModel(self._hang)
        self.files = {}
        self.updates = []
        self.requests = []
        self.answers = {
            "session/request_permission": {"outcome": {"optionId": "allow"}},
            "terminal/create": {"terminalId": "t"},
        }
        self._hanging = asyncio.Event()
        self._released = asyncio.Event()
        self.agent = BuiltinAgent("test:listed")
        self.agent.connection = self

    async def _hang(self):
        self._hanging.set()
        await self._released.wait()

    async def send_notification(self, method, params):
        self.updates.append(params["update"])

    async def send_request(self, method, params):
        self.requests.append((method, params))
        answer = self.answers.get(method)
        if answer is HANG:
            await self._hang()
        if isinstance(answer, Exception):
            raise answer
        if method == "fs/write_text_file":
            self.files[params["path"]] = params["content"]
        if method == "fs/read_text_file":
            if params["path"] not in self.files:
                raise RequestError(-32002, "No such file")
            lines = self.files[params["path"]].splitlines(keepends=True)
            return {"content": "".join(lines[params.get("line", 1) - 1 :][: params.get("limit")])}
        return answer

    def ask(self, method, **params):
        params = {"sessionId": getattr(self, "id", ""), "cwd": self.cwd} | params
        return self._runner.run(self.agent.handle(method, params, False))

    def open(self, capabilities=EVERYTHING, servers=()):
        self.ask("initialize", clientCapabilities=capabilities)
        self.id = self.ask("session/new", mcpServers=list(servers))["sessionId"]

    def _prompting(self, prompt, replies):
        self.updates.clear()
        self.model.replies = list(replies)
        blocks = [{"type": "text", "text": prompt}] if isinstance(prompt, str) else prompt
        return self.agent.handle("session/prompt", {"sessionId": self.id, "prompt": blocks}, False)

    def prompt(self, prompt, *replies):
        """Returns the stop reason."""
        self.response = self._runner.run(self._prompting(prompt, replies))
        return self.response["stopReason"]

    def begin(self, prompt, *replies):
        """Runs a turn until it reaches a HANG."""
        self._turn = self._runner.get_loop().create_task(self._prompting(prompt, replies))
        self._runner.run(self._hanging.wait())

    def release(self):
        self._released.set()

    def finish(self):
        self.release()
        return self._runner.get_loop().run_until_complete(self._turn)["stopReason"]

    def cancel(self):
        self.ask("session/cancel")
        return self.finish()

    def close(self):
        self._runner.run(self.agent.close())

    def sent(self, kind):
        return [update for update in self.updates if update["sessionUpdate"] == kind]

    @property
    def text(self):
        return "".join(each["content"]["text"] for each in self.sent("agent_message_chunk"))

    @property
    def notices(self):
        return [each["title"] for each in self.sent("notice")]

    @property
    def statuses(self):
        """The last status of each tool call."""
        named = (each for each in self.updates if "status" in each)
        return list({each["toolCallId"]: each["status"] for each in named}.values())
