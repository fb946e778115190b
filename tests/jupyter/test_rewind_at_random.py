"""Random work by the agent and the user in the usual project, and then rewinds and redos."""

import hashlib
import itertools
import random
import subprocess
from base64 import b64encode

import pytest

from tests.jupyter.test_files_of_a_kernel import JOB
from tests.support import slow
from tests.workspace.test_undo import SETUP

PLACES = [f"{folder}/{name}" for folder in ("data", "raw", "results") for name in ("a.csv", "b")]
PLACES += ["data/sales.csv", "regions.csv", "notes.md", ".env"]
SHELL = {"move": "mv {0} {1}", "copy": "cp {0} {1}", "write": "echo {2} > {0}", "delete": "rm {0}"}
PYTHON = {
    "move": "os.rename({0!r}, {1!r})",
    "copy": "shutil.copyfile({0!r}, {1!r})",
    "write": "open({0!r}, 'w').write('{2}')",
    "delete": "os.remove({0!r})",
}
OPEN = ("shop.", "run.log")


class Game:
    def __init__(self, project, kernel, trash, seed):
        self.project, self.kernel, self.trash = project, kernel, trash
        self.random, self.numbers = random.Random(seed), itertools.count(seed * 10**6)
        self.users = {}
        """The paths that the user has changed since the agent last did, and whether that shows."""
        self.agents = set()
        """The paths that the agent has changed, each with whether it left a file there."""
        self.is_exact = True
        """Only the agent has changed anything, and it named all that it changed."""

    def state(self):
        files = self.project.files().items()
        return {
            k: hashlib.md5(v).digest() for k, v in files if v is not None and not k.startswith(OPEN)
        }

    def operation(self, avoiding=()):
        """Returns a verb, the paths that it is given, and those that it changes."""
        free = [name for name in PLACES if name not in avoiding]
        there = [name for name in free if (self.project.top / name).exists()]
        verb = self.random.choice(list(SHELL)) if there else "write"
        first = self.random.choice(free if verb == "write" else there)
        second = self.random.choice([name for name in free if name != first])
        changed = {"move": {first, second}, "copy": {second}}.get(verb, {first})
        return verb, (first, second, next(self.numbers)), changed

    def users_command(self, avoiding=()):
        verb, given, changed = self.operation(avoiding)
        for name in changed:
            # Nobody can tell a change that leaves a path just as the agent did.
            arrives = verb == "write" or name == given[1]
            is_visible = verb == "write" or (name, arrives) not in self.agents
            self.users[name] = is_visible
        self.log.append(f"user: {verb} {given}")
        self.is_exact = False
        return SHELL[verb].format(*given)

    def step(self, avoiding):
        """Returns a script for the puppet, in which the user may work while the agent does."""
        verb, given, changed = self.operation(avoiding)
        command = SHELL[verb].format(*given)
        avoiding |= set(given[:2])
        for name in changed:
            self.users.pop(name, None)
            self.agents.add((name, verb == "write" or name == given[1]))
        users = self.users_command(avoiding) if self.random.random() < 0.25 else "true"
        avoiding |= self.users.keys()
        way = self.random.choice(["terminal", "asks", "code", "code", "unasked", "unnamed"])
        self.log.append(f"{way}: {command}")
        if way == "code":
            self.kernel.run(f"job = lambda: [os.system({users!r}), log.warning('epoch')]")
            return f"python({PYTHON[verb].format(*given) + '; let_the_job_work()'!r})"
        self.is_exact &= way in ("terminal", "asks")
        return {
            "terminal": f"os.system({users!r}); run({command!r})",
            "asks": f"ask('t', rawInput=dict(command={command!r})); os.system({command + '; ' + users!r}); done('t')",
            "unasked": f"by_itself({command!r}, asks=False); os.system({users!r})",
            "unnamed": f"run('echo {b64encode(command.encode()).decode()} | base64 -d | sh'); os.system({users!r})",
        }[way]

    def turn(self):
        avoiding, scripts = set(), []
        while len(avoiding) < 6 and not any("python(" in script for script in scripts):
            scripts.append(self.step(avoiding))
            if self.random.random() < 0.4:
                break
        self.kernel.run("%%prompt\ndo\n" + "\n".join(scripts))
        if self.random.random() < 0.3:
            subprocess.run(self.users_command(), shell=True, cwd=self.project.top, check=True)

    def round(self):
        for folder in ("data", "raw", "results"):
            (self.project.top / folder).mkdir(exist_ok=True)
        self.users, self.agents, self.is_exact, self.log = {}, set(), True, []
        start = self.state()
        turns = self.random.choice([1, 1, 2])
        for _ in range(turns):
            self.turn()
        before = self.state()
        force = self.random.random() < 0.25
        report = self.kernel.run(f"%acp rewind {turns} {'--force' if force else ''}").text
        report += "\n".join(["", *self.log])
        after = self.state()
        in_trash = {hashlib.md5(path.read_bytes()).digest() for path in self.trash.glob("*")}
        if self.is_exact:
            assert after == start, report
        if not force:
            users = [name for name, is_visible in self.users.items() if is_visible]
            assert [name for name in users if after.get(name) != before.get(name)] == [], report
        survivors = set(start.values()) & set(before.values())
        if not self.users:
            assert survivors <= set(after.values()), report
        assert set(before.values()) <= {*after.values(), *in_trash}, report
        report += self.kernel.run("%acp redo").text
        assert self.state() == before, report
        if not force and self.random.random() < 0.5:
            report += self.kernel.run(f"%acp rewind {turns}").text
            assert self.state() == after, report


@pytest.mark.parametrize("seed", [0, 1, *map(slow, range(2, 20))])
def test_no_content_is_lost_and_nothing_of_the_users_changes(project, start_kernel, trash, seed):
    project.grow_sales(1)
    if seed % 2:
        project.link_data()
    kernel = start_kernel()
    kernel.run(project.kernel_setup + JOB + "import shutil, acp_notebook.limits as limits")
    # The 1 MB file stands for a large one. With some seeds, only what is named gets saved.
    kernel.run(f"limits.FILE_BYTES = 2**19; limits.DATA_FILES = {seed % 3 * 1000}")
    kernel.connect("--allow all", [SETUP])
    game = Game(project, kernel, trash, seed)
    for _ in range(25):
        game.round()
