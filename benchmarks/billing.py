"""What a long turn of the built-in agent is billed for its input, by Anthropic's rules."""

import os
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import acp_notebook
from benchmarks.measure import row
from tests.agents.strict_model import Bill
from tests.support.real_agents import Model, offline_env

STEPS = 20
MODEL = "anthropic:claude-sonnet-5-5"


def long_turn(folder: Path) -> None:
    names = [f"part-{number}.txt" for number in range(STEPS - 1)]
    for name in names:
        (folder / name).write_text(f"A line of {name}, with some more words in it.\n" * 100)
    reads = [{"tool": "read_file", "args": {"path": name}} for name in names]
    with closing(Model(folder)) as model:
        model.script["Read them"] = [*reads, {"text": ["Done."]}]
        model.bill = bill = Bill()
        with (
            patch.dict(os.environ, offline_env("builtin", model, folder / "home"), clear=True),
            acp_notebook.connect("builtin", cwd=folder, model=MODEL) as agent,
        ):
            assert len(agent.prompt("Read them").tool_calls) == len(names)
    for name, baseline, limit in (
        (f"Input billed for a turn of {STEPS} steps, against the ideal", bill.ideal, "1.2"),
        ("The same, against no caching", bill.uncached, ""),
    ):
        row(name, f"{bill.billed:,.0f}", f"{baseline:,.0f}", f"{bill.billed / baseline:.2f}", limit)
