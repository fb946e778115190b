"""Describes a Plotly or Vega-Lite chart from its output, where only a browser could draw it."""

from __future__ import annotations

import base64
import contextlib
import json
import re
from array import array
from typing import Any

from acp_notebook.shapes import Json, as_dict, as_text

_WHOLE = 24
"""A longer list of values is summarised."""
_STYLING = ("template", "config", "$schema", "hovertemplate", "colorscale", "frames")
_TYPE_CODES = dict(zip(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), "bBhHiIfd", strict=True))
_PLOTLY_CALL = re.compile(r'Plotly\.newPlot\(\s*"[^"]*",\s*')
_VEGA_CALL = re.compile(r'(?:\}\)\(|var spec = )(?=\{")')


def _values(values: list[Any]) -> Any:
    if len(values) <= _WHOLE:
        return [_condensed(value) for value in values]
    said = f"{len(values):,} values"
    numbers = [v for v in values if isinstance(v, int | float) and v == v]
    if numbers:
        said += f" from {min(numbers):.6g} to {max(numbers):.6g}"
    return {said: {"first": _values(values[:3]), "last": _condensed(values[-1])}}


def _condensed(spec: Any) -> Any:
    """Returns a part of a chart's JSON without its styling, and with long lists summarised."""
    if isinstance(spec, dict) and spec.get("dtype") in _TYPE_CODES and "bdata" in spec:
        values = _values(
            array(_TYPE_CODES[spec["dtype"]], base64.b64decode(spec["bdata"])).tolist()
        )
        return {"shape": spec["shape"], "values": values} if "shape" in spec else values
    if isinstance(spec, dict):
        return {key: _condensed(value) for key, value in spec.items() if key not in _STYLING}
    if isinstance(spec, list):
        return _values(spec)
    return float(f"{spec:.10g}") if isinstance(spec, float) else spec


def _spec_in(data: Json) -> tuple[str, Any] | None:
    for mime, spec in data.items():
        if mime.startswith("application/vnd.plotly"):
            return "Plotly", spec
        if mime.startswith("application/vnd.vega"):
            return "Vega", spec
    # Altair, and Plotly outside JupyterLab, put the same JSON into a script.
    page = as_text(data.get("text/html"))
    decode = json.JSONDecoder().raw_decode
    for call in list(_PLOTLY_CALL.finditer(page))[-1:]:
        traces, end = decode(page, call.end())
        return "Plotly", {"data": traces, "layout": decode(page, page.index("{", end))[0]}
    if "vega" in page and (found := _VEGA_CALL.search(page)):
        return "Vega", decode(page, found.end())[0]
    return None


def chart_text(data: Json) -> str:
    """Returns "" unless the MIME bundle holds a chart that can be read."""
    with contextlib.suppress(ValueError, TypeError, OverflowError, RecursionError):
        if (found := _spec_in(data)) and as_dict(found[1]):
            spec = json.dumps(_condensed(found[1]), ensure_ascii=False)
            return f"[A {found[0]} chart, which the user sees drawn. Its spec, in short:]\n{spec}"
    return ""
