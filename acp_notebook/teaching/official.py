"""Checks a message against the official ACP schema, of which `schema.json` is a copy."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import Any

from acp_notebook.shapes import Json, as_text, dig, one_line


@cache
def _definitions() -> Json:
    return dict(json.loads(Path(__file__).with_name("schema.json").read_bytes())["$defs"])


@cache
def definition(method: str, part: str) -> str:
    """The schema's name for a method's `Request`, `Response` or `Notification`, if it has one."""
    names = (n for n, d in _definitions().items() if d.get("x-method") == method)
    return next((name for name in names if name.endswith(part)), "")


def side_of(method: str) -> str:
    """Who handles a method: `agent`, `client`, `protocol` for both, or nobody."""
    name = definition(method, "Request") or definition(method, "Notification")
    return as_text(dig(_definitions(), name, "x-side"))


def _reason(error: Any) -> tuple[list[Any], str]:
    """Within a union, follows the branch that the value's tag chose."""
    while error.context:
        wrong = {e.relative_schema_path[0] for e in error.context if e.validator == "const"}
        wrong |= {e.relative_schema_path[0] for e in error.context if e.validator_value == "null"}
        fitting = [e for e in error.context if e.relative_schema_path[0] not in wrong]
        if not fitting:
            return list(
                error.absolute_path
            ), f"{one_line(repr(error.instance), 80)} is of no known kind"
        error = max(fitting, key=lambda e: len(e.absolute_path))
    return list(error.absolute_path), error.message


def problems(method: str, part: str, value: Any) -> list[str]:
    from jsonschema import Draft202012Validator

    if not (name := definition(method, part)):
        return []
    validator = Draft202012Validator({"$defs": _definitions(), "$ref": f"#/$defs/{name}"})
    top = "result" if part == "Response" else "params"
    reasons = map(_reason, validator.iter_errors(value))
    return [f"{'.'.join(map(str, [top, *path]))}: {one_line(why)}" for path, why in reasons][:5]
