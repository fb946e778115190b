"""Answers `elicitation/create`: a form to fill in, or a URL to visit."""

from __future__ import annotations

from typing import Any
from urllib.parse import urlsplit

from acp_notebook.errors import invalid
from acp_notebook.permissions.desk import Desk, Nobody, Withdrawn, new_question_id
from acp_notebook.shapes import Json, as_dict, as_text
from acp_notebook.transcript.entries import Form
from acp_notebook.transcript.fields import fields_of
from acp_notebook.transcript.turn import Transcript


def form_of(params: Json) -> Form:
    form = Form(new_question_id(), as_text(params.get("message")))
    if params.get("mode") == "url":
        form.url = as_text(params.get("url"))
        try:
            parts = urlsplit(form.url)
        except ValueError as error:
            raise invalid(f"url is malformed: {error}") from None
        if parts.scheme not in ("http", "https") or not parts.hostname or "\\" in form.url:
            raise invalid("url must be an http or https address.")
    elif params.get("mode") == "form":
        form.schema = as_dict(params.get("requestedSchema"))
    else:
        raise invalid('mode must be "form" or "url".')
    return form


def _content(form: Form, typed: Json) -> Json:
    """The typed values as the form's types. Raises ValueError with all that is wrong."""
    content, problems = {}, []
    for field in fields_of(form.schema):
        try:
            if (value := field.parse(typed.get(field.name))) is not None:
                content[field.name] = value
        except ValueError as error:
            problems.append(f"{field.title}: {error}")
    if problems:
        raise ValueError(" ".join(problems))
    return content


async def elicit(form: Form, turn: Transcript, desk: Desk) -> Json:
    reply: dict[str, Any] = {"action": "cancel"}
    try:
        while True:
            future = desk.open(form.id)
            turn.changed(form)
            answer = as_dict(await future)
            if answer.get("action") == "decline":
                reply = {"action": "decline"}
            elif answer.get("action") == "accept" and form.url:
                reply = {"action": "accept"}
            elif answer.get("action") == "accept":
                try:
                    content = _content(form, as_dict(answer.get("values")))
                except ValueError as error:
                    form.error = str(error)
                    continue
                reply = {"action": "accept", "content": content}
            return reply
    except Nobody:
        form.note = "Nobody was there to ask. Run the cell in a notebook or a terminal to answer."
        return reply
    except Withdrawn:
        return reply
    finally:
        form.outcome, form.error = reply["action"], ""
        turn.changed(form)
