"""The twin of remote_server.js, on the official Python SDK: `PORT [CERTIFICATE KEY]`."""

import asyncio
import socket
import sys

import uvicorn
from acp import schema
from acp.http.asgi import create_asgi_app

from acp_notebook.wire.asgi import by_token


class Agent:
    def __init__(self, client):
        self.client = client

    async def initialize(self, **_):
        offers = {"sessionCapabilities": {"resume": {}}}
        return schema.InitializeResponse(protocol_version=1, agent_capabilities=offers)

    async def new_session(self, **_):
        return schema.NewSessionResponse(session_id="remote-1")

    async def resume_session(self, **_):
        return schema.ResumeSessionResponse()

    async def prompt(self, session_id, prompt, **_):
        async def say(text):
            chunk = {
                "sessionUpdate": "agent_message_chunk",
                "content": {"type": "text", "text": text},
            }
            await self.client.session_update(session_id, chunk)

        await say(prompt[0].text)
        if prompt[0].text == "hang":
            await asyncio.Event().wait()
        if prompt[0].text == "ask":
            options = [{"optionId": "yes", "name": "Yes", "kind": "allow_once"}]
            call = {"toolCallId": "t", "kind": "execute"}
            reply = await self.client.request_permission(session_id, call, options)
            await say(f" {reply.outcome.option_id}")
        return schema.PromptResponse(stop_reason="end_turn")


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
    print(listener.getsockname()[1], flush=True)
    tls = dict(zip(("ssl_certfile", "ssl_keyfile"), sys.argv[2:], strict=False))
    app = by_token({"right-token": create_asgi_app(Agent)})
    config = uvicorn.Config(
        app, lifespan="off", log_level="critical", ws="websockets-sansio", **tls
    )
    uvicorn.Server(config).run([listener])
