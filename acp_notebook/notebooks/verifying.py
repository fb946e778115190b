"""Runs a notebook from the top in a fresh kernel, in which no agent can be started.

Its prompts are answered from a journal, or through `saved_answers.py`.
"""

from __future__ import annotations

import asyncio
import contextlib
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from acp_notebook.errors import UsageError
from acp_notebook.notebooks.reading import ipython_source, saved_turns, takes_prompts
from acp_notebook.notebooks.saved_answers import NotAnswered, SavedAnswers
from acp_notebook.records.saved import from_metadata
from acp_notebook.shapes import Json, as_text, clip, counted, dig, one_line
from acp_notebook.threads import event_loop

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


@dataclass(frozen=True)
class Verification:
    """How a notebook ran in a fresh kernel. It is true if no cell failed."""

    cells_run: int = 0
    cell: int | None = None
    """The number of the first cell that failed, counting all cells from 1."""
    cell_id: str = ""
    source: str = ""
    error: str = ""
    traceback: str = field(default="", repr=False)
    skipped: list[str] = field(default_factory=list)
    """The prompts and commands that need an agent and were not replayed, each as a sentence."""

    @property
    def ok(self) -> bool:
        return self.cell is None

    def __bool__(self) -> bool:
        return self.ok

    @property
    def headline(self) -> str:
        if self.ok:
            return f"The notebook runs from the top: {counted(self.cells_run, 'code cell')}."
        named = f" (id {self.cell_id})" if self.cell_id else ""
        return f"Cell {self.cell}{named} fails in a fresh kernel: {self.error}"

    @property
    def advice(self) -> str:
        missing = re.match(r"NameError: name '(\w+)'", self.error)
        if not missing:
            return ""
        return (
            f"Nothing above that cell defines {missing[1]}. If it exists in the live kernel, it "
            "was made by code that is no longer in the notebook, or that comes later. Add a cell "
            "that defines it above this one."
        )

    def __str__(self) -> str:
        parts = [self.headline, self.advice, self.traceback, *self.skipped]
        return "\n\n".join(filter(None, parts))


@dataclass
class Verifier:
    """One run of one notebook. Use it on the event loop."""

    notebook: Any
    folder: Path
    timeout: float
    use_this_python: bool = False
    """Otherwise the kernel is the one that the notebook names."""
    running: tuple[str, Json] | None = None
    """The id of a cell whose turn has not ended, and that turn so far as output metadata."""
    on_progress: Callable[[str], None] = lambda text: None

    def _manager(self) -> Any:
        from jupyter_client.kernelspec import KernelSpec, KernelSpecManager, NoSuchKernel
        from jupyter_client.manager import AsyncKernelManager

        name = as_text(dig(self.notebook.metadata, "kernelspec", "name"))
        specs: Any = KernelSpecManager()
        if self.use_this_python or not name:
            is_ours = takes_prompts(self.notebook)
            module = "ipykernel_launcher"
            options = ["--IPKernelApp.kernel_class=acp_notebook.jupyter.prompt_kernel.PromptKernel"]
            argv = [sys.executable, "-m", module, "-f", "{connection_file}"]
            spec = KernelSpec(argv=argv + options if is_ours else argv, language="python")
            specs.get_kernel_spec = lambda name: spec
        try:
            specs.get_kernel_spec(name)
        except NoSuchKernel:
            raise UsageError(
                f'The notebook\'s kernel "{name}" is not installed here. Install it, or choose '
                "another kernel for the notebook."
            ) from None
        return AsyncKernelManager(kernel_name=name or "python3", kernel_spec_manager=specs)

    async def run(self) -> Verification:
        """Cancelling it ends the fresh kernel."""
        import psutil
        from nbclient import NotebookClient

        self.on_progress("starting a fresh kernel")
        manager = self._manager()
        client = NotebookClient(self.notebook, km=manager, allow_errors=True, timeout=None)
        with tempfile.TemporaryDirectory(prefix="acp-notebook-") as scratch:
            answers = SavedAnswers(Path(scratch, "turns.json"))
            # What cells have since put in this process's environment must not help.
            env = psutil.Process().environ() | answers.environment
            quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            try:
                await client.async_start_new_kernel(cwd=str(self.folder), env=env, **quiet)
                await client.async_start_new_kernel_client()
                return await self._run_cells(client, answers)
            except (RuntimeError, OSError) as error:
                raise UsageError(f"A fresh kernel could not be started: {error}.") from None
            finally:
                if client.kc:
                    client.kc.stop_channels()
                if manager.has_kernel:
                    await event_loop.to_the_end(manager.shutdown_kernel(now=True))

    async def _run_cells(self, client: Any, answers: SavedAnswers) -> Verification:
        cells = self.notebook.cells
        count = 0
        skipped: list[str] = []
        deadline = asyncio.get_running_loop().time() + self.timeout
        for index, cell in enumerate(cells):
            if cell.cell_type != "code" or not cell.source.strip():
                continue
            number = index + 1
            self.on_progress(f"cell {number} of {len(cells)}")
            if self.running and self.running[0] == cell.get("id"):
                answers.offer(index, from_metadata(self.running[1]), is_running=True)
            else:
                turns = saved_turns(cell, ipython_source(self.notebook, cell))
                answers.offer(index, turns, is_running=False)
            failure = await self._run_cell(client, index, deadline)
            count += 1
            skipped += [f"Cell {number}: {sentence}" for sentence in answers.skipped]
            if failure.get("ename") == NotAnswered.__name__:
                skipped.append(f"Cell {number} was not run to its end. {failure['evalue']}")
            elif failure and "raises-exception" not in cell.metadata.get("tags", []):
                traceback = _COLOURS.sub("", "\n".join(failure.get("traceback", [])))
                return Verification(
                    cells_run=count,
                    cell=number,
                    cell_id=cell.get("id", ""),
                    source=clip(cell.source, 100_000),
                    error=one_line(f"{failure['ename']}: {failure['evalue']}", 500),
                    traceback=clip(traceback, 4000),
                    skipped=skipped,
                )
        return Verification(count, skipped=skipped)

    async def _run_cell(self, client: Any, index: int, deadline: float) -> Json:
        """Returns the cell's error as a notebook holds one, or nothing."""
        from nbclient.exceptions import DeadKernelError

        cell = self.notebook.cells[index]
        replies: list[Json] = []
        client.on_cell_executed = lambda execute_reply, **_: replies.append(
            execute_reply["content"]
        )
        # nbclient takes a cancel for the kernel's death, so it gets a task of its own.
        task = asyncio.create_task(client.async_execute_cell(cell, index))
        try:
            await asyncio.wait([task], timeout=deadline - asyncio.get_running_loop().time())
            if not task.done():
                late = f"the notebook was still running after {self.timeout:g} s"
                return {"ename": "Timeout", "evalue": f"{late}. To wait longer, raise the timeout."}
            task.result()
        except DeadKernelError:
            return {"ename": "DeadKernel", "evalue": "the kernel died, perhaps for lack of memory."}
        finally:
            task.cancel()
            with contextlib.suppress(DeadKernelError, asyncio.CancelledError):
                await task
            cell.outputs = []
        return replies[0] if replies and replies[0]["status"] == "error" else {}
