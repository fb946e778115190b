"""The text of a widget as it is now. Its output has only the state in which it was first shown."""

from __future__ import annotations

import sys
from typing import Any

from acp_notebook.shapes import Json, as_dict, as_dicts, as_text, dig
from acp_notebook.transcript.bundles import WIDGET, text_of

_DEPTH = 10


def _text(widget: Any, depth: int) -> str:
    state = widget.trait_values() if depth < _DEPTH else {}
    kind = type(widget).__name__
    if "children" in state:
        separator = " " if "HBox" in state["_model_name"] else "\n"
        return separator.join(filter(None, (_text(each, depth + 1) for each in state["children"])))
    if "outputs" in state:
        outputs = as_dicts(list(state["outputs"]))
        return "\n".join(as_text(o.get("text")) or text_of(as_dict(o.get("data"))) for o in outputs)
    if kind in ("HTML", "Label"):
        return text_of({"text/html": state["value"]}) if state["value"].strip() else ""
    value = state.get("value")
    is_shown = kind != "Password" and isinstance(value, str | int | float | tuple)
    return f"[{kind} {state.get('description') or ''}{f' = {value!r}' * is_shown}]"


def widget_text(data: Json) -> str:
    """Returns the text of a bundle that shows a widget, not yet masked."""
    widget = name = f"IPY_MODEL_{dig(data, WIDGET, 'model_id')}"
    if library := sys.modules.get("ipywidgets"):
        widget = library.widget_serialization["from_json"](name, None)
    if isinstance(widget, str):
        return (
            f"[A widget that is gone. When it was first shown: {as_text(data.get('text/plain'))}]"
        )
    return f"[A widget, as it is now:]\n{_text(widget, 0)}"
