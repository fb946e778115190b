"""Makes up a turn that mixes cells and code. The puppet runs this file for the prompt `do play()`.

Each piece of code adds a token of its own to `sys.trace`, which no checkpoint sees. One that starts
with "v" also changes a variable. Each answer is numbered, and logged with the tokens that it ran.
"""

import contextlib
import json
import random
import re

TOKEN = re.compile(r"'([a-z]\d+)'")
TOLD = re.compile(
    r"--- Cell \(code, id ([\w-]+)(, edited[^)]*)?\)\n(.*?)(?=\n\n--- Cell|\n*</|\Z)", re.S
)


def code_for(token):
    number = token[1:]
    return f"sys.trace.append('{token}')" + (f"; n = 2 * n + {number}" if token[0] == "v" else "")


class Blocked(Exception):
    pass


class Improviser:
    def __init__(self, tool, seed, number):
        self.tool, self.number = tool, number
        self.random = random.Random(f"{seed} {number}")
        self.pieces, self.count = [], 0
        self.last_cell = None

    def new_code(self):
        self.count += 1
        return code_for(f"{self.random.choice('vh')}{self.number}{self.count:02}")

    def call(self, name, ran="", **arguments):
        """`ran` is the code that the call runs. Returns the id of the cell that it names."""
        text = self.tool(name, **arguments)["content"][0]["text"]
        if "Not run" in text:  # Another prompt is queued above the cell.
            raise Blocked
        assert not ran or "The code " in text, text
        if tokens := TOKEN.findall(ran):
            self.pieces.append(tokens)
        return (re.findall(r"the id ([\w-]+)", text) or [arguments.get("id")])[0]

    def deal_with(self, id, is_edited, source):
        """Does as an agent is told to with a cell from an earlier run of its prompt."""
        how = self.random.choice(["run", "insert", "code", *["edit", "delete"] * (not is_edited)])
        if how == "delete":
            return self.call("delete_cell", id=id)
        if how == "run":
            self.call("run_cell", source, id=id)
        elif how == "insert":
            self.call("insert_cell", source, source=source, run=True)
        elif how == "code":
            self.call("run_python", source, code=source)
        else:
            self.call("edit_cell", code := self.new_code(), id=id, source=code, run=True)
        self.last_cell = id

    def step(self):
        how = self.random.choice(["code"] * 4 + ["cell"] * 4 + ["look", "fail", "halt", "mend"])
        if how == "look":
            return self.call("run_python", code="print(type(n))")
        code = self.new_code()
        place = {"after": self.last_cell} if self.last_cell else {}
        if how == "cell":
            self.last_cell = self.call("insert_cell", code, source=code, run=True, **place)
        elif how == "mend":  # The cell fails, some code prepares for it, and then it works.
            id = self.call("insert_cell", source="missing", run=True, **place)
            self.call("run_python", code, code=code)
            self.last_cell = self.call("edit_cell", c := self.new_code(), id=id, source=c, run=True)
        else:
            ending = {"code": "", "fail": "\n1 / 0", "halt": "\nmissing\nsys.trace.clear()"}[how]
            self.call("run_python", code, code=code + ending)

    def play(self, blocks):
        told = "".join(block["text"] for block in blocks[1:] if "has run before" in block["text"])
        for id, is_edited, source in TOLD.findall(told):
            self.deal_with(id, is_edited, source)
        for _ in range(self.random.randint(1, 5)):
            self.step()


def play(tool, say, blocks, log):
    """`log` is a file whose first line is the seed. It gets a line for each answer."""
    with open(log) as file:
        seed, *answers = file.read().splitlines()
    improviser = Improviser(tool, seed, len(answers) + 1)
    with contextlib.suppress(Blocked):
        improviser.play(blocks)
    with open(log, "a") as file:
        print(json.dumps(improviser.pieces), file=file)
    say(f"This is answer {improviser.number}.")
