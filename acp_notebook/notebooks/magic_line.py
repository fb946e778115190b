"""Separates the Python expressions and the comment on a magic's line from its shell words.

The quotes, spaces, braces and `#` of an expression belong to Python, so it is taken out before
variables are expanded and the line is split. Python's own parser says where it ends.
"""

from __future__ import annotations

import ast
import re
import warnings

EXPRESSION_FLAGS = ("--each", "--schema")
_SHELL_WORD = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|\S)+""")
_FLAG = re.compile(rf"({'|'.join(EXPRESSION_FLAGS)})(?:=|\s+)")
_FLAG_OR_COMMENT = re.compile(r"\s*(?:--?[^\W\d]|#)")
_VARIABLE = re.compile(r"\{\w+\}")


def _parse(text: str) -> ast.expr | None:
    with warnings.catch_warnings():  # Evaluating it gives the same warnings later.
        warnings.simplefilter("ignore")
        try:
            return ast.parse(text, mode="eval").body
        except (SyntaxError, ValueError):
            return None


def _leading_expression(text: str) -> str:
    """Returns the longest run of words that is an expression, up to the next flag or comment."""
    found = ""
    if not _FLAG_OR_COMMENT.match(text):
        for word in re.finditer(r"\S+", text):
            if _parse(text[: word.end()]):
                found = text[: word.end()]
                if _FLAG_OR_COMMENT.match(text, word.end()):
                    break
    return found


def _unquoted(expression: str) -> str:
    """Returns what is inside the quotes of `'[1, 2]'`, since no flag takes a bare string."""
    node = _parse(expression)
    if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
        return expression
    return expression[1:-1] if expression[0] == "'" else node.value


def take_expressions(line: str) -> tuple[str, dict[str, str]]:
    """Returns the line without its expressions and its comment, and the expressions by flag.

    A value that is not Python, such as `$name`, stays on the line. So does a lone `{name}`.
    """
    rest, expressions, position = "", {}, 0
    while (word := _SHELL_WORD.search(line, position)) and word[0] != "#":
        flag = _FLAG.match(line, word.start())
        expression = _leading_expression(line[flag.end() :]) if flag else ""
        if flag and expression and not _VARIABLE.fullmatch(expression):
            expressions[flag[1]] = _unquoted(expression)
            position = flag.end() + len(expression)
        else:
            rest += line[position : word.end()]
            position = word.end()
    return rest, expressions
