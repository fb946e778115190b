"""An agent's Markdown as HTML, and as Markdown that is safe in any other renderer.

The parser is slow to import, and connecting does not need it. So it is imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from acp_notebook.views.markdown.rendering import split_open, text_html, to_html
    from acp_notebook.views.markdown.safe import fenced, literal, to_safe_markdown

__all__ = ["fenced", "literal", "split_open", "text_html", "to_html", "to_safe_markdown"]

_HOMES = {
    "fenced": "safe",
    "literal": "safe",
    "split_open": "rendering",
    "text_html": "rendering",
    "to_html": "rendering",
    "to_safe_markdown": "safe",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    function = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    globals()[name] = function
    return function
