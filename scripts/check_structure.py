"""Fails if modules import each other in a circle, or too many private names are reached into."""

import json
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter

import grimp

PACKAGE = "acp_notebook"
PRIVATE_USES = 30


def circle() -> list[str]:
    """Returns modules that import each other, under `TYPE_CHECKING` or in a function too."""
    graph = grimp.build_graph(PACKAGE, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        return list(error.args[1])
    return []


def private_uses() -> int:
    """Counts the uses of another object's private names, with those that ruff is told to allow."""
    options = ["--select=SLF001", "--ignore-noqa", "--exit-zero", "--output-format=json"]
    found = subprocess.check_output([sys.executable, "-m", "ruff", "check", *options, PACKAGE])
    return len(json.loads(found))


if __name__ == "__main__":
    if modules := circle():
        sys.exit(f"These modules import each other in a circle: {', '.join(modules)}")
    if (count := private_uses()) > PRIVATE_USES:
        sys.exit(f"{count} uses of another object's private names. The limit is {PRIVATE_USES}.")
