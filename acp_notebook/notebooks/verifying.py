"""Runs a notebook from the top in a fresh kernel, in which no agent can be started.

Its prompts are answered from a journal, or through `saved_answers.py`.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from acp_notebook.errors import UsageError
from acp_notebook.notebooks.output_texts import difference_of_outputs
from acp_notebook.notebooks.placing import Layout
from acp_notebook.notebooks.reading import (
    PROMPT_CELL,
    after_other_turns,
    ipython_source,
    notes_on_loose_code,
    takes_prompts,
)
from acp_notebook.notebooks.saved_answers import Note, SavedAnswers
from acp_notebook.notebooks.unanswered import (
    EXPECTS_AN_ERROR,
    is_run,
    may_be,
    replayable_turns,
    tags_of,
    unanswered_prompts,
)
from acp_notebook.notebooks.verification import Verification
from acp_notebook.records.saved import from_metadata
from acp_notebook.shapes import Json, as_text, clip, dig, one_line
from acp_notebook.threads import event_loop

__all__ = ["Verification", "Verifier"]
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_LOCKED = " That process is this kernel. Close its connection, and verify again."
_ENDS_THE_RUN = ("Timeout", "DeadKernel")

if sys.platform == "win32":  # pyzmq says that it copes with our loop, which must be of that kind.
    warnings.filterwarnings("ignore", "Proactor event loop does not implement", RuntimeWarning)


def _environment_at_start() -> dict[str, str]:
    if sys.platform == "win32":  # There psutil gives the present one, and `os.environ` is a copy.
        import nt

        return {name.upper(): value for name, value in nt.environ.items()}
    import psutil

    return psutil.Process().environ()


@dataclass(frozen=True)
class _Saved:
    """What the notebook holds of a cell's last run."""

    outputs: list[Json] | None
    """None if it has not run, or its outputs were cleared."""
    out_of_date: list[str]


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
        import zmq
        from nbclient import NotebookClient

        manager = self._manager()
        running = self._index_of_running_cell()
        if found := await asyncio.to_thread(
            unanswered_prompts, self.notebook, self.folder, running
        ):
            first = min(found)
            return self._failed(Verification(unanswered=found), first, found[first])
        self.on_progress("starting a fresh kernel")
        client = NotebookClient(self.notebook, km=manager, allow_errors=True, timeout=None)
        with tempfile.TemporaryDirectory(prefix="acp-notebook-") as scratch:
            answers = SavedAnswers(Path(scratch, "turns.json"))
            # Another process can take a free port before the kernel does, and the kernel then dies.
            if len(os.fsencode(sockets := os.path.join(scratch, "k"))) + 2 < zmq.IPC_PATH_MAX_LEN:
                manager.transport, manager.ip = "ipc", sockets
            # What cells have since put in this process's environment must not help.
            env = _environment_at_start() | answers.environment
            quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            try:
                await client.async_start_new_kernel(cwd=str(self.folder), env=env, **quiet)
                await client.async_start_new_kernel_client()
                return await self._run_cells(client, answers, running)
            except (RuntimeError, OSError) as error:
                raise UsageError(f"A fresh kernel could not be started: {error}.") from None
            finally:
                if client.kc:
                    client.kc.stop_channels()
                if manager.has_kernel:
                    await event_loop.to_the_end(manager.shutdown_kernel(now=True))

    def _index_of_running_cell(self) -> int | None:
        """Where the front end gives no ids, it is the last cell with the running prompt's text."""
        if not self.running:
            return None
        id, saved = self.running
        texts = [turn.query.prompt for turn in from_metadata(saved)]
        found = None
        for index, cell in enumerate(self.notebook.cells):
            if id and id == cell.get("id"):
                return index
            prompt = is_run(cell) and PROMPT_CELL.fullmatch(ipython_source(self.notebook, cell))
            if prompt and any(may_be(text, prompt[2]) for text in texts):
                found = index
        return found

    def _failed(self, found: Verification, number: int, error: str) -> Verification:
        cell = self.notebook.cells[number - 1]
        source = clip(cell.source, 100_000)
        is_ours = f"(PID {os.getpid()})" in error  # DuckDB names the process that has its file.
        error = one_line(error, 500) + _LOCKED * is_ours
        return replace(found, cell=number, cell_id=cell.get("id", ""), source=source, error=error)

    async def _run_cells(
        self, client: Any, answers: SavedAnswers, running: int | None
    ) -> Verification:
        cells = self.notebook.cells
        described = ((cell.get("id", ""), cell.cell_type, cell.source) for cell in cells)
        answers.lay_out(Layout.of(described, 0, prompt_kernel=takes_prompts(self.notebook)))
        saved: dict[int, _Saved] = {}
        after_others = after_other_turns(self.notebook)
        failure: Json = {}
        unanswered: dict[int, str] = {}
        deadline = asyncio.get_running_loop().time() + self.timeout
        for index, cell in enumerate(cells):
            if not is_run(cell):
                continue
            self.on_progress(f"cell {index + 1} of {len(cells)}")
            turns = replayable_turns(self.notebook, cell)
            if self.running and index == running:
                turns = from_metadata(self.running[1])
            answers.offer(index, turns, is_running=index == running)
            has_run = bool(cell.get("execution_count") or cell.outputs) and index != running
            reasons = [reason for turn in turns for reason in turn.out_of_date]
            # Beside a saved answer, an error is that of a later attempt.
            is_answered = turns and PROMPT_CELL.fullmatch(ipython_source(self.notebook, cell))
            outputs = [each for each in cell.outputs if not (is_answered and "ename" in each)]
            reasons += after_others.get(index, [])
            saved[index + 1] = _Saved(outputs if has_run else None, reasons)
            failure = await self._run_cell(client, index, deadline)
            if EXPECTS_AN_ERROR in tags_of(cell) and failure.get("ename") not in _ENDS_THE_RUN:
                failure = {}
            # A prompt's error also counts if the cell caught it, or did not wait for the turn.
            unanswered = {
                note.cell + 1: note.error
                for note in answers.notes()
                if note.error and EXPECTS_AN_ERROR not in tags_of(cells[note.cell])
            }
            if failure or unanswered:
                break
        found = self._findings(saved, answers.notes(), failed=bool(failure or unanswered))
        if unanswered:
            first = min(unanswered)
            return self._failed(replace(found, unanswered=unanswered), first, unanswered[first])
        if not failure:
            return found
        traceback = clip(_COLOURS.sub("", "\n".join(failure.get("traceback", []))), 4000)
        error = f"{failure['ename']}: {failure['evalue']}"
        return self._failed(replace(found, traceback=traceback), max(saved), error)

    def _findings(
        self, saved: dict[int, _Saved], notes: list[Note], *, failed: bool
    ) -> Verification:
        """Compares only at the end, since a later cell may update an earlier one's display."""
        changed = {}
        for number, then in list(saved.items())[: -1 if failed else None]:
            cell = self.notebook.cells[number - 1]
            if then.outputs is not None and (
                how := difference_of_outputs(then.outputs, cell.outputs, cell.source)
            ):
                changed[number] = how
        now: dict[int, list[str]] = {}
        for note in notes:
            now.setdefault(note.cell + 1, []).extend(note.out_of_date)
        reasons = {number: now.get(number) or then.out_of_date for number, then in saved.items()}
        return Verification(
            len(saved),
            skipped=[f"Cell {note.cell + 1}: {each}" for note in notes for each in note.warnings]
            + notes_on_loose_code(self.notebook),
            changed=changed,
            out_of_date={n: "; ".join(dict.fromkeys(each)) for n, each in reasons.items() if each},
        )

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
        return replies[0] if replies and replies[0]["status"] == "error" else {}
