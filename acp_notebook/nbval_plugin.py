"""Has `pytest --nbval` pass over what must differ between a recorded turn and its replay."""

from typing import Any

_IGNORED = (
    r'<div class="acp-replayed">[^<]*</div>',
    r"Replayed from the journal, recorded [\d-]+\.\n*",
    r"(?<=mathjax_ignore\">)<style>[^<]*</style>",
    r'(?<=class="acp-image" alt="Image" src=")[^"]*',  # nbval does not compare pictures either.
)


def pytest_collectstart(collector: Any) -> None:
    if hasattr(collector, "sanitize_patterns"):
        collector.sanitize_patterns.update(dict.fromkeys(_IGNORED, ""))
