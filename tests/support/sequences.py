"""Plays random work on a notebook, and checks what Run All, verify and the export then give.

The oracle reads only what a user can: the cells' sources, and the number of the answer that each
prompt shows. Each piece of code adds its own token to a trace, so one that is lost, doubled or out
of order changes the result. A difference from the turn has to be named by its token, and nothing
else may be named.
"""

import json
import random
import re
from itertools import pairwise

import nbformat

import acp_notebook
from tests.agents import improviser
from tests.agents.improviser import TOKEN, code_for
from tests.support.notebooks import CONNECT, run_script

CHANGED = re.compile(r"the cell with \"[^']*'(\w+)'.*?\" was (?:deleted|edited)")
REORDERED = "runs them in the other order"


def text_of(cell):
    parts = []
    for output in cell.get("outputs", []):
        parts += [output.get("text", ""), output.get("data", {}).get("text/plain", "")]
        parts += output.get("traceback", [])
    return "".join(parts)


def carried_in(cell):
    """Returns what a prompt shows of the code of its earlier answers, which still runs."""
    return text_of(cell).partition("A replay runs it first.")[2].partition("[Changes")[0]


def is_prompt(cell):
    return cell["source"].startswith("%%prompt")


def values_of(tokens):
    n = 0
    for token in tokens:
        n = 2 * n + int(token[1:]) if token[0] == "v" else n
    return [tokens, n]


class Sequence:
    """`open_page` takes the sources of a new notebook, and returns a `Page` or its like."""

    def __init__(self, open_page, folder, seed):
        self.random = random.Random(seed)
        self.log, self.result = folder / "answers.jsonl", folder / "result.json"
        self.log.write_text(f"{seed}\n")
        self.script = folder / "export.py"
        self.steps, self.numbers = [], iter(range(1, 100))
        self.in_cells = set()
        """The tokens that have ever been in a cell. No prompt may run them."""
        self.disturbed = set()
        """The answers that were there when the user moved, edited or deleted a cell."""
        self.partly_rewound = set()
        """The answers whose rewind said that it left something."""
        self.has_moved = False
        first = f"{CONNECT}\nimport json, sys\nsys.trace, n = [], 0"
        last = f"open({str(self.result)!r}, 'w').write(json.dumps([sys.trace, n]));"
        self.page = open_page([first, self.users_code(), self.prompt(), last])

    def users_code(self):
        return code_for(f"{self.random.choice('vh')}{next(self.numbers)}")

    def prompt(self):
        play = f"__import__('runpy').run_path({improviser.__file__!r})['play']"
        return f"%%prompt\ndo\n{play}(tool, say, blocks, {str(self.log)!r})\n# {next(self.numbers)}"

    # The oracle.

    @property
    def answers(self):
        """By its number, the pieces of code that each answer ran, each as a list of tokens."""
        return dict(enumerate(map(json.loads, self.log.read_text().splitlines()[1:]), 1))

    def shown(self, cell):
        """Returns the number of the answer that a prompt shows, and whether it is rewound."""
        (number,) = re.findall(r"This is answer (\d+)\.", text_of(cell)) or [0]
        assert number, text_of(cell)
        marks = (each.get("metadata", {}).get("acp_notebook", {}) for each in cell["outputs"])
        return int(number), any(mark.get("rewound") for mark in marks)

    def pieces(self, cell):
        number, is_rewound = self.shown(cell)
        taken_over = [[token] for token in dict.fromkeys(TOKEN.findall(carried_in(cell)))]
        return taken_over + ([] if is_rewound else self.answers[number])

    def expected(self, cells):
        tokens = []
        for cell in cells:
            if is_prompt(cell):
                ran = [token for piece in self.pieces(cell) for token in piece]
                tokens += [token for token in ran if token not in self.in_cells]
            else:
                tokens += TOKEN.findall(cell["source"])
        assert len(set(tokens)) == len(tokens), f"code is in the notebook twice: {tokens}"
        return tokens

    def differences(self, cell, tokens):
        """Returns the first token of each piece that is lost, and whether the order differs."""
        line = f" {' '.join(tokens)} "
        found = {piece[0]: line.find(f" {' '.join(piece)} ") for piece in self.pieces(cell)}
        places = [place for place in found.values() if place >= 0]
        lost = {token for token, place in found.items() if place < 0}
        is_reordered = places != sorted(places)
        if self.shown(cell)[0] not in self.disturbed:
            assert not lost, f"{lost} lost, though the user has changed no cell"
            assert self.has_moved or not is_reordered, f"{found}, though no cell was moved"
        return lost, is_reordered

    def check(self, who, cells, said_of):
        """Compares the values that a run has just written, and what it says, with the notebook."""
        values, tokens = self.take_result(), self.expected(cells)
        prompts = {number: cell for number, cell in enumerate(cells, 1) if is_prompt(cell)}
        # A rewind that left a variable has said so, and the code that set it may run.
        left = set()
        for number, cell in list(prompts.items()):
            answer, is_rewound = self.shown(cell)
            if is_rewound and answer in self.partly_rewound:
                left |= {token for piece in self.answers[answer] for token in piece} - {*tokens}
            if is_rewound:  # It keeps the marks that it had before.
                del prompts[number]
        assert len(set(values[0])) == len(values[0]), f"{who} gives {values}"
        if left & {*values[0]}:
            assert [token for token in values[0] if token not in left] == tokens
        else:
            assert values == values_of(tokens), f"{who} gives {values}, for {tokens}"
        for number, cell in prompts.items():
            said = said_of(number, cell)
            named = set(CHANGED.findall(said)), REORDERED in said
            assert named == self.differences(cell, tokens), f"{who}, cell {number}: {said}"

    def take_result(self):
        values = json.loads(self.result.read_text())
        self.result.unlink()
        return values

    def saved(self):
        path = self.page.save()
        cells = nbformat.read(path, 4).cells
        for cell in cells:
            self.in_cells.update([] if is_prompt(cell) else TOKEN.findall(cell.source))
        return path, cells

    @staticmethod
    def lines_on(number, lines):
        return "\n".join(line for line in lines if re.match(rf"Cell {number}\b", line))

    def check_export(self):
        path, cells = self.saved()
        left_out = acp_notebook.export(path, self.script).left_out
        run_script(self.script)
        self.check("the export", cells, lambda number, _: self.lines_on(number, left_out))

    def check_verify(self):
        path, cells = self.saved()
        found = acp_notebook.verify(path)
        assert found.ok, str(found)
        self.check("verify", cells, lambda number, _: self.lines_on(number, found.details))

    def check_run_all(self):
        """It asks nothing, and each prompt goes on showing the same answer."""
        before = [self.shown(cell) for cell in self.saved()[1] if is_prompt(cell)]
        count = len(self.answers)
        self.page.restart()
        self.page.run_all()
        cells = self.saved()[1]
        assert [self.shown(cell) for cell in cells if is_prompt(cell)] == before
        assert len(self.answers) == count
        self.check("Run All", cells, lambda _, cell: text_of(cell))

    # The moves. Each returns False if it cannot be made now.

    def choose(self, is_wanted):
        """Returns the id of a cell other than the first and the last, or None."""
        ids = [cell["id"] for cell in self.page.cells[1:-1] if is_wanted(cell)]
        return self.random.choice(ids) if ids else None

    def cell(self, id):
        return next(cell for cell in self.page.cells if cell["id"] == id)

    def a_place(self):
        return self.random.randint(1, len(self.page.cells) - 1)

    def asks_once(self, id, work):
        count = len(self.answers)
        work()
        assert self.shown(self.cell(id)) == (count + 1, False) and len(self.answers) == count + 1

    def ask(self):
        id = self.page.add(self.a_place(), self.prompt())
        self.asks_once(id, lambda: self.page.run(id))

    def write_a_cell(self):
        self.page.run(self.page.add(self.a_place(), self.users_code()))

    def run_again(self):
        """A prompt replays. Only one that was rewound may be asked again."""
        if not (id := self.choose(is_prompt)):
            return False
        before, count = self.shown(self.cell(id)), len(self.answers)
        self.page.run(id)
        assert before[1] or (self.shown(self.cell(id)), len(self.answers)) == (before, count)

    def ask_again(self):
        if not (id := self.choose(is_prompt)):
            return False
        self.asks_once(id, lambda: self.page.ask_again(id))

    def reword(self):
        if not (id := self.choose(is_prompt)):
            return False
        self.page.edit(id, self.prompt())
        self.asks_once(id, lambda: self.page.run(id))

    def reword_and_run_all(self):
        """The agent meets the cells of its earlier answer while they wait in the queue."""
        if not (id := self.choose(is_prompt)):
            return False
        self.page.edit(id, self.prompt())
        self.page.restart()
        self.asks_once(id, self.page.run_all)
        values, expected = self.take_result(), self.expected(self.saved()[1])
        # The agent may run a cell that was moved above its prompt, or past another one.
        may_differ = self.has_moved or "Not run" in text_of(self.cell(id))
        assert may_differ or values == values_of(expected), f"{values}, for {expected}"

    def click(self, action):
        ids = [id for each, id in self.page.buttons() if each == action]
        if not ids:
            return False
        id = self.random.choice(sorted(ids, key=[cell["id"] for cell in self.page.cells].index))
        number, _ = self.shown(self.cell(id))
        is_clean = self.page.click(action, id)
        assert self.shown(self.cell(id)) == (number, action == "rewind")
        # A cell that comes back may have lost the one that it was under.
        self.has_moved |= action == "redo" and any(s.startswith("merge") for s in self.steps)
        if not is_clean:
            self.partly_rewound.add(number)
        if action == "keep":
            self.saved()
            assert {token for piece in self.answers[number] for token in piece} <= self.in_cells

    def keep(self):
        return self.click("keep")

    def rewind(self):
        return self.click("rewind")

    def redo(self):
        return self.click("redo")

    def reload(self):
        self.page.reload()

    def move(self):
        if len(self.page.cells) < 4:
            return False
        self.has_moved = True
        self.disturbed.update(self.answers)
        self.page.move(self.choose(bool), self.random.randint(1, len(self.page.cells) - 2))

    def merge(self):
        cells = self.page.cells
        pairs = pairwise(cells[1:-1])
        ids = [upper["id"] for upper, lower in pairs if not (is_prompt(upper) or is_prompt(lower))]
        if not ids:
            return False
        self.page.merge(self.random.choice(ids))

    def delete(self):
        if not (id := self.choose(bool)):
            return False
        self.disturbed.update(self.answers)
        self.page.delete(id)

    def edit(self):
        if not (id := self.choose(lambda cell: not is_prompt(cell))):
            return False
        self.disturbed.update(self.answers)
        self.page.edit(id, self.users_code())

    MOVES = (
        *["rewind", "redo", "keep"] * 3,
        *["ask", "run_again", "ask_again", "reword", "reload", "merge"] * 2,
        *["write_a_cell", "move", "delete", "edit", "reword_and_run_all", "check_run_all"],
    )

    def outline(self):
        """Returns the notebook in one line: the tokens of each cell, or the answer that it shows."""
        pattern = r"This is (answer \d+)|(Rewound)"
        cells = (
            map("".join, re.findall(pattern, text_of(c)))
            if is_prompt(c)
            else TOKEN.findall(c["source"])
            for c in self.page.cells[1:-1]
        )
        return " | ".join(map(" ".join, cells))

    def do(self, name):
        try:
            if getattr(self, name)() is False:
                return
            self.check_export()
        except Exception as error:
            last = f"{name}: {self.outline()}"
            error.add_note("\n".join([*self.steps, last, f"The answers ran {self.answers}"]))
            raise
        self.steps.append(f"{name}: {self.outline()}")

    def begin(self):
        self.asks_once("c2", self.page.run_all)

    def play(self, length):
        """The export is checked after each move, and verify and Run All at the end."""
        self.do("begin")
        while len(self.steps) <= length:
            self.do(self.random.choice(self.MOVES))
        self.do("check_verify")
        self.do("check_run_all")
