"""What the demo agent does in a turn. Words in the prompt pick the steps; the work is real."""

from __future__ import annotations

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from acp import RequestError

Json = dict[str, Any]

NOTES = "demo-notes.md"
COMMANDS = {
    "read": "Read a file",
    "run": "Run a command",
    "profile": "Profile a DataFrame in the kernel",
    "edit": f"Add a line to {NOTES}",
    "count": "Count slowly, to try Stop",
    "cells": "Clean, summarise and plot a DataFrame in new cells",
    "tour": "Read, run, profile and edit",
}
_WORDS = {
    "read": r"read|tour",
    "run": r"run|command|shell|tour",
    "profile": r"profile|dataframe|plot|tour",
    "cells": r"cells",
    "edit": r"edit|write|note|notes|tour",
    "count": r"count|slow|slowly",
}
_PROFILE = """\
{name}_profile = {name}.describe()
if type({name}).__module__.startswith("pandas"):
    {name}.select_dtypes("number").plot(subplots=True, figsize=(6, 3))
{name}_profile"""
_CELLS = (
    "{name}_clean = {name}.dropna()\nlen({name}_clean)",
    "{name}_summary = {name}_clean.describe()\n{name}_summary",
    '{name}_clean.select_dtypes("number").hist(figsize=(6, 2.5));',
)
_CELL_TO_EDIT = re.compile(
    r"Call edit_cell .*?^--- Cell \d+ \(code.*?\)\n(.*?)(?:\n--- Output of cell |\Z)", re.M | re.S
)


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


@dataclass
class Session:
    cwd: str
    servers: list[Any]
    id: str = ""
    title: str = ""
    history: list[Json] = field(default_factory=list)
    options: dict[str, str | bool] = field(
        default_factory=lambda: {"mode": "ask", "pace": "natural", "thoughts": True}
    )


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


class Steps:
    def __init__(self, client: Any, capabilities: Any, session: Session, pause: float) -> None:
        self._client = client
        self._can = capabilities
        self._session = session
        self._pause = pause
        self._files: list[Path] = []
        self._prompt = self._call = ""

    async def _update(self, kind: str, /, **fields: Any) -> None:
        self._session.history.append(update := {"sessionUpdate": kind, **fields})
        await self._client.session_update(self._session.id, update)

    async def _say(self, text: str, kind: str = "agent_message_chunk") -> None:
        for word in re.findall(r"\S+\s*", text):
            await self._update(kind, content=_text(word))
            await asyncio.sleep(self._pause)

    async def _begin(self, title: str, kind: str, **fields: Any) -> None:
        self._call = f"call-{len(self._session.history)}"
        fields |= {"toolCallId": self._call, "title": title, "kind": kind, "status": "pending"}
        await self._update("tool_call", **fields)

    async def _report(self, status: str, **fields: Any) -> None:
        await self._update("tool_call_update", toolCallId=self._call, status=status, **fields)

    async def _permitted(self) -> bool:
        options = [
            {"optionId": "allow", "name": "Allow once", "kind": "allow_once"},
            {"optionId": "reject", "name": "Reject", "kind": "reject_once"},
        ]
        reply = await self._client.request_permission(
            self._session.id, {"toolCallId": self._call}, options
        )
        allowed = getattr(reply.outcome, "option_id", "") == "allow"
        await self._report("in_progress" if allowed else "failed")
        return allowed

    async def answer(self, blocks: list[Any]) -> None:
        self._prompt = next((block.text for block in blocks if block.type == "text"), "")
        for block in blocks:
            uri = getattr(getattr(block, "resource", block), "uri", None) or ""
            if uri.startswith("file:"):
                from urllib.request import url2pathname

                self._files.append(Path(url2pathname(uri.removeprefix("file://"))))
        session = self._session
        session.history.append(
            {"sessionUpdate": "user_message_chunk", "content": _text(self._prompt)}
        )
        session.title = session.title or self._prompt[:60]
        texts = (getattr(getattr(block, "resource", block), "text", "") for block in blocks)
        if cell := next(filter(None, map(_CELL_TO_EDIT.search, texts)), None):
            code = f"# You asked: {' '.join(self._prompt.split())[:80]}\n{cell[1]}"
            said = f"I have no model, so I can only add a comment.\n\n````python\n{code}\n````"
            return await self._update("agent_message_chunk", content=_text(said))
        steps = [s for s, words in _WORDS.items() if re.search(rf"(?i)\b({words})\b", self._prompt)]
        steps = steps or ["read", "edit"]
        if "cells" in steps and "profile" in steps:  # The cells have their own plot.
            steps.remove("profile")
        if session.options["mode"] == "read-only":
            steps = [step for step in steps if step in ("read", "count")]
        if session.options["thoughts"]:
            thought = f"The words of this prompt pick these steps: {', '.join(steps) or 'none'}."
            await self._say(thought, "agent_thought_chunk")
        await self._say("I am the **demo agent**: I have no model, and follow a script.\n\n")
        results = []
        for done in range(len(steps) + 1):
            states = ["completed"] * done + ["in_progress"] + ["pending"] * len(steps)
            plan = [
                {"content": COMMANDS[step], "priority": "medium", "status": state}
                for step, state in zip(steps, states, strict=False)
            ]
            await self._update("plan", entries=plan)
            if done < len(steps):
                results.append(await self._attempt(steps[done]))
        await self._say("".join(f"- {result}\n" for result in results) or "Nothing to do.")

    async def _attempt(self, step: str) -> str:
        self._call = ""
        try:
            result: str = await getattr(self, f"_{step}")()
        except RequestError as error:
            if self._call:
                await self._report("failed")
            return f"I could not {step}: {error}"
        return result

    async def _read(self) -> str:
        texts = (
            p for p in Path(self._session.cwd).iterdir() if p.suffix in (".md", ".txt", ".csv")
        )
        path = next(iter(self._files or sorted(p for p in texts if p.name != NOTES)), None)
        if path is None or not self._can.fs.read_text_file:
            return "I found no text file to read."
        await self._begin(f"Read {path.name}", "read", locations=[{"path": str(path)}])
        text = (await self._client.read_text_file(self._session.id, str(path))).content
        start = "".join(text.splitlines(keepends=True)[:10])
        await self._report("completed", content=[{"type": "content", "content": _text(start)}])
        lines = len(text.splitlines())
        return f"`{path.name}` has {_counted(lines, 'line')}."

    async def _run(self) -> str:
        if not self._can.terminal:
            return "This client offers no terminal."
        command = "python -c \"print('\\033[32m6 * 7 =\\033[0m', 6 * 7)\""
        id = self._session.id
        await self._begin("Multiply in a new process", "execute", rawInput={"command": command})
        if not await self._permitted():
            return "The command was rejected, so I did not run it."
        terminal = (await self._client.create_terminal(id, command)).terminal_id
        await self._report("in_progress", content=[{"type": "terminal", "terminalId": terminal}])
        try:
            ended = await self._client.wait_for_terminal_exit(id, terminal)
            output = (await self._client.terminal_output(id, terminal)).output
        finally:
            await self._client.release_terminal(id, terminal)
        await self._report("completed" if ended.exit_code == 0 else "failed")
        return (
            f"The command printed {''.join(output.split()[-1:])} and exited with {ended.exit_code}."
        )

    async def _with_a_frame(self, work: Callable[[Any, str, str], Awaitable[str]]) -> str:
        """Calls `work` with the notebook's tools, and the name and the shape of a DataFrame."""
        server = next((s for s in self._session.servers if s.name == "notebook"), None)
        if server is None:
            return "I was offered no kernel, so there is no DataFrame to profile."
        from mcp import ClientSession, StdioServerParameters, stdio_client

        env = {variable.name: variable.value for variable in server.env}
        relay = StdioServerParameters(command=server.command, args=server.args, env=env)
        async with stdio_client(relay) as streams, ClientSession(*streams) as tools:
            await tools.initialize()
            listing = (await self._use(tools, "list_variables"))[1]
            frames = dict(re.findall(r"(?m)^(\w+): \w+\.DataFrame, shape (.*)$", listing))
            named = [word for word in re.findall(r"\w+", self._prompt) if word in frames]
            if not (name := next(iter(named or frames), None)):
                return "There is no DataFrame in the kernel. Make one, and ask again."
            rows, columns = json.loads(frames[name].replace("(", "[").replace(")", "]"))
            shape = f"{_counted(rows, 'row')} and {_counted(columns, 'column')}"
            return await work(tools, name, shape)

    async def _use(self, tools: Any, name: str, **arguments: object) -> tuple[bool, str]:
        """Calls a tool of the notebook. Returns whether it worked, and what it said."""
        await self._begin(f"notebook_{name}", "other", rawInput=arguments)
        result = (await tools.call_tool(name, arguments)).model_dump(by_alias=True)
        await self._report("failed" if result["isError"] else "completed")
        return not result["isError"], result["content"][0].get("text", "")

    async def _profile(self) -> str:
        async def profile(tools: Any, name: str, shape: str) -> str:
            ran, said = await self._use(tools, "run_python", code=_PROFILE.format(name=name))
            if not ran:
                return f"I could not profile `{name}`: {said.splitlines()[-1]}"
            return f"`{name}` has {shape}. See `{name}_profile`."

        return await self._with_a_frame(profile)

    async def _cells(self) -> str:
        async def add_cells(tools: Any, name: str, shape: str) -> str:
            for cell in _CELLS:
                source = cell.format(name=name)
                ran, said = await self._use(tools, "insert_cell", source=source, run=True)
                if not ran:
                    return f"I could not finish the cells: {said.splitlines()[-1]}"
            return f"I cleaned, summarised and plotted `{name}`, which has {shape}."

        return await self._with_a_frame(add_cells)

    async def _edit(self) -> str:
        if not (self._can.fs.read_text_file and self._can.fs.write_text_file):
            return "This client offers no files."
        path = str(Path(self._session.cwd, NOTES))
        id = self._session.id
        try:
            old = (await self._client.read_text_file(id, path)).content
        except RequestError as error:
            if error.code != -32002:
                raise
            old = None
        new = (old or "# Notes\n\n") + f"- You asked: {' '.join(self._prompt.split())[:80]}\n"
        diff = {"type": "diff", "path": path, "oldText": old, "newText": new}
        await self._begin(f"Edit {NOTES}", "edit", content=[diff], locations=[{"path": path}])
        if not await self._permitted():
            return f"The edit was rejected, so I left `{NOTES}` alone."
        await self._client.write_text_file(id, path, new)
        await self._report("completed")
        return f"I added a line to `{NOTES}`. `%acp undo` takes it back."

    async def _count(self) -> str:
        for number in range(1, 61):
            await self._say(f"{number} ")
            await asyncio.sleep(0.25)
        await self._update("agent_message_chunk", content=_text("\n\n"))
        return "I counted to 60."
