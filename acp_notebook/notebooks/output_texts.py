"""Compares the text that a cell shows now with the text that its notebook has saved."""

from __future__ import annotations

import re
from collections.abc import Sequence

from acp_notebook.notebooks.reading import MARK
from acp_notebook.shapes import Json, as_dict, as_text
from acp_notebook.transcript.bundles import WIDGET
from acp_notebook.transcript.comparing import difference, text_of_bundle

_LOADED_ALREADY = re.compile(r"The \S+ extension is already loaded\. .*\n +%reload_ext \S+\n")
"""IPython prints it when a cell with `%load_ext` is run a second time."""


def _is_the_users(output: Json) -> bool:
    """A turn or a card of ours is worded otherwise in a replay, and a widget has no saved text."""
    data = as_dict(output.get("data"))
    is_ours = as_text(data.get("text/html")).startswith('<div class="acp ')
    return not (is_ours or WIDGET in data or MARK in as_dict(output.get("metadata")))


def _text(outputs: Sequence[Json]) -> str:
    """Leaves out stderr, since Python shows a warning only the first time in a kernel.

    All printed text comes first, because timing decides where a stream is split.
    """
    printed = "".join(as_text(each.get("text")) for each in outputs if each.get("name") == "stdout")
    printed = _LOADED_ALREADY.sub("", printed)
    shown = (text_of_bundle(as_dict(each.get("data"))) for each in outputs if _is_the_users(each))
    errors = (f"{each['ename']}: {each.get('evalue')}" for each in outputs if "ename" in each)
    return "\n".join([printed, *shown, *errors])


def difference_of_outputs(saved: Sequence[Json], now: Sequence[Json], source: str) -> str:
    """Returns a predicate such as `now shows "3" where it showed "2"`, or ""."""
    return difference(_text(saved), _text(now), source)
