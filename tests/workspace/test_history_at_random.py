"""Two sessions and the user change the same files, with undos, rewinds and redos in between."""

import random
from contextlib import suppress
from itertools import count

import pytest

import acp_notebook
from acp_notebook.change_history.history import History
from tests.workspace.test_undo import SETUP

pytestmark = pytest.mark.usefixtures("in_process")


class Story:
    """Each version of a file has a text of its own, so the text tells who wrote it."""

    def __init__(self, seed, sessions, work, trash):
        self.random = random.Random(seed)
        self.sessions = sessions
        self.work = work
        self.trash = trash
        self.texts = (f"story {seed}, version {number}" for number in count())
        self.users = {}
        """What the user wrote, where no turn and no --force has replaced it since."""

    def files(self):
        return {path.name: path.read_text() for path in self.work.iterdir()}

    def anyone(self):
        return self.random.choice([acp_notebook, *self.sessions])

    def turn(self):
        steps = ["pass"]
        for name in self.random.sample("abc", self.random.randint(0, 2)):
            text = next(self.texts)
            ways = [f"write('{name}', '{text}')", f"by_itself('echo {text} > {name}')"]
            steps.append(self.random.choice([*ways, f"by_itself('rm -f {name}')"]))
            self.users.pop(name, None)
        self.random.choice(self.sessions).prompt(f"do {'; '.join(steps)}")

    def edit(self):
        name = self.random.choice("abc")
        self.users[name] = next(self.texts)
        (self.work / name).write_text(self.users[name])

    def take_back(self, work, *, force=False):
        """Nothing is destroyed, the report names what changed, and only --force overrules."""
        before = self.files()
        report = work()
        after = self.files()
        trashed = {path.read_text() for path in self.trash.glob("[abc]*") if path.is_file()}
        assert set(before.values()) <= {*after.values(), *trashed}
        changed = {name for name in "abc" if before.get(name) != after.get(name)}
        assert changed <= {*report.put_back, *report.removed}
        if force:
            self.users = dict(self.users.items() & after.items())
        assert self.users.items() <= after.items()
        return report

    def undo(self):
        who, before = self.anyone(), self.files()
        if self.take_back(who.undo).restored and self.random.random() < 0.5:
            assert self.take_back(who.redo).refused == [] and self.files() == before

    def redo(self):
        self.take_back(self.anyone().redo)

    def rewind(self, *, force=False):
        who, before = self.anyone(), self.files()
        options = {"turns": self.random.randint(1, 3), "force": force}
        if who is acp_notebook and self.random.random() < 0.5:
            options = {"to": self.random.randint(1, len(who.history())), "force": force}
        with suppress(acp_notebook.UsageError):  # There are not that many turns.
            rewound = [turn.changes.rewound for turn in acp_notebook.history()]
            foreseen = who.rewind(**options, dry_run=True)
            assert self.files() == before
            assert [turn.changes.rewound for turn in acp_notebook.history()] == rewound
            report = self.take_back(lambda: who.rewind(**options), force=force)
            assert report == foreseen
            if not force and self.random.random() < 0.5:
                assert self.take_back(who.redo).refused == [] and self.files() == before
                assert [turn.changes.rewound for turn in acp_notebook.history()] == rewound

    def force(self):
        self.rewind(force=True)


@pytest.fixture
def sessions(puppet, monkeypatch):
    """Two sessions, in a history that has no turns of other tests."""
    agent = puppet(SETUP, allow="all")
    monkeypatch.setattr(agent.engine.connector.host.workspace, "history", History())
    return [agent, agent.new_session()]


@pytest.mark.parametrize("seed", range(4))
def test_no_order_of_undos_rewinds_and_redos_loses_anything(seed, sessions, work, trash):
    story = Story(seed, sessions, work, trash)
    story.edit()
    story.turn()
    moves = [story.turn, story.edit, story.undo, story.redo, story.rewind, story.force]
    for move in story.random.choices(moves, [5, 2, 2, 3, 3, 2], k=40):
        move()


def test_force_goes_from_the_latest_turn_back_when_it_also_finishes_a_rewind(sessions, work):
    (work / "a").write_text("original")
    for session, text in zip(sessions, ("first", "second"), strict=True):
        session.prompt(f"do write('a', '{text}')")
    assert sessions[0].rewind().refused == ["a: it has changed since"]
    acp_notebook.rewind(to=1, force=True)
    assert (work / "a").read_text() == "original"
    assert acp_notebook.redo().refused == [] and (work / "a").read_text() == "second"


def test_one_redo_takes_back_a_rewind_that_was_finished_after_an_undo(sessions, work):
    sessions[0].prompt("do write('a', 'x')")
    sessions[1].prompt("do write('b', 'x'); write('c', 'x')")
    (work / "c").write_text("mine")
    acp_notebook.rewind()
    sessions[0].undo()
    acp_notebook.rewind(force=True)
    acp_notebook.redo()
    assert {path.name: path.read_text() for path in work.iterdir()} == {"b": "x", "c": "mine"}
