"""An agent outside the notebook: a small MCP client of `acp-notebook mcp`, and the shell command."""

import itertools
import json
import os
import subprocess
import threading

from acp_notebook.bridge import setting_up
from tests.support import WINDOWS, until

COMMAND = setting_up.command()
FEWEST_VARIABLES = ("USERPROFILE", "SYSTEMROOT") if WINDOWS else ("HOME",)


class Reply:
    def __init__(self, result):
        self.text, self.failed = result["content"][0]["text"], result["isError"]
        self.images = result["content"][1:]


class Outsider:
    """`wait` is called with a condition. Give it the `until` of a kernel whose page must answer."""

    def __init__(self, name="tester", *flags, wait=until, cwd=None, command=None):
        self.wait, self.replies, self.progress = wait, {}, []
        self._ids = itertools.count(1)
        self.process = subprocess.Popen(
            [*(command or [*COMMAND, "mcp"]), *flags],
            cwd=cwd,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={name: os.environ[name] for name in FEWEST_VARIABLES},
        )
        threading.Thread(target=self._read, daemon=True).start()
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
        self.hello = self.request("initialize", **hello, clientInfo={"name": name, "version": "1"})
        self.send(method="notifications/initialized")

    def _read(self):
        with self.process.stdout:
            for message in map(json.loads, self.process.stdout):
                if "id" in message:
                    self.replies[message["id"]] = message
                else:
                    self.progress.append(message["params"].get("message"))

    def send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def request(self, method, **params):
        self.send(id=(id := next(self._ids)), method=method, params=params)
        return self.wait(lambda: self.replies.get(id))

    def start(self, tool, **arguments):
        id = next(self._ids)
        params = {"name": tool, "arguments": arguments, "_meta": {"progressToken": id}}
        self.send(id=id, method="tools/call", params=params)
        return id

    def result(self, id):
        return Reply(self.wait(lambda: self.replies.get(id))["result"])

    def call(self, tool, **arguments):
        reply = self.result(self.start(tool, **arguments))
        assert not reply.failed, reply.text
        return reply.text

    def fail(self, tool, **arguments):
        reply = self.result(self.start(tool, **arguments))
        assert reply.failed, reply.text
        return reply.text

    def python(self, code, **arguments):
        return self.call("run_python", code=code, **arguments)

    def until_told(self, words):
        self.wait(lambda: any(words in each for each in self.progress))

    def cancel(self, id, reason="The user pressed Escape."):
        self.send(method="notifications/cancelled", params={"requestId": id, "reason": reason})

    def close(self):
        self.process.stdin.close()
        return self.process.wait(30)


def in_a_shell(*words, **options):
    return subprocess.run([*COMMAND, *words], capture_output=True, timeout=150, **options)
