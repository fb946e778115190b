"""Decides from its text whether code can only look at data.

Such code needs no copies in a checkpoint, and need not run again in a replay. A checkpoint does not
see every effect, such as an insert into a database. So code counts as free of effects only if it is
made of expressions that use nothing but plain data and the functions that are listed here.
"""

# ruff: noqa: SIM905

from __future__ import annotations

import ast
import contextlib
import sys
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

from acp_notebook.notebooks.statements import statements_of

_FUNCTIONS = frozenset(
    """abs all any bool callable chr dict dir display divmod enumerate filter float format frozenset
    hasattr id int isinstance len list map max min ord pow print range repr reversed round set slice
    sorted str sum tuple type zip""".split()
)
_OTHER_BUILTINS = frozenset(
    {"delattr", "eval", "exec", "input", "next", "open", "setattr", "__import__", "get_ipython"}
)
"""The built-in functions with effects, which code could hand to `map`."""
_METHODS = frozenset(
    """abs agg aggregate alias all allclose any apply arange argmax argmin argsort array array_equal
    asarray assign astype between cast ceil col concat concatenate contains copy corr corrcoef count
    count_nonzero cov crosstab cummax cummin cumprod cumsum cut date day_name describe diff div dot
    drop drop_duplicates drop_nulls dropna dumps duplicated endswith eq equals exp explode extract
    fill_null fillna filter find first floor format ge get glimpse group_by groupby gt head
    histogram idxmax idxmin index info is_not_null is_null isclose isdigit isfinite isin isinf isna
    isnan isnull item items join keys kurt last le len linspace lit log log10 log2 lower lstrip lt
    map mask match max mean median melt memory_usage merge min mode month_name most_common mul
    n_unique nanmax nanmean nanmedian nanmin nanstd nansum ne nlargest nonzero notna notnull
    nsmallest null_count nunique pct_change percentile pivot pivot_table prod qcut quantile query
    rank ravel reindex rename replace resample reset_index reshape rolling round rstrip select
    select_dtypes sem set_index shift size skew sort_index sort_values split splitlines sqrt stack
    startswith std stdev strftime strip sub sum tail title to_datetime to_dict to_frame to_list
    to_markdown to_numeric to_numpy to_period to_string tolist transform transpose unique unstack
    upper value_counts values var where with_columns DataFrame Series Timedelta Timestamp""".split()
)
"""The methods of plain data, and the functions of the libraries, that change nothing."""
_DRAWING = frozenset(
    """area axhline axvline bar barh box boxplot figure grid hist imshow legend line pie plot
    scatter show tight_layout xlabel xticks ylabel yticks""".split()
)
"""These change nothing either, where figures are closed at the end of each cell."""
_LIBRARIES = frozenset(
    {"json", "math", "matplotlib.pyplot", "numpy", "pandas", "polars", "statistics"}
)
_DATA_PACKAGES = ("datetime", "decimal", "fractions", "numpy", "pandas", "polars")
_SCALARS = (type(None), bool, int, float, complex, str, bytes, range)
_CONTAINERS = (list, tuple, set, frozenset)
_WRITING_KEYWORDS = ("inplace", "out", "file", "buf", "overwrite_input", None)
_WITH_AN_OUT = frozenset(
    """abs all any argmax argmin ceil concatenate cumprod cumsum dot exp floor isfinite isinf isnan
    log log10 log2 max mean median min nanmax nanmean nanmedian nanmin nanstd nansum percentile prod
    quantile round sqrt stack std sum var""".split()
)
"""numpy lets a further argument of these be the array that is written to."""
_CHANGING = frozenset(
    """add append clear discard extend fill insert pop popitem put remove resize reverse setdefault
    sort update""".split()
)
"""Code could hand one of these methods to a function that calls it."""
_PURE_STATEMENTS = (ast.Expr, ast.Assign, ast.For, ast.If, ast.Pass)
_ITEMS = 100_000
"""A container with more items than this, at all depths, is not searched for other objects."""


def _is_plain_data(root: object) -> bool:
    left: list[Any] = [root]
    for _ in range(_ITEMS):
        if not left:
            return True
        value = left.pop()
        kind = type(value)
        if kind in (dict, *_CONTAINERS) and len(value) > _ITEMS:
            return False
        if isinstance(value, dict) and kind.__name__ in ("dict", "Counter", "OrderedDict"):
            left += [*value, *value.values()]
        elif isinstance(value, _CONTAINERS) and kind in _CONTAINERS:
            left += value
        elif kind not in _SCALARS and (
            kind.__module__.partition(".")[0] not in _DATA_PACKAGES
            or hasattr(kind, "__next__")
            or callable(value)
        ):
            return False
    return False


def _is_harmless(value: object) -> bool:
    if type(value) is ModuleType:
        return value.__name__ in _LIBRARIES
    return _is_plain_data(value)


def _is_imported_already(statement: ast.stmt, namespace: Mapping[str, object]) -> bool:
    return isinstance(statement, ast.Import) and all(
        each.name in sys.modules
        and namespace.get(each.asname or each.name) is sys.modules[each.name]
        for each in statement.names
    )


def _callables(node: ast.AST) -> Iterator[ast.expr]:
    """Yields what a node calls, and what it may hand to a function that calls it."""
    if not isinstance(node, ast.Call):
        return
    yield node.func
    name = getattr(node.func, "attr", getattr(node.func, "id", ""))
    if name in ("agg", "aggregate", "apply", "filter", "map", "transform"):
        yield from (each for each in node.args[:1] if isinstance(each, ast.Attribute))
    for each in node.keywords:
        if each.arg in ("key", "func", "aggfunc") and isinstance(each.value, ast.Attribute):
            yield each.value


def _has_no_effect(node: ast.AST, methods: frozenset[str]) -> bool:
    match node:
        case ast.NamedExpr() | ast.Await():
            return False
        case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
            return False
        case ast.Attribute(attr=name):
            return name != "random" and name not in _CHANGING
        case ast.Call(ast.Attribute(attr=name), [_, *further]) if name in _WITH_AN_OUT and any(
            isinstance(part, ast.Name) for each in further for part in ast.walk(each)
        ):
            return False
        case ast.keyword(arg):
            return arg not in _WRITING_KEYWORDS
        case ast.Call(ast.Attribute(attr="query"), arguments):  # "@f()" calls a user's function.
            texts = [getattr(each, "value", None) for each in arguments]
            return all(isinstance(text, str) and "@" not in text for text in texts)
    return all(
        (isinstance(each, ast.Name) and each.id in _FUNCTIONS)
        or (isinstance(each, ast.Attribute) and each.attr in methods)
        for each in _callables(node)
    )


def _closes_figures() -> bool:
    pyplot = sys.modules.get("matplotlib.pyplot")
    backend = pyplot and dict.get(pyplot.rcParams, "backend")
    return not pyplot or ("inline" in str(backend) and not pyplot.get_fignums())


def only_looks(code: str, namespace: Mapping[str, object] | None = None) -> bool:
    """Says whether the code can have no effect. Ask before it runs, on the main thread.

    Without the `namespace` that it runs in, its variables are taken to be plain data.
    """
    statements = statements_of(code) or []
    methods = _METHODS | _DRAWING if namespace is None or _closes_figures() else _METHODS
    for statement in statements:
        if isinstance(statement, ast.Import) and namespace is None:
            continue
        if not (
            isinstance(statement, ast.Expr) or _is_imported_already(statement, namespace or {})
        ):
            return False
    return _uses_only_plain_data(statements, methods, namespace)


def _uses_only_plain_data(
    statements: list[ast.stmt], methods: frozenset[str], namespace: Mapping[str, object] | None
) -> bool:
    nodes = [node for statement in statements for node in ast.walk(statement)]
    if not all(_has_no_effect(node, methods) for node in nodes):
        return False
    if namespace is None:
        return True
    names = [node for node in nodes if isinstance(node, ast.Name)]
    bound = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    parts = dict(_parts_used(nodes, namespace))
    whole = {name.id for name in names if name not in parts or name.id in bound}
    return all(map(_is_plain_data, parts.values())) and all(
        _is_harmless(namespace[name]) if name in namespace else name not in _OTHER_BUILTINS
        for name in whole
    )


def _parts_used(
    nodes: list[ast.AST], namespace: Mapping[str, Any]
) -> Iterator[tuple[ast.Name, object]]:
    """Yields the uses of a container that reach only a part of it, each with that part."""
    for node in nodes:
        match node:
            case ast.Call(ast.Name("len" | "type"), [ast.Name(id) as name], []):
                if type(namespace.get(id)) in (dict, *_CONTAINERS):
                    yield name, None
            case ast.Subscript(ast.Name(id) as name, index) if type(namespace.get(id)) in (
                list,
                tuple,
                dict,
            ):
                with contextlib.suppress(LookupError, TypeError, ValueError):
                    yield name, namespace[id][_literal(index)]


def _literal(index: ast.expr) -> Any:
    """Raises ValueError unless the index is made of constants."""
    if isinstance(index, ast.Slice):
        ends = (index.lower, index.upper, index.step)
        return slice(*(end and ast.literal_eval(end) for end in ends))
    return ast.literal_eval(index)


def only_sets_names(code: str, namespace: Mapping[str, object]) -> bool:
    """Says whether all that the code can do is to import, to look, and to set variables.

    A report drops such code, apart from its imports, if nothing reads those variables.
    """
    statements = statements_of(code) or []
    others = [each for each in statements if not isinstance(each, ast.Import | ast.ImportFrom)]
    nodes = [node for statement in others for node in ast.walk(statement)]
    if not all(isinstance(each, _PURE_STATEMENTS) for each in nodes if isinstance(each, ast.stmt)):
        return False
    unknown = {  # What these will hold cannot be looked up before the code has run.
        alias.asname or alias.name.partition(".")[0]
        for each in statements
        if isinstance(each, ast.Import | ast.ImportFrom)
        for alias in each.names
        if isinstance(each, ast.ImportFrom) or alias.name not in _LIBRARIES
    }
    names = [node for node in nodes if isinstance(node, ast.Name)]
    return (
        "*" not in unknown
        and not any(name.id in unknown for name in names)
        and not any(name.id in _FUNCTIONS and isinstance(name.ctx, ast.Store) for name in names)
        and _uses_only_plain_data(others, _METHODS, namespace)
    )
