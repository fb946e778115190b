"""What the four protocols' providers refuse, whichever model is asked.

Each function yields the faults of a request's body. The rules are from the providers' documents.
"""

from __future__ import annotations

import base64
import io
import json
import re
from collections.abc import Iterator
from typing import Any

from tests.agents.scripted_model import Json, offered


def objects_in(value: Any) -> Iterator[Json]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from objects_in(item)


def images_in(body: Json) -> list[tuple[str, str]]:
    """Returns the media type and the base64 of each image, in any protocol."""
    found = re.findall(r"data:(image/[\w+]+);base64,([\w+/=]+)", json.dumps(body))
    for each in objects_in(body):
        mime = each.get("media_type") or each.get("mimeType") or each.get("mime_type")
        if isinstance(mime, str) and mime.startswith("image/") and "data" in each:
            found.append((mime, each["data"]))
    return found


def _image_faults(body: Json, pixels: int = 10**6, size: int = 20 * 2**20) -> Iterator[str]:
    for mime, data in images_in(body):
        from PIL import Image

        try:
            image = Image.open(io.BytesIO(base64.urlsafe_b64decode(data + "==")))
        except (OSError, ValueError):
            yield "Could not process image"
            continue
        if image.format not in ("PNG", "JPEG", "GIF", "WEBP") or mime != Image.MIME[image.format]:
            yield f"The image is not of a supported type, or is no {mime}"
        if max(image.size) > pixels:
            yield f"At least one of the image dimensions exceed max allowed size: {pixels} pixels"
        if len(data) > size:
            yield f"image exceeds {size >> 20} MB maximum"


def _tool_faults(body: Json, longest: int) -> Iterator[str]:
    names = [(tool.get("namespace"), tool["name"]) for tool in offered(body)]
    if len(set(names)) < len(names):
        yield "Tool names must be unique"
    for _, name in names:
        if not re.fullmatch(rf"[\w-]{{1,{longest}}}", name, re.ASCII):
            yield f"The tool name {name!r} does not match the pattern"


def _pairing_faults(steps: list[tuple[list[str], list[str]]]) -> Iterator[str]:
    """`steps` has the ids of the calls and of the results in each message."""
    waiting: list[str] = []
    for calls, results in [*steps, ([], [])]:
        if sorted(results) != sorted(waiting):
            yield f"The calls {waiting} are followed by the results {results}"
        waiting = calls


def _argument_faults(arguments: str) -> Iterator[str]:
    try:
        json.loads(arguments)
    except ValueError:
        yield "Failed to parse tool call arguments as JSON"


def chat(body: Json) -> Iterator[str]:
    yield from _tool_faults(body, 64)
    yield from _image_faults(body)
    steps: list[tuple[list[str], list[str]]] = []
    roles: list[str] = []
    for message in body["messages"]:
        calls = message.get("tool_calls") or []
        for call in calls:
            yield from _argument_faults(call["function"]["arguments"])
        if len({call["id"] for call in calls}) < len(calls):
            yield "Duplicate value for 'tool_call_id'"
        if message["role"] != "tool":
            steps.append(([call["id"] for call in calls], []))
        elif steps and steps[-1][1]:
            steps[-1][1].append(message["tool_call_id"])
        else:
            steps.append(([], [message["tool_call_id"]]))
        if message["role"] == "assistant" and message.get("content") is None and not calls:
            yield "An assistant message needs content or tool_calls"
        if message["role"] == "system" and any(role != "system" for role in roles):
            yield "System message must be at the beginning"  # As Qwen's chat template says.
        roles.append(message["role"])
        if message["role"] == "tool" and images_in(message):
            yield "Image URLs are only allowed for messages with role 'user'"
    yield from _pairing_faults(steps)


def responses(body: Json) -> Iterator[str]:
    yield from _tool_faults(body, 128)
    yield from _image_faults(body)
    items = body["input"] if isinstance(body["input"], list) else []
    calls, results = (
        [item["call_id"] for item in items if item.get("type") == kind]
        for kind in ("function_call", "function_call_output")
    )
    yield from _pairing_faults([(calls, []), ([], results)])
    if body.get("store") is False and body.get("previous_response_id"):
        yield "Previous response not found"


def blocks_of(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def anthropic(body: Json) -> Iterator[str]:
    yield from _tool_faults(body, 128)
    count = len(images_in(body))
    yield from _image_faults(body, 2000 if count > 20 else 8000, 5 * 2**20)
    if count > 100:
        yield "Too much media: over 100 images"
    if sum("cache_control" in each for each in objects_in(body)) > 4:
        yield "A maximum of 4 blocks with cache_control may be provided"
    turns: list[tuple[str, list[Json]]] = []
    for message in body["messages"]:
        if not (blocks := blocks_of(message["content"])):
            yield "All messages must have non-empty content"
        if turns and turns[-1][0] == message["role"]:
            turns[-1][1].extend(blocks)
        else:
            turns.append((message["role"], list(blocks)))
    steps = []
    for _, blocks in turns:
        if any(each.get("type") == "text" and not each["text"].strip() for each in blocks):
            yield "text content blocks must contain non-whitespace text"
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if any(block["type"] != "tool_result" for block in blocks[: len(results)]):
            yield "tool_result blocks must come first"
        steps.append(([block["id"] for block in blocks if block["type"] == "tool_use"], results))
    yield from _pairing_faults(steps)
    ids = [id for calls, _ in steps for id in calls]
    if len(set(ids)) < len(ids) or not all(re.fullmatch(r"[\w-]+", id) for id in ids):
        yield "tool_use ids must be unique, and match the pattern"


def gemini(body: Json) -> Iterator[str]:
    yield from _image_faults(body)
    if not all(content.get("parts") for content in body["contents"]):
        yield "contents.parts must not be empty"

    def names(content: Json, key: str) -> list[str]:
        return [part[key]["name"] for part in content.get("parts", []) if key in part]

    yield from _pairing_faults(
        [(names(c, "functionCall"), names(c, "functionResponse")) for c in body["contents"]]
    )
