"""The ACP client, as one session of the agent sees it."""

from __future__ import annotations

from typing import Any

from acp.connection import Connection

from acp_notebook.shapes import Json, as_dict, dig

_OPTIONS = [
    {"optionId": "allow", "name": "Allow once", "kind": "allow_once"},
    {"optionId": "reject", "name": "Reject", "kind": "reject_once"},
]


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


class Client:
    def __init__(self, connection: Connection, capabilities: Json, session_id: str) -> None:
        self._connection = connection
        self._capabilities = capabilities
        self._session_id = session_id
        self.shown: list[Json] = []
        """The updates that have yet to be stored for a later `session/load`."""

    def can(self, *capability: str) -> bool:
        return dig(self._capabilities, *capability) not in (None, False)

    async def request(self, method: str, **params: Any) -> Json:
        params["sessionId"] = self._session_id
        return as_dict(await self._connection.send_request(method, params))

    async def send(self, update: Json) -> None:
        """Sends an update, and keeps no record of it."""
        params = {"sessionId": self._session_id, "update": update}
        await self._connection.send_notification("session/update", params)

    async def update(self, kind: str, /, **fields: Any) -> None:
        update = {"sessionUpdate": kind, **fields}
        self._keep(update)
        await self.send(update)

    def _keep(self, update: Json) -> None:
        """Joins chunks, so that a key that was cut between two is still found and removed."""
        last = self.shown[-1] if self.shown else {}
        is_next = all(last.get(key) == update.get(key) for key in ("sessionUpdate", "messageId"))
        if is_next and update["sessionUpdate"].endswith("_chunk"):
            joined = self.shown.pop()["content"]["text"] + update["content"]["text"]
            update = update | {"content": text_block(joined)}
        self.shown.append(update)

    async def notice(self, title: str, severity: str = "warning", detail: str = "") -> None:
        if self.can("session", "notices"):
            notice = {"sessionUpdate": "notice", "severity": severity, "title": title}
            await self.send(notice | ({"description": detail} if detail else {}))
        else:
            block = text_block(f"\n\n_{f'{title} {detail}'.strip()}_\n\n")
            await self.send({"sessionUpdate": "agent_message_chunk", "content": block})

    async def permits(self, tool_call: Json) -> bool:
        method = "session/request_permission"
        reply = await self.request(method, toolCall=tool_call, options=_OPTIONS)
        return bool(dig(reply, "outcome", "optionId") == "allow")
