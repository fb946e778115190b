"""Draws steps as a sequence diagram. Each row is a strip that opens to its message."""

from __future__ import annotations

from collections.abc import Sequence

from acp_notebook.protocol.v1.explain import explain
from acp_notebook.shapes import as_dict, clip, dig, pretty, split_at
from acp_notebook.teaching.steps import Step
from acp_notebook.views.fragments import code, console, escape, flag, link, plain, tag
from acp_notebook.views.turns import STATIC, document, stylesheet
from acp_notebook.wire.trace import MessageKind, redacted

JSON_LIMIT = 6000
_LANES = {"client": 5, "agent": 56, "mcp": 92}
"""The x position of each lane, in percent of the width that the numbers leave."""
_NAMES = {"client": "Client", "agent": "Agent", "mcp": "MCP"}


def _timing(step: Step) -> str:
    message = step.message
    if message.latency is None:
        return ""
    return f" (answers {message.answers}, {message.latency * 1000:.0f} ms)"


def _arrow(start: int, end: int) -> str:
    """Returns SVG that lies along the bottom of a strip. A decision goes nowhere, and is a dot."""
    if start == end:
        return f'<circle cx="{start}%" cy="-7" r="4"/>'
    tip = "M0 0l-8-4v8z" if start < end else "M0 0l8-4v8z"
    return (
        f'<line class="acp-arrow" x1="{start}%" x2="{end}%" y1="-7" y2="-7"/>'
        f'<svg x="{end}%" y="-7" overflow="visible"><path d="{tip}"/></svg>'
    )


def _strip(step: Step) -> str:
    """Returns a row's line. Its label is HTML, since text in SVG can neither wrap nor give way."""
    message = step.message
    start = _LANES[message.sender]
    end = _LANES[message.receiver]
    lanes = "".join(
        f'<line class="acp-lane" x1="{x}%" x2="{x}%" y2="100%"/>' for x in _LANES.values()
    )
    # This is for screen readers, and for pages that strip SVG.
    route = f"<desc>{message.sender} to {message.receiver}: </desc>"
    drawing = (
        f'<svg>{route}{lanes}<svg y="100%" overflow="visible">{_arrow(start, end)}</svg></svg>'
    )
    label = tag("span", escape(step.label) + tag("span", _timing(step), "acp-number"))
    around = f"--acp-left:{min(start, end)}%;--acp-right:{100 - max(start, end)}%"
    return (
        f'<span class="acp-strip acp-{message.kind}-strip" style="{around}">'
        f"{tag('span', f'{message.number} ', 'acp-number')}{drawing}"
        f"{tag('span', label, 'acp-strip-label')}</span>"
    )


def _body(step: Step) -> str:
    body = redacted(step.message.body)
    if step.count > 1 and "text" in (block := as_dict(dig(body, "params", "update", "content"))):
        # The first piece alone could be the start of a secret.
        block["text"] = split_at("".join(step.texts), len(step.texts[0]))[0]
    return clip(pretty(body), JSON_LIMIT)


def _row(step: Step, *, open: bool) -> str:
    sentence, url = explain(step.message, step.glossary)
    body = tag("p", f"{escape(sentence)} {link(url, 'Specification')}") + code(_body(step), "json")
    if step.count > 1:
        body += tag("p", f"That is the first of {step.count:,}. Together they say:", "acp-muted")
        body += console(clip("".join(step.texts), JSON_LIMIT))
    start = f'<details class="acp-step"{flag("open", open)}>'
    return f"{start}<summary>{_strip(step)}</summary>{tag('div', body)}</details>"


def _text(step: Step) -> str:
    message = step.message
    arrow = ".." if message.kind == MessageKind.DECISION else "->"
    route = f"{message.sender:>6} {arrow} {message.receiver:<6}"
    return f"{message.number:>4} {route} {step.label}{_timing(step)}"


def draw(
    steps: Sequence[Step], *, opened: Sequence[int] = (), controls: bool = True
) -> tuple[str, str]:
    """Returns the diagram as HTML and as text.

    `opened` are the numbers of messages to show in full.
    """
    names = "".join(
        f'<text x="{x}%" y="16" text-anchor="middle">{_NAMES[lane]} </text>'
        for lane, x in _LANES.items()
    )
    rows = [
        tag("div", f'<svg class="acp-lanes" width="100%" height="22">{names}</svg>', "acp-names")
    ]
    lines = []
    phase = ""
    for step in steps:
        if step.phase != phase:
            phase = step.phase
            rows.append(tag("div", tag("b", phase), "acp-phase"))
            lines.append(phase)
        number = step.message.number
        is_open = any(number <= wanted < number + step.count for wanted in opened)
        rows.append(_row(step, open=is_open))
        lines.append(_text(step))
        if is_open:
            detail = [" ".join(explain(step.message, step.glossary)), *_body(step).splitlines()]
            lines += [f"{'':7}{line}" for line in detail]
    if controls:
        rows[1:] = [tag("div", "".join(rows[1:]), "acp-rows")]
        # Hidden where the stylesheet is stripped, since the script is too.
        rows.insert(
            0,
            '<div class="acp-controls" style="display:none" data-lm-suppress-shortcuts="true">'
            '<input type="search" placeholder="Filter" aria-label="Filter the messages">'
            '<button type="button" value="-1">Previous</button>'
            '<button type="button" value="1">Next</button></div>',
        )
        rows.append(f"<script>{(STATIC / 'trace.js').read_text(encoding='utf-8')}</script>")
    style = f"<style>{stylesheet('trace.css')}</style>"
    digits = len(str(steps[-1].message.number)) if steps else 1
    html = f'<div class="acp-trace" style="--acp-digits:{digits}">{"".join(rows)}</div>'
    return style + html, plain("\n".join(lines))


def bundle(*parts: tuple[str, str]) -> dict[str, str]:
    """Returns an output, from pairs of HTML and text."""
    html = document("".join(part[0] for part in parts))
    return {"text/html": html, "text/plain": "\n".join(part[1] for part in parts if part[1])}
