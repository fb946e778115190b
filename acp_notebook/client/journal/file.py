"""The journal on disk. docs/journal.md describes the format."""

from __future__ import annotations

import codecs
import json
import os
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from acp_notebook.capabilities.textfiles import write_bytes
from acp_notebook.errors import JournalError
from acp_notebook.shapes import Json, well_formed

VERSION = 1
HEADER = {"journal": "acp-notebook", "version": VERSION}
SIZE_LIMIT = 256 * 2**20
LOCK_SECONDS = 20

# What each kind of line must have. Its kind is its first key.
LINES: dict[str, dict[str, type]] = {
    "turn": {"turn": str, "prompt": str, "agent": str, "date": str},
    "message": {"message": str, "text": str},
    "media": {"media": dict},
    "plan": {"plan": list},
    "notice": {"notice": str, "title": str},
    "compaction": {"compaction": str},
    "subagent": {"subagent": str},
    "form": {"form": str},
    "tool": {"tool": str},
    "end": {"end": str, "stop": str},
}


@dataclass(eq=False)
class Record:
    """One turn: its `turn` line, a line for each entry, and its `end` line."""

    lines: list[Json] = field(default_factory=list)
    number: int = 0
    start: int = 0
    stop: int = 0
    """Its first line's number, and its offsets in the file."""

    @property
    def head(self) -> Json:
        return self.lines[0]

    @property
    def id(self) -> str:
        return str(self.head["turn"])


def _encode(lines: list[Json], newline: bytes) -> bytes:
    texts = (well_formed(json.dumps(line, ensure_ascii=False)) for line in lines)
    return b"".join(text.encode() + newline for text in texts)


class JournalFile:
    """Safe to use from several threads, and from several processes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.records: list[Record] = []
        self.by_prompt: defaultdict[str, list[Record]] = defaultdict(list)
        self.torn_at = 0
        """The line at which a turn was cut off by a crash, if one was."""
        self._seen: object = None
        self._whole = 0
        """How many bytes hold whole turns."""
        self._newline, self._ends_line = b"\n", True
        self._mutex = threading.RLock()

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
        if status.st_size > SIZE_LIMIT:
            raise JournalError(f"{self.path} is over {SIZE_LIMIT >> 20} MB. Start a new journal.")
        return status.st_ino, status.st_size, status.st_mtime_ns

    def refresh(self) -> None:
        """Reads the file if it has changed."""
        with self._mutex:
            try:
                if (signature := self._signature()) != self._seen:
                    self._parse(b"" if signature == "absent" else self.path.read_bytes())
                    self._seen = signature
            except OSError as error:
                raise JournalError(f"{self.path} cannot be read: {error.strerror}.") from None

    def _parse(self, data: bytes) -> None:
        records: list[Record] = []
        current: Record | None = None
        offset = whole = torn_at = 0
        lines = data.split(b"\n")
        for number, raw in enumerate(lines, 1):
            start, offset = offset, min(offset + len(raw) + 1, len(data))
            if not (raw := raw.removeprefix(codecs.BOM_UTF8).strip()):
                continue
            line = self._line(raw, number, first=not whole, last=number == len(lines))
            if line is None:
                torn_at = number
                break
            kind = next(iter(line))
            if kind == "turn" and current is None:
                current = Record([line], number, start)
            elif kind == "journal" and current is None:
                whole = offset
            elif current is None or kind in ("turn", "journal"):
                raise self.problem(number, "a turn's first or last line is missing before this.")
            else:
                current.lines.append(line)
                if kind == "end":
                    if line["end"] != current.id:
                        raise self.problem(number, "this ends another turn than the one above it.")
                    current.stop = whole = offset
                    records.append(current)
                    current = None
        self.records, self.by_prompt, self._whole = [], defaultdict(list), whole
        for record in records:
            self._index(record)
        self.torn_at = current.number if current else torn_at
        self._newline = b"\r\n" if lines[0].endswith(b"\r") else b"\n"
        self._ends_line = data[:whole].endswith(b"\n")

    def _index(self, record: Record) -> None:
        self.records.append(record)
        self.by_prompt[record.head["prompt"]].append(record)

    def _line(self, raw: bytes, number: int, *, first: bool, last: bool) -> Json | None:
        """None for a last line that a crash cut short."""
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
            if line["version"] > VERSION:
                newer = (
                    f"the format is version {line['version']}, and this release reads {VERSION}."
                )
                raise self.problem(number, newer, "Upgrade acp-notebook.")
            return {"journal": line["journal"]}
        # Tools that reformat JSON may sort its keys.
        kind = next((key for key in line if key in LINES), None)
        if kind is None:
            raise self.problem(number, "the line is of no known kind.")
        for key, wanted in LINES[kind].items():
            if not isinstance(line.get(key), wanted):
                raise self.problem(number, f'"{key}" is missing or of the wrong type.')
        return {kind: line[kind], **line}

    def add(self, lines: list[Json], replacing: str = "") -> Record:
        """Writes a turn, at the end or in the place of another. Other lines stay as they are."""
        from filelock import FileLock, Timeout

        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            lock = self.path.with_name(f".{self.path.name}.lock")
            with self._mutex, FileLock(lock, timeout=LOCK_SECONDS):
                self.refresh()
                self._write(lines, next((r for r in self.records if r.id == replacing), None))
        except OSError as error:
            reason = (
                "another kernel holds its lock" if isinstance(error, Timeout) else error.strerror
            )
            raise JournalError(
                f"The turn could not be recorded in {self.path}: {reason}. The answer is above, "
                "and earlier turns are intact. Fix that, and run the cell again."
            ) from None
        return Record(lines)

    def _write(self, lines: list[Json], old: Record | None) -> None:
        text = _encode(lines, self._newline)
        if not self._whole:
            return write_bytes(self.path, _encode([HEADER], self._newline) + text)
        if old:
            data = self.path.read_bytes()
            return write_bytes(self.path, data[: old.start] + text + data[old.stop : self._whole])
        text = self._newline * (not self._ends_line) + text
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
        start = self._whole + len(self._newline) * (not self._ends_line)
        self._whole, self._ends_line, self.torn_at = self._whole + len(text), True, 0
        self._index(Record(lines, 0, start, self._whole))
        self._seen = self._signature()
