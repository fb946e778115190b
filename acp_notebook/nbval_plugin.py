"""Has `pytest --nbval` pass over what must differ between a recorded turn and its replay."""

from typing import Any

_IGNORED = (
    r'<div class="acp-replayed">[^<]*</div>',
    r"Replayed from the journal, recorded [\d-]+\.\n*",
    r"(?<=mathjax_ignore\">)<style>[^<]*</style>",
    r'(?<=class="acp-image" alt="Image" src=")[^"]*',  # nbval does not compare pictures either.
    r'<div class="acp-muted">Pending: [^<]*</div>',
    r"\nPending: [^\n]*",
    # A replay makes no edits, so it changes less. The footer is the last part of a turn.
    r'(?s)<div class="acp-footer.*(?=</div>$)',
    r"(?s)\n*\\?\[Changes(?: \\?\([a-z ]+\\?\))?\\?\]\n.*",
    r"\n+\Z",
)
_SAME = {" will be set to ": " is set to "}


def pytest_collectstart(collector: Any) -> None:
    if hasattr(collector, "sanitize_patterns"):
        collector.sanitize_patterns.update(dict.fromkeys(_IGNORED, "") | _SAME)
