"""A notebook page with the extension, simulated: a real kernel, and no browser.

It does what JupyterLab and labextension/src do with cells, outputs and the kernel's messages.
"""

import copy
import itertools
import os
import re
import uuid

import nbformat

from acp_notebook.messages.base import COMM, HELLO, PROTOCOL
from tests.support.kernel import Cell, Kernel, apply_ops

MARK = "acp_notebook"


class Refusal(Exception):
    pass


class _Kernel(Kernel):
    page = None

    def _handle(self, message):
        super()._handle(message)
        if self.page:
            self.page.receive(message)

    def _handle_comm(self, kind, content):
        if content["comm_id"] != COMM:
            super()._handle_comm(kind, content)


def _stamp(output):
    return output.get("metadata", {}).get(MARK, {})


class Page:
    def __init__(self, path):
        self.path, self.notebook = path, nbformat.read(path, 4)
        self.kernel, self.notifications, self._closed = None, [], []
        self._ids = (f"new{number}" for number in itertools.count())
        self.restart()

    # What a user does.

    @property
    def cells(self):
        return self.notebook.cells

    def restart(self):
        if self.kernel:
            self.close()
        self.kernel = _Kernel(
            self.path.parent, env=os.environ | {"JPY_SESSION_NAME": str(self.path)}
        )
        self.kernel.page = self
        self._status, self._board, self._canvases = None, None, {}
        self._connect()

    def reload(self):
        """Saves, and loads the page again. The kernel goes on."""
        self.notebook = nbformat.read(self.save(), 4)
        self._closed.append(self._client)
        self.kernel.client.session.session = uuid.uuid4().hex
        self._connect()

    def close(self):
        self.kernel.close()

    def save(self):
        nbformat.write(nbformat.from_dict(self.notebook), self.path)
        return self.path

    def run(self, *ids):
        """Sends all the requests at once, as Run All does, and waits for them."""
        requests = [self._execute(self.cell(id)) for id in ids]
        if any(request.status != "ok" for request in requests[::-1]):
            self.kernel.settle()
        self._catch_up()

    def run_all(self):
        self.run(*(cell["id"] for cell in self.cells if cell["cell_type"] == "code"))

    def ask_again(self, id):
        source = self.cell(id)["source"]
        self.edit(id, source.replace("%%prompt", "%%prompt --fresh"))
        self.run(id)
        self.edit(id, source)

    def buttons(self):
        """Returns the action and the cell of each button of a finished turn."""
        return list(self._buttons())

    def click(self, action, id):
        """Returns whether the notification says that all went well."""
        before = len(self.notifications)
        self._send("FooterClicked", button=self._buttons()[action, id], cell=id)
        self.kernel.until(lambda: len(self.notifications) > before)
        self._catch_up()
        return self.notifications[before][0] == "success"

    @property
    def sharing(self):
        return self._status["sharing"]

    @property
    def board(self):
        """The HTML of what outside agents did."""
        return "".join("".join(parts) for parts in (self._board or {}).values())

    def click_on_the_board(self, label):
        pattern = rf'data-act="(\w+)" data-id="(\w*)" data-value="(\w*)">{label}</button>'
        act, id, value = self.kernel.until(lambda: re.search(pattern, self.board)).groups()
        self._send("BoardEvent", message={"act": act, "id": id, "value": value})

    def ask(self, text, cell="", selection=""):
        """Starts an aside, and returns its id."""
        if "history" not in self._canvases:
            self.open_the_panel()
        id = uuid.uuid4().hex
        self._send("AsideAsked", id=id, text=text, cell=cell, selection=selection)
        self.kernel.until(lambda: self.turn(id) or self.entry(id))
        return id

    def open_the_panel(self):
        self._canvases.pop("history", None)
        self.tell("history", act="sync")
        self.kernel.until(lambda: "history" in self._canvases)

    def tell(self, turn, **message):
        self._send("CanvasEvent", turn=turn, message=message)

    def turn(self, id):
        return next((turn for turn in self._status["turns"] if turn["id"] == id), None)

    def question(self, id):
        return self.kernel.until(lambda: (self.turn(id) or {}).get("question"))

    def answer(self, id, position=0, **typed):
        question = self.question(id)["id"]
        self.tell(id, act="answer", id=question, value=str(position), values=typed)
        self.kernel.until(
            lambda: ((self.turn(id) or {}).get("question") or {}).get("id") != question
        )

    def canvas(self, id):
        return "".join("".join(parts) for parts in self._canvases.get(id, {}).values())

    def entry(self, id):
        """The HTML of an entry of the side panel, or ""."""
        found = re.search(rf'data-entry="{id}">.*?</section>', self.canvas("history"), re.S)
        return found[0] if found else ""

    def ended(self, id):
        return self.kernel.until(lambda: self.entry(id))

    def click_in_the_panel(self, id, action):
        """Returns the entry once it has been drawn again."""
        self.kernel.until(lambda: f'data-value="{action}"' in self.entry(id))
        shown = self._canvases["history"]
        (key,) = (key for key, parts in shown.items() if f'data-entry="{id}"' in "".join(parts))
        shown[key] = []
        self.tell("history", act="entry", id=id, value=action)
        self.ended(id)
        self._catch_up()
        return self.entry(id)

    def complete(self, text):
        self._completions = None
        self._send("MentionTyped", text=text)
        return self.kernel.until(lambda: self._completions)[0]

    def start(self, id):
        """Runs a cell, and does not wait for it."""
        return self._execute(self.cell(id))

    def keep_note(self, id):
        codes = re.findall(r"^(`{3,})python\n(.*?)\n\1$", self.cell(id)["source"], re.M | re.S)
        cells = {self.add(self.index(id), code): code for _, code in codes}
        self.delete(id)
        self._send("NoteKept", id=id, cells=cells)

    def add(self, index, source):
        return self._insert(index, {"cell_type": "code", "source": source})["id"]

    def edit(self, id, source):
        self.cell(id)["source"] = source

    def delete(self, id):
        del self.cells[self.index(id)]

    def move(self, id, index):
        self.cells.insert(index, self.cells.pop(self.index(id)))

    def merge(self, id):
        """Merges the cell with the one under it. The result is a new cell with its metadata."""
        index = self.index(id)
        upper, lower = self.cells.pop(index), self.cells.pop(index)
        source = f"{upper['source']}\n\n{lower['source']}"
        self._insert(index, {"cell_type": "code", "source": source, "metadata": upper["metadata"]})

    def index(self, id):
        if id not in (ids := [cell["id"] for cell in self.cells]):
            raise Refusal("The cell is no longer in the notebook.")
        return ids.index(id)

    def cell(self, id):
        return self.cells[self.index(id)]

    # What JupyterLab does.

    def _connect(self):
        self._requests, self._displays = {}, {}
        if self._status:  # A kernel that has connected no agent does not listen yet.
            self._send("Hello")
            self._report_turns()
            self._catch_up()

    def _catch_up(self):
        """Waits for all that the kernel has begun to send. It answers a hello after that."""
        for _ in range(2 if self._status else 0):
            self._status = None
            self._send("Hello")
            self.kernel.until(lambda: self._status)

    @property
    def _client(self):
        return self.kernel.client.session.session

    def _has(self, id):
        return any(cell["id"] == id for cell in self.cells)

    def _insert(self, index, given):
        cell = {"id": f"{next(self._ids)}-{uuid.uuid4().hex[:4]}", "metadata": {}}
        if given["cell_type"] == "code":
            cell |= {"outputs": [], "execution_count": None}
        self.cells.insert(index, nbformat.from_dict(cell | given))
        return self.cells[index]

    def _execute(self, cell):
        client = self.kernel.client
        content = {"code": cell["source"], "silent": False, "allow_stdin": True}
        metadata = {**cell["metadata"], "cellId": cell["id"], HELLO: self._envelope("Hello")}
        message = client.session.msg("execute_request", content, metadata=metadata)
        cell.update(outputs=[], execution_count=None)
        self._requests[message["msg_id"]] = cell
        self.kernel.cells[message["msg_id"]] = request = Cell(self.kernel, message["msg_id"])
        client.shell_channel.send(message)
        return request

    def _queued(self, id):
        requests = (request for request, cell in self._requests.items() if cell["id"] == id)
        return [request for request in requests if not self.kernel.cells[request].reply]

    def receive(self, message):
        kind, content = message["msg_type"], message["content"]
        cell = self._requests.get(message["parent_header"].get("msg_id"))
        display = content.get("transient", {}).get("display_id")
        if kind == "comm_msg" and content["comm_id"] == COMM:
            self._serve(**content["data"])
        elif kind == "update_display_data":
            for output in self._displays.get(display, []):
                output.update(data=content["data"], metadata=content["metadata"])
        elif cell is None:
            pass
        elif kind == "clear_output":
            cell["outputs"] = []
        elif kind == "execute_reply":
            cell["execution_count"] = content.get("execution_count")
        elif kind in ("display_data", "stream", "execute_result", "error"):
            cell["outputs"].append(nbformat.v4.output_from_msg(message))
            self._displays.setdefault(display, []).append(cell["outputs"][-1])

    # What the extension does.

    def _envelope(self, op, **args):
        root = str(self.path.parent)
        sender = {"client": self._client, "path": self.path.name, "session": "one", "root": root}
        return {
            "protocol": PROTOCOL,
            "op": op,
            "args": args,
            "from": sender | {"closed": self._closed},
        }

    def _send(self, op, **args):
        self.kernel.send(COMM, **self._envelope(op, **args))

    def _serve(self, protocol, op, args, to, id):
        if to not in (None, self._client):
            return
        try:
            handler = getattr(self, "_on" + re.sub("[A-Z]", lambda m: f"_{m[0].lower()}", op))
            reply = {"result": copy.deepcopy(handler(**args)), "error": None}
        except Refusal as refusal:
            reply = {"result": None, "error": str(refusal)}
        if id:
            self._send("Replied", id=id, **reply)

    def _turns(self):
        """Yields each finished turn's output, with its cell."""
        for cell in self.cells:
            yield from ((cell, each) for each in cell.get("outputs", []) if "id" in _stamp(each))

    def _report_turns(self):
        revisions = {_stamp(each)["id"]: _stamp(each)["revision"] for _, each in self._turns()}
        if revisions:
            self._send("TurnsShown", revisions=revisions)

    def _buttons(self):
        cells = {_stamp(output)["id"]: cell["id"] for cell, output in self._turns()}
        footers = (each for each in self._status["footers"] if each["turn"] in cells)
        return {(each["action"], cells[each["turn"]]): each for each in footers}

    def _unchanged(self, id, source):
        if self.cell(id)["source"] != source:
            raise Refusal("The cell has changed since.")
        return self.cell(id)

    def _on_status(self, **status):
        if self._client not in status["known"]:
            self._send("Hello")
        if status["sharing"] and status["sharing"]["entry"] and self._board is None:
            self._board = {}
            self._send("BoardEvent", message={"act": "sync"})
        self._status = status

    def _on_patch_board(self, patch):
        apply_ops(self._board, patch["ops"])

    def _on_patch_turn(self, turn, patch):
        apply_ops(self._canvases.setdefault(turn, {}), patch["ops"])

    def _on_show_cell(self, id):
        pass

    def _on_show_completions(self, text, fragment, options):
        self._completions = [options]

    def _on_keep_note(self, id):
        self.keep_note(id)

    def _on_list_documents(self):
        return []

    def _on_ping(self):
        pass

    def _on_notify(self, message, level):
        self.notifications.append((level, message))

    def _on_redraw_turn(self, turn, revision, output):
        for _, shown in self._turns():
            if _stamp(shown)["id"] == turn and _stamp(shown)["revision"] < revision:
                shown.update(output)

    def _on_read_cells(self, outputs_of, images):
        cells = [
            {key: cell.get(key) for key in ("id", "cell_type", "source", "execution_count")}
            | {"mark": cell["metadata"].get(MARK)}
            | {"outputs": cell.get("outputs", []) if cell["id"] in (outputs_of or ()) else []}
            | {"is_running": bool(self._queued(cell["id"]))}
            for cell in self.cells
        ]
        return {"path": self.path.name, "cells": cells}

    def _on_read_notebook(self, offset):
        text = nbformat.writes(nbformat.from_dict(self.notebook), ensure_ascii=True)
        return {"text": text, "next": len(text), "size": len(text), "path": self.path.name}

    def _on_insert_cell(self, cell, after, mark):
        anchor = next((id for id in after if not id or self._has(id)), None)
        if anchor is None:
            raise Refusal("The cell to go under is no longer there.")
        if self._has(cell.get("id")):
            raise Refusal("The cell is in the notebook already.")
        made = self._insert(self.index(anchor) + 1 if anchor else 0, cell)
        if mark:
            made["metadata"][MARK] = mark
            if self._has(mark["prompt"]):
                metadata = self.cell(mark["prompt"])["metadata"]
                metadata[MARK] = {"version": 1, **metadata.get(MARK, {}), "has_cells": True}
        return made["id"]

    def _on_edit_cell(self, id, old, source, mark):
        cell = self._unchanged(id, old)
        earlier = cell["metadata"].get(MARK)
        cell["source"] = source
        if mark:
            cell["metadata"][MARK] = mark
        return {"replaced_mark": mark and earlier, "queued": self._queued(id)}

    def _on_delete_cell(self, id, old):
        cell = self._unchanged(id, old)
        above = [each["id"] for each in self.cells[: self.index(id)]]
        self.delete(id)
        return {"cell": cell, "after": [*reversed(above), ""], "queued": self._queued(id)}

    def _on_read_queue(self, prompt, id):
        end = self.index(id)
        start = self.index(prompt) + 1 if self._has(prompt) else end
        above = [
            {"id": cell["id"], "number": number, "source": cell["source"], "is_edited": False}
            for number, cell in enumerate(self.cells[start:end], start + 1)
            if self._is_waiting(cell)
        ]
        return {"above": above, "is_queued": self._is_waiting(self.cell(id))}

    def _is_waiting(self, cell):
        return bool(self._queued(cell["id"]) and cell["source"]) and not cell["execution_count"]

    def _on_start_run(self, id, source, prompt):
        cell = self._unchanged(id, source)
        earlier = {"outputs": cell["outputs"], "count": cell["execution_count"]}
        cell.update(outputs=[], execution_count=None)
        is_above = self._has(prompt) and self.index(id) < self.index(prompt)
        return {"earlier": earlier, "is_above_prompt": is_above, "queued": self._queued(id)}

    def _on_clear_outputs(self, id):
        self.cell(id)["outputs"] = []

    def _on_add_output(self, id, output, display_id):
        self.cell(id)["outputs"].append(nbformat.from_dict(output))

    def _on_end_run(self, id, count):
        self.cell(id)["execution_count"] = count

    def _on_restore_outputs(self, id, earlier, count, force, dry_run):
        cell = self.cell(id)
        if cell["execution_count"] != count and not force:
            raise Refusal("The cell has run since.")
        replaced = {"outputs": cell["outputs"], "count": cell["execution_count"]}
        if not dry_run:
            cell.update(outputs=earlier["outputs"], execution_count=earlier["count"])
        return replaced
