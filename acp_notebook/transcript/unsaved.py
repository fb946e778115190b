"""What nobody displayed is not stored: a saved output and a journal get only its size and digest.

That is the result of a tool that only looks, and the diff of a file that may hold data.
"""

from __future__ import annotations

import hashlib
import os
import re

from acp_notebook.credentials import holds_credentials
from acp_notebook.masking import secrets
from acp_notebook.shapes import Json, as_dict, as_text, dig, pretty
from acp_notebook.transcript.states import Kind, ToolStatus
from acp_notebook.transcript.tool_calls import Stream, ToolCall, Unsaved

_CODE = re.compile(
    r"py|pyi|pyx|r|jl|sh|toml|cfg|ts|tsx|jsx|css|c|h|cpp|rs|go|java|scala|makefile|gitignore"
)
"""The endings of code. Programs also write rows as .txt, .md, .tex, .json, .yaml and .sql."""
_RESULT_IS_SAVED = (
    *(Kind.EXECUTE, Kind.KERNEL),  # It is displayed.
    # These hold no data.
    *(Kind.EDIT, Kind.CELLS, Kind.DELETE, Kind.MOVE, Kind.THINK, Kind.SWITCH_MODE),
)


def unsaved(text: str) -> Unsaved:
    masked = secrets.mask(text).encode(errors="replace")
    return Unsaved(len(text.splitlines()), hashlib.sha256(masked).hexdigest()[:12])


def saves_diff(path: str, *, was_displayed: bool = True) -> bool:
    """Says whether a file's diff is stored. Among credentials, an odd value is not masked."""
    ending = os.path.basename(path).rpartition(".")[2].lower()
    return (was_displayed or bool(_CODE.fullmatch(ending))) and not holds_credentials(path)


def edits_credentials(call: ToolCall) -> bool:
    """If so, its input and its result may quote the file."""
    return call.kind == Kind.EDIT and any(map(holds_credentials, call.paths))


def _saves_result(call: ToolCall) -> bool:
    kind = call.action.kind if call.action else call.kind
    is_saved = kind in _RESULT_IS_SAVED and not edits_credentials(call)
    return is_saved or call.status == ToolStatus.FAILED


def text_of_block(block: Json) -> str:
    return as_text(block.get("text") or dig(block, "resource", "text"))


def unsaved_result(call: ToolCall) -> Unsaved | None:
    """Returns what is stored in place of the text of a call's result, if that is not stored."""
    if _saves_result(call):
        return None
    texts = [output.text for output in call.outputs if isinstance(output, Stream)]
    texts = texts or [text_of_block(as_dict(item.get("content"))) for item in call.content]
    if not (call.content or call.outputs) and call.raw_output:
        texts = [pretty(call.raw_output)]
    return unsaved("\n".join(texts)) if any(texts) else call.unsaved
