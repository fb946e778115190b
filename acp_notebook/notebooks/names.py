"""Reads from code which of the notebook's names it sets and uses."""

from __future__ import annotations

import ast

SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def names_bound_by(node: ast.AST) -> set[str]:
    if isinstance(node, SCOPES):
        return {node.name}
    if isinstance(node, ast.alias):
        return {node.asname or node.name.partition(".")[0]}
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        return {node.id}
    if isinstance(node, ast.comprehension):
        return set()
    return set().union(*map(names_bound_by, ast.iter_child_nodes(node)))


def names_read_by(node: ast.AST) -> set[str]:
    """Returns the notebook's names that it reads, without a function's own."""
    if isinstance(node, ast.Name):
        return {node.id} if not isinstance(node.ctx, ast.Store) else set()
    names: set[str] = set().union(*map(names_read_by, ast.iter_child_nodes(node)))
    if isinstance(node, ast.AugAssign):
        names |= names_bound_by(node.target)
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
        names -= {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
        declared = (each.names for each in ast.walk(node) if isinstance(each, ast.Global))
        bound: set[str] = set().union(*map(names_bound_by, ast.iter_child_nodes(node)))
        names -= bound.difference(*declared)
        names |= names_read_by(node.args)  # A default is evaluated outside the function.
    for loop in getattr(node, "generators", []):
        names -= names_bound_by(loop.target) - names_read_by(loop.iter)
    return names
