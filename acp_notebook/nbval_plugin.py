"""Has `pytest --nbval` pass over what must differ between a recorded turn and its replay.

It goes by the classes and attributes in our HTML. The plain text and the Markdown of the same
output have no such marks and say the same, so they are not compared.
"""

from typing import Any

_OUR_HTML = '<div class="acp '
_REPLACEMENTS = {
    r'<div class="acp-(?:replayed|muted acp-pending|muted acp-since)">[^<]*</div>': "",
    r'<div class="acp-again"><span>[^<]*</span></div>': "",
    # These are our own words, which a release may change. A step's code and output are compared.
    r", adding Markdown cells(?=;)": "",
    r'<span class="acp-kind">[^<]*</span> <span class="acp-title">[^<]*</span>': "",
    r'(?s)<div class="acp-card" data-fact="([^"]*)">.*': r"\1",
    r"(?<=mathjax_ignore\">)<style>[^<]*</style>": "",
    r'(?<=class="acp-image" alt="Image" src=")[^"]*': "",  # nbval does not compare pictures either.
    # A replay makes no edits, so it changes less. The footer is the last part of a turn.
    r'(?s)<div class="acp-footer.*(?=</div>$)': "",
}


def _with_only_our_html(outputs: list[Any]) -> list[Any]:
    for output in outputs:
        html = output.get("data", {}).get("text/html", "")
        if html.startswith(_OUR_HTML):
            output["data"] = {"text/html": html}
    return outputs


def pytest_collectstart(collector: Any) -> None:
    if hasattr(collector, "sanitize_patterns"):
        collector.sanitize_patterns.update(_REPLACEMENTS)


def pytest_itemcollected(item: Any) -> None:
    """Wraps a cell's comparison, since nbval's patterns see only one string at a time."""
    if not hasattr(item.parent, "sanitize_patterns"):
        return
    compare = item.compare_outputs

    def compare_outputs(new: list[Any], saved: list[Any], *more: Any, **options: Any) -> Any:
        new, saved = map(_with_only_our_html, (new, saved))
        return compare(new, saved, *more, **options)

    item.compare_outputs = compare_outputs
