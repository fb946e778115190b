"""Things sent along with a prompt, in the best form that the agent can take."""

from __future__ import annotations

import base64
import mimetypes
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from acp_notebook.capabilities import textfiles
from acp_notebook.capabilities.summaries import summarise, type_and_shape
from acp_notebook.errors import RpcError, UsageError
from acp_notebook.masking import secrets
from acp_notebook.shapes import Json, well_formed

TEXT_BYTES = 200_000
MEDIA_BYTES = 5_000_000
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")


@dataclass
class Attachment:
    label: str
    uri: str
    text: str | None = None
    media: str = ""
    """An image or a sound, in base64."""
    mime: str = ""
    path: Path | None = None

    @property
    def name(self) -> str:
        return self.label if self.path else self.label.partition(" (")[0]

    def blocks(self, accepts: Json, *, local: bool) -> tuple[list[Json], str]:
        """Content blocks for an agent with these prompt capabilities, and a label for the user."""
        blocks: list[Json] = []
        kind, note = self.mime.partition("/")[0], ""
        if self.text is not None and accepts.get("embeddedContext"):
            resource = {"uri": self.uri, "mimeType": "text/plain", "text": self.text}
            blocks.append({"type": "resource", "resource": resource})
        elif self.text is not None:
            blocks.append({"type": "text", "text": f"\n\n[{self.uri}]\n{self.text}"})
        if self.media and accepts.get(kind):
            blocks.append({"type": kind, "mimeType": self.mime, "data": self.media})
        elif self.media:
            note = f" (this agent takes no {kind}s)"
        if not blocks and self.path:
            blocks.append({"type": "resource_link", "uri": self.uri, "name": self.path.name})
            note = " (as a link)" if local else " (as a link, which a remote agent cannot open)"
        return blocks, self.label + note


def of_file(path: Path, shown: str) -> Attachment:
    try:
        path = path.expanduser().resolve(strict=True)
        attachment = Attachment(shown, path.as_uri(), path=path)
        mime, size = mimetypes.guess_type(path)[0] or "", path.stat().st_size
        if not path.is_file():
            return attachment
        if (mime in _PICTURES or mime.startswith("audio/")) and size <= MEDIA_BYTES:
            attachment.media, attachment.mime = base64.b64encode(path.read_bytes()).decode(), mime
        elif size <= TEXT_BYTES:
            attachment.text = secrets.mask_code(textfiles.read_text(path))
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"{shown} cannot be attached: {reason}. Check the path.") from None
    except RpcError:
        pass  # It is not UTF-8 text, so the link is all that there is.
    return attachment


def of_value(name: str, value: Any) -> Attachment:
    summary = summarise(name, value)
    label = f"{name} ({type_and_shape(value)})"
    text = well_formed(summary.text)
    return Attachment(label, f"notebook://variables/{name}", text, summary.png, "image/png")


def of_object(value: Any, position: int, variables: Mapping[str, Any]) -> Attachment:
    """An argument of `prompt`, under the name that the kernel has for it, if any."""
    if isinstance(value, Attachment):
        return value
    if isinstance(value, os.PathLike):
        return of_file(Path(value), os.fspath(value))
    name = next((name for name, known in variables.items() if known is value), "")
    if isinstance(value, str) and not name:
        text = secrets.mask(value)
        return Attachment(f"text {position}", f"notebook://arguments/{position}", text)
    return of_value(name or f"argument_{position}", value)
