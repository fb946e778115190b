"""The store in a journal file. docs/reference.md describes the format."""

from __future__ import annotations

import codecs
import contextlib
import errno
import json
import os
import threading
from collections.abc import Container, Iterator, Mapping
from pathlib import Path

from acp_notebook import limits, open_files
from acp_notebook.errors import JournalError
from acp_notebook.log import quiet_libraries
from acp_notebook.records import codec, migrations
from acp_notebook.records.index import RecordIndex
from acp_notebook.records.record import FORMAT, TurnRecord
from acp_notebook.shapes import Json, well_formed
from acp_notebook.textfiles import write_bytes

HEADER = {"journal": "acp-notebook", "version": FORMAT}
LOCK_SECONDS = 20
SMALL_BYTES = 256 * 1024
"""A journal of up to this size is rewritten whenever a record is replaced."""


def _encode(lines: list[Json], newline: bytes) -> bytes:
    texts = (well_formed(json.dumps(line, ensure_ascii=False)) for line in lines)
    return b"".join(text.encode() + newline for text in texts)


def _row_lines(rows: dict[str, str]) -> list[Json]:
    return [{"row": key, "text": text} for key, text in rows.items()]


class JournalFile:
    """Safe to use from several threads, and from several processes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lock_path = path.with_name(f".{path.name}.lock")
        self.index = RecordIndex()
        self.rows: dict[str, str] = {}
        """The answers of `map`'s rows, by their keys."""
        self.torn_at = 0
        """The line at which a turn was cut off by a crash, if one was."""
        self._spans: dict[str, slice] = {}
        """Where each record's bytes are. A rewrite copies them, so no turn changes its format."""
        self._replaced_bytes = 0
        self._seen: object = None
        self._whole = 0
        """How many bytes hold whole turns."""
        self._version = FORMAT
        self._newline = b"\n"
        self._ends_line = True
        self._mutex = threading.RLock()

    @property
    def records(self) -> list[TurnRecord]:
        return list(self.index.by_id.values())

    def problem(self, number: int, what: str, advice: str = "") -> JournalError:
        advice = advice or "Repair the line, or delete its turn from `turn` to `end`."
        return JournalError(
            f"{self.path.name}, line {number}: {what} {advice} Nothing was written."
        )

    def _signature(self) -> object:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return "absent"
        if status.st_size > limits.JOURNAL_BYTES:
            raise JournalError(
                f"{self.path} is over {limits.JOURNAL_BYTES >> 20} MB. Start a new journal."
            )
        return status.st_ino, status.st_size, status.st_mtime_ns

    def refresh(self) -> None:
        """Reads the file if it has changed."""
        with self._mutex:
            try:
                if (signature := self._signature()) != self._seen:
                    self._parse(b"" if signature == "absent" else open_files.read_bytes(self.path))
                    self._seen = signature
            except OSError as error:
                raise JournalError(f"{self.path} cannot be read: {error.strerror}.") from None

    def _parse(self, data: bytes) -> None:
        found: list[tuple[TurnRecord, slice]] = []
        rows = {}
        turn: list[Json] = []
        """The lines so far of the turn that is being read."""
        turn_number = 0
        turn_start = 0
        offset = 0
        whole = 0
        torn_at = 0
        version = FORMAT
        lines = data.split(b"\n")
        for number, raw in enumerate(lines, 1):
            start = offset
            offset = min(offset + len(raw) + 1, len(data))
            if not (raw := raw.removeprefix(codecs.BOM_UTF8).strip()):
                continue
            line = self._line(raw, number, first=not whole, last=number == len(lines))
            if line is None:
                torn_at = number
                break
            kind = next(iter(line))
            if bool(turn) == (kind in ("turn", "journal", "row")):
                raise self.problem(number, "a turn's first or last line is missing before this.")
            if kind == "journal":
                version = min(version, line["version"])
                whole = offset
                continue
            if kind == "row":
                rows[line["row"]] = line["text"]
                whole = offset
                continue
            if kind == "turn":
                turn_number = number
                turn_start = start
            turn.append(line)
            if kind == "end":
                if line["end"] != turn[0]["turn"]:
                    raise self.problem(number, "this ends another turn than the one above it.")
                found.append((migrations.from_journal(turn), slice(turn_start, offset)))
                whole = offset
                turn = []
        index = RecordIndex()
        for record, _ in found:
            index.add(record)
        self.index = index
        self._spans = {record.id: span for record, span in found}
        replaced = (span for record, span in found if span is not self._spans[record.id])
        self._replaced_bytes = sum(span.stop - span.start for span in replaced)
        self.rows = rows
        self.torn_at = turn_number if turn else torn_at
        self._whole = whole
        self._version = version
        self._newline = b"\r\n" if lines[0].endswith(b"\r") else b"\n"
        self._ends_line = data[:whole].endswith(b"\n")

    def _line(self, raw: bytes, number: int, *, first: bool, last: bool) -> Json | None:
        """Parses one line. Returns None for a last line that a crash cut short."""
        if raw.startswith((b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||")):
            raise self.problem(
                number, "a merge marker.", "Resolve the conflict, keeping both sides."
            )
        try:
            line = json.loads(raw.decode())
            if not isinstance(line, dict) or not line:
                raise ValueError("it is not an object")
        except (ValueError, RecursionError) as error:
            if last and not first and raw.startswith((b"{", b"\0")):
                return None
            if not first or isinstance(error, UnicodeError):
                reason = (
                    "not UTF-8" if isinstance(error, UnicodeError) else getattr(error, "msg", error)
                )
                raise self.problem(number, f"the line is damaged ({reason}).") from None
            line = {}
        if "journal" in line or first:
            if line.get("journal") != HEADER["journal"] or type(line.get("version")) is not int:
                raise self.problem(number, "this is not a journal's first line.", "Check the path.")
            if line["version"] > FORMAT:
                newer = f"the format is version {line['version']}, and this release reads {FORMAT}."
                raise self.problem(number, newer, "Upgrade acp-notebook.")
            return {"journal": line["journal"], "version": line["version"]}
        kind = codec.kind_of(line)
        if not kind:
            raise self.problem(number, "the line is of no known kind.")
        for key, wanted in codec.LINES[kind].items():
            if not isinstance(line.get(key), wanted):
                raise self.problem(number, f'"{key}" is missing or of the wrong type.')
        return {kind: line[kind], **line}

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """Holds the lock, with the file freshly read. Raises OSError with the reason if not."""
        from filelock import FileLock, Timeout

        quiet_libraries("filelock")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with self._mutex, FileLock(self.lock_path, timeout=LOCK_SECONDS):
                self.refresh()
                yield
        except Timeout:
            raise OSError(errno.EBUSY, "another kernel holds its lock") from None

    def add(self, record: TurnRecord) -> None:
        """Writes a turn, which replaces any with the same id. Other turns stay as they are."""
        lines = codec.encode(record)
        try:
            with self._writing():
                if self._needs_rewriting(record.id):
                    self._rewrite(record.id, lines, self.rows)
                    return
                span = self._append(lines)
                if old := self._spans.get(record.id):
                    self._replaced_bytes += old.stop - old.start
                self._spans[record.id] = span
                self.index.add(record)
        except OSError as error:
            raise JournalError(
                f"The turn could not be recorded in {self.path}: {error.strerror}. The answer is "
                "above, and earlier turns are intact. Fix that, and run the cell again."
            ) from None

    def add_rows(self, rows: dict[str, str]) -> None:
        try:
            with self._writing():
                if not self._whole or self._version < FORMAT:
                    self._rewrite("", [], self.rows)
                if self._whole + sum(map(len, rows.values())) > limits.RECORDED_ROWS_BYTES:
                    size = limits.RECORDED_ROWS_BYTES >> 20
                    raise OSError(errno.EFBIG, f"it would pass {size} MB, so move it away")
                self._append(_row_lines(rows))
                self.rows |= rows
        except OSError as error:
            raise JournalError(
                f"The rows could not be recorded in {self.path}: {error.strerror}. Fix that, and "
                "run it again. The answers so far are in this error's batch."
            ) from None

    def remove_rows(self, old: Mapping[str, str]) -> None:
        """Removes each of these rows that still has its old answer."""
        try:
            with self._writing():
                rows = {key: text for key, text in self.rows.items() if old.get(key) != text}
                self._rewrite("", [], rows)
        except OSError as error:
            raise JournalError(f"{self.path} cannot be changed: {error.strerror}.") from None

    def keep_within(self, size: int, *, last_to_go: Container[str]) -> int:
        """Drops the oldest turns if they have outgrown `size`, and returns their number."""
        if self._whole <= size or self._bytes_of_turns() + self._replaced_bytes <= size:
            return 0
        try:
            with self._writing():
                excess = self._bytes_of_turns() - size * 3 // 4
                count = len(self._spans)
                for record in sorted(self.records, key=lambda r: (r.id in last_to_go, r.date))[:-1]:
                    if excess > 0:
                        span = self._spans.pop(record.id)
                        excess -= span.stop - span.start
                self._seen = None  # If the write fails, the file is read again.
                self._rewrite("", [], self.rows)
                return count - len(self._spans)
        except OSError as error:
            raise JournalError(f"{self.path} cannot be changed: {error.strerror}.") from None

    def _bytes_of_turns(self) -> int:
        return sum(span.stop - span.start for span in list(self._spans.values()))

    def _needs_rewriting(self, id: str) -> bool:
        """Says whether to rewrite the file.

        A large one is appended to, to keep the cost flat.
        """
        if not self._whole or self._version < FORMAT:
            return True
        is_half_dead = 2 * self._replaced_bytes > self._whole
        return id in self.index.by_id and (self._whole < SMALL_BYTES or is_half_dead)

    def _rewrite(self, changed_id: str, lines: list[Json], rows: dict[str, str]) -> None:
        data = open_files.read_bytes(self.path) if self._whole else b""
        turns = {id: data[span].rstrip(b"\r\n") + self._newline for id, span in self._spans.items()}
        turns[changed_id] = _encode(lines, self._newline)
        row_lines = _encode(_row_lines(rows), self._newline)
        data = b"".join([_encode([HEADER], self._newline), *turns.values(), row_lines])
        write_bytes(self.path, data)
        self._parse(data)
        self._seen = self._signature()

    def _append(self, lines: list[Json]) -> slice:
        """Returns where the lines now are in the file."""
        gap = b"" if self._ends_line else self._newline
        text = gap + _encode(lines, self._newline)
        with self.path.open("r+b", buffering=0) as file:
            try:
                file.truncate(self._whole)
                file.seek(self._whole)
                rest = memoryview(text)
                while rest:
                    rest = rest[file.write(rest) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(self._whole)
                raise
        # Noted rather than read again, so that a run's cost is linear in its turns.
        start = self._whole + len(gap)
        self._whole += len(text)
        self._ends_line = True
        self.torn_at = 0
        self._seen = self._signature()
        return slice(start, self._whole)
