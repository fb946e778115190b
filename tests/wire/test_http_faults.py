"""A Streamable HTTP server that ends its streams and refuses messages."""

import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from acp_notebook import ConnectionLost, RpcError


class Handler(BaseHTTPRequestHandler):
    def answer(self, status, body=b"", kind="application/json"):
        self.send_response(status)
        self.send_header("Acp-Connection-Id", "c")
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = {"jsonrpc": "2.0", "id": message.get("id")}
        if message["method"] == "initialize":
            return self.answer(200, json.dumps(reply | {"result": {"protocolVersion": 1}}).encode())
        if message["method"] == "session/new":
            self.server.streams[None].put(reply | {"result": {"sessionId": "s"}})
        elif message["method"] == "session/prompt":
            block = message["params"]["prompt"][0]
            if block["text"].isdigit():
                return self.answer(int(block["text"]))
            update = {"sessionUpdate": "agent_message_chunk", "content": block}
            self.server.streams["s"].put(
                {"method": "session/update", "params": {"sessionId": "s", "update": update}}
            )
            self.server.streams["s"].put(reply | {"result": {"stopReason": "end_turn"}})
        self.answer(202)

    def do_GET(self):
        """Ends the stream after each event."""
        session = self.headers["Acp-Session-Id"]
        if session and self.server.conflicts:
            self.server.conflicts -= 1
            return self.answer(409)
        event = self.server.streams[session].get()
        self.answer(200, f"data: {json.dumps(event)}\n\n".encode(), "text/event-stream")

    def do_DELETE(self):
        self.answer(202)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.streams, server.conflicts = {None: queue.Queue(), "s": queue.Queue()}, 0
    server.url = f"http://127.0.0.1:{server.server_port}/acp"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()


def test_streams_are_opened_again_and_a_refusal_fails_only_its_prompt(server, connect):
    server.conflicts = 2
    agent = connect(server.url)
    assert agent.prompt("one").text == "one"
    for status in ("413", "409"):
        with pytest.raises(RpcError, match=f"HTTP {status}"):
            agent.prompt(status)
    assert agent.prompt("two").text == "two"


def test_a_stream_that_is_always_refused_is_an_error(server, connect):
    server.conflicts = 1000
    with pytest.raises(ConnectionLost, match="HTTP 409"):
        connect(server.url).prompt("one")
