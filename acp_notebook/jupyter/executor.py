"""Runs the agent's code in the user's namespace, without any of a cell's side effects."""

from __future__ import annotations

import ast
import asyncio
import hashlib
import inspect
import linecache
import sys
from collections.abc import Callable, Coroutine, Mapping
from functools import partial
from types import CodeType, FrameType, ModuleType
from typing import Any, NoReturn

from acp_notebook.capabilities.kernel import Event
from acp_notebook.capabilities.mainthread import main_thread
from acp_notebook.jupyter.capture import captured
from acp_notebook.jupyter.history import History, format_error
from acp_notebook.transcript.entries import Failure

_FILE = "<agent code"


class _Breaker:
    """Raises in the running code. If that is caught, it raises again inside the handler."""

    def __init__(self) -> None:
        self._tries = 0

    def __call__(self, frame: FrameType | None) -> NoReturn:
        self._tries += 1
        if self._tries > 2:
            while frame is not None:
                if frame.f_code.co_filename.startswith(_FILE):
                    frame.f_trace = self._trace
                    sys.settrace(lambda *_: None)
                frame = frame.f_back
        raise KeyboardInterrupt

    @staticmethod
    def _trace(frame: FrameType, event: str, argument: object) -> Any:
        if event == "line":
            raise KeyboardInterrupt
        return _Breaker._trace


def _await(work: Coroutine[Any, Any, Any]) -> Any:
    """Runs `work` on the kernel's own loop, which futures made in earlier cells are bound to."""
    try:
        loop, nested = asyncio.get_running_loop(), True
    except RuntimeError:
        from IPython.core.async_helpers import get_asyncio_loop

        loop, nested = get_asyncio_loop(), False
    if nested:
        import nest_asyncio2

        nest_asyncio2.apply(loop)

    async def guarded() -> tuple[Any, BaseException | None]:
        try:
            return await work, None
        except BaseException as error:  # SystemExit would otherwise stop the kernel's loop.
            return None, error

    # The outer loop has counted its ready callbacks, and fails if it then finds fewer.
    counted = len(getattr(loop, "_ready", ()))
    task, hard = loop.create_task(guarded()), _Breaker()

    def breaker(frame: FrameType | None) -> None:
        inner = frame
        while inner and inner.f_code is not guarded.__code__:
            inner = inner.f_back
        if inner:
            hard(frame)
        loop.call_soon_threadsafe(task.cancel)  # Never raise in the kernel's own callbacks.

    try:
        value, error = main_thread.breakable(lambda: loop.run_until_complete(task), breaker)
    finally:
        task.cancel()
        for _ in range(counted if nested else 0):
            loop.call_soon(int)
    if error:
        raise error
    return value


def _about_to_be_drawn(value: object) -> bool:
    inline = sys.modules.get("matplotlib_inline.backend_inline")
    return inline is not None and any(value is f for f in getattr(inline.show, "_to_draw", ()))


class Executor:
    def __init__(self, shell: Any, history: History) -> None:
        self._shell = shell
        self.recent_cells = history.since

    def variables(self) -> Mapping[str, Any]:
        hidden, missing = self._shell.user_ns_hidden, object()
        return {
            name: value
            for name, value in list(self._shell.user_ns.items())
            if isinstance(name, str)
            and not name.startswith("_")
            and hidden.get(name, missing) is not value
            and not issubclass(type(value), ModuleType)
        }

    def run(self, code: str, emit: Callable[[Event], None]) -> bool:
        tracer, failure = sys.gettrace(), ""
        with self._shell.builtin_trap, captured(self._shell, emit):
            for step in (partial(self._execute, code), self._flush_figures):
                try:
                    step()
                except (KeyboardInterrupt, asyncio.CancelledError):
                    failure = "KeyboardInterrupt: the code was stopped."
                except BaseException as error:
                    failure = failure or format_error(error, start=_FILE)
                sys.settrace(tracer)
        if failure:
            emit(Failure(failure))
        return not failure

    def _compile(self, code: str) -> tuple[CodeType, CodeType | None]:
        """The statements, and the last expression if its value is to be shown."""
        source = self._shell.transform_cell(code)
        name = f"{_FILE} {hashlib.sha256(source.encode(errors='replace')).hexdigest()[:6]}>"
        linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
        tree, last = ast.parse(source, name), None
        options: dict[str, Any] = {"flags": ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, "dont_inherit": True}
        if tree.body and isinstance(end := tree.body[-1], ast.Expr) and code.rstrip()[-1] != ";":
            tree.body.pop()
            last = compile(ast.Expression(end.value), name, "eval", **options)
        return compile(tree, name, "exec", **options), last

    def _evaluate(self, code: CodeType) -> Any:
        scopes = self._shell.user_global_ns, self._shell.user_ns
        if code.co_flags & inspect.CO_COROUTINE:
            return _await(eval(code, *scopes))
        return main_thread.breakable(lambda: eval(code, *scopes), _Breaker())

    def _execute(self, code: str) -> None:
        from IPython.display import display

        statements, last = self._compile(code)
        self._evaluate(statements)
        value = self._evaluate(last) if last else None
        if value is not None and not _about_to_be_drawn(value):
            main_thread.breakable(lambda: display(value))

    @staticmethod
    def _flush_figures() -> None:
        if inline := sys.modules.get("matplotlib_inline.backend_inline"):
            main_thread.breakable(inline.flush_figures)
