"""Things sent along with a prompt, in the best form that the agent can take."""

from __future__ import annotations

import base64
import mimetypes
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from acp_notebook import limits, open_files, textfiles
from acp_notebook.errors import RpcError, UsageError
from acp_notebook.masking import secrets
from acp_notebook.prompts import files
from acp_notebook.prompts.values.kinds import is_table_or_array, type_and_shape
from acp_notebook.prompts.values.summaries import summarise
from acp_notebook.protocol.v1 import content
from acp_notebook.shapes import Json, well_formed
from acp_notebook.transcript.bundles import IMAGE_TYPES

_VARIABLES = "notebook://variables/"
_LOOKS_LIKE_A_FILE = re.compile(r"\S+\.(md|txt|rst)")


@dataclass
class Attachment:
    """Something that is sent with a prompt. Creating one masks its text."""

    label: str
    uri: str
    text: str | None = None
    media: str = ""
    """An image or a sound, in base64."""
    mime: str = ""
    path: Path | None = None
    value: Any = field(default=None, repr=False)
    """The variable or argument that it was made from."""
    contents: str | None = None
    """The part of `text` that is that value, if all of it is there."""
    too_large: bool = False
    """Only a summary of the value goes, or only the start of a text."""
    is_excerpt: bool = False
    """The text describes the file or the folder, and is not its content."""
    known_only: bool = False
    """The text is not searched for new secrets, because it is prose or was searched before."""
    is_optional: bool = False
    """The user did not ask for it, so an agent with a small context may cut it."""
    brief: str = ""
    """The summary that goes in place of a table, to an agent that can look at the rest itself."""
    why_a_link: str = ""
    """A clause on why a file's content does not go."""
    cell_sources: Mapping[str, str] = field(default_factory=dict)
    """By id, the sources of the notebook's cells that it shows in full."""

    def __post_init__(self) -> None:
        if self.text is None:
            return
        mask = secrets.mask if self.known_only else secrets.mask_source
        masked = well_formed(mask(self.text))
        if self.contents == self.text:
            self.contents = masked
        self.text = masked
        self.known_only = True  # A copy made by `dataclasses.replace` need not search again.

    @property
    def name(self) -> str:
        return self.label if self.path else self.label.partition(" (")[0]

    @property
    def is_a_variable(self) -> bool:
        return self.uri.startswith(_VARIABLES)

    @property
    def stand_in(self) -> str:
        """What goes in place of a file's content, or "" if that goes whole or this is no file."""
        if self.is_excerpt:
            return "a summary"
        return "a link" if self.path and self.text is None and not self.media else ""

    def blocks(
        self, accepts: Json, *, local: bool, reaches_kernel: bool = False
    ) -> tuple[list[Json], str]:
        """Returns the content blocks that an agent accepts, and a label for the user."""
        blocks: list[Json] = []
        is_brief = reaches_kernel and bool(self.brief)
        text = self.brief if is_brief else self.text
        note = " (as a summary)" if self.is_excerpt or is_brief else ""
        if text is not None and content.accepts_embedded_text(accepts):
            block = content.embedded_text_block(self.uri, text)
            blocks.append(content.as_optional(block) if self.is_optional else block)
        elif text is not None:
            blocks.append(content.text_block(f"\n\n[{self.uri}]\n{text}"))
        if self.media and content.accepts_media(accepts, self.mime):
            blocks.append(content.media_block(self.mime, self.media))
        elif self.media:
            note = f" (this agent takes no {content.media_kind(self.mime)}s)"
        if not blocks and self.path:
            blocks.append(content.link_block(self.uri, self.path.name))
            why = f", since {self.why_a_link}" if self.why_a_link else ""
            if why:
                blocks.append(content.text_block(f"\n\n[{self.label} is only linked{why}.]"))
            note = f" (as a link{why}{'' if local else ', which a remote agent cannot open'})"
        return blocks, self.label + note

    @property
    def cut_warning(self) -> str:
        """What the user is told of a value that is too large."""
        part = "its start" if isinstance(self.value, str) else "a summary"
        limit = f"{limits.ATTACHED_TEXT_BYTES // 1000} kB"
        return f"{self.name} is over {limit}, so the agent was sent only {part}."


def _excerpt(path: Path, size: int, is_denied: files.IsDenied) -> str | None:
    suffix = path.suffix.lower()
    if path.is_dir():
        return files.folder_tree(path, is_denied)
    if suffix == ".ipynb":
        return files.notebook_text(path)
    if suffix == ".parquet":
        return files.parquet_text(path)
    if suffix in (".csv", ".tsv") and size > limits.ATTACHED_TEXT_BYTES:
        return files.first_lines(path)
    return None


def of_file(path: Path, shown: str, is_denied: files.IsDenied) -> Attachment:
    """Attaches a file or a folder. The user named it, so deny rules only filter a folder's tree."""
    try:
        path = path.expanduser().resolve(strict=True)
        attach = partial(Attachment, shown, path.as_uri(), path=path)
        mime = mimetypes.guess_type(path)[0] or ""
        size = path.stat().st_size
        if not (path.is_dir() or path.is_file()):
            return attach()
        if excerpt := _excerpt(path, size, is_denied):
            return attach(excerpt, is_excerpt=True)
        is_media = mime in IMAGE_TYPES or mime.startswith("audio/")
        if is_media and size <= limits.ATTACHED_MEDIA_BYTES:
            return attach(media=base64.b64encode(open_files.read_bytes(path)).decode(), mime=mime)
        if size <= limits.ATTACHED_TEXT_BYTES:
            return attach(textfiles.read_text(path))
    except (UnicodeError, RpcError) as error:
        if isinstance(error, RpcError) and error.code != RpcError.INVALID_PARAMS:
            raise UsageError(f"{shown} cannot be attached. {error}") from None
        return attach(why_a_link="it is not UTF-8 text, or holds NUL bytes")
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"{shown} cannot be attached: {reason}. Check the path.") from None
    return attach()


def of_value(
    name: str, value: Any, *, is_in_the_kernel: bool = False, limit: int | None = None
) -> Attachment:
    """`is_in_the_kernel` says that the agent's code would find the value under this name.

    A value of more than `limit` bytes goes as a summary.
    """
    summary = summarise(name, value, limit or limits.ATTACHED_TEXT_BYTES)
    label = f"{name} ({type_and_shape(value)})"
    if summary.contents is None and not summary.png:
        label += " (only its start)" if isinstance(value, str) else " (as a summary)"
    brief = ""
    # An attachment is paid for again at every step of every later turn.
    is_long = len((summary.contents or "").encode(errors="replace")) > limits.SUMMARY_BYTES
    if is_in_the_kernel and is_long and is_table_or_array(value):
        brief = well_formed(summarise(name, value).text)
    return Attachment(
        label,
        _VARIABLES + quote(name),
        summary.text,
        summary.png,
        "image/png",
        value=value,
        contents=summary.contents,
        too_large=summary.too_large,
        known_only=True,
        brief=brief,
    )


def of_object(
    value: Any, position: int, variables: Mapping[str, Any], is_denied: files.IsDenied
) -> Attachment:
    """Attaches an argument of `prompt`, under the name that the kernel has for it, if any."""
    if isinstance(value, Attachment):
        return value
    if isinstance(value, os.PathLike):
        return of_file(Path(value), os.fspath(value), is_denied)
    name = next((name for name, known in variables.items() if known is value), "")
    if isinstance(value, str) and (
        not name or len(value.encode(errors="replace")) > limits.ATTACHED_TEXT_BYTES
    ):
        # Text that a program passes is part of its prompt, which has no limit.
        uri = f"notebook://arguments/{position}"
        return Attachment(f"text {position}", uri, value, value=value, contents=value)
    return of_value(name or f"argument_{position}", value, is_in_the_kernel=bool(name))


def read_instructions(given: str | os.PathLike[str] | None) -> str:
    """Returns the user's standing instructions, masked. They are given as text or as a file."""
    text = os.fspath(given or "")
    path = os.path.expanduser(text)
    if isinstance(given, os.PathLike) or _LOOKS_LIKE_A_FILE.fullmatch(text) or os.path.isfile(path):
        try:
            text = textfiles.read_text(Path(path))
        except RpcError as error:
            raise UsageError(f"The instructions cannot be read. {error}") from None
    return secrets.mask_source(text).strip()
