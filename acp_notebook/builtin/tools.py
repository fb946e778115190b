"""The agent's own tools. Each acts through the client, so that the client's policy holds."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
import os
import sys
from collections.abc import Awaitable, Callable, Container
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from acp import RequestError
from pydantic import create_model
from pydantic_ai.tools import ToolDefinition

from acp_notebook import searching
from acp_notebook.builtin.client import Client, text_block
from acp_notebook.builtin.content import Content
from acp_notebook.builtin.cutting import clip
from acp_notebook.shapes import Json, as_text, dig

RESULT_CHARACTERS = 30_000
COMMAND_SECONDS = 600
_SHELL = {
    "win32": "Windows' cmd.exe, on one line,",
    "darwin": "the POSIX sh of macOS, with BSD tools,",
}.get(sys.platform, "POSIX sh")


class ToolFailed(Exception):
    """Its message goes to the model, which can then try something else."""


@dataclass
class ToolUse:
    """One call of a tool, as the client is shown it."""

    client: Client
    cwd: str
    id: str
    fields: Json = field(default_factory=dict)

    def path(self, name: str) -> str:
        return os.path.normpath(os.path.join(self.cwd, os.path.expanduser(name)))

    async def announce(self, title: str, kind: str, **more: Any) -> None:
        self.fields = {"toolCallId": self.id, "title": title, "kind": kind, **more}
        await self.client.update("tool_call", status="pending", **self.fields)

    async def report(self, status: str, **more: Any) -> None:
        await self.client.update("tool_call_update", toolCallId=self.id, status=status, **more)

    async def ask(self, title: str, kind: str, **more: Any) -> None:
        await self.announce(title, kind, **more)
        if not await self.client.permits(self.fields):
            raise ToolFailed("This was not permitted. Do not try to get around that.")
        await self.report("in_progress")

    async def fail(self, name: str, reason: str) -> None:
        if not self.fields:
            await self.announce(name, "other")
        said = {"type": "content", "content": text_block(reason)}
        await self.report("failed", content=[*self.fields.get("content", []), said])


@dataclass
class Tool:
    definition: ToolDefinition
    run: Callable[[ToolUse, Json], Awaitable[list[Content]]]


async def read_file(use: ToolUse, path: str, line: int = 1, limit: int = 500) -> str:
    """Read lines of a text file."""
    path = use.path(path)
    await use.announce(f"Read {path}", "read", locations=[{"path": path}])
    reply = await use.client.request("fs/read_text_file", path=path, line=line, limit=limit + 1)
    lines = as_text(reply.get("content")).splitlines(keepends=True)
    more = f"[The file goes on at line {line + limit}.]" if len(lines) > limit else ""
    return "".join(lines[:limit]) + more


async def _text_of(use: ToolUse, path: str) -> str | None:
    try:
        return as_text((await use.client.request("fs/read_text_file", path=path)).get("content"))
    except RequestError as error:
        if error.code != -32002:
            raise
    return None


async def _write(use: ToolUse, path: str, old: str | None, new: str) -> str:
    diff = {"type": "diff", "path": path, "oldText": old, "newText": new}
    await use.ask(f"Edit {path}", "edit", content=[diff], locations=[{"path": path}])
    await use.client.request("fs/write_text_file", path=path, content=new)
    return "Written."


async def write_file(use: ToolUse, path: str, content: str) -> str:
    """Create a text file, or replace all of it."""
    path = use.path(path)
    return await _write(use, path, await _text_of(use, path), content)


async def edit_file(use: ToolUse, path: str, old: str, new: str) -> str:
    """Replace a text that occurs exactly once in a file."""
    path = use.path(path)
    text = await _text_of(use, path)
    if text is None:
        raise ToolFailed(f"{path} does not exist.")
    if not old or text.count(old) != 1:
        raise ToolFailed(f"The old text occurs {text.count(old)} times, and must occur once.")
    return await _write(use, path, text, text.replace(old, new))


async def run_command(use: ToolUse, command: str) -> str:
    """Run a command of {shell} in the working folder. It cannot see the kernel."""
    client = use.client
    await use.ask(command, "execute", rawInput={"command": command})
    program, *args = [command] if os.name == "nt" else ["sh", "-c", command]
    made = await client.request("terminal/create", command=program, args=args, cwd=use.cwd)
    terminal = {"terminalId": made.get("terminalId")}
    try:
        shown = {"toolCallId": use.id, "content": [{"type": "terminal", **terminal}]}
        await client.send({"sessionUpdate": "tool_call_update", **shown})
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(COMMAND_SECONDS):
                await client.request("terminal/wait_for_exit", **terminal)
        result = await client.request("terminal/output", **terminal)
    finally:
        await client.request("terminal/release", **terminal)
    output = as_text(result.get("output"))
    # A terminal is gone by the time the session is loaded, so its text is what is stored.
    stored = [{"type": "content", "content": text_block(clip(output, RESULT_CHARACTERS))}]
    client.shown.append({"sessionUpdate": "tool_call_update", **shown, "content": stored})
    start = "[The start is left out.]\n" if result.get("truncated") else ""
    if not result.get("exitStatus"):
        return f"{start}{output}\n[It was stopped after {COMMAND_SECONDS} s.]"
    ending = dig(result, "exitStatus", "signal") or dig(result, "exitStatus", "exitCode")
    return f"{start}{output}\n[It ended with {ending}.]"


async def _search(use: ToolUse, path: str, pattern: str | None, glob: str) -> str:
    path = use.path(path)
    title = f"List {path}" if pattern is None else f"Find {pattern} in {path}"
    if use.client.can("_meta", searching.METHOD):
        await use.announce(title, "search", locations=[{"path": path}])
        reply = await use.client.request(searching.METHOD, path=path, pattern=pattern, glob=glob)
        return as_text(reply.get("content"))
    # Another client cannot filter the results, so it is asked about the search as a whole.
    top, root = Path(path).resolve(), Path(use.cwd).resolve()
    if not top.is_relative_to(root):
        raise ToolFailed(f"{path} is outside the working folder.")
    await use.ask(title, "search", locations=[{"path": path}])
    return await asyncio.to_thread(searching.Search((root,)).run, top, pattern, glob)


async def search_files(use: ToolUse, pattern: str, path: str = ".", glob: str = "") -> str:
    """Find the lines that match a regular expression, in a file or under a folder.

    A glob such as *.py limits it to those files.
    """
    return await _search(use, path, pattern, glob)


async def list_files(use: ToolUse, path: str = ".", glob: str = "") -> str:
    """List the files under a folder, or only those that match a glob such as *.csv."""
    return await _search(use, path, None, glob)


def _tool(function: Callable[..., Awaitable[str]]) -> Tool:
    """Makes a tool whose JSON schema is the function's signature, described by its docstring."""
    signature = inspect.signature(function, eval_str=True)
    fields: Json = {
        each.name: (each.annotation, ... if each.default is each.empty else each.default)
        for each in list(signature.parameters.values())[1:]
    }
    arguments = create_model(function.__name__, **fields)
    schema = arguments.model_json_schema()
    for described in (schema, *schema["properties"].values()):
        del described["title"]

    async def run(use: ToolUse, given: Json) -> list[Content]:
        return [await function(use, **dict(arguments.model_validate(given)))]

    name = function.__name__
    text = (inspect.getdoc(function) or "").format(shell=_SHELL)
    described = ToolDefinition(name=name, description=text, parameters_json_schema=schema)
    return Tool(described, run)


_TOOLS = [
    (_tool(read_file), "read", ("fs", "readTextFile")),
    (_tool(write_file), "edit", ("fs", "writeTextFile")),
    (_tool(edit_file), "edit", ("fs", "writeTextFile")),
    (_tool(search_files), "search", ("fs", "readTextFile")),
    (_tool(list_files), "search", ("fs", "readTextFile")),
    (_tool(run_command), "execute", ("terminal",)),
]
"""Each with its kind, and the capability that it needs of the client."""


def tools_for(client: Client, kinds: Container[str] | None) -> list[Tool]:
    """Returns the tools of these kinds, or of all."""
    wanted = (each for each in _TOOLS if kinds is None or each[1] in kinds)
    return [tool for tool, _, capability in wanted if client.can(*capability)]
