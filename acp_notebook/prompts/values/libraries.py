"""The registry of summaries. Each reads only what its object already holds, and computes nothing.

To add one, write a function that gives its lines, and give it a row in `_SUMMARIES`.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from acp_notebook.prompts.values import databases
from acp_notebook.prompts.values.hiding import placeholder_of, shortened
from acp_notebook.prompts.values.kinds import is_from

HOOK = "_acp_summary_"
"""The method by which a user's class gives its own summary."""
Describe = Callable[[Any], Iterable[str]]
_NOT_COMPUTED = "It has not been computed. Its plan:"


def _columns(pairs: Iterable[tuple[object, object]]) -> Iterator[str]:
    yield "columns:"
    yield from (f"  {name} ({kind})" for name, kind in pairs)


def _lazy_frame(frame: Any) -> list[str]:
    plan = frame.explain(optimized=False)
    return [*_columns(frame.collect_schema().items()), _NOT_COMPUTED, plan]


def _dask_frame(frame: Any) -> list[str]:
    types = frame.dtypes.items() if frame.ndim == 2 else [(frame.name, frame.dtype)]
    return [*_columns(types), _NOT_COMPUTED, frame.expr.tree_repr()]


def _dask_array(array: Any) -> list[str]:
    return [f"shape {array.shape}, dtype {array.dtype}, chunks of {array.chunksize}, not computed"]


def _arrow(table: Any) -> Iterator[str]:
    if hasattr(table, "num_rows"):
        yield f"{table.num_rows:,} rows"
    yield from _columns(zip(table.schema.names, table.schema.types, strict=True))


def _relation(relation: Any) -> list[str]:
    columns = zip(relation.columns, relation.types, strict=True)
    return [*_columns(columns), _NOT_COMPUTED, relation.sql_query()]


def _ibis(expression: Any) -> list[str]:
    columns = _columns(expression.schema().items()) if hasattr(expression, "schema") else []
    plan = sys.modules["ibis.expr.format"].pretty(expression.op())
    return [*columns, _NOT_COMPUTED, plan]


def _xarray(data: Any) -> Iterator[str]:
    yield f"dimensions: {dict(data.sizes)}"
    variables = data.variables if hasattr(data, "data_vars") else {**data.coords, data.name: data}
    yield from (f"  {name} {each.dims}: {each.dtype}" for name, each in variables.items())


def _tensor(tensor: Any) -> list[str]:
    return [f"dtype {tensor.dtype}, device {tensor.device}, requires_grad {tensor.requires_grad}"]


def _sparse(matrix: Any) -> list[str]:
    return [f"shape {matrix.shape}, {matrix.dtype}, {matrix.format}, {matrix.nnz:,} stored values"]


def _estimator(model: Any) -> Iterator[str]:
    try:
        sys.modules["sklearn.utils.validation"].check_is_fitted(model)
    except (ValueError, TypeError):
        yield "not fitted"
    else:
        yield f"fitted, on {list(getattr(model, 'feature_names_in_', ())) or 'unnamed features'}"
    for name, value in model.get_params(deep=False).items():
        shown = placeholder_of(name, value) or shortened(repr(value), 300)
        yield f"  {name} = {shown}"


def _without_data(spec: Any) -> Any:
    if isinstance(spec, dict):
        if "bdata" in spec:
            return "<data>"
        left_out = ("template", "datasets", "values", "$schema")
        return {key: _without_data(item) for key, item in spec.items() if key not in left_out}
    if isinstance(spec, list | tuple) and all(isinstance(item, dict) for item in spec):
        return [_without_data(item) for item in spec]
    is_data = isinstance(spec, list | tuple) or (hasattr(spec, "ndim") and spec.ndim > 0)
    return f"<{len(spec):,} values>" if is_data else spec


def _spec_lines(spec: Any) -> list[str]:
    return ["its spec, without the data:", json.dumps(_without_data(spec), default=str)]


def _plotly(figure: Any) -> list[str]:
    traces = [trace.to_plotly_json() for trace in figure.data]
    return _spec_lines({"data": traces, "layout": figure.layout.to_plotly_json()})


def _empty_the_frames(chart: Any) -> None:
    """Leaves only their columns, from which Altair reads the types."""
    if hasattr(getattr(chart, "data", None), "head"):
        chart.data = chart.data.head(0)
    for key in ("layer", "hconcat", "vconcat", "concat", "spec"):
        inner = getattr(chart, key, None)
        for part in inner if isinstance(inner, list) else [inner]:
            if is_from(part, "altair", "SchemaBase"):
                _empty_the_frames(part)


def _altair(chart: Any) -> list[str]:
    chart = chart.copy(deep=True)  # The frames themselves are not copied.
    _empty_the_frames(chart)
    return _spec_lines(chart.to_dict(validate=False, context={"pre_transform": False}))


_SUMMARIES: list[tuple[str, str, Describe]] = [
    ("sqlite3", "Connection", databases.sqlite_lines),
    ("duckdb", "DuckDBPyConnection", databases.duckdb_lines),
    ("duckdb", "DuckDBPyRelation", _relation),
    ("sqlalchemy", "Engine", databases.engine_lines),
    ("sqlalchemy", "Connection", databases.connection_lines),
    ("polars", "LazyFrame", _lazy_frame),
    ("dask", "FrameBase", _dask_frame),
    ("dask", "Array", _dask_array),
    ("pyarrow", "Table", _arrow),
    ("pyarrow", "RecordBatch", _arrow),
    ("pyarrow", "RecordBatchReader", _arrow),
    ("pyarrow", "Dataset", _arrow),
    ("ibis", "Expr", _ibis),
    ("xarray", "Dataset", _xarray),
    ("xarray", "DataArray", _xarray),
    ("torch", "Tensor", _tensor),
    ("scipy", "_spbase", _sparse),
    ("sklearn", "BaseEstimator", _estimator),
    ("plotly", "BaseFigure", _plotly),
    ("altair", "TopLevelMixin", _altair),
]
"""The library, the name of a class or of its base, and what describes an instance."""


def _by_its_hook(value: Any) -> list[str]:
    return [str(getattr(value, HOOK)())]


def describer_of(value: object) -> Describe | None:
    if callable(getattr(type(value), HOOK, None)):
        return _by_its_hook
    classes = {
        (kind.__module__.partition(".")[0].lstrip("_"), kind.__name__)
        for kind in type(value).__mro__
    }
    return next(
        (describe for library, name, describe in _SUMMARIES if (library, name) in classes), None
    )
