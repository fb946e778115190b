"""Builds the `Query` that identifies a prompt. Call it on the thread that owns the values."""

from __future__ import annotations

import contextlib
import hashlib
import uuid
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from pathlib import Path

from acp_notebook import open_files
from acp_notebook.engine.prompt_request import Request
from acp_notebook.engine.session import SessionState
from acp_notebook.masking import PLACEHOLDER, secrets
from acp_notebook.prompts.attachments import Attachment
from acp_notebook.prompts.values.kinds import is_table_or_array
from acp_notebook.records.index import RecordIndex
from acp_notebook.records.portable import PortablePaths
from acp_notebook.records.record import Attached, Query, TurnRecord, digest
from acp_notebook.replay.slow_digests import slow_digest
from acp_notebook.replay.value_digests import ADDRESS, ValueDigest, holds_data
from acp_notebook.snapshots.files.versions import signature_of
from acp_notebook.transcript.tool_calls import ToolCall

Recorded = Callable[[], set[str]]
"""Returns the digests that the records of a prompt have for one of its attachments."""
_WHOLE = "w"
"""Begins a digest that `ValueDigest` made, which tells it from a slow one."""


@lru_cache(maxsize=64)
def _file_digest(path: Path, signature: tuple[int, ...]) -> str:
    with open_files.reading(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _unknown() -> str:
    """Returns a digest that matches no record, for what cannot be read and so may have changed."""
    return uuid.uuid4().hex


def _digest_of_link(attachment: Attachment) -> str:
    """Returns a digest of the whole file, since the agent reads such a file by itself."""
    path = attachment.path
    try:
        if path is None or not path.is_file():
            return ""
        return _file_digest(path, signature_of(path.resolve()))
    except OSError:
        return _unknown()


def _identify_value(attachment: Attachment, paths: PortablePaths, recorded: Recorded | None) -> str:
    """Returns the digest of a value that goes only as a summary."""
    value = attachment.value
    summary = portable_text(ADDRESS.sub("", attachment.text or ""), paths)
    try:
        if not holds_data(value):
            return digest(summary, attachment.media, hashlib.sha256().hexdigest())
        with warnings.catch_warnings(action="ignore"):
            whole = ValueDigest(value, paths.stored)
    except Exception:  # Any object's own methods may raise anything.
        return _WHOLE + _unknown()
    earlier = None if recorded is None else recorded()
    is_wanted = earlier is None or not all(each.startswith(_WHOLE) for each in earlier)
    if is_wanted and not whole.holds_objects:
        with contextlib.suppress(Exception):
            slow = slow_digest(value)
            slow = slow and digest(summary, attachment.media, slow)
            if slow and (earlier is None or slow in earlier):
                return slow
    return _WHOLE + digest(attachment.name, attachment.media, whole.digest)


def portable_text(text: str, paths: PortablePaths) -> str:
    # The tag of a placeholder differs from one process to the next.
    return paths.without_root(PLACEHOLDER.sub(r"[secret:\g<name>]", text))


def identify(
    attachment: Attachment, paths: PortablePaths, recorded: Recorded | None = None
) -> Attached:
    """A value keeps its slow digest if a record has it, or if no records can be looked at."""
    name = paths.stored(attachment.name)
    value = attachment.value
    if attachment.contents is not None:
        # Which variable happens to hold a text or a number is chance.
        is_simple = isinstance(value, str | int | float)
        found = digest(
            "" if is_simple else attachment.label, portable_text(attachment.contents, paths)
        )
    elif attachment.path is None:
        found = _identify_value(attachment, paths, recorded)
    elif not attachment.is_excerpt and (attachment.text is not None or attachment.media):
        found = digest(name, portable_text(attachment.text or "", paths), attachment.media)
    else:
        found = digest(name, _digest_of_link(attachment))
    return Attached(name, found, is_table_or_array(value))


def options_of(session: SessionState, request: Request) -> dict[str, str]:
    """Returns the user's choices that bear on the answer."""
    options = session.choices.as_typed | session.connector.code
    if request.model:
        options["model"] = request.model
    if session.connector.options.instructions:
        options["instructions"] = digest(session.connector.options.instructions)
    return options


def _before_its_own_edits(
    attached: tuple[Attached, ...], request: Request, records: Iterator[TurnRecord]
) -> tuple[Attached, ...]:
    """Cells that are just as a turn left them count as the cells that it was asked to fix."""
    for position, attachment in enumerate(request.attachments):  # Cells come last.
        if sources := {digest(source) for source in attachment.cell_sources.values()}:
            for record in sorted(records, key=lambda each: each.date, reverse=True):
                calls = (each for each in record.entries if isinstance(each, ToolCall))
                if sources <= {call.action.wrote for call in calls if call.action}:
                    return attached[:position] + record.query.attached[position:]
    return attached


def query_of(
    request: Request,
    agent: str,
    options: Mapping[str, str],
    paths: PortablePaths,
    *indexes: RecordIndex,
) -> Query:
    """`indexes` hold the records that the query will be compared with."""
    typed = request.text.replace("\r\n", "\n").strip()
    prompt = paths.stored(typed)
    unmasked = ""
    if secrets.occur_in(typed):
        # Slow and short, so that it is no help in guessing the secret.
        slow = hashlib.pbkdf2_hmac("sha256", typed.encode(errors="replace"), prompt.encode(), 10**5)
        unmasked = slow.hex()[:6]

    def records() -> Iterator[TurnRecord]:
        return (each for index in indexes for each in index.with_prompt(Query(agent, prompt)))

    def recorded_at(position: int) -> set[str]:
        return {
            each.digest for r in records() for each in r.query.attached[position : position + 1]
        }

    attachments = enumerate(request.attachments)
    attached = tuple(identify(each, paths, partial(recorded_at, n)) for n, each in attachments)
    return Query(
        agent,
        prompt,
        attached if request.fresh else _before_its_own_edits(attached, request, records()),
        digest(request.answer.json_schema) if request.answer else "",
        tuple(sorted(options.items())),
        unmasked,
    )
