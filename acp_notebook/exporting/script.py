"""Writes an export as a script in the percent format, whose cells editors and Jupytext know."""

from __future__ import annotations

import ast
import io
import re
import tokenize

from acp_notebook.exporting import helpers
from acp_notebook.exporting.pieces import Piece, commented
from acp_notebook.exporting.syntax import Magic, indented, parse, replaced
from acp_notebook.notebooks.names import names_read_by

_STARTS_A_CELL = re.compile(r"(?m)^([ \t]*#[ \t]*)(?=%%|<codecell>|<markdowncell>|In ?\[)")
_CAUGHT = """\
try:  # This cell failed in the notebook, which went on.
{}
except Exception as _error:
    print(repr(_error))"""
_HELPERS = {
    "_show": helpers.SHOW_RESULT,
    "display": helpers.DISPLAY,
    "_show_figures": helpers.SHOW_FIGURES,
    "_Capture": helpers.CAPTURE,
}


def without_magic(magic: Magic, body: str) -> str:
    """Returns Python that runs the body of a cell as its `%%time` or `%%capture` did."""
    words = magic.line.partition("#")[0].split()
    if magic.name != "capture":
        return body
    arguments = ", ".join(
        f"{name}=False" for name in ("stdout", "stderr") if f"--no-{name}" in words
    )
    target = f" as {name}" if (name := captured_in(magic)) else ""
    return f"with _Capture({arguments}){target}:\n{indented(body)}"


def captured_in(magic: Magic) -> str:
    """Returns the variable that a `%%capture` stores the output in, if any."""
    words = magic.line.partition("#")[0].split() if magic.name == "capture" else []
    return next(filter(str.isidentifier, words), "")


def _in_one_cell(code: str) -> str:
    """Escapes the comments at which an editor would start a cell. Strings stay as they are."""
    if not _STARTS_A_CELL.search(code):
        return code
    lines = io.StringIO(code, newline="").readlines()
    for token in tokenize.generate_tokens(io.StringIO(code, newline=None).readline):
        if token.type == tokenize.COMMENT:
            row = token.start[0] - 1
            lines[row] = _STARTS_A_CELL.sub(r"\1\\", lines[row])
    return "".join(lines)


def _is_future(node: ast.AST) -> bool:
    return isinstance(node, ast.ImportFrom) and node.module == "__future__"


def _ends_with_a_semicolon(code: str) -> bool:
    tokens = tokenize.generate_tokens(io.StringIO(code, newline=None).readline)
    meant = [each for each in tokens if each.string.strip() and each.type != tokenize.COMMENT]
    return meant[-1].string == ";"


def _is_shown(code: str, last: ast.stmt) -> bool:
    """Says whether a notebook may show the value of a cell's last statement."""
    match last:
        case ast.Expr(ast.Call(ast.Name("print" | "display"))):
            return False
    return isinstance(last, ast.Expr) and not _ends_with_a_semicolon(code)


def _as_part_of_a_file(code: str, tree: ast.Module) -> str:
    """Prints the last expression, and takes out what is valid only at the start of a file."""
    changes: list[tuple[ast.stmt | ast.expr, str]] = []
    lines = code.split("\n")
    for node in ast.walk(tree):
        if isinstance(node, ast.stmt) and _is_future(node):
            is_alone = lines[node.lineno - 1] == ast.get_source_segment(code, node)
            changes.append((node, "" if is_alone else "pass"))
    changes += ((each, "pass") for each in tree.body if isinstance(each, ast.Global))
    if tree.body and _is_shown(code, last := tree.body[-1]):
        assert isinstance(last, ast.Expr)
        text = ast.get_source_segment(code, last)
        is_tuple = isinstance(last.value, ast.Tuple)
        changes.append((last, f"_show(({text}))" if is_tuple else f"_show({text})"))
    return replaced(code, changes).strip("\n")


def as_script(pieces: list[Piece]) -> str:
    cells = []
    futures: dict[str, None] = {}
    used: set[str] = set()
    for piece in pieces:
        if piece.kind != "code":
            cells.append(f"# %% [{piece.kind}]\n{_in_one_cell(commented(piece.text))}")
            continue
        tree = parse(piece.text)
        assert tree  # The cleaner has commented out what is not Python.
        futures |= {ast.unparse(node): None for node in ast.walk(tree) if _is_future(node)}
        code = _as_part_of_a_file(piece.text, tree)
        if piece.raises:
            code = _CAUGHT.format(indented(code))
        if piece.draws and tree.body:
            code += "\n_show_figures()"
        used |= names_read_by(parse(code) or tree)
        cells.append(f"# %%\n{_in_one_cell(code)}")
    head = "\n".join(futures)
    needed = "\n\n\n".join(code for name, code in _HELPERS.items() if name in used)
    return "\n\n".join(filter(None, [head, needed and f"{needed}\n", *cells])) + "\n"
