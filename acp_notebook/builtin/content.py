"""Turns the content blocks of ACP and MCP into what a model takes."""

from __future__ import annotations

import base64
import io
from dataclasses import replace
from typing import Any, cast

from pydantic_ai.messages import (
    BinaryContent,
    ModelRequestPart,
    ModelResponsePart,
    ToolCallPart,
)

from acp_notebook.shapes import Json, as_dict, as_text

Content = str | BinaryContent
IMAGE_PIXELS = 2000
"""The longest side. Anthropic takes no more once a request has over 20 images."""
IMAGE_BYTES = 3_700_000
"""Anthropic takes 5 MB of base64."""
_IMAGE_FORMATS = ("PNG", "JPEG", "WEBP")


def _image(encoded: str) -> list[Content]:
    """Returns an image that every provider takes, with a note if it is not as it was."""
    from PIL import Image, ImageOps

    try:
        data = base64.b64decode(encoded)
        image = Image.open(io.BytesIO(data))
        image.load()
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return ["\n\n[An image was left out, since it cannot be read.]"]
    is_small = max(image.size) <= IMAGE_PIXELS
    if image.format in _IMAGE_FORMATS and is_small and len(data) <= IMAGE_BYTES:
        return [BinaryContent(data, media_type=Image.MIME[image.format])]
    upright = ImageOps.exif_transpose(image).convert("RGBA")
    upright.thumbnail((IMAGE_PIXELS, IMAGE_PIXELS))
    flat = Image.new("RGB", upright.size, "white")
    flat.paste(upright, mask=upright)
    for kind in ("png", "jpeg"):
        flat.save(saved := io.BytesIO(), format=kind)
        if saved.tell() <= IMAGE_BYTES:
            break
    note = f"\n\n[That image was scaled down from {image.width} x {image.height} pixels.]"
    return [BinaryContent(saved.getvalue(), media_type=f"image/{kind}"), *[note] * (not is_small)]


def _contents_of(block: Json) -> list[Content]:
    resource = as_dict(block.get("resource"))
    match block.get("type"):
        case "text":
            return [as_text(block.get("text"))]
        case "image":
            return _image(as_text(block.get("data")))
        case "resource" if "text" in resource:
            return [f"\n\n[{resource.get('uri')}]\n{resource['text']}"]
        case "resource_link":
            return [f"\n\n[A link to {block.get('uri')}]"]
    kind = block.get("type")
    return [f"\n\n[Content of the type {kind} was left out, since it cannot be read.]"]


def contents_of(blocks: list[Json]) -> list[Content]:
    return [content for block in blocks for content in _contents_of(block)]


def joined(contents: list[Content]) -> str | list[Content]:
    """Returns plain text where it can, since some local servers take nothing else."""
    texts = [each for each in contents if isinstance(each, str)]
    return "".join(texts) if len(texts) == len(contents) else contents


def items_of(part: ModelRequestPart | ModelResponsePart) -> list[Content]:
    """Returns the texts and images in a part of a message."""
    content = (
        part.args_as_json_str() if isinstance(part, ToolCallPart) else getattr(part, "content", "")
    )
    items = content if isinstance(content, list) else [content]
    return [item if isinstance(item, BinaryContent) else str(item) for item in items]


def with_text(part: Any, text: str) -> ModelRequestPart:
    """Returns a prompt or a tool's result with this text for its content."""
    return cast(ModelRequestPart, replace(part, content=text))


def without_images(part: ModelRequestPart) -> ModelRequestPart:
    """Returns the part with a note in place of each image, or the very same if it has none."""
    items = items_of(part)
    if all(isinstance(item, str) for item in items):
        return part
    note = "\n\n[An image was left out, since you cannot be shown it. Go by the data instead.]"
    return with_text(part, "".join(item if isinstance(item, str) else note for item in items))
