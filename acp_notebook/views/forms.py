"""Things to fill in as HTML: an agent's form or URL, and a session's options."""

from __future__ import annotations

from urllib.parse import urlsplit

from acp_notebook.protocol.v1.form_fields import Field, fields_of
from acp_notebook.shapes import as_list, as_text
from acp_notebook.transcript.entries import Form
from acp_notebook.transcript.options import Setting
from acp_notebook.views.describe import FORM_OUTCOMES
from acp_notebook.views.fragments import escape, flag, revealed, tag
from acp_notebook.views.toolcalls import button

_INPUT_TYPES = {"email": "email", "uri": "url", "date": "date", "date-time": "datetime-local"}


def host_of(url: str) -> str:
    """Returns the host in ASCII, so that a look-alike letter shows."""
    host = urlsplit(url).hostname or ""
    try:
        return host.encode("idna").decode()
    except UnicodeError:
        return ascii(host)


def _options(choices: dict[str, str], chosen: list[object]) -> str:
    options = []
    for value, name in choices.items():
        selected = flag("selected", value in chosen)
        options.append(f'<option value="{escape(value)}"{selected}>{escape(name)}</option>')
    return "".join(options)


def _labelled(name: str, control: str, description: str) -> str:
    hint = tag("span", escape(description), "acp-muted")
    return f'<label class="acp-field"><span>{escape(name)}</span>{control}{hint}</label>'


def _control(field: Field) -> str:
    default = field.schema.get("default")
    name = f'name="{escape(field.name)}"'
    required = flag('aria-required="true"', field.required)
    if field.type == "boolean":
        return f'<input type="checkbox" {name}{flag("checked", default is True)}>'
    if field.type == "array":
        return f"<select multiple {name}>{_options(field.choices, as_list(default))}</select>"
    if field.choices:
        return f"<select {name}{required}>{_options({'': ''} | field.choices, [default])}</select>"
    kind = _INPUT_TYPES.get(as_text(field.schema.get("format")), "text")
    value = "" if default is None else escape(str(default))
    return f'<input type="{kind}" {name} value="{value}"{required}>'


def form(entry: Form, *, live: bool) -> str:
    body = tag("p", escape(entry.message))
    if entry.url:
        host = f"<b>{escape(host_of(entry.url))}</b>"
        body += tag("p", f"A page on {host}: <code>{escape(revealed(entry.url))}</code>")
    if entry.outcome or not live:
        note = f"{FORM_OUTCOMES.get(entry.outcome, 'Waiting for an answer.')} {entry.note}"
        return tag("div", body + tag("div", escape(note.strip()), "acp-decision"), "acp-tool")
    for field in fields_of(entry.schema):
        about = as_text(field.schema.get("description"))
        title = f"{field.title} *" if field.required else field.title
        body += _labelled(title, _control(field), about)
    if entry.error:
        body += f'<p class="acp-bad" role="alert">{escape(entry.error)}</p>'
    accept = f"Open {host_of(entry.url)}" if entry.url else "Submit"
    buttons = button(accept, "form", entry.id, "accept", "acp-primary")
    buttons += button("Decline", "form", entry.id, "decline")
    buttons += button("Cancel", "form", entry.id, "cancel")
    return (
        f'<form class="acp-tool acp-asking" novalidate data-url="{escape(entry.url)}">{body}'
        f'<div class="acp-question" role="group" aria-label="Answer">{buttons}</div></form>'
    )


def selectors(settings: list[Setting], message: str) -> str:
    rows = []
    for setting in settings:
        act = f'data-act="set" data-id="{escape(setting.id)}"'
        if isinstance(setting.value, bool):
            control = f'<input type="checkbox" {act}{flag("checked", setting.value)}>'
        else:
            choices = {setting.value: setting.value} | setting.choices
            control = f"<select {act}>{_options(choices, [setting.value])}</select>"
        rows.append(_labelled(setting.name, control, setting.description))
    return tag("div", "".join(rows) + f'<p role="status">{escape(message)}</p>', "acp-card")
