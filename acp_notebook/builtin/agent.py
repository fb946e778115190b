"""The agent's side of the protocol: the handshake, sessions, the model option and cancelling."""

from __future__ import annotations

import asyncio
import gc
import os
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

from acp import RequestError
from acp.connection import Connection
from acp.stdio import stdio_streams

from acp_notebook.builtin.client import Client
from acp_notebook.builtin.mcp_servers import McpServer
from acp_notebook.builtin.models import check_key, find_model, retirement
from acp_notebook.builtin.rows import RowTerms
from acp_notebook.builtin.session import Session
from acp_notebook.builtin.store import PAGE, Store, Stored, default_path
from acp_notebook.builtin.turn import Turn
from acp_notebook.builtin_terms import KEY_VARIABLES, WARNING
from acp_notebook.shapes import Json, as_dict, as_dicts, as_text, dig
from acp_notebook.version import __version__

MESSAGE_BYTES = 64 * 2**20
_HELLO = {
    "protocolVersion": 1,
    "agentInfo": {"name": "acp-notebook-agent", "title": "Built-in agent", "version": __version__},
    "agentCapabilities": {
        "loadSession": True,
        "promptCapabilities": {"image": True, "embeddedContext": True},
        "mcpCapabilities": {"http": True, "sse": True},
        "sessionCapabilities": {
            name: {} for name in ("list", "resume", "fork", "close", "delete", "systemPrompt")
        },
    },
    "authMethods": [{"id": id, "name": name} for id, name in KEY_VARIABLES.items()],
    "_meta": {"steering": {"supported": True}},
}


def _system_prompt_in(params: Json) -> str | None:
    if (given := params.get("systemPrompt")) is None:
        return None
    blocks = as_dicts(dig(given, "content"))
    if dig(given, "mode") != "append" or any(block.get("type") != "text" for block in blocks):
        raise RequestError(-32602, 'A systemPrompt must have the mode "append", and only text')
    return "\n\n".join(as_text(block.get("text")) for block in blocks)


class BuiltinAgent:
    connection: Connection

    def __init__(self, model: str) -> None:
        self._first_model = model
        self._models = [model]
        """The models that have been named so far, which a client can offer as a list."""
        self._capabilities: Json = {}
        self._sessions: dict[str, Session] = {}
        self._running: dict[str, tuple[Turn, asyncio.Task[str]]] = {}
        self._methods: dict[str, Callable[[Json], Awaitable[Json]]] = {
            "initialize": self._initialize,
            "authenticate": self._authenticate,
            "session/new": self._new,
            "session/load": self._load,
            "session/resume": self._resume,
            "session/fork": self._fork,
            "session/list": self._list,
            "session/close": self._close,
            "session/delete": self._delete,
            "session/set_config_option": self._set_option,
            "session/prompt": self._prompt,
            "session/cancel": self._cancel,
            "_session/steering": self._steer,
        }

    @cached_property
    def _store(self) -> Store:
        return Store(default_path())

    async def handle(self, method: str, params: Any, is_notification: bool) -> Json:
        if method in self._methods:
            return await self._methods[method](as_dict(params))
        if is_notification:
            return {}
        raise RequestError.method_not_found(method)

    async def _initialize(self, params: Json) -> Json:
        self._capabilities = as_dict(params.get("clientCapabilities"))
        return _HELLO

    async def _authenticate(self, params: Json) -> Json:
        await check_key(as_text(params.get("methodId")))
        return {}

    def _session(self, params: Json) -> Session:
        if session := self._sessions.get(as_text(params.get("sessionId"))):
            return session
        raise RequestError(-32002, f"There is no open session {params.get('sessionId')}")

    def _stored(self, params: Json) -> Stored:
        id = as_text(params.get("sessionId"))
        if session := self._sessions.get(id):
            session.save(self._store)
            return session.stored
        if stored := self._store.find(id):
            return stored
        raise RequestError(-32002, f"There is no session {id}")

    def _options(self, session: Session) -> Json:
        current = session.stored.model
        names = [name for name in dict.fromkeys([current, *self._models]) if name] or [""]
        choices = [{"value": name, "name": name or "None"} for name in names]
        option: Json = {"id": "model", "name": "Model", "category": "model", "type": "select"}
        said, replacement = retirement(current)
        if said:
            advice = f'Choose another with "%acp config model {replacement or "NAME"}".'
            option |= {"description": said, "_meta": {WARNING: f"{said} {advice}"}}
        return {"configOptions": [option | {"currentValue": current, "options": choices}]}

    async def _open(self, stored: Stored, params: Json) -> Json:
        cwd = as_text(params.get("cwd"))
        if not os.path.isabs(cwd):
            raise RequestError(-32602, "cwd must be an absolute path")
        system_prompt = _system_prompt_in(params)
        if system_prompt is None and (
            source := self._sessions.get(as_text(params.get("sessionId")))
        ):
            system_prompt = source.system_prompt
        await self._close({"sessionId": stored.id})
        stored = replace(stored, cwd=cwd)
        servers = [McpServer(entry, stored.cwd) for entry in as_dicts(params.get("mcpServers"))]
        client = Client(self.connection, self._capabilities, stored.id)
        session = Session(stored, client, servers, system_prompt or "", RowTerms.read(params))
        self._sessions[stored.id] = session
        return self._options(session)

    async def _new(self, params: Json) -> Json:
        if self._first_model:
            find_model(self._first_model)
        stored = Stored(uuid.uuid4().hex, "", model=self._first_model)
        return {"sessionId": stored.id} | await self._open(stored, params)

    async def _resume(self, params: Json) -> Json:
        result = await self._open(self._stored(params), params)
        session = self._session(params)
        if session.stored.cost:  # Otherwise the client would charge it to the next turn.
            cost = {"amount": session.stored.cost, "currency": "USD"}
            await session.client.send(
                {"sessionUpdate": "usage_update", "used": 0, "size": 0, "cost": cost}
            )
        return result

    async def _load(self, params: Json) -> Json:
        result = await self._resume(params)
        session = self._session(params)
        for update in self._store.updates(session.stored.id):
            await session.client.send(update)
        return result

    async def _fork(self, params: Json) -> Json:
        source = self._stored(params)
        copy = replace(source, id=uuid.uuid4().hex, cost=0.0)
        result = await self._open(copy, params)
        self._store.fork(source.id, self._sessions[copy.id].stored)
        return {"sessionId": copy.id} | result

    async def _list(self, params: Json) -> Json:
        start = int(params.get("cursor") or 0)
        page = self._store.page(params.get("cwd"), start)
        sessions = [
            {"sessionId": each.id, "cwd": each.cwd, "title": each.title, "updatedAt": each.updated}
            for each in page
        ]
        more = {"nextCursor": str(start + PAGE)} if len(page) == PAGE else {}
        return {"sessions": sessions} | more

    async def _close(self, params: Json) -> Json:
        await self._cancel(params)
        if session := self._sessions.pop(as_text(params.get("sessionId")), None):
            await session.close()
        return {}

    async def _delete(self, params: Json) -> Json:
        await self._close(params)
        self._store.delete(as_text(params.get("sessionId")))
        return {}

    async def _set_option(self, params: Json) -> Json:
        session = self._session(params)
        if params.get("configId") != "model":
            raise RequestError(-32602, "The only option is model")
        name = as_text(params.get("value"))
        find_model(name)
        session.choose_model(name)
        if name not in self._models:
            self._models.append(name)
        return self._options(session)

    async def _prompt(self, params: Json) -> Json:
        session = self._session(params)
        id = session.stored.id
        if id in self._running:
            raise RequestError(-32600, "A turn is still running in this session")
        turn = Turn(session, self._store, as_dicts(params.get("prompt")))
        task = asyncio.create_task(turn.run())
        self._running[id] = turn, task
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
            del self._running[id]
        reason = "cancelled" if task.cancelled() else task.result()
        return {"stopReason": reason, "usage": turn.usage}

    async def _cancel(self, params: Json) -> Json:
        if running := self._running.get(as_text(params.get("sessionId"))):
            _, task = running
            task.cancel()
            await asyncio.wait([task])
        return {}

    async def _steer(self, params: Json) -> Json:
        turn, task = self._running.get(self._session(params).stored.id, (None, None))
        if turn is None or task is None or task.done():
            return {"outcome": "promptRequired"}
        turn.steering.append(as_dicts(params.get("prompt")))
        return {"outcome": "injected"}

    async def close(self) -> None:
        for id in list(self._sessions):
            await self._close({"sessionId": id})


async def serve(model: str) -> None:
    """Runs until stdin closes."""
    gc.freeze()  # The libraries' many objects would slow every collection.
    agent = BuiltinAgent(model)
    reader, writer = await stdio_streams(limit=MESSAGE_BYTES)
    agent.connection = Connection(agent.handle, writer, reader, listening=False)
    try:
        await agent.connection.main_loop()
    finally:
        await agent.close()
        await agent.connection.close()
