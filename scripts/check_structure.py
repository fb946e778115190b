"""Fails on an import cycle, on reaching too far into objects, or on masking outside an exit."""

import ast
import json
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import grimp

PACKAGE = "acp_notebook"
PRIVATE_USES = 30
FOREIGN_WRITES = 6
"""Assignments to another object's attribute, in 1,000 lines."""

MASKING = {"mask", "mask_source", "mask_keeping_lines", "MaskedStream", "withhold_spelled_out"}
MAY_MASK = {
    # Text that is cut or raised may go to any exit.
    "shapes",
    "transcript/diffs",
    "errors",
    # To an agent.
    "prompts/attachments",
    "prompts/files",
    "prompts/values/summaries",
    "prompts/values/hiding",
    "batches/template",
    "tools/running",
    "engine/requests",
    "workspace/files/reading",
    "workspace/terminals",
    "workspace/cells/listing",
    # To the screen.
    "views/fragments",
    "views/live",
    "views/text",
    "transcript/changes",
    "workspace/cells/running",
    "loose_code/finding",
    # To disk.
    "records/portable",
    "records/capturing",
    "wire/trace",
    "transcript/unsaved",
    # These compare an agent's edit with the masked text that it saw.
    "workspace/files/proposals",
    "workspace/cells/notebook",
    # This compares new output with output that was stored masked.
    "transcript/comparing",
}
"""The exits. Other code hands its text to one of them, and cuts it with a function of `shapes`."""
CUTTING = {"clip", "one_line", "split_at", "end_of"}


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


def foreign_writes() -> float:
    """Returns the assignments to an attribute of anything but `self`, in 1,000 lines."""
    sources = [path.read_bytes() for path in Path(PACKAGE).rglob("*.py")]
    nodes = (node for source in sources for node in ast.walk(ast.parse(source)))
    writes = [n for n in nodes if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store)]
    foreign = [each for each in writes if ast.unparse(each.value) not in ("self", "cls")]
    return 1000 * len(foreign) / sum(source.count(b"\n") for source in sources)


def _masks(module: str, node: ast.AST) -> bool:
    match node:
        case ast.Attribute(ast.Name("secrets"), name):
            return name in MASKING
        case ast.ImportFrom(str(source), names) if source.startswith(f"{PACKAGE}.masking"):
            return any(each.name in MASKING for each in names)
        case ast.ImportFrom("acp_notebook.shapes", names) if module.startswith("builtin/"):
            return any(each.name in CUTTING for each in names)  # It has its own, in `cutting`.
    return False


def modules_that_mask() -> set[str]:
    """Returns the modules outside `masking` that call a masking function."""
    found = set()
    for path in Path(PACKAGE).rglob("*.py"):
        module = path.relative_to(PACKAGE).with_suffix("").as_posix()
        nodes = ast.walk(ast.parse(path.read_bytes()))
        if not module.startswith("masking/") and any(_masks(module, node) for node in nodes):
            found.add(module)
    return found


if __name__ == "__main__":
    if modules := circle():
        sys.exit(f"These modules import each other in a circle: {', '.join(modules)}")
    if differing := sorted(modules_that_mask() ^ MAY_MASK):
        sys.exit(f"These modules mask and are not in MAY_MASK, or the reverse: {differing}")
    if (rate := foreign_writes()) > FOREIGN_WRITES:
        sys.exit(
            f"{rate:.1f} writes to other objects in 1,000 lines. The limit is {FOREIGN_WRITES}."
        )
    if (count := private_uses()) > PRIVATE_USES:
        sys.exit(f"{count} uses of another object's private names. The limit is {PRIVATE_USES}.")
