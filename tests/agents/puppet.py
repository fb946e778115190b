"""An ACP agent that does what a test tells it to, however wrong that is.

A prompt that starts with "do" is Python, run here with this module's functions in scope. Any other
is echoed. Arguments are Python too, run at the start: they can change HELLO, NEW and `handlers`.
All that it receives is appended to the file named by PUPPET_LOG.
"""

import importlib.util
import itertools
import json
import os
import queue
import signal  # noqa: F401 - for the tests' scripts
import subprocess
import sys
import textwrap
import threading
import time  # noqa: F401 - for the tests' scripts
import traceback
import urllib.request

HELLO = {"protocolVersion": 1, "agentInfo": {"name": "Puppet", "version": "1"}}
CAN = HELLO["agentCapabilities"] = {"mcpCapabilities": {"http": True}}
NEW = {}
OPTIONS = [
    {"optionId": "yes", "name": "Allow once", "kind": "allow_once"},
    {"optionId": "always", "name": "Always", "kind": "allow_always"},
    {"optionId": "no", "name": "Reject", "kind": "reject_once"},
]
ids, numbers, lock = itertools.count(), itertools.count(1), threading.Lock()
waiting, sessions, here = {}, {}, threading.local()


class Fail(Exception):
    """Fail(code, message) answers the request with that error."""


def raw(text):
    with lock:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()


def send(**message):
    raw(json.dumps({"jsonrpc": "2.0", **message}) + "\n")


def record(entry):
    if path := os.environ.get("PUPPET_LOG"):
        with lock, open(path, "a") as log:
            log.write(json.dumps(entry) + "\n")


def update(kind, /, **fields):
    params = {"sessionId": here.session, "update": {"sessionUpdate": kind, **fields}}
    send(method="session/update", params=params)


def say(text, kind="agent_message_chunk", **fields):
    update(kind, content={"type": "text", "text": text}, **fields)


def tell(value):
    """Answers with JSON, for the test to read."""
    say(json.dumps(value))


def start(method, /, **params):
    """Sends a request. Call what it returns for the result, or the error."""
    id = next(ids)
    waiting[id] = (replies := queue.Queue()), method
    session = {"sessionId": here.session} if hasattr(here, "session") else {}
    send(id=id, method=method, params=session | params)

    def result():
        reply = replies.get()
        return reply.get("result", reply.get("error"))

    result.id = id
    return result


def call(method, /, **params):
    return start(method, **params)()


def start_asking(id="t1", options=OPTIONS, **fields):
    fields = {"toolCallId": id, "title": "Do it", "kind": "execute"} | fields
    reply = start("session/request_permission", toolCall=fields, options=options)
    return lambda: (outcome := reply()["outcome"]).get("optionId", outcome["outcome"])


def ask(id="t1", **fields):
    return start_asking(id, **fields)()


def run(command, **params):
    """Runs a terminal to its end."""
    made = call("terminal/create", command=command, **params)
    if "terminalId" not in made:
        return made
    call("terminal/wait_for_exit", **made)
    output = call("terminal/output", **made)
    call("terminal/release", **made)
    return output


def later(work):
    session = here.session

    def in_session():
        here.session = session
        work()

    threading.Thread(target=in_session, daemon=True).start()


def cancelled():
    sessions[here.session]["cancelled"].wait()
    here.stop = "cancelled"


IS_OLD_MCP = importlib.util.find_spec("mcp_types") is None
MCP_HELLO = b'{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"p","version":"1"}}}\n'


def open_mcp_session(url, headers):
    """Version 1 of the mcp library takes no stateless request."""
    headers = headers | {"MCP-Protocol-Version": "2025-11-25"}
    with urllib.request.urlopen(urllib.request.Request(url, MCP_HELLO, headers)) as response:
        response.read()
        return headers | {"Mcp-Session-Id": response.headers["Mcp-Session-Id"]}


def mcp(method, **params):
    """One stateless MCP request to the notebook's server, by whichever way it was offered."""
    server = sessions[here.session]["mcpServers"][-1]
    meta = {"protocolVersion": "2026-07-28", "clientCapabilities": {}}
    params["_meta"] = {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}
    params["_meta"]["progressToken"] = here.progress = 0
    if server.get("type") == "acp":
        inner = {"serverId": server["serverId"], "requestId": f"r{next(ids)}"}
        return call("mcp/message", method=method, params=params, **inner)["result"]
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}) + "\n"
    if server.get("type") == "http":
        headers = {header["name"]: header["value"] for header in server["headers"]} | {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": meta["protocolVersion"],
            "Mcp-Method": method,
            "Mcp-Name": params.get("name", ""),
        }
        if IS_OLD_MCP:
            headers = open_mcp_session(server["url"], headers)
        lines = urllib.request.urlopen(
            urllib.request.Request(server["url"], body.encode(), headers)
        )
    else:
        env = {variable["name"]: variable["value"] for variable in server["env"]}
        relay = subprocess.Popen([server["command"], *server["args"]], env=env, stdin=-1, stdout=-1)
        if IS_OLD_MCP:
            relay.stdin.write(MCP_HELLO)
            relay.stdin.flush()
            relay.stdout.readline()
        relay.stdin.write(body.encode())
        relay.stdin.flush()
        lines = relay.stdout
    for line in lines:
        if (line := line.removeprefix(b"data: ")).startswith(b"{"):
            if "id" in (message := json.loads(line)):
                return message.get("result", message)
            here.progress += 1


def tool(name, /, **arguments):
    """Announces and calls one of the notebook's tools."""
    id = f"tool-{next(ids)}"
    update("tool_call", toolCallId=id, title=f"notebook_{name}", rawInput=arguments)
    result = mcp("tools/call", name=name, arguments=arguments)
    status = "failed" if result.get("isError") else "completed"
    update("tool_call_update", toolCallId=id, status=status)
    return result


def python(code):
    return tool("run_python", code=code)["content"][0]["text"]


def open_session(params):
    id = params.get("sessionId") or f"s{next(numbers)}"
    sessions[id] = params | {"cancelled": threading.Event()}
    return {"sessionId": id, **NEW}


def prompt(params):
    text, here.stop = params["prompt"][0]["text"], "end_turn"
    if text.startswith(("do ", "do\n")):
        exec(textwrap.dedent(text[3:]), globals() | {"blocks": params["prompt"]})
    else:
        say(text)
    return {"stopReason": here.stop}


handlers = {
    "initialize": lambda params: HELLO,
    "session/new": open_session,
    "session/prompt": prompt,
    "session/cancel": lambda params: sessions[params["sessionId"]]["cancelled"].set(),
}


def serve(message):
    params = message.get("params") or {}
    if "sessionId" in params:
        here.session = params["sessionId"]
    try:
        if message["method"] not in handlers:
            raise Fail(-32601, "Method not found")
        reply = {"result": handlers[message["method"]](params) or {}}
    except Fail as error:
        reply = {"error": {"code": error.args[0], "message": error.args[1]}}
    except Exception:
        reply = {"error": {"code": -32603, "message": traceback.format_exc()[-500:]}}
    if "id" in message:
        send(id=message["id"], **reply)


def set_up(setups):
    for setup in setups:
        exec(textwrap.dedent(setup), globals())


def listen(lines):
    for line in lines:
        message = json.loads(line)
        if "method" in message:
            record(message)
            if message["method"] == "session/prompt":
                sessions[message["params"]["sessionId"]]["cancelled"].clear()
            threading.Thread(target=serve, args=[message], daemon=True).start()
        else:
            replies, method = waiting.pop(message["id"])
            record(message | {"answers": method})
            replies.put(message)


if __name__ == "__main__":
    set_up(sys.argv[1:])
    listen(sys.stdin.buffer)
