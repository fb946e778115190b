"""What `%acp verify` and `%acp export` do."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from acp_notebook import limits
from acp_notebook.engine.options import seconds
from acp_notebook.jupyter.state import State
from acp_notebook.notebooks.verification import Verification
from acp_notebook.notebooks.verifying import Verifier
from acp_notebook.threads import event_loop
from acp_notebook.views.cards import Card
from acp_notebook.workspace.cells.whole import WholeNotebook, whole_notebook


def _this_notebook(state: State) -> WholeNotebook:
    front_end = state.host.front_end()
    return event_loop.block(lambda: whole_notebook(front_end))


def _verification_card(found: Verification, note: str) -> Card:
    notes = list(filter(None, [found.advice, note]))
    return Card(found.headline, text=found.traceback, notes=notes, warnings=found.details)


def verify(state: State, options: Namespace) -> None:
    timeout = seconds(options.timeout) or limits.VERIFY_SECONDS
    whole = _this_notebook(state)
    show = state.host.display()

    def show_progress(text: str) -> None:
        show(Card(f"Verifying: {text}", notes=["Interrupt the kernel to stop."]).bundle(), False)

    verifier = Verifier(whole.notebook, whole.folder, timeout, True, None, show_progress)
    try:
        found = event_loop.block(verifier.run)
    except KeyboardInterrupt:
        show(Card("The notebook was not verified.").bundle(), True)
        raise event_loop.interrupted("Stopped, and ended the fresh kernel.") from None
    state.store(options.output, found)
    show(_verification_card(found, whole.note).bundle(), True)


def export(state: State, options: Namespace) -> Card:
    from acp_notebook.exporting.writing import export_notebook

    whole = _this_notebook(state)
    out = Path(options.out).expanduser()
    done = export_notebook(whole.notebook, whole.path, out, report=options.report)
    return Card(done.headline, notes=[whole.note] if whole.note else [], warnings=done.left_out)
