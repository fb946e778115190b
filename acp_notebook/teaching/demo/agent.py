"""The demo agent's side of the protocol: the handshake, sessions, options and cancelling."""

from __future__ import annotations

import asyncio
import os
from dataclasses import replace
from typing import Any

from acp import Agent, RequestError, schema

from .steps import COMMANDS, Session, Steps

PACES = {"natural": 0.02, "instant": 0.0, "slow": 0.2}


def _options(session: Session) -> list[Any]:
    def select(id: str, value: str, choices: dict[str, str], category: str | None) -> Any:
        options = [{"value": key, "name": name} for key, name in choices.items()]
        described = {"id": id, "name": id.title(), "category": category, "type": "select"}
        return described | {"currentValue": value, "options": options}

    modes = {"ask": "Ask before changes", "read-only": "Read only"}
    return [
        select("model", "none", {"none": "Scripted"}, "model"),
        select("mode", str(session.options["mode"]), modes, "mode"),
        select("pace", str(session.options["pace"]), {pace: pace for pace in PACES}, None),
        {
            "id": "thoughts",
            "name": "Show thoughts",
            "type": "boolean",
            "currentValue": session.options["thoughts"],
        },
    ]


class DemoAgent:
    """Its sessions last as long as its process."""

    def __init__(self) -> None:
        self._sessions: dict[str, Session] = {}
        self._turns: dict[str, asyncio.Task[None]] = {}
        self._count = 0
        self._capabilities: Any = None

    def on_connect(self, client: Any) -> None:
        self._client = client

    async def initialize(
        self, protocol_version: int, client_capabilities: Any = None, **_: Any
    ) -> schema.InitializeResponse:
        self._capabilities = client_capabilities or schema.ClientCapabilities()
        sessions: dict[str, Any] = {k: {} for k in ("list", "resume", "fork", "close")}
        if hasattr(Agent, "delete_session"):  # SDK 0.11, which Jupyter AI 3.2 needs, lacks it.
            sessions["delete"] = {}
        return schema.InitializeResponse.model_validate(
            {
                "protocolVersion": 1,
                "agentInfo": {"name": "acp-notebook-demo", "title": "Demo agent", "version": "1"},
                "agentCapabilities": {
                    "loadSession": True,
                    "promptCapabilities": {"embeddedContext": True, "image": True},
                    "sessionCapabilities": sessions,
                },
            }
        )

    def _find(self, session_id: str) -> Session:
        if session_id not in self._sessions:
            raise RequestError(-32002, f"There is no session {session_id}")
        return self._sessions[session_id]

    async def _add(self, session: Session) -> Session:
        if self._capabilities is None:
            raise RequestError(-32600, "initialize must come first")
        if not os.path.isabs(session.cwd):
            raise RequestError(-32602, "cwd must be an absolute path")
        self._count += 1
        session.id = f"demo-{self._count}"
        self._sessions[session.id] = session
        commands = [{"name": name, "description": text} for name, text in COMMANDS.items()]
        update = {"sessionUpdate": "available_commands_update", "availableCommands": commands}
        await self._client.session_update(session.id, update)
        return session

    async def new_session(self, cwd: str, mcp_servers: Any = None, **_: Any) -> Any:
        session = await self._add(Session(cwd, mcp_servers or []))
        return schema.NewSessionResponse(session_id=session.id, config_options=_options(session))

    async def fork_session(self, session_id: str, mcp_servers: Any = None, **_: Any) -> Any:
        parent = self._find(session_id)
        history, options = list(parent.history), dict(parent.options)
        copy = replace(parent, servers=mcp_servers or [], history=history, options=options)
        session = await self._add(copy)
        return schema.ForkSessionResponse(session_id=session.id, config_options=_options(session))

    async def resume_session(self, session_id: str, mcp_servers: Any = None, **_: Any) -> Any:
        session = self._find(session_id)
        session.servers = mcp_servers or []
        return schema.ResumeSessionResponse(config_options=_options(session))

    async def load_session(self, session_id: str, mcp_servers: Any = None, **_: Any) -> Any:
        resumed = await self.resume_session(session_id, mcp_servers)
        for update in self._find(session_id).history:
            await self._client.session_update(session_id, update)
        return schema.LoadSessionResponse(config_options=resumed.config_options)

    async def list_sessions(self, **_: Any) -> schema.ListSessionsResponse:
        sessions = [
            schema.SessionInfo(session_id=session.id, cwd=session.cwd, title=session.title or None)
            for session in self._sessions.values()
        ]
        return schema.ListSessionsResponse(sessions=sessions)

    async def close_session(self, session_id: str, **_: Any) -> schema.CloseSessionResponse:
        await self.cancel(self._find(session_id).id)
        return schema.CloseSessionResponse()

    async def delete_session(self, session_id: str, **_: Any) -> schema.DeleteSessionResponse:
        self._sessions.pop(session_id, None)
        return schema.DeleteSessionResponse()

    async def set_config_option(self, config_id: str, session_id: str, value: Any, **_: Any) -> Any:
        session = self._find(session_id)
        option: Any = next((o for o in _options(session) if o["id"] == config_id), {"options": []})
        if value not in [c["value"] for c in option.get("options", [{"value": bool(value)}])]:
            raise RequestError(-32602, f"{config_id} cannot be {value!r}")
        session.options[config_id] = value
        return schema.SetSessionConfigOptionResponse(config_options=_options(session))

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        session = self._find(session_id)
        steps = Steps(
            self._client, self._capabilities, session, PACES[str(session.options["pace"])]
        )
        turn = self._turns[session_id] = asyncio.create_task(steps.answer(prompt))
        try:
            await asyncio.wait([turn])
        finally:
            turn.cancel()
        if turn.cancelled():
            return schema.PromptResponse(stop_reason="cancelled")
        turn.result()
        return schema.PromptResponse(stop_reason="end_turn")

    async def cancel(self, session_id: str, **_: Any) -> None:
        if turn := self._turns.get(session_id):
            turn.cancel()
