"""The content blocks of a prompt, and which of them an agent accepts."""

from __future__ import annotations

from acp_notebook.shapes import Json


def media_kind(mime_type: str) -> str:
    """Returns `image` or `audio`, which names both the block and the capability for it."""
    return mime_type.partition("/")[0]


def accepts_embedded_text(prompt_capabilities: Json) -> bool:
    return bool(prompt_capabilities.get("embeddedContext"))


def accepts_media(prompt_capabilities: Json, mime_type: str) -> bool:
    return bool(prompt_capabilities.get(media_kind(mime_type)))


def text_block(text: str) -> Json:
    """Returns a block of text, which every agent accepts."""
    return {"type": "text", "text": text}


def link_block(uri: str, name: str) -> Json:
    """Returns a link to a resource, which every agent accepts."""
    return {"type": "resource_link", "uri": uri, "name": name}


def embedded_text_block(uri: str, text: str) -> Json:
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": text}}


def as_optional(block: Json) -> Json:
    return block | {"annotations": {"priority": 0}}


def media_block(mime_type: str, data: str) -> Json:
    """`data` is an image or a sound, in base64."""
    return {"type": media_kind(mime_type), "mimeType": mime_type, "data": data}
