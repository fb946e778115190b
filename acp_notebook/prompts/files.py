"""Text for what cannot be attached as it is: a folder, a notebook, and a large table's file."""

from __future__ import annotations

import csv
import os
import subprocess
import sys
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from acp_notebook import limits, open_files
from acp_notebook.ignoring import walk_unignored
from acp_notebook.masking import is_secret, secrets, withheld
from acp_notebook.notebooks.reading import read_notebook
from acp_notebook.prompts.values.hiding import shortened
from acp_notebook.shapes import CUT_MARGIN, counted, split_at
from acp_notebook.workspace.cells.listing import listing

TREE_ENTRIES = 300
ROWS = 5
LINES = 15
_NOT_ALL = "[This is not the whole file. Read it with code to get the rest.]"
# In a process of its own, so that the user's kernel imports nothing.
_PARQUET_AS_CSV = f"""
import csv, sys, pyarrow.parquet
file = pyarrow.parquet.ParquetFile(sys.argv[1])
out = csv.writer(sys.stdout)
out.writerows([[file.metadata.num_rows], file.schema_arrow.names, file.schema_arrow.types])
for batch in file.iter_batches({ROWS}):
    out.writerows([str(value)[:20_000] for value in row.values()] for row in batch.to_pylist())
    break
"""


IsDenied = Callable[[str], bool]
"""Says whether the user's rules deny the agent a path."""


def folder_tree(root: Path, is_denied: IsDenied) -> str:
    """Lists the nearest entries first, without what is hidden, ignored or denied."""
    denied = []

    def skips(entry: os.DirEntry[str]) -> bool:
        if entry.name.startswith("."):
            return True
        if is_denied(entry.path) or is_denied(os.path.realpath(entry)):
            denied.append(entry)
            return True
        return False

    found = [Path(entry) for entry in islice(walk_unignored(root, skips), TREE_ENTRIES + 1)]
    lines = [f"The folder {root.name}, without hidden and ignored files:"]
    for path in sorted(found[:TREE_ENTRIES]):
        indent = "  " * len(path.relative_to(root).parts)
        lines.append(f"{indent}{path.name}{'/' if path.is_dir() else ''}")
    if len(found) > TREE_ENTRIES:
        lines.append(f"[There is more. These are the {TREE_ENTRIES} entries nearest the top.]")
    if denied:
        lines.append(f"[Left out: {len(denied):,} that the user's rules deny.]")
    return "\n".join(lines)


def notebook_text(path: Path) -> str:
    cells = [{**cell, "id": str(n)} for n, cell in enumerate(read_notebook(path).cells, 1)]
    return listing(cells, None, "", images=False, can_ask_for_more=False)[0].text


def _table_text(heading: str, names: list[str], types: list[str], rows: list[list[str]]) -> str:
    lines = [heading, "columns:", *(f"  {n} ({t})" for n, t in zip(names, types, strict=True))]
    lines.append("first rows:")
    for row in rows[:ROWS]:
        pairs = zip(names, row, strict=False)
        cells = (withheld(n) if is_secret(n, value) else shortened(value, 60) for n, value in pairs)
        lines.append(f"  {' | '.join(cells)}")
    return "\n".join([*lines, _NOT_ALL])


def first_lines(path: Path) -> str:
    """Returns the start of a text file as it is. Raises UnicodeError if that is not UTF-8."""
    with open_files.reading_text(path) as file:
        start = file.read(limits.SUMMARY_BYTES + CUT_MARGIN)
    if "\0" in start:
        raise UnicodeError
    lines = split_at(secrets.mask_source(start), limits.SUMMARY_BYTES)[0].split("\n")
    shown = lines[:-1][:LINES] or [f"{lines[0]} [The line goes on.]"]
    heading = f"The first {counted(len(shown), 'line')} of {path.stat().st_size:,} bytes:"
    return "\n".join([heading, *shown, _NOT_ALL])


def parquet_text(path: Path) -> str | None:
    """Returns None if pyarrow is missing, or cannot read it."""
    command = [sys.executable, "-P", "-X", "utf8", "-c", _PARQUET_AS_CSV, str(path)]
    try:
        printed = subprocess.run(command, capture_output=True, timeout=30, check=True).stdout
    except subprocess.SubprocessError:
        return None
    (count,), names, types, *rows = csv.reader(printed.decode().splitlines(keepends=True))
    return _table_text(f"Parquet, {int(count):,} rows.", names, types, rows)
