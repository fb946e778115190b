"""Checks a message against the official ACP schema, of which each version has a copy."""

from __future__ import annotations

import json
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from acp_notebook.shapes import Json, as_text, dig, one_line

_PROBLEMS_SHOWN = 5


@cache
def _definitions(version: int) -> Json:
    path = Path(__file__).parent / f"v{version}" / "schema.json"
    return dict(json.loads(path.read_bytes())["$defs"])


@cache
def definition(method: str, part: str, version: int = 1) -> str:
    """Returns the schema's name for a method's `Request`, `Response` or `Notification`, if any."""
    for name, schema in _definitions(version).items():
        if schema.get("x-method") == method and name.endswith(part):
            return name
    return ""


def side_of(method: str, version: int = 1) -> str:
    """Returns who handles a method: `agent`, `client`, `protocol` for both, or nothing."""
    name = definition(method, "Request", version) or definition(method, "Notification", version)
    return as_text(dig(_definitions(version), name, "x-side"))


def _errors_of_chosen_branch(union_error: Any) -> list[Any]:
    """Leaves out the errors of those branches of a union that the value was not meant for."""
    other_branches = {
        error.relative_schema_path[0]
        for error in union_error.context
        if error.validator == "const" or error.validator_value == "null"
    }
    return [e for e in union_error.context if e.relative_schema_path[0] not in other_branches]


def _reason(error: Any) -> tuple[list[Any], str]:
    """Returns the path to the value that is wrong, and what is wrong with it."""
    while error.context:
        errors = _errors_of_chosen_branch(error)
        if not errors:
            value = one_line(repr(error.instance), 80)
            return list(error.absolute_path), f"{value} is of no known kind"
        error = max(errors, key=lambda each: len(each.absolute_path))
    return list(error.absolute_path), error.message


def problems(method: str, part: str, value: Any, version: int = 1) -> list[str]:
    """Returns the first few ways in which a message's params or result break the schema."""
    from jsonschema import Draft202012Validator

    name = definition(method, part, version)
    if not name:
        return []
    validator = Draft202012Validator({"$defs": _definitions(version), "$ref": f"#/$defs/{name}"})
    top = "result" if part == "Response" else "params"
    found = []
    for error in islice(validator.iter_errors(value), _PROBLEMS_SHOWN):
        path, why = _reason(error)
        where = ".".join(map(str, [top, *path]))
        found.append(f"{where}: {one_line(why)}")
    return found
