"""Stores sessions in SQLite. docs/reference.md describes the format."""

from __future__ import annotations

import contextlib
import json
import sqlite3
import time
from collections.abc import Iterator
from dataclasses import astuple, dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from acp import RequestError
from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter

from acp_notebook.builtin.keys import without_keys
from acp_notebook.shapes import Json

VERSION = 1
PAGE = 100
_TABLES = (
    """CREATE TABLE sessions (
        id TEXT PRIMARY KEY, cwd TEXT, title TEXT, model TEXT, cost REAL, updated TEXT)""",
    """CREATE TABLE turns (
        number INTEGER PRIMARY KEY, session TEXT, starts_over INTEGER,
        messages TEXT, updates TEXT)""",
    "CREATE INDEX turns_of_session ON turns (session, number)",
)


class Unusable(RequestError):
    """The file cannot be opened, read or written."""


@dataclass(frozen=True)
class Stored:
    """A row of the table `sessions`."""

    id: str
    cwd: str
    title: str = ""
    model: str = ""
    cost: float = 0.0
    updated: str = ""


@dataclass(eq=False)
class Step:
    """A row of the table `turns`: a response, the prompts before it, and its calls' results."""

    messages: list[ModelMessage]
    updates: list[Json] = field(default_factory=list)
    """What a load replays. It is empty in a step that was read, whose updates never change."""
    starts_over: bool = False
    number: int | None = None


def default_path() -> Path:
    from platformdirs import user_data_path

    return user_data_path("acp-notebook", appauthor=False) / "sessions.sqlite3"


class Store:
    """Each step is valid by itself, so several processes can share the file."""

    def __init__(self, path: Path) -> None:
        self._path = path

    @cached_property
    def _db(self) -> sqlite3.Connection:
        """It is opened at the first use, and again at the next if that fails."""
        path = self._path
        with self._explained():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
            db = sqlite3.connect(path, timeout=20, isolation_level=None)
            self._enable_wal(db)
            with db:
                db.execute("BEGIN IMMEDIATE")
                version = db.execute("PRAGMA user_version").fetchone()[0]
                if version > VERSION:
                    raise RequestError(
                        -32603, f"{path} has format {version}. Upgrade acp-notebook."
                    )
                if version == 0:
                    for statement in (*_TABLES, f"PRAGMA user_version = {VERSION}"):
                        db.execute(statement)
        return db

    @staticmethod
    def _enable_wal(db: sqlite3.Connection) -> None:
        """Retries, since SQLite's busy timeout does not cover the lock that this needs."""
        for attempts_left in reversed(range(100)):
            try:
                db.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname != "SQLITE_BUSY" or not attempts_left:
                    raise
                time.sleep(0.05)
        db.execute("PRAGMA synchronous = NORMAL")

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            advice = "Check the disk, or move that file away to begin a new one."
            if getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY":
                advice = "Close the program that holds it."
            raise Unusable(-32603, f"{self._path} cannot be used: {error}. {advice}") from None

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        with self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def find(self, id: str) -> Stored | None:
        row = self._db.execute("SELECT * FROM sessions WHERE id = ?", [id]).fetchone()
        return Stored(*row) if row else None

    def page(self, cwd: str | None, start: int) -> list[Stored]:
        query = "SELECT * FROM sessions WHERE cwd = coalesce(?, cwd) ORDER BY updated DESC"
        rows = self._db.execute(f"{query} LIMIT ? OFFSET ?", [cwd, PAGE, start])
        return [Stored(*row) for row in rows]

    def steps(self, id: str) -> list[Step]:
        """Returns the conversation since it was last compacted."""
        with self._explained():
            rows = self._db.execute(
                """SELECT messages, starts_over, number FROM turns
                WHERE session = :id AND number >= (
                    SELECT coalesce(max(number), 0) FROM turns WHERE session = :id AND starts_over
                ) ORDER BY number""",
                {"id": id},
            ).fetchall()
        read = ModelMessagesTypeAdapter.validate_json
        return [Step(read(text), [], bool(starts), number) for text, starts, number in rows]

    def updates(self, id: str) -> list[Json]:
        """Returns the session updates that `session/load` replays."""
        rows = self._db.execute("SELECT updates FROM turns WHERE session = ? ORDER BY number", [id])
        return [update for (text,) in rows for update in json.loads(text)]

    def _put(self, session: Stored) -> None:
        row = astuple(replace(session, updated=datetime.now(UTC).isoformat()))
        self._db.execute("REPLACE INTO sessions VALUES (?, ?, ?, ?, ?, ?)", row)

    def save(self, session: Stored, step: Step) -> None:
        """Adds a step, or writes it again."""
        messages = without_keys(ModelMessagesTypeAdapter.dump_json(step.messages).decode())
        updates = without_keys(json.dumps(step.updates))
        with self._writing():
            self._put(session)
            number = step.number
            if number is None:
                row = [session.id, step.starts_over, messages, updates]
                added = self._db.execute("INSERT INTO turns VALUES (NULL, ?, ?, ?, ?)", row)
                number = added.lastrowid
            else:
                self._db.execute(
                    """UPDATE turns SET messages = ?, updates = coalesce(nullif(?, '[]'), updates)
                    WHERE number = ? AND session = ?""",
                    [messages, updates, number, session.id],
                )
        step.number = number

    def fork(self, source_id: str, copy: Stored) -> None:
        with self._writing():
            self._put(copy)
            self._db.execute(
                """INSERT INTO turns SELECT NULL, ?, starts_over, messages, updates
                FROM turns WHERE session = ? ORDER BY number""",
                [copy.id, source_id],
            )

    def delete(self, id: str) -> None:
        with self._writing():
            self._db.execute("DELETE FROM turns WHERE session = ?", [id])
            self._db.execute("DELETE FROM sessions WHERE id = ?", [id])
