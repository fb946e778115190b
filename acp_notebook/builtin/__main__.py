"""Runs the built-in agent on stdin and stdout."""

from __future__ import annotations

import argparse
import asyncio
import os
import sys
from importlib.util import find_spec

from acp_notebook.builtin_terms import MODEL_VARIABLE
from acp_notebook.proxies import exempt_loopback_in_this_process


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser("acp-notebook agent", description=__doc__)
    parser.add_argument(
        "--model",
        metavar="PROVIDER:NAME",
        default=os.environ.get(MODEL_VARIABLE, ""),
        help=f"the model that sessions begin with (default: ${MODEL_VARIABLE})",
    )
    options = parser.parse_args(words)
    if find_spec("pydantic_ai") is None:
        print("The built-in agent needs: pip install 'acp-notebook[agent]'", file=sys.stderr)
        return 2
    from acp_notebook.builtin.agent import serve

    exempt_loopback_in_this_process()
    asyncio.run(serve(options.model))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
