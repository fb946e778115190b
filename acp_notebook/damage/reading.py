"""Reads from a statement where its tables come from, and what it can do to them."""

# ruff: noqa: SIM905

from __future__ import annotations

import ast
from collections.abc import Container, Hashable, Iterator, Mapping
from typing import Any

from acp_notebook.damage.tables import Table
from acp_notebook.snapshots.statement import Statement

_HARMLESS = frozenset(
    """alias all any between bfill clone col contains copy display drop drop_duplicates drop_nulls
    dropna duplicated endswith ffill fill_null fillna filter head is_in is_not_null is_null isin
    isna isnull len limit nlargest notna notnull nsmallest print query rename reset_index sample
    set_index sort sort_index sort_values startswith tail unique""".split()
)
"""Calls that pick, order, rename or fill, and so cannot damage what they keep."""
_RESHAPING = frozenset(
    """T agg aggregate corr cov crosstab describe group_by group_by_dynamic groupby melt mode
    pivot pivot_table resample stack transpose unpivot unstack value_counts wide_to_long""".split()
)
_RELABELLING = frozenset(
    "ignore_index index reset_index set_axis set_index DataFrame Series".split()
)
_WINDOWS = frozenset(
    "diff ewm expanding pct_change rolling rolling_mean rolling_std rolling_sum shift".split()
)
_INDEXERS = frozenset({"loc", "iloc", "at", "iat", "values", "array"})
_WRITING = _INDEXERS | {"inplace", "update", "nan"}
_IN_PLACE = frozenset(
    "extend in_place inplace insert insert_column isetitem replace_column scatter update".split()
)
_OUTLINES = ("index", "columns", "shape", "dtypes", "schema")


def is_harmless(statement: Statement) -> bool:
    for node in statement.nodes:
        match node:
            case ast.Call(ast.Attribute(attr=name) | ast.Name(name)) if name in _HARMLESS:
                pass
            case ast.BinOp(op=ast.BitAnd() | ast.BitOr()):
                pass
            case ast.Call() | ast.BinOp() | ast.AugAssign():
                return False
            case ast.Subscript(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
                return False
    return True


def reshapes(statement: Statement) -> bool:
    """Says whether the rows of its result may be something other than rows of its source."""
    calls = statement.calls | ({"T"} & statement.words)
    return not _RESHAPING.isdisjoint(calls) and "transform" not in calls


def has_windows(statement: Statement) -> bool:
    """Says whether missing values are to be expected, as at the start of a moving average."""
    return not _WINDOWS.isdisjoint(statement.words)


def coerces(statement: Statement) -> bool:
    return not statement.words.isdisjoint({"coerce", "strict"})


def means_to_multiply(statement: Statement) -> bool:
    """Says whether its join declares, with `validate`, that one row is to meet many."""
    return not statement.words.isdisjoint({"1:m", "one_to_many"})


def relabels(statement: Statement) -> bool:
    return not _RELABELLING.isdisjoint(statement.words)


def assigns_nothing(statement: Statement) -> bool:
    """Says whether it has a missing value written out, as in `df["note"] = None`."""
    has_none = any(isinstance(n, ast.Constant) and n.value is None for n in statement.nodes)
    return has_none or not statement.words.isdisjoint({"nan", "NaN", "NA", "NaT"})


def _data_in(node: ast.AST) -> Iterator[str]:
    """Yields, from left to right, the names whose data an expression uses."""
    match node:
        case ast.Attribute(ast.Name(), attr) if attr in _OUTLINES:
            pass
        case ast.Call(ast.Name("len")):
            pass
        case ast.Name(name):
            yield name
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _data_in(child)


def source_of(name: str, statement: Statement, tables: Container[str]) -> str | None:
    """Returns the first table in the expression that the statement assigns to `name`."""
    for node in statement.nodes:
        match node:
            case ast.Assign(targets, value):
                assigned = (each for target in targets for each in ast.walk(target))
            case ast.AnnAssign(target, _, ast.expr() as value):
                assigned = (each for each in [target])
            case ast.AugAssign(ast.Name(id)) if id == name:
                return name if name in tables else None
            case _:
                continue
        stored = (n.id for n in assigned if isinstance(n, ast.Name) and type(n.ctx) is ast.Store)
        if name in stored:
            return next((each for each in _data_in(value) if each in tables), None)
    return name if name in tables and name not in statement.bound else None  # It is a `global`.


def _labels(node: ast.expr, namespace: Mapping[str, Any]) -> list[Hashable] | None:
    """Returns the labels that an index names, or None if they are not known."""
    try:
        value = namespace[node.id] if isinstance(node, ast.Name) else ast.literal_eval(node)
    except (KeyError, ValueError):
        return None
    labels = value if type(value) is list else [value]
    return labels if all(type(each) in (str, int) for each in labels) else None


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _names_for(name: str, statement: Statement) -> set[str]:
    """A loop's variable may stand for any table, as in `for part in (train, test)`."""
    loops = (node.target for node in statement.nodes if isinstance(node, ast.For))
    return {name, *(n.id for loop in loops for n in ast.walk(loop) if isinstance(n, ast.Name))}


def may_change(name: str, statement: Statement) -> bool:
    """Says whether it may change the table in that variable in place."""
    names = _names_for(name, statement)
    for node in statement.nodes:
        match node:
            case ast.Subscript(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
                is_change = _root(node) in names
            case ast.Call(ast.Attribute(value, attr), _, keywords) if _root(value) in names:
                is_change = attr in _IN_PLACE or any(each.arg in _IN_PLACE for each in keywords)
            case _:
                is_change = isinstance(node, ast.AugAssign) and _root(node.target) in names
        if is_change:
            return True
    return statement.calls_the_users_code


def written_into(
    name: str, table: Table, statement: Statement, namespace: Mapping[str, Any]
) -> list[Hashable]:
    """Returns the columns into whose memory it may write. To replace a column is not that."""
    if not _WRITING.isdisjoint(statement.in_functions):
        return table.labels
    names = _names_for(name, statement)
    columns: list[Hashable] = []
    for node in statement.nodes:
        labels: list[Hashable] | None = []
        is_augmented = isinstance(node, ast.AugAssign)
        target = node.target if isinstance(node, ast.AugAssign) else node
        match target:
            case ast.Call(ast.Attribute(value, attr), _, keywords) if _root(value) in names:
                is_in_place = attr == "update" or any(each.arg == "inplace" for each in keywords)
                labels = None if is_in_place and attr not in _HARMLESS else []
            case ast.Subscript(value, index, ast.Store()) if _root(value) in names:
                labels = _columns_set(value, index, table, statement, namespace, is_augmented)
            case ast.Name() | ast.Attribute() if is_augmented and _root(target) in names:
                labels = None
        if labels is None or (labels and table.is_series):
            return table.labels
        columns += labels
    return columns


def _columns_set(
    value: ast.expr,
    index: ast.expr,
    table: Table,
    statement: Statement,
    namespace: Mapping[str, Any],
    is_augmented: bool,
) -> list[Hashable] | None:
    known = {name: namespace[name] for name in statement.read if name in namespace}
    known = {name: each for name, each in known.items() if name not in statement.bound}
    match value, index:
        case _ if table.is_series:
            return None
        case ast.Name(), ast.Name(loop_variable) if loop_variable in statement.bound:
            return None if is_augmented else []
        case ast.Name(), ast.JoinedStr() | ast.BinOp(op=ast.Add()) if not is_augmented:
            return []
        case ast.Name(), _:
            labels = _labels(index, known)
            return labels if is_augmented or labels is None else []
        case ast.Attribute(ast.Name(), "loc" | "at"), ast.Tuple([_, column]):
            return _labels(column, known)
        case ast.Attribute(ast.Name(), "iloc" | "iat"), ast.Tuple([_, ast.Constant(int(at))]):
            return table.labels[at : at + 1]
    return None
