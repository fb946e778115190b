"""Measures both kinds of error. docs/security.md gives the figures."""

import json
from dataclasses import make_dataclass

import pandas as pd
import pytest

from acp_notebook.masking import secrets
from acp_notebook.prompts.values.summaries import summarise
from tests.support import ROOT

FIXTURE = json.loads((ROOT / "tests/fixtures/secrets.json").read_text(encoding="utf-8"))


def whole(text):
    """The fixture breaks each key with a mark, so that scanners do not take it for a real one."""
    return text.replace("¦", "")


def is_hidden(case):
    secrets.__init__()
    value = whole(case["value"])
    if "text" in case:
        secrets.refresh(case.get("variables", {}))
        return value not in secrets.mask_source(whole(case["text"]).replace("VALUE", value))
    name = case["name"]
    holders = {
        "variable": lambda: value,
        "dict": lambda: {"service": {name: value}},
        "dataclass": lambda: make_dataclass("Settings", [name])(value),
        "column": lambda: pd.DataFrame({name: [value] * 3}),
    }
    holder = holders[case["in"]]()
    variable = name if case["in"] == "variable" else "x"
    secrets.refresh({variable: holder})
    return value not in summarise(variable, holder).text


@pytest.mark.parametrize(("group", "should_hide"), [("secret", True), ("ordinary", False)])
def test_the_errors_are_just_those_that_the_fixture_admits(group, should_hide):
    cases = FIXTURE[group]
    wrong = [case for case in cases if is_hidden(case) != should_hide]
    assert wrong == [case for case in cases if "known error" in case]
    assert f"{len(wrong)} of {len(cases)} " in (ROOT / "docs/security.md").read_text()
