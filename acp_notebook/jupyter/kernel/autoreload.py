"""Gives an agent's code the reloading that IPython's `%autoreload` gives a cell."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from acp_notebook.threads.mainthread import main_thread
from acp_notebook.workspace.modules import imported_modules


def _magics(shell: Any) -> Any:
    return shell.magics_manager.registry.get("AutoreloadMagics")


def note_imports(shell: Any) -> None:
    """Autoreload may patch a module in place, so only its own records show that it has."""
    imported_modules.note_imports()
    reloader = getattr(_magics(shell), "_reloader", None)
    if reloader is None:
        return

    def covers(name: str) -> bool:
        is_wanted = reloader.enabled and (reloader.check_all or name in reloader.modules)
        return bool(is_wanted and name not in reloader.skip_modules)

    imported_modules.note_autoreloaded(covers)
    for name in filter(covers, imported_modules.stale()):
        file = sys.modules[name].__file__ or ""
        with contextlib.suppress(OSError):
            written = os.stat(file).st_mtime
            if reloader.modules_mtimes.get(name) == written != reloader.failed.get(file):
                imported_modules.note_as_current(name)


def watch_imports(shell: Any) -> None:
    """Notes the modules that are imported now, and those that each cell imports or reloads."""
    note_imports(shell)
    shell.events.register("post_run_cell", lambda result: note_imports(shell))


@contextlib.contextmanager
def as_a_cell_would(shell: Any, code: str) -> Iterator[None]:
    """Calls only autoreload's hooks, since other extensions would take the code for the user's."""
    magics = _magics(shell)
    if magics:
        hook = magics.pre_run_cell
        info = SimpleNamespace(raw_cell=code, transformed_cell=shell.transform_cell(code))
        arguments = [info][: hook.__code__.co_argcount - 1]  # IPython 7's hook takes none.
        main_thread.breakable(lambda: hook(*arguments))
    note_imports(shell)
    try:
        yield
    finally:
        if magics:
            magics.post_execute_hook()
        note_imports(shell)
