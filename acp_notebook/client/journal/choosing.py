"""Chooses between replaying a prompt and asking the agent."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from acp_notebook.client.journal.codec import Place
from acp_notebook.client.journal.ledger import Key, Ledger, fingerprint
from acp_notebook.client.journal.recording import Recording
from acp_notebook.client.journal.replaying import Replaying
from acp_notebook.client.prompting import Errand, Request
from acp_notebook.client.turn import Turn
from acp_notebook.errors import JournalError
from acp_notebook.shapes import one_line

if TYPE_CHECKING:
    from acp_notebook.client.session import Session


def errand_for(session: Session, turn: Turn, request: Request, ledger: Ledger) -> Errand:
    place = Place(session.agent._launch.roots.named[0])
    attached = {place.stored(item.name): fingerprint(item) for item in request.attachments}
    prompt = place.stored(request.text.replace("\r\n", "\n").strip())
    key = Key(prompt, session.agent.name, request.answer is not None, attached)
    ledger.locate(key)
    found = ledger.find(key)
    if found and not request.fresh:
        with contextlib.suppress(ValueError):
            return Replaying(session, turn, request, key, found, place)
    if ledger.replay_only:
        why = "asks for --fresh" if request.fresh else f"is not recorded for {key.agent}"
        why = (
            "has a recorded answer that does not fit its schema"
            if found and not request.fresh
            else why
        )
        raise JournalError(
            f'The prompt "{one_line(prompt, 60)}" {why}, and {ledger.typed} is only replayed. '
            "Run the notebook without --replay-only to record it."
        )
    session.agent._require_usable()
    return Recording(session, turn, request, key, ledger, place, found.id if found else "")
