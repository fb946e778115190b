"""Runs the code of an `%%agent` cell as a stdio agent: `cell_runner NAME FILE`."""

from __future__ import annotations

import ast
import asyncio
import inspect
import linecache
import logging
import sys
import traceback
from collections.abc import Awaitable, Callable
from functools import partial, wraps
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

_PREFIX = "<%%agent "


def compile_cell(name: str, source: str) -> CodeType:
    """Compiles the cell with the `%%agent` line as line 1, so that the numbers match."""
    file = f"{_PREFIX}{name}>"
    source = f"\n{source}"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    code: CodeType = compile(source, file, "exec", flags=flags, dont_inherit=True)
    return code


def cell_traceback(error: BaseException) -> str:
    """Returns the traceback with only the cell's own frames."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename.startswith(_PREFIX)]
    lines = [*traceback.format_list(own), *traceback.format_exception_only(error)]
    return "Traceback (most recent call last):\n" + "".join(lines)


class _Formatter(logging.Formatter):
    def formatException(self, ei: Any) -> str:
        return cell_traceback(ei[1])


def _show_tracebacks(agent: Any) -> None:
    """Prints the traceback of each error in the agent's methods.

    The SDK logs none for a validation error. SDK 0.11, which Jupyter AI 3.2 needs, never does.
    """
    from acp import RequestError

    def shown(method: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
        @wraps(method)
        async def call(*args: Any, **options: Any) -> Any:
            try:
                return await method(*args, **options)
            except RequestError:
                raise
            except Exception as error:
                print(cell_traceback(error), file=sys.stderr, flush=True)
                raise RequestError.internal_error({"details": str(error)}) from None

        return call

    for name, _ in inspect.getmembers(type(agent), inspect.iscoroutinefunction):
        setattr(agent, name, shown(getattr(agent, name)))


def main(name: str, path: str) -> None:
    import acp

    logging.basicConfig()
    logging.root.handlers[0].setFormatter(_Formatter())
    sys.modules["__main__"] = module = ModuleType("__main__")
    # Stdout is the protocol's, so `print` goes to the log.
    vars(module)["print"] = partial(print, file=sys.stderr)
    run_agent = acp.run_agent
    served = False

    async def serve(agent: Any, *args: Any, **options: Any) -> None:
        nonlocal served
        served = True
        _show_tracebacks(agent)
        await run_agent(agent, *args, **options)

    acp.run_agent = serve
    result = eval(compile_cell(name, Path(path).read_text(encoding="utf-8")), vars(module))
    if inspect.iscoroutine(result):
        asyncio.run(result)
    if not served:
        classes = (value for value in vars(module).values() if inspect.isclass(value))
        agents: list[Any] = [
            c for c in classes if c.__module__ == "__main__" and hasattr(c, "prompt")
        ]
        if not agents:
            sys.exit("The cell must define a class with a prompt method, or call acp.run_agent.")
        asyncio.run(serve(agents[-1](), use_unstable_protocol=True))


if __name__ == "__main__":
    runner = sys.modules["__main__"]  # Kept alive, since the cell replaces `__main__`.
    try:
        main(*sys.argv[1:])
    except Exception as failure:
        sys.exit(cell_traceback(failure))
