"""Reads v2's diffs, which list the changed files and may add a patch, as one diff for each hunk."""

from __future__ import annotations

import re

from acp_notebook.shapes import Json, as_dicts, as_text, dig
from acp_notebook.transcript.diffs import hunks_of


def _path_of(section: str, paths: list[str]) -> str:
    """Returns the listed file that a part of a patch is about. Agents spell paths variously."""
    if len(paths) == 1:
        return paths[0]
    heading = section.partition("\n")[0].rstrip('"')
    return max((path for path in paths if heading.endswith(path.lstrip("/"))), key=len, default="")


def _diffs(item: Json) -> list[Json]:
    paths = [as_text(change.get("path")) for change in as_dicts(item.get("changes"))]
    diffs = []
    for section in re.split(r"(?m)^(?=diff --git )", as_text(dig(item, "patch", "text"))):
        for hunk in hunks_of(section, ""):
            diffs.append(hunk | {"type": "diff", "path": _path_of(section, paths) or hunk["path"]})
    return diffs


def _in_words(change: Json) -> Json:
    paths = " to ".join(as_text(change[key]) for key in ("oldPath", "path") if key in change)
    text = f"{as_text(change.get('operation'))} {paths}"
    return {"type": "content", "content": {"type": "text", "text": text}}


def read_content(items: list[Json]) -> tuple[list[Json], list[str]]:
    """Returns a tool call's content in v1's shapes, and each path that its diffs change."""
    content = []
    paths = []
    for item in items:
        if item.get("type") != "diff":
            content.append(item)
            continue
        diffs = _diffs(item)
        content += diffs
        with_text = {diff["path"] for diff in diffs}
        for change in as_dicts(item.get("changes")):
            paths += [as_text(change[key]) for key in ("oldPath", "path") if key in change]
            is_edit = change.get("operation") in ("add", "modify")
            if not (is_edit and as_text(change.get("path")) in with_text):
                content.append(_in_words(change))
    return content, paths
