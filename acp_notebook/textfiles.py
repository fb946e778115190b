"""Reads and writes text files so that what an edit does not touch stays byte for byte."""

from __future__ import annotations

import contextlib
import json
import os
import stat
import sys
import uuid
import warnings
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from io import StringIO
from pathlib import Path
from typing import BinaryIO

from acp_notebook import limits, open_files
from acp_notebook.errors import RpcError, cause_of, invalid

BOM = "\ufeff"
_AROUND = 20_000
"""More characters than the longest secret has."""


@contextlib.contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turns what can go wrong with a file into an error for the agent."""
    try:
        yield
    except FileNotFoundError:
        raise missing(path) from None
    except UnicodeDecodeError as error:
        raise invalid(
            f"{path} is not UTF-8 text (byte 0x{error.object[error.start]:02x} cannot be "
            "decoded). If it is text in another encoding, save a copy as UTF-8."
        ) from None
    except UnicodeEncodeError:
        raise invalid(f"The text for {path} holds a lone surrogate.") from None
    except OSError as error:
        raise RpcError(RpcError.INTERNAL, f"{path}: {cause_of(error)}.") from None


def missing(path: Path) -> RpcError:
    return RpcError(RpcError.NOT_FOUND, f"{path} does not exist.")


def too_large(path: Path, advice: str = "") -> RpcError:
    """Returns the error for a file that is over the limit."""
    return invalid(f"{path} is too large: the limit is {limits.FILE_BYTES >> 20} MB.{advice}")


def _regular_size(path: Path) -> int:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        kind = "a folder" if stat.S_ISDIR(status.st_mode) else "not a regular file"
        raise invalid(f"{path} is {kind}.")
    return status.st_size


def _textual(path: Path, text: str) -> str:
    if "\0" in text:
        raise invalid(f"{path} is binary, or text that is not UTF-8: it holds NUL bytes.")
    return text


def read_bytes(path: Path) -> bytes | None:
    """Returns a file's bytes, or None if there is no such file."""
    with explained(path), contextlib.suppress(FileNotFoundError):
        if _regular_size(path) > limits.FILE_BYTES:
            raise too_large(path)
        return open_files.read_bytes(path)
    return None


def read_exact(path: Path) -> str | None:
    """Returns the text with its BOM and line endings, or None if there is no such file."""
    data = read_bytes(path)
    with explained(path):
        return None if data is None else _textual(path, data.decode())


def read_text(path: Path) -> str:
    """Returns the text without a BOM and with `\\n` endings."""
    return read_part(path, 1, None)[1]


def read_part(
    path: Path, line: int, limit: int | None, instead: str | None = None
) -> tuple[str, str, str]:
    """Returns `limit` lines from `line` on, between some of the text before and after them.

    `instead` is an editor's text, which takes the place of the file's.
    """
    with explained(path):
        if instead is None and _regular_size(path) > limits.FILE_BYTES and limit is None:
            raise too_large(path, ' Read a part of it with "line" and "limit".')
        before: deque[str] = deque()
        kept = []
        number = 1
        size = 0
        size_before = 0
        with open_files.reading_text(path) if instead is None else StringIO(instead) as file:
            while limit is None or number < line + limit:
                text = file.readline(2**20)  # A very long line comes in pieces.
                if not text:
                    break
                if number >= line:
                    kept.append(_textual(path, text))
                    size += len(text)
                    if size > limits.FILE_BYTES:
                        raise too_large(path, " Ask for fewer lines.")
                else:
                    before.append(text)
                    size_before += len(text)
                    while size_before - len(before[0]) > _AROUND:
                        size_before -= len(before.popleft())
                if text.endswith("\n"):
                    number += 1
            after = ""
            with contextlib.suppress(UnicodeDecodeError):  # It is past what was asked for.
                after = file.read(_AROUND)
        return "".join(before), "".join(kept), after


def some_lines(text: str, line: int, limit: int | None) -> str:
    """Returns `limit` lines from `line` on. The first line is number 1."""
    rest = list(StringIO(text))[line - 1 :]
    return "".join(rest[:limit])


def normalised(text: str) -> str:
    """Returns the text without a BOM and with `\\n` endings, as an agent is given it."""
    return StringIO(text.removeprefix(BOM), newline=None).read()


def in_style_of(original: str, text: str) -> str:
    """Returns `text` with the BOM and line endings of `original`, unless it brings its own."""
    bom = BOM if original.startswith(BOM) and not text.startswith(BOM) else ""
    if "\r" in text or "\r" not in original:
        return bom + text
    old = list(StringIO(original.removeprefix(BOM), newline=""))
    new = list(StringIO(text, newline=""))
    bodies = [line.rstrip("\r\n") for line in old]
    endings = [line[len(body) :] for line, body in zip(old, bodies, strict=True)]
    usual = Counter(filter(None, endings)).most_common(1)[0][0]
    # The unchanged end is matched from the back, and the rest by content from the front.
    tail = 0
    while tail < min(len(old), len(new)) and normalised(old[-1 - tail]) == new[-1 - tail]:
        tail += 1
    known: defaultdict[str, deque[str]] = defaultdict(deque)
    for body, ending in zip(bodies[: len(old) - tail], endings, strict=False):
        known[body].append(ending or usual)
    styled = []
    for line in new[: len(new) - tail]:
        body = line.removesuffix("\n")
        ending = known[body].popleft() if known[body] else usual
        styled.append(body + ending if line != body else body)
    return bom + "".join(styled + old[len(old) - tail :])


def check_notebook(path: Path, text: str) -> None:
    """Raises the error for the agent unless `text` is a valid notebook."""
    import nbformat

    try:
        with warnings.catch_warnings(action="ignore"):
            nbformat.validate(json.loads(text.removeprefix(BOM)))
    except Exception as error:  # nbformat raises many types for a document of the wrong shape.
        reason = str(error).partition("\n")[0][:300]
        raise invalid(f"Not written: {path} would not be a valid notebook: {reason}") from None


def write_bytes(path: Path, data: bytes) -> None:
    """Replaces a file whole or not at all."""
    with replacing(path) as file:
        file.write(data)


@contextlib.contextmanager
def replacing(path: Path, mode: int | None = None) -> Iterator[BinaryIO]:
    """Yields a draft that then replaces the file. It keeps the owner, and by default the mode."""
    path.parent.mkdir(parents=True, exist_ok=True)
    before = path.stat() if path.is_file() else None
    if before and not (before.st_mode & 0o222 and os.access(path, os.W_OK)):
        raise PermissionError(0, "the file is read-only")
    draft = path.with_name(f".acp-{uuid.uuid4().hex[:12]}.tmp")
    try:
        if mode is None and before:
            mode = before.st_mode
        # A draft is private until it has its final mode.
        at_first = 0o666 if mode is None else 0o600
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, at_first)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if sys.platform != "win32" and before:
            with contextlib.suppress(OSError):  # Only root can give a file away.
                os.chown(draft, before.st_uid, before.st_gid)
        if mode is not None:
            draft.chmod(stat.S_IMODE(mode))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
