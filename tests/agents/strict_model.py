"""The scripted model, as strict as the real ones: their rules, keys, bills and local servers.

Every request must pass `provider_rules`. A test turns on the rest by setting an attribute. The
answers of Ollama and llama.cpp are as seen from those servers, and the others are from documents.
"""

from __future__ import annotations

import hashlib
import json
import re
from dataclasses import dataclass, field
from typing import Any

from tests.agents import provider_rules
from tests.agents.provider_rules import blocks_of, images_in
from tests.agents.scripted_model import Json, ScriptedModel, offered

CHEAPEST_CACHED = 1024
LOOKBACK = 20
"""How many blocks before a breakpoint Anthropic looks for an earlier one."""


def tokens_in(value: Any) -> int:
    """Counts as local models do: one for each digit, and one for about four other characters."""
    text = re.sub(r"[\w+/=]{500,}", "x" * 2000, json.dumps(value, ensure_ascii=False))
    digits = sum(map(str.isdigit, text))
    return digits + (len(text) - digits) // 4


def refusal(status: int, message: str, /, **more: Any) -> Json:
    return {"status": status, "error": {"type": "invalid_request_error", "message": message} | more}


@dataclass
class Bill:
    """Anthropic's bill for input, in tokens at the plain price."""

    billed: float = 0
    uncached: int = 0
    ideal: float = 0
    """Each block is written to the cache once, at 1.25, and then read, at 0.1."""
    _cached: set[str] = field(default_factory=set)
    _largest: int = 0

    def charge(self, body: Json) -> Json:
        """Returns the usage of one request."""
        blocks = [*body.get("tools", []), *blocks_of(body.get("system", []))]
        blocks += [block for each in body["messages"] for block in blocks_of(each["content"])]
        marked = [n for n, block in enumerate(blocks) if "cache_control" in block]
        marked += [len(blocks) - 1] if "cache_control" in body else []
        digest, keys, sizes = hashlib.sha256(), [], [0]
        for block in blocks:
            bare = {key: value for key, value in block.items() if key != "cache_control"}
            digest.update(json.dumps(bare).encode())
            keys.append(digest.hexdigest())
            sizes.append(sizes[-1] + tokens_in(bare))
        marked = [n for n in marked if sizes[n + 1] >= CHEAPEST_CACHED]
        searched = [n for mark in marked for n in range(max(0, mark - LOOKBACK + 1), mark + 1)]
        read = max((sizes[n + 1] for n in searched if keys[n] in self._cached), default=0)
        written = max((sizes[n + 1] for n in marked), default=0) - read
        self._cached.update(keys[n] for n in marked)
        total = sizes[-1]
        self.billed += 0.1 * read + 1.25 * written + total - read - written
        self.uncached += total
        self.ideal += 0.1 * min(total, self._largest) + 1.25 * max(0, total - self._largest)
        self._largest = total
        return {
            "input_tokens": total - read - written,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
        }


@dataclass
class Local:
    """A server on the user's machine, with a text-only model."""

    kind: str
    """`ollama`, `llama.cpp` or `lmstudio`. A `gateway` passes on llama.cpp's answers alone."""
    context: int = 4096
    takes_tools: bool = True
    is_loaded: bool = False
    dropped: int = 0
    """How many requests lost their older messages, or an image, with no word."""

    def describe(self, path: str, body: Json) -> Json | None:
        listed: Json = {"id": "m1", "object": "model"}
        match self.kind, path:
            case "ollama", "/v1/models":
                return {"data": [listed | {"id": "m1:latest", "owned_by": "library"}]}
            case "ollama", "/api/show":
                return {"capabilities": ["completion", *["tools"] * self.takes_tools]}
            case "ollama", "/api/generate":
                self.is_loaded = True
                return {"done": True, "done_reason": "load"}
            case "ollama", "/api/ps":
                loaded = {"name": "m1:latest", "model": "m1:latest", "context_length": self.context}
                return {"models": [loaded] * self.is_loaded}
            case "llama.cpp", "/v1/models":
                return {"data": [listed | {"id": "m.gguf", "owned_by": "llamacpp"}]}
            case "llama.cpp", "/props":
                settings = {"n_ctx": self.context}
                return {"default_generation_settings": settings, "modalities": {"vision": False}}
            case "lmstudio", "/v1/models":
                return {"data": [listed | {"owned_by": "organization_owner"}]}
            case "lmstudio", "/api/v0/models":
                loaded = {"loaded_context_length": self.context} if self.is_loaded else {}
                return {"data": [listed | {"type": "llm", "max_context_length": 32768} | loaded]}
            case "lmstudio", _:
                return {"error": f"Unexpected endpoint or method. ({path})"}
        return None

    def refusal_of(self, body: Json) -> Json | None:
        """Ollama refuses only tools. What else it cannot take is removed from `body`."""
        self.is_loaded = True
        if self.kind == "ollama":
            if offered(body) and not self.takes_tools:
                return refusal(400, "library/m1:latest does not support tools")
            self.dropped += bool(images_in(body)) or tokens_in(body) > self.context
            while tokens_in(body) > self.context and len(body["messages"]) > 2:
                del body["messages"][1]
            return None
        size = tokens_in(body)
        if self.kind == "lmstudio" and size > self.context:
            said = (
                f"Trying to keep the first {size} tokens when context the overflows. However, the "
                f"model is loaded with context length of only {self.context} tokens."
            )
            return {"status": 400, "error": said}
        if size > self.context:
            said = f"request ({size} tokens) exceeds the available context size, try increasing it"
            kind = "exceed_context_size_error"
            return refusal(400, said, code=400, type=kind, n_prompt_tokens=size, n_ctx=self.context)
        if images_in(body) and self.kind == "lmstudio":
            return {"status": 400, "error": "Model does not support images."}
        if images_in(body):
            return refusal(500, "image input is not supported", code=500, type="server_error")
        return None


class StrictModel(ScriptedModel):
    def __init__(self, script: dict[str, list[Json]], port: int = 0, log: str = "") -> None:
        super().__init__(script, port, log)
        self.faults: list[str] = []
        """The rules of `provider_rules` that requests have broken."""
        self.stored = 0
        """How many requests OpenAI would have kept."""
        self.key = ""
        """If set, the only key that is accepted."""
        self.forbidden = ""
        """If set, a text for which a content filter refuses the request."""
        self.bill: Bill | None = None
        self.local: Local | None = None

    def _has_the_key(self, headers: Any) -> bool:
        given = (headers.get(name, "") for name in ("authorization", "x-api-key", "x-goog-api-key"))
        return not self.key or any(each.removeprefix("Bearer ") == self.key for each in given)

    @staticmethod
    def _wrong_key(headers: Any) -> Json:
        if "x-goog-api-key" in headers:
            info = {
                "@type": "type.googleapis.com/google.rpc.ErrorInfo",
                "reason": "API_KEY_INVALID",
            }
            return refusal(
                400, "API key not valid.", code=400, status="INVALID_ARGUMENT", details=[info]
            )
        return refusal(401, "Incorrect API key provided.", type="authentication_error")

    def describe(self, path: str, body: Json, headers: Any) -> tuple[int, Json]:
        if not self._has_the_key(headers):
            refused = self._wrong_key(headers)
            return refused["status"], {"error": refused["error"]}
        if self.local and (found := self.local.describe(path, body)):
            return 200, found
        return super().describe(path, body, headers)

    def answer(self, protocol: str, body: Json, headers: Any) -> Json:
        if not self._has_the_key(headers):
            return self._wrong_key(headers)
        if faults := list(getattr(provider_rules, protocol)(body)):
            self.faults += faults
            return refusal(400, faults[0])
        if self.forbidden and self.forbidden in json.dumps(body):
            return refusal(400, "Your prompt was flagged by our filter.", code="invalid_prompt")
        self.stored += protocol == "responses" and body.get("store") is not False
        if self.local:
            counted = {"usage": {"input_tokens": tokens_in(body)}}
            return self.local.refusal_of(body) or self.reply_to(body) | counted
        if self.bill and protocol == "anthropic":
            return self.reply_to(body) | {"usage": self.bill.charge(body)}
        return self.reply_to(body)
