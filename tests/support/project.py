"""A project as people really have it. An empty folder hides most faults."""

import os
import subprocess

GIT_ENV = {
    "GIT_CONFIG_GLOBAL": "no-such-file",
    **{f"GIT_{who}_NAME": "Tests" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "tests@example.com" for who in ("AUTHOR", "COMMITTER")},
}
ROW = b"2026-03-01,north,12.5\n"

IN_THE_KERNEL = """
import logging, os, sqlite3, sys, duckdb
sys.path.insert(0, os.path.join(TOP, "src")); import helpers
duck = duckdb.connect(os.path.join(TOP, "shop.duckdb")); duck.execute("create table t as select 1 as n")
lite = sqlite3.connect(os.path.join(TOP, "shop.sqlite"), isolation_level=None)
lite.execute("pragma journal_mode=wal"); lite.execute("create table t (n)")
log = logging.getLogger("job"); log.addHandler(logging.FileHandler(os.path.join(TOP, "run.log")))
log.warning("started")
"""


class Project:
    """A git repository with two branches, ignored data, and a folder that a job writes to."""

    def __init__(self, top, elsewhere):
        """`elsewhere` is a folder outside it, which stands for another disk."""
        self.top, self._elsewhere = top, elsewhere
        self.write(".gitignore", "data/\n/data\n*.csv\n.env\n")
        self.write("notes.md", "one\ntwo\nthree\n")
        self.write("src/helpers.py", "RATE = 1\n")
        self.write("notebooks/README.md", "The analyses.\n")
        self.write("results/metrics.json", "{}\n")
        self.git("init", "-b", "main")
        self._commit("Start")
        self.git("switch", "-c", "exp")
        self.write("src/helpers.py", "RATE = 2\n")
        self.write("src/experiment.py", "pass\n")
        self._commit("Try another rate")
        self.git("switch", "main")
        self.write(".env", "MODE=test\n")
        self.write("regions.csv", "north\nsouth\n")
        for month in range(1, 12):
            self.write(f"data/month{month}.csv", f"month,units\n{month},{month * 7}\n")
        self.write("data/sales.csv", b"day,region,price\n" + ROW * 10)

    def _commit(self, message):
        self.git("add", ".")
        self.git("commit", "-m", message)

    def git(self, *words):
        if os.environ.get("WINEPREFIX"):  # The Python for Wine comes with no git.
            return (self.top / ".git").mkdir(exist_ok=True)
        env = os.environ | GIT_ENV
        return subprocess.check_output(["git", *words], cwd=self.top, env=env, stderr=-3, text=True)

    def write(self, name, content):
        (path := self.top / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    def grow_sales(self, megabytes=50):
        self.write("data/sales.csv", b"day,region,price\n" + ROW * (megabytes * 2**20 // len(ROW)))

    def link_data(self):
        """Moves `data` to the other disk, and leaves a link."""
        (self.top / "data").rename(target := self._elsewhere / "disk")
        (self.top / "data").symlink_to(target)

    @property
    def kernel_setup(self):
        """Code that opens two databases and a log, and imports the user's module."""
        return f"TOP = {str(self.top)!r}{IN_THE_KERNEL}"

    def files(self):
        """The bytes of each file, also behind links, and None for each folder."""
        found = {}
        for folder, subfolders, names in os.walk(self.top, followlinks=True):
            subfolders[:] = sorted(set(subfolders) - {".git", "__pycache__", ".ipynb_checkpoints"})
            for name in (*subfolders, *names):
                path = self.top / folder / name
                found[str(path.relative_to(self.top))] = (
                    path.read_bytes() if path.is_file() else None
                )
        return found
