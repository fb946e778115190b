"""Turns the content blocks of ACP and MCP into what a model takes."""

from __future__ import annotations

import base64

from pydantic_ai.messages import BinaryContent

from acp_notebook.shapes import Json, as_dict, as_text

Content = str | BinaryContent


def content_of(block: Json) -> Content:
    resource = as_dict(block.get("resource"))
    match block.get("type"):
        case "text":
            return as_text(block.get("text"))
        case "image":
            return BinaryContent(base64.b64decode(block["data"]), media_type=block["mimeType"])
        case "resource" if "text" in resource:
            return f"\n\n[{resource.get('uri')}]\n{resource['text']}"
        case "resource_link":
            return f"\n\n[A link to {block.get('uri')}]"
    return f"\n\n[Content of the type {block.get('type')} was left out, since it cannot be read.]"


def prompt_of(blocks: list[Json]) -> str | list[Content]:
    """Returns plain text where it can, since some local servers take nothing else."""
    parts = [content_of(block) for block in blocks]
    texts = [part for part in parts if isinstance(part, str)]
    return "".join(texts) if len(texts) == len(parts) else parts
