"""Runs the code of an `%%agent` cell as a stdio agent: `cell_runner NAME FILE`."""

from __future__ import annotations

import ast
import asyncio
import inspect
import linecache
import logging
import sys
import traceback
from functools import partial
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

_PREFIX = "<%%agent "


def compile_cell(name: str, source: str) -> CodeType:
    """Line 1 is the `%%agent` line, so that the numbers are those of the cell."""
    file, source = f"{_PREFIX}{name}>", f"\n{source}"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    code: CodeType = compile(source, file, "exec", flags=flags, dont_inherit=True)
    return code


def cell_traceback(error: BaseException) -> str:
    """Only the cell's own frames, if it has any."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename.startswith(_PREFIX)] or frames
    lines = [*traceback.format_list(own), *traceback.format_exception_only(error)]
    return "Traceback (most recent call last):\n" + "".join(lines)


class _Formatter(logging.Formatter):
    def formatException(self, ei: Any) -> str:
        return cell_traceback(ei[1])


def main(name: str, path: str) -> None:
    import acp

    logging.basicConfig()
    logging.root.handlers[0].setFormatter(_Formatter())
    sys.modules["__main__"] = module = ModuleType("__main__")
    # Stdout is the protocol's, so `print` goes to the log.
    vars(module)["print"] = partial(print, file=sys.stderr)
    run_agent, served = acp.run_agent, False

    async def serve(*args: Any, **options: Any) -> None:
        nonlocal served
        served = True
        await run_agent(*args, **options)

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
        asyncio.run(run_agent(agents[-1](), use_unstable_protocol=True))


if __name__ == "__main__":
    runner = sys.modules["__main__"]  # Kept, since the cell takes its name.
    try:
        main(*sys.argv[1:])
    except Exception as failure:
        sys.exit(cell_traceback(failure))
