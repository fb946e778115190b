"""A real kernel with a small stand-in for a notebook front end."""

import html
import json
import os
import re
import shlex
import time

import psutil
from jupyter_client.manager import KernelManager

from tests.support import OLD_IPYKERNEL, PUPPET, WINDOWS


def kernel_env(ipykernel):
    assert ipykernel != 6 or OLD_IPYKERNEL.is_dir(), 'run "make tools" first'
    return {"PYTHONPATH": str(OLD_IPYKERNEL)} if ipykernel == 6 else {}


class Cell:
    def __init__(self, kernel, id):
        self.kernel, self.id = kernel, id
        self.outputs, self.kinds, self.idle, self.reply = [], [], False, None

    def wait(self):
        self.kernel.until(lambda: self.idle and self.reply)
        return self

    @property
    def status(self):
        return self.wait().reply["status"]

    @property
    def error(self):
        assert self.status == "error", self.text
        return re.sub(r"\x1b\[\d+m", "", "\n".join(self.reply["traceback"]))

    def shown(self, mime):
        return "".join(output.get("data", {}).get(mime, "") for output in self.outputs)

    @property
    def html(self):
        return self.shown("text/html")

    @property
    def text(self):
        texts = (o.get("text") or o.get("data", {}).get("text/plain", "") for o in self.outputs)
        return "".join(texts)


class Kernel:
    """`widgets=False` behaves like a console, and `stdin=False` like nbclient."""

    def __init__(self, cwd, ipykernel=7, *, widgets=True, stdin=True, env=None, name="python3"):
        self.widgets, self.stdin = widgets, stdin
        sockets = {"transport": "ipc", "ip": f"/tmp/acp-{os.urandom(6).hex()}"}
        self.manager = KernelManager(kernel_name=name, **({} if WINDOWS else sockets))
        self.manager.start_kernel(
            cwd=str(cwd), env={**(env or os.environ), **kernel_env(ipykernel)}
        )
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(60)
        self.process = psutil.Process(self._pid())
        # Signals go straight to a forked kernel, so that no later request can overtake one.
        self.manager.provisioner.pgid = self.process.pid
        self.cells, self.comms, self.views, self.prompts = {}, set(), {}, []
        self.live_bytes = 0
        start = time.perf_counter()
        self.run("%load_ext acp_notebook" if name == "python3" else "%%py\npass")
        self.load_seconds = time.perf_counter() - start

    def _pid(self):
        if self.manager.kernel_name != "python3":
            return self.manager.provisioner.pid
        asked = {"pid": "__import__('os').getpid()"}
        reply = self.client.execute("", silent=True, user_expressions=asked, reply=True, timeout=60)
        return int(reply["content"]["user_expressions"]["pid"]["data"]["text/plain"])

    def close(self):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)

    def metadata(self, cell_id):
        return {"cellId": cell_id}

    def start(self, code, cell_id=None):
        content = {"code": code, "silent": False, "allow_stdin": self.stdin, "stop_on_error": True}
        metadata = self.metadata(cell_id or f"cell-{len(self.cells)}") if self.widgets else {}
        message = self.client.session.msg("execute_request", content, metadata=metadata)
        self.client.shell_channel.send(message)
        self.cells[message["msg_id"]] = cell = Cell(self, message["msg_id"])
        return cell

    def run(self, code):
        cell = self.start(code)
        assert cell.status == "ok", cell.error
        return cell

    def fail(self, code):
        error = self.start(code).error
        self.settle()
        return error

    def settle(self):
        """For a moment after an error the kernel discards requests, as if they were Run All's."""
        while self.start("# Nothing.").status != "ok":
            pass

    def value(self, expression):
        return json.loads(self.run(f"print(__import__('json').dumps({expression}))").text)

    def connect(self, flags="", setup=()):
        on_one_line = [
            f"exec(bytes.fromhex('{s.encode().hex()}'))" if "\n" in s else s for s in setup
        ]
        words = shlex.join([*PUPPET, *on_one_line]).replace("{", "{{").replace("}", "}}")
        return self.run(f"%acp connect {words} {flags}")

    def wait_for_cancels(self, seconds):
        """Sets how long the current agent has to confirm a cancel."""
        agent = "get_ipython().meta['acp_notebook'].current"
        self.run(f"{agent}.engine.connector.cancel_seconds = {seconds}")

    def do(self, script, flags=""):
        """Has the puppet run `script`, and returns what it told."""
        self.run(f"%%prompt -o _told {flags}\ndo\n{script}")
        return json.loads(self.value("_told.text"))

    def complete(self, code):
        reply = self.client.complete(code, reply=True, timeout=30)["content"]
        return [code[: reply["cursor_start"]] + match for match in reply["matches"]]

    def send(self, comm, **content):
        data = {"comm_id": comm, "data": {"method": "custom", "content": content}}
        self.client.shell_channel.send(self.client.session.msg("comm_msg", data))

    @property
    def live(self):
        return "".join("".join(parts) for view in self.views.values() for parts in view.values())

    def buttons(self, label):
        pattern = r'data-act="(\w+)" data-id="(\w*)" data-value="(\w*)">([^<]*)</button>'
        return [
            {"comm": comm, "act": act, "id": id, "value": value}
            for comm, view in self.views.items()
            for parts in view.values()
            for act, id, value, name in re.findall(pattern, "".join(parts))
            if html.unescape(name) == label
        ]

    def click(self, label, **more):
        button = self.until(lambda: self.buttons(label))[0]
        self.send(**button, **more)
        if button["act"] == "answer":
            self.until(lambda: button not in self.buttons(label))
        return button

    def type(self, text):
        prompt = self.until(lambda: self.prompts).pop()
        self.client.input(text)
        return prompt

    def until(self, condition, seconds=60):
        import zmq

        channels = self.client.iopub_channel, self.client.shell_channel, self.client.stdin_channel
        # In jupyter_client 7, even the blocking client has asynchronous sockets.
        sockets = [zmq.Socket.shadow(channel.socket.underlying) for channel in channels]
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, (
                f"waited in vain: {self.live} {[*self.cells.values()][-1].outputs}"
            )
            ready = zmq.select(sockets, [], [], 0.02)[0]
            for socket in sockets:
                if socket in ready and (message := self.client.session.recv(socket)[1]):
                    self._handle(message)
        return value

    def _handle(self, message):
        kind, content = message["msg_type"], message["content"]
        cell = self.cells.get(message["parent_header"].get("msg_id"), Cell(self, ""))
        if kind.startswith("comm_"):
            return self._handle_comm(kind, content)
        cell.kinds.append(kind)
        if kind == "execute_reply":
            cell.reply = content
        elif kind == "status":
            cell.idle = content["execution_state"] == "idle"
        elif kind == "input_request":
            self.prompts.append(content)
        elif kind == "clear_output" and self.widgets:
            cell.outputs.clear()
        elif kind in ("display_data", "stream", "execute_result"):
            cell.outputs.append(content)
        elif kind == "update_display_data" and self.widgets:
            for output in (output for each in self.cells.values() for output in each.outputs):
                if output.get("transient") == content["transient"]:
                    output.update(data=content["data"], metadata=content["metadata"])

    def _handle_comm(self, kind, content):
        comm = content["comm_id"]
        if kind == "comm_open":
            self.comms.add(comm)
            if self.widgets and "_esm" in content["data"].get("state", {}):
                self.views[comm] = {}
                self.send(comm, act="sync")
        elif kind == "comm_close":
            self.comms.discard(comm)
            self.views.pop(comm, None)
        elif comm in self.views and content["data"].get("method") == "custom":
            self.live_bytes += len(json.dumps(content))
            apply_ops(self.views[comm], content["data"]["content"]["ops"])


def apply_ops(view, ops):
    """Keeps each entry as its frame, its finished blocks and its open tail."""
    for op, *args in ops:
        if op == "reset":
            view.clear()
        elif op in ("head", "foot"):
            view[op] = args
        elif op == "set":
            view[args[0]] = Parts([args[1], "", ""])
        elif op == "text":
            parts = view[args[0]]
            _, same, added, done, base = args
            whole = parts.base.encode("utf-16-le")[: 2 * same] + added.encode("utf-16-le")
            parts[1] += whole[: 2 * done].decode("utf-16-le")
            parts[2] = whole[2 * done :].decode("utf-16-le")
            parts.base = whole[2 * done : 2 * (done + base)].decode("utf-16-le")
        else:
            escaped = html.escape(args[1]).replace("&#x27;", "'")
            view[args[0]][2] += escaped
            view[args[0]].base += escaped


class Parts(list):
    base = ""
