"""The `acp-notebook` command. It imports only what the chosen command needs."""

from __future__ import annotations

import io
import sys


def main() -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows would write to a pipe in a code page.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    name, *words = sys.argv[1:] or [""]
    if name in ("mcp", "run"):
        from acp_notebook.bridge import commands as bridge

        return bridge.main(name, words)
    if name in ("serve", "check", "verify", "export"):
        from acp_notebook import commands

        return commands.main(name, words)
    if name == "agent":
        from acp_notebook.builtin import __main__ as builtin

        return builtin.main(words)
    names = "{mcp,run,serve,check,verify,export,agent}"
    print(f"usage: acp-notebook {names} ... [--help]", file=sys.stderr)
    return 0 if name in ("-h", "--help") else 2


if __name__ == "__main__":
    sys.exit(main())
