"""Puts an agent's form, or its request to visit a URL, to the user."""

from __future__ import annotations

from acp_notebook.permissions.open_questions import NobodyToAsk, OpenQuestions, Withdrawn
from acp_notebook.protocol.v1.client_requests import elicitation_response
from acp_notebook.protocol.v1.form_fields import fields_of
from acp_notebook.shapes import Json, as_dict
from acp_notebook.transcript.entries import Form
from acp_notebook.transcript.states import FormOutcome
from acp_notebook.transcript.turn import Transcript


async def elicit(form: Form, turn: Transcript, questions: OpenQuestions) -> Json:
    """Waits for the user's answer to a form that `turn` shows, and returns the response."""
    outcome = FormOutcome.CANCEL
    values = None
    try:
        outcome, values = await _ask_until_valid(form, turn, questions)
    except NobodyToAsk:
        form.note = "Nobody was there to ask. Run the cell in a notebook or a terminal to answer."
    except Withdrawn:
        pass  # The turn has ended, so the form is cancelled.
    finally:
        form.outcome = outcome
        form.error = ""
        turn.changed(form)
    return elicitation_response(outcome, values)


async def _ask_until_valid(
    form: Form, turn: Transcript, questions: OpenQuestions
) -> tuple[FormOutcome, Json | None]:
    """Waits for a valid answer, which has the button under `action` and the typed `values`."""
    while True:
        pending = questions.open(form.id)
        turn.changed(form)
        answer = as_dict(await pending)
        button = answer.get("action")
        if button == FormOutcome.DECLINE:
            return FormOutcome.DECLINE, None
        if button != FormOutcome.ACCEPT:
            return FormOutcome.CANCEL, None
        if form.url:
            return FormOutcome.ACCEPT, None
        try:
            return FormOutcome.ACCEPT, _parse_values(form, as_dict(answer.get("values")))
        except ValueError as error:
            form.error = str(error)


def _parse_values(form: Form, typed: Json) -> Json:
    """Returns the typed values as the form's types. Raises ValueError with all that is wrong."""
    values = {}
    problems = []
    for field in fields_of(form.schema):
        try:
            value = field.parse(typed.get(field.name))
        except ValueError as error:
            problems.append(f"{field.title}: {error}")
            continue
        if value is not None:
            values[field.name] = value
    if problems:
        raise ValueError(" ".join(problems))
    return values
