"""Reads a notebook, and the turns that are saved in its outputs."""

from __future__ import annotations

import html
import re
from pathlib import Path
from typing import Any

from acp_notebook import limits, open_files
from acp_notebook.errors import UsageError
from acp_notebook.notebooks.cell_kinds import for_ipython
from acp_notebook.shapes import Json, as_dict, as_dicts, as_text, dig, one_line

MARK = "acp_notebook"
"""Our key in the metadata of cells and outputs. docs/cells.md describes what is under it."""
VERSION = 1
PROMPT_CELL = re.compile(r"\s*%%prompt(?![\w?])([^\n]*)\n?(.*)", re.DOTALL)
_KERNEL_CALL = re.compile(
    r'<span class="acp-kind">kernel</span>.*?<span class="acp-status[^>]*>\((?P<status>[^<]*)\)'
    r'</span></summary><pre class="acp-code"><code[^>]*>(?P<code>.*?)</code>',
    re.DOTALL,
)
_NOT_THE_ANSWER = re.compile(
    r"^(Attached: .*|Replayed from the journal.*|Plan|\[[a-z_]+\] .*)(\n    .*)*(\n\n|\Z)",
    re.MULTILINE,
)


def parse_notebook(text: str | bytes, name: str) -> Any:
    """Returns a notebook of any version as one of version 4."""
    import json

    import nbformat

    try:
        found = json.loads(text)
        major, minor = nbformat.reader.get_version(found)
        if "cells" not in found and "worksheets" not in found:
            raise ValueError("it has no cells")
        return nbformat.convert(nbformat.versions[major].to_notebook_json(found, minor=minor), 4)
    except Exception as error:  # nbformat raises whatever a wrong shape leads to.
        raise UsageError(
            f"{name} is not a notebook that can be read: {one_line(str(error))}."
        ) from None


def read_notebook(path: Path) -> Any:
    try:
        if path.stat().st_size > limits.NOTEBOOK_BYTES:
            raise UsageError(
                f"{path} is over {limits.NOTEBOOK_BYTES >> 20} MB. Clear some outputs."
            )
        return parse_notebook(open_files.read_bytes(path), path.name)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}. Check the path.") from None


def takes_prompts(notebook: Any) -> bool:
    """Says whether it is a notebook of the prompt kernel."""
    return bool(dig(notebook.metadata, "kernelspec", "language") == "acp")


def ipython_source(notebook: Any, cell: Any) -> str:
    """Returns a code cell's source as an ordinary kernel would be given it."""
    return for_ipython(cell.source) if takes_prompts(notebook) else str(cell.source)


def saved_turns(cell: Any, source: str) -> list[Json]:
    """Returns the turns in a cell's outputs. `source` is its `ipython_source`."""
    turns = []
    prompt = PROMPT_CELL.fullmatch(source)
    for output in as_dicts(cell.get("outputs")):
        saved = as_dict(dig(output, "metadata", MARK))
        if saved.get("version", VERSION) != VERSION:
            raise UsageError("This notebook was saved by a later release. Upgrade acp-notebook.")
        page = as_text(dig(output, "data", "text/html"))
        if as_dicts(saved.get("lines")):
            turns.append(saved)
        elif "turns" in saved:
            turns += as_dicts(saved["turns"])
        elif prompt and 'class="acp-head"' in page:
            turns.append(_from_html(prompt[2], page, as_text(dig(output, "data", "text/plain"))))
    return turns[-1:] if prompt else turns


def _from_html(prompt: str, page: str, text: str) -> Json:
    """Reads a turn that was saved with no metadata, as the first release saved them."""
    lines: list[Json] = [{"turn": "saved", "prompt": prompt, "agent": "", "date": ""}]
    for order, call in enumerate(_KERNEL_CALL.finditer(page), 1):
        if call["status"] not in ("done", "failed"):
            continue
        code = html.unescape(re.sub("<[^>]*>", "", call["code"]))
        action = {"kind": "kernel", "title": "Run in the kernel", "code": code}
        ran = {"order": order, "ok": call["status"] == "done"}
        lines.append({"tool": action["title"], "status": "completed", "action": action, "ran": ran})
    lines.append({"message": "agent", "text": _NOT_THE_ANSWER.sub("", text).strip("\n")})
    lines.append({"end": "saved", "stop": "end_turn"})
    return {"version": VERSION, "lines": lines, "from_html": True}
