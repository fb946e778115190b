"""Builds the `Query` that identifies a prompt. Call it on the thread that owns the values."""

from __future__ import annotations

import contextlib
import hashlib
import pickle
import re
import sys
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from acp_notebook import open_files
from acp_notebook.engine.prompt_request import Request
from acp_notebook.engine.session import SessionState
from acp_notebook.errors import UsageError
from acp_notebook.masking import PLACEHOLDER, secrets
from acp_notebook.prompts.attachments import Attachment
from acp_notebook.prompts.values.kinds import as_frame, frame_library, is_from, is_table_or_array
from acp_notebook.records.portable import PortablePaths
from acp_notebook.records.record import Attached, Query, digest

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_BLOCK = 2**20


@lru_cache(maxsize=64)
def _file_digest(path: Path, signature: tuple[int, ...]) -> str:
    with open_files.reading(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _digest_of_link(attachment: Attachment) -> str:
    """Returns a digest of the whole file, since the agent reads such a file by itself."""
    path = attachment.path
    if path is None or not path.is_file():
        return ""
    try:
        status = path.stat()
        return _file_digest(path, (status.st_ino, status.st_size, status.st_ctime_ns))
    except OSError as error:
        raise UsageError(f"{attachment.name} cannot be read: {error.strerror}.") from None


def _hash_pandas(value: Any, hasher: Any) -> None:
    pandas = sys.modules["pandas"]
    frame = as_frame(value)
    hasher.update(pandas.util.hash_pandas_object(frame.index).to_numpy().tobytes())
    for position in range(frame.shape[1]):
        column = frame.iloc[:, position]
        try:
            hashes = pandas.util.hash_pandas_object(column, index=False)
        except TypeError:  # It holds lists or dicts.
            hashes = pandas.util.hash_pandas_object(column.map(repr), index=False)
        hasher.update(hashes.to_numpy().tobytes())


def _hash_array(array: Any, hasher: Any) -> None:
    flags = ["external_loop", "buffered", "zerosize_ok", "refs_ok"]
    for block in sys.modules["numpy"].nditer(array, flags=flags, buffersize=_BLOCK, order="C"):
        hasher.update(repr(block.tolist()).encode() if array.dtype.hasobject else block.tobytes())


def _digest_of_whole_value(value: Any) -> str:
    """Returns a digest of all of a summarised value, since the agent can read all of it."""
    hasher = hashlib.sha256()
    with contextlib.suppress(Exception):  # Then the summary is all that identifies it.
        if frame_library(value) == "pandas":
            _hash_pandas(value, hasher)
        elif frame_library(value) == "polars":
            hasher.update(pickle.dumps(as_frame(value).hash_rows().to_list()))
        elif is_from(value, "numpy", "ndarray"):
            _hash_array(value, hasher)
        elif isinstance(value, str | bytes | list | tuple | dict):
            hasher.update(_ADDRESS.sub("", repr(value)).encode(errors="replace"))
    return hasher.hexdigest()


def identify(attachment: Attachment, paths: PortablePaths) -> Attached:
    def portable(text: str) -> str:
        # The tag of a placeholder differs from one process to the next.
        return paths.without_root(PLACEHOLDER.sub(r"[secret:\g<name>]", text))

    name = paths.stored(attachment.name)
    value = attachment.value
    if attachment.contents is not None:
        # Which variable happens to hold a text or a number is chance.
        is_simple = isinstance(value, str | int | float)
        parts = ["" if is_simple else attachment.label, portable(attachment.contents)]
    elif attachment.path is None:
        text = _ADDRESS.sub("", attachment.text or "")
        parts = [portable(text), attachment.media, _digest_of_whole_value(value)]
    elif not attachment.is_excerpt and (attachment.text is not None or attachment.media):
        parts = [name, portable(attachment.text or ""), attachment.media]
    else:
        parts = [name, _digest_of_link(attachment)]
    return Attached(name, digest(*parts), is_table_or_array(value))


def options_of(session: SessionState, request: Request) -> dict[str, str]:
    """Returns the user's choices that bear on the answer."""
    options = dict(session.choices.as_typed)
    if request.model:
        options["model"] = request.model
    if session.connector.options.instructions:
        options["instructions"] = digest(session.connector.options.instructions)
    return options


def query_of(
    request: Request, agent: str, options: Mapping[str, str], paths: PortablePaths
) -> Query:
    typed = request.text.replace("\r\n", "\n").strip()
    prompt = paths.stored(typed)
    unmasked = ""
    if secrets.occur_in(typed):
        # Slow and short, so that it is no help in guessing the secret.
        slow = hashlib.pbkdf2_hmac("sha256", typed.encode(errors="replace"), prompt.encode(), 10**5)
        unmasked = slow.hex()[:6]
    return Query(
        agent,
        prompt,
        tuple(identify(attachment, paths) for attachment in request.attachments),
        digest(request.answer.json_schema) if request.answer else "",
        tuple(sorted(options.items())),
        unmasked,
    )
