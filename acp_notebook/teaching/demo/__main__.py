"""Runs the demo agent on stdin and stdout."""

import asyncio
from typing import Any

import acp

from .agent import DemoAgent

if __name__ == "__main__":
    agent: Any = DemoAgent()
    asyncio.run(acp.run_agent(agent, use_unstable_protocol=True))
