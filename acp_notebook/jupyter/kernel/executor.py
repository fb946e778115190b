"""Runs the agent's code in the user's namespace, without any of a cell's side effects.

A nested `run_cell` would overwrite `_` and fire the cell hooks, and it cannot `await`.
nest-asyncio2 is applied only when the code awaits, so that it can wait for futures of the kernel's
own loop.
"""

from __future__ import annotations
import __future__

import ast
import asyncio
import inspect
import linecache
import sys
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import replace
from functools import partial
from types import CodeType, FrameType, ModuleType
from typing import Any, NoReturn

from acp_notebook.errors import did_you_mean, invalid
from acp_notebook.jupyter.kernel import autoreload
from acp_notebook.jupyter.kernel.capture import IS_RESULT, captured
from acp_notebook.jupyter.kernel.failures import failure_of
from acp_notebook.jupyter.kernel.history import History
from acp_notebook.prompts.values import summaries
from acp_notebook.prompts.values.parts import find_part
from acp_notebook.shapes import short_digest
from acp_notebook.snapshots.statement import Around
from acp_notebook.threads import event_loop
from acp_notebook.threads.mainthread import main_thread
from acp_notebook.transcript.runs import Run
from acp_notebook.transcript.tool_calls import Failure
from acp_notebook.workspace.kernel import ShownIn
from acp_notebook.workspace.modules import imported_modules
from acp_notebook.workspace.results import Event

_Statements = list[tuple[ast.stmt, CodeType]]
_compiled: set[str] = set()
"""The file names under which an agent's code has been compiled."""


class _Breaker:
    """Raises in the running code. If that is caught, it raises again inside the handler."""

    def __init__(self) -> None:
        self._tries = 0

    def __call__(self, frame: FrameType | None) -> NoReturn:
        self._tries += 1
        if self._tries > 2:
            while frame is not None:
                if frame.f_code.co_filename in _compiled:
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
        loop = asyncio.get_running_loop()
        nested = True
    except RuntimeError:
        from IPython.core.async_helpers import get_asyncio_loop

        loop = get_asyncio_loop()
        nested = False
    if nested:
        import nest_asyncio2

        nest_asyncio2.apply(loop)

    async def guarded() -> tuple[Any, BaseException | None]:
        try:
            return await work, None
        except BaseException as error:  # SystemExit would otherwise stop the kernel's loop.
            return None, error

    # The outer loop has counted its ready callbacks, and fails if it then finds fewer.
    counted = len(event_loop.ready_callbacks(loop))
    task = loop.create_task(guarded())
    hard = _Breaker()

    def breaker(frame: FrameType | None) -> None:
        inner = frame
        while inner and inner.f_code is not guarded.__code__:
            inner = inner.f_back
        if inner:
            hard(frame)
        loop.call_soon_threadsafe(task.cancel)  # Never raise in the kernel's own callbacks.

    def complete() -> Any:
        value, error = loop.run_until_complete(task)
        if error:
            raise error
        return value

    try:
        return main_thread.breakable(complete, breaker)
    finally:
        task.cancel()
        for _ in range(counted if nested else 0):
            loop.call_soon(int)


def _about_to_be_drawn(value: object) -> bool:
    inline = sys.modules.get("matplotlib_inline.backend_inline")
    return inline is not None and any(value is f for f in getattr(inline.show, "_to_draw", ()))


def _compile(source: str, name: str, statements: int | None) -> _Statements:
    """Returns the code of each statement. That of the last gives a value, if one is shown."""
    body = ast.parse(source, name).body[:statements]
    trees: list[ast.Module | ast.Expression] = [ast.Module([each], []) for each in body]
    if statements is None and body and isinstance(last := body[-1], ast.Expr):
        rest = source.encode().splitlines()[(last.end_lineno or 0) - 1][last.end_col_offset :]
        if not rest.lstrip().startswith(b";"):
            trees[-1] = ast.Expression(last.value)
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    compiled = []
    for statement, tree in zip(body, trees, strict=True):
        mode = "exec" if isinstance(tree, ast.Module) else "eval"
        each = compile(tree, name, mode, flags, dont_inherit=True)
        flags |= each.co_flags & __future__.annotations.compiler_flag
        compiled.append((statement, each))
    return compiled


class Executor:
    def __init__(self, shell: Any, history: History) -> None:
        self._shell = shell
        autoreload.watch_imports(shell)
        self._history = history
        self.agents_cells: set[int] = set()
        self.recent_cells = history.since
        self.before_counting: Callable[[], None] = lambda: None
        """Called before code takes an execution count while the user's own cell may be running."""

    def variables(self) -> Mapping[str, Any]:
        hidden = self._shell.user_ns_hidden
        missing = object()
        return {
            name: value
            for name, value in list(self._shell.user_ns.items())
            if isinstance(name, str)
            and not name.startswith("_")
            and hidden.get(name, missing) is not value
            and not issubclass(type(value), ModuleType)
        }

    def namespace(self) -> dict[str, Any]:
        namespace: dict[str, Any] = self._shell.user_ns
        return namespace

    def as_python(self, code: str) -> str:
        return str(self._shell.transform_cell(code))

    def cells_run(self) -> list[str]:
        cells: list[str] = self._shell.history_manager.input_hist_parsed
        return cells

    def list_variables(self) -> str:
        return summaries.list_variables(self.variables())

    def mentionable(self) -> Mapping[str, Any]:
        """Returns the variables, and IPython's results."""
        autoreload.note_imports(self._shell)  # A summary says if its module is out of date.
        return {"Out": self._shell.history_manager.output_hist, **self.variables()}

    def summarise(self, name: str) -> tuple[str, str]:
        named = list(self._shell.user_ns.items())
        modules = {key: value for key, value in named if imported_modules.is_the_users(value)}
        part = find_part(name, modules | dict(self.mentionable()))
        if part is None:
            guess = did_you_mean(name, list(self.variables()))
            raise invalid(f"There is no variable {name!r}.{guess} list_variables shows the names.")
        if part.name != name:
            raise invalid(f"{part.problem} Use run_python for an expression.".strip())
        summary = summaries.summarise(name, part.value)
        return summary.text, summary.png

    def run(
        self,
        code: str,
        emit: Callable[[Event], None],
        around: Around,
        statements: int | None,
        shown_in: ShownIn,
    ) -> bool:
        return self._run(code, emit, around, statements, None, shown_in)

    def run_as_cell(
        self, code: str, emit: Callable[[Event], None], around: Around, run: Run
    ) -> bool:
        shell = self._shell
        count = len(self.cells_run())
        self.before_counting()
        shell.history_manager.store_inputs(count, self.as_python(code), code)
        shell.execution_count += 1
        run.count = count
        self._history.forget(run.cell_id)
        return self._run(code, emit, around, None, count, ShownIn.ITS_CELL)

    def _run(
        self,
        code: str,
        emit: Callable[[Event], None],
        around: Around,
        statements: int | None,
        count: int | None,
        shown_in: ShownIn,
    ) -> bool:
        tracer = sys.gettrace()
        failure: Failure | None = None
        name = "<agent code>"

        def execute() -> None:
            nonlocal name
            source = self.as_python(code)
            name = self._name_for(source, code, count)
            self._execute(code, _compile(source, name, statements), around, count)

        with self._shell.builtin_trap, captured(self._shell, emit, shown_in):
            for step in (execute, self._flush_figures):
                try:
                    step()
                except (KeyboardInterrupt, asyncio.CancelledError):
                    failure = Failure("KeyboardInterrupt: the code was stopped.")
                except BaseException as error:
                    failure = failure or failure_of(error, name)
                sys.settrace(tracer)
        if failure and count is not None:
            text = failure.traceback.replace(f'File "{name}"', f"Cell In[{count}]")
            failure = replace(failure, traceback=text)
        if failure:
            emit(failure)
        return failure is None

    def _name_for(self, source: str, code: str, count: int | None) -> str:
        """Returns the file name for warnings and tracebacks. A cell's is as if the user ran it."""
        if count is None:
            name = f"<agent code {short_digest(source, 6)}>"
            linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
        else:
            name = self._shell.compile.cache(source, count, raw_code=code)
        _compiled.add(name)
        return name

    def _evaluate(self, compiled: _Statements, around: Around) -> Any:
        scopes = self._shell.user_global_ns, self._shell.user_ns

        async def with_awaits() -> Any:
            value = None
            for statement, code in compiled:
                with around(statement):
                    value = eval(code, *scopes)
                    value = await value if code.co_flags & inspect.CO_COROUTINE else value
            return value

        if any(code.co_flags & inspect.CO_COROUTINE for _, code in compiled):
            return _await(with_awaits())
        value = None
        breaker = _Breaker()
        for statement, code in compiled:
            with around(statement):
                value = main_thread.breakable(partial(eval, code, *scopes), breaker)
        return value

    def _execute(self, code: str, compiled: _Statements, around: Around, count: int | None) -> None:
        from IPython.display import display

        with autoreload.as_a_cell_would(self._shell, code):
            value = self._evaluate(compiled, around)
        is_quiet = code.rstrip().endswith(";")  # A magic takes its semicolon with it.
        if value is not None and not (is_quiet or _about_to_be_drawn(value)):
            if count is not None:
                self._shell.history_manager.output_hist[count] = value
            main_thread.breakable(lambda: display(value, transient={IS_RESULT: True}))

    @staticmethod
    def _flush_figures() -> None:
        if inline := sys.modules.get("matplotlib_inline.backend_inline"):
            main_thread.breakable(inline.flush_figures)
