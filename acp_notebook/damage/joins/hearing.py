"""Hears of each join that a statement makes, wherever in the user's or the agent's code it is.

No comparison of the result could tell which rows found no partner, and the tables that were joined
often have no name. So one method of each library is wrapped, for as long as the statement runs.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any

from acp_notebook.damage.joins.base import Join
from acp_notebook.damage.joins.of_pandas import PandasJoin
from acp_notebook.damage.joins.of_polars import PolarsJoin
from acp_notebook.snapshots.variables.keepers.choosing import is_users_module
from acp_notebook.threads.mainthread import on_main_thread


def _is_the_users_call(library: str) -> bool:
    """Says whether the code itself has asked for the join, and not a library for its own ends."""
    frame: Any = inspect.currentframe()
    frame = frame.f_back.f_back
    entry = "join"
    while str(frame.f_globals.get("__name__")).partition(".")[0] == library:
        entry, frame = frame.f_code.co_name, frame.f_back
    return entry in ("merge", "join", "pipe") and is_users_module(frame.f_globals.get("__name__"))


OnJoin = Callable[[Callable[[], Join], Callable[[], Any]], Any]
"""It is given a function that describes the join, and one that makes it. It returns the result."""


@contextlib.contextmanager
def hearing_of_joins(on_join: OnJoin) -> Iterator[None]:
    is_listening = True

    def wrap(library: str, owner: Any, name: str, describe: Callable[..., Join]) -> None:
        original = vars(owner)[name]

        @functools.wraps(original)
        def join(*arguments: Any, **options: Any) -> Any:
            make = functools.partial(original, *arguments, **options)
            if is_listening and on_main_thread() and _is_the_users_call(library):
                return on_join(functools.partial(describe, *arguments, **options), make)
            return make()

        setattr(owner, name, join)
        undoing.callback(setattr, owner, name, original)

    with contextlib.ExitStack() as undoing:
        merge = getattr(sys.modules.get("pandas.core.reshape.merge"), "_MergeOperation", None)
        if hasattr(merge, "_get_join_info"):
            wrap("pandas", merge, "_get_join_info", PandasJoin)
        if frame := getattr(sys.modules.get("polars"), "DataFrame", None):
            wrap("polars", frame, "join", PolarsJoin)
        try:
            yield
        finally:
            is_listening = False
