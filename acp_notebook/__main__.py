"""`acp-notebook serve` and `acp-notebook check`, for a shell."""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
import sys
from argparse import Namespace
from secrets import token_urlsafe

from acp_notebook.client.agent import HANDSHAKE_SECONDS
from acp_notebook.client.prompter import seconds
from acp_notebook.errors import AcpError, UsageError
from acp_notebook.jupyter.arguments import launch_of, parsers
from acp_notebook.teaching import conformance
from acp_notebook.teaching.serving import TOKEN_VARIABLE, Server


async def _serve(options: Namespace) -> int:
    given = os.environ.pop(TOKEN_VARIABLE, "")  # The agent has no use for it.
    token = None if options.no_token else given or token_urlsafe(32)
    server = Server(launch_of(options), options.host, options.port, token)
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(stop.set))
    try:
        await server.start()
        if token and not given:
            print(f"Give the client this environment variable: {TOKEN_VARIABLE}={token}")
        print(server.lines, *server.warnings, sep="\n", flush=True)
        await stop.wait()
    finally:
        await server.close()
    return 0


async def _check(options: Namespace) -> int:
    launch, timeout = launch_of(options), seconds(options.timeout) or HANDSHAKE_SECONDS
    rows = await conformance.Check(launch, timeout, prompt=options.prompt).run()
    print(conformance.report(launch.name, rows).plain())
    return int(any(row.verdict == "fail" for row in rows))


def main() -> int:
    commands = {"serve": _serve, "check": _check}
    name, *words = sys.argv[1:] or [""]
    if name not in commands:
        print("usage: acp-notebook {serve,check} TARGET [--help]", file=sys.stderr)
        return 0 if name in ("-h", "--help") else 2
    parser = parsers()[name]
    parser.prog, parser.help_line = f"acp-notebook {name}", f"acp-notebook {name} --help"
    if {"-h", "--help"} & set(words):
        parser.print_help()
        return 0
    try:
        options = parser.read_words(words)
        if not options.target or launch_of(options).downloads:
            raise UsageError("Name an installed agent, or give its command in quotes.")
        with contextlib.suppress(KeyboardInterrupt):
            return asyncio.run(commands[name](options))
    except AcpError as error:
        print(error, file=sys.stderr)
        return 2
    return 130


if __name__ == "__main__":
    sys.exit(main())
