"""Measures both kinds of error. docs/decide-what-it-may-do.md gives the figures."""

import json
from dataclasses import make_dataclass

import pandas as pd
import pytest

from acp_notebook.masking import secrets
from acp_notebook.prompts.values.summaries import summarise
from tests.support import ROOT

FIXTURE = json.loads((ROOT / "tests/fixtures/secrets.json").read_text(encoding="utf-8"))
GROUPS = [group for group in FIXTURE if group != "about"]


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


def errors_in(group):
    return [case for case in FIXTURE[group] if is_hidden(case) != group.endswith("secret")]


@pytest.mark.parametrize("group", GROUPS)
def test_the_errors_are_just_those_that_the_fixture_admits(group):
    assert errors_in(group) == [case for case in FIXTURE[group] if "known error" in case]


def test_the_manual_gives_the_figures():
    manual = " ".join((ROOT / "docs/decide-what-it-may-do.md").read_text(encoding="utf-8").split())
    figures = [f"{len(errors_in(group))} of {len(FIXTURE[group])} " for group in GROUPS]
    assert [figure for figure in figures if f" {figure}" not in manual] == []


@pytest.mark.parametrize("group", GROUPS)
def test_each_text_comes_back_exactly_and_is_masked_only_once(group):
    for case in FIXTURE[group]:
        secrets.__init__()
        text = whole(case.get("text", "").replace("VALUE", case["value"]))
        masked = secrets.mask_source(text)
        assert secrets.mask_source(masked) == masked
        assert secrets.unmask(masked, text) == text


def test_a_pair_of_user_and_password_is_withheld_in_a_summary():
    assert "plums" not in summarise("auth", ("me", "plums")).text
    assert "plums" not in summarise("options", {"auth": ("me", "plums")}).text


@pytest.mark.parametrize("value", ['"two W0rds$9"', '"p@ss w0rd#Zq$1"', "Xk9(mPq)2nn"])
def test_a_password_with_spaces_or_brackets_is_not_taken_for_code(value):
    assert (
        secrets.mask_source(f"DB_PASSWORD={value}").replace('"', "")
        == "DB_PASSWORD=[secret:DB_PASSWORD]"
    )


def test_a_label_of_two_words_is_masked_only_beside_its_name():
    secrets.refresh({"labels": {"password": "Password reset"}})
    assert secrets.mask_source("topic: Password reset") == "topic: Password reset"
