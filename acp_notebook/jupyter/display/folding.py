"""Folds the finished turns of a loop into one output, so that the notebook stays small."""

from __future__ import annotations

import threading
import time
import weakref
from collections import deque
from functools import partial

from acp_notebook.engine.spending import add_usage
from acp_notebook.jupyter.display.outputs import Slot
from acp_notebook.jupyter.kernel.tap import Origin
from acp_notebook.jupyter.lab.redrawing import Drawing
from acp_notebook.records.saved import VERSION, to_save
from acp_notebook.shapes import Json, counted, one_line
from acp_notebook.transcript.entries import Entry
from acp_notebook.transcript.turn import Transcript, Usage
from acp_notebook.views.cards import Card
from acp_notebook.views.describe import needs_attention

SHOWN_TURNS = 5
"""A cell's first turns keep their own outputs. So do as many more that failed or changed things."""
SAVED_TURNS = 500
"""The summary holds this many turns for `verify` and `export`."""
REDRAW_SECONDS = 0.5


class FoldedTurns:
    """The turns of one run of a cell. Any thread may use it."""

    def __init__(self, origin: Origin, drawing: Drawing) -> None:
        self.origin = origin
        self._drawing = drawing
        self._lock = threading.Lock()
        self._started = 0
        self._left_unfolded = 0
        self._spare_slots: list[Slot] = []
        self._summary = Slot(origin)
        self._count = 0
        self._failed = 0
        self._changed = 0
        self._usage = Usage()
        self._latest: deque[list[str]] = deque(maxlen=3)
        self._saved: list[Json] = []
        self._drawn = 0.0
        self._is_closed = False

    def next_slot(self) -> tuple[Slot, bool]:
        """Returns the place for a new turn, and whether that turn is to be folded."""
        with self._lock:
            self._started += 1
            slot = self._spare_slots.pop() if self._spare_slots else Slot(self.origin)
            return slot, self._started > SHOWN_TURNS

    def fold(self, turn: Transcript, slot: Slot, *, quiet: bool) -> bool:
        """Takes a finished turn into the summary. False means that it keeps its own output."""
        with self._lock:
            failed = needs_attention(turn)
            is_notable = failed or bool(turn.changes)
            if self._is_closed or (is_notable and self._left_unfolded < SHOWN_TURNS):
                self._left_unfolded += 1
                return False
            self._count += 1
            self._failed += failed
            self._changed += bool(turn.changes)
            add_usage(self._usage, Usage(turn.usage.input_tokens, turn.usage.output_tokens))
            if failed or not quiet:
                self._latest.append([one_line(turn.prompt, 60), one_line(turn.text, 80)])
            if len(self._saved) < SAVED_TURNS:
                follow = partial(self._changed_later, len(self._saved), weakref.ref(turn))
                turn.listeners = [*turn.listeners, follow]
                self._saved.append(to_save(turn, is_displayed=False))
            if slot.shown:
                slot.show({"text/plain": ""})
                self._spare_slots.append(slot)
            if self.origin.attended and time.monotonic() > self._drawn + REDRAW_SECONDS:
                self._draw()
            return True

    def close(self) -> None:
        """Call when the cell has ended."""
        with self._lock:
            self._is_closed = True
            if self._count:
                self._draw()

    def _changed_later(
        self, position: int, folded: weakref.ref[Transcript], entry: Entry | None
    ) -> None:
        """Follows a folded turn that is rewound, redone or found to be out of date."""
        if entry is not None or (turn := folded()) is None:
            return
        saved = to_save(turn, is_displayed=False)
        with self._lock:
            if saved != self._saved[position]:
                self._saved[position] = saved
                if self._is_closed:
                    self._drawing.redraw(self._draw(late=True), self._summary.metadata)

    def _draw(self, *, late: bool = False) -> Json:
        """Shows the summary, and returns its data. It holds the turns once the cell has ended."""
        self._drawn = time.monotonic()
        if self._is_closed:
            unsaved = self._count - len(self._saved)
            saved = {"version": VERSION, "turns": self._saved[:], "unsaved": unsaved}
            self._summary.metadata = self._drawing.next_metadata(saved)
        facts = [counted(self._count, "more turn")]
        counts = {
            "failed": self._failed,
            "changed something": self._changed,
            "rewound": sum("rewound" in each for each in self._saved),
            "out of date": sum("out_of_date" in each for each in self._saved),
        }
        facts += [f"{count:,} {what}" for what, count in counts.items() if count]
        if self._usage.input_tokens is not None:
            facts.append(f"{self._usage.input_tokens:,.0f} tokens in")
        card = Card(", ".join(facts), list(self._latest), ["Latest prompts", "Answers"])
        data: Json = card.bundle() if self._latest else {"text/plain": ""}
        self._summary.show(data, late=late)
        return data
