"""Shows an agent's forms, and its requests to visit a URL, in the turn that they belong to."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from acp_notebook.engine.forms import elicit
from acp_notebook.engine.requests import Route
from acp_notebook.engine.turn import RunningTurn
from acp_notebook.permissions.open_questions import OpenQuestions, new_question_id
from acp_notebook.protocol.v1.client_requests import CreateElicitation, read_elicitation_id
from acp_notebook.shapes import Json
from acp_notebook.transcript.entries import Form
from acp_notebook.transcript.states import FormOutcome
from acp_notebook.transcript.turn import Transcript
from acp_notebook.wire.rpc import Reply


class Elicitations:
    """The open elicitation requests of one connection."""

    def __init__(self) -> None:
        self._sign_in_turn: RunningTurn | None = None
        """Shows what the agent asks while the user signs in, when there is no session."""
        self._visits: dict[str, tuple[Form, Transcript]] = {}
        """The URLs that the user was asked to visit, until the agent says that it is done."""

    @contextlib.contextmanager
    def signing_in(self, turn: RunningTurn) -> Iterator[None]:
        self._sign_in_turn = turn
        try:
            yield
        finally:
            self._sign_in_turn = None

    def ask(self, params: Json, route: Route | None) -> Reply:
        request = CreateElicitation.read(params)
        form = Form(new_question_id(), request.message, request.schema, request.url)
        turn = Transcript()
        questions = OpenQuestions()
        opening = route.session.before_a_question() if route else None
        if route:
            turn = route.session.conversation.turn
            route.session.conversation.add(form, route.child)
        elif self._sign_in_turn:
            turn = self._sign_in_turn
            questions = self._sign_in_turn.control.questions
            turn.add(form)
        if form.url:
            self._visits[read_elicitation_id(params)] = form, turn

        async def answer() -> Json:
            if opening:
                await opening
            return await elicit(
                form, turn, route.session.activity.gate.questions if route else questions
            )

        return answer()

    def on_visit_complete(self, params: Json) -> None:
        if visit := self._visits.pop(read_elicitation_id(params), None):
            form, turn = visit
            if form.outcome == FormOutcome.ACCEPT:
                form.outcome = FormOutcome.COMPLETE
            turn.changed(form)
