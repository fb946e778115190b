"""Fails when the official schema gains a stable method or update that we do not handle."""

import re

from acp_notebook.transcript.reducer import FOLDS
from tests.support import ROOT
from tests.support.schema import definitions


def test_every_stable_update_is_folded():
    variants = definitions()["SessionUpdate"]["oneOf"]
    assert {variant["properties"]["sessionUpdate"]["const"] for variant in variants} == set(FOLDS)


def test_every_stable_method_is_used_or_answered():
    layers = [*(ROOT / "acp_notebook/client").glob("*.py"), ROOT / "acp_notebook/wire/rpc.py"]
    named = set(re.findall(r'"([\w$/]+)"', "".join(path.read_text() for path in layers)))
    methods = {d["x-method"] for d in definitions().values() if "x-method" in d}
    assert len(methods) > 20
    assert methods - named == set()
