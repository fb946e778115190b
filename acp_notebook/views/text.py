"""A turn as plain text and as Markdown: whole, or printed as it happens."""

from __future__ import annotations

from collections.abc import Callable

from acp_notebook import limits
from acp_notebook.masking import MaskedStream
from acp_notebook.shapes import as_dict, as_text, well_formed
from acp_notebook.transcript.entries import (
    Compaction,
    Entry,
    Form,
    Media,
    Message,
    Notice,
    Plan,
    RowProgress,
    Subagent,
)
from acp_notebook.transcript.states import Kind, Role, ToolStatus
from acp_notebook.transcript.tool_calls import ToolCall, output_text
from acp_notebook.transcript.turn import Transcript
from acp_notebook.transcript.unsaved import saves_diff
from acp_notebook.views import describe, forms, markdown, out_of_date, turns
from acp_notebook.views.batches import progress_text
from acp_notebook.views.changes import footer_text
from acp_notebook.views.describe import CallView
from acp_notebook.views.fragments import clean, excerpt, plain, plain_output, revealed

DETAIL_LIMIT = 4000
TEXT_LIMIT = 2_000_000


def call_line(view: CallView) -> str:
    title = view.title
    if title.startswith(f"{view.kind} "):  # OpenCode's titles are the names of its tools.
        title = title.removeprefix(f"{view.kind} ")
    return f"[{view.kind}] {title} ({view.status})"


def call_subject(view: CallView, *, to_save: bool = False) -> str:
    """Returns the diff, paths or code that a permission request is about."""
    diffs = [
        path if to_save and not saves_diff(path) else "\n".join([path, *lines])
        for path, lines in view.diffs
    ]
    places = [describe.short(path, view.cwd) for path, _ in view.locations]
    return revealed(clean("\n".join(filter(None, diffs or [*places, view.source[0]]))))


def call_result(view: CallView) -> str:
    if not view.shows_output:
        return ""
    texts = [as_text(block.get("text")) for block in view.blocks]
    texts.append("".join(map(output_text, view.call.outputs)))
    return plain_output("\n".join(texts)).strip("\n")


def _lines(entry: Entry, cwd: str) -> tuple[str, str]:
    """Returns an entry other than a message, as a heading and a detail."""
    match entry:
        case ToolCall() if not entry.merged:
            view = CallView(entry, cwd)
            notes = "".join(f" {question.note}" for question in entry.questions)
            has_subject = view.diffs or view.kind == Kind.KERNEL
            subject = call_subject(view, to_save=True) if has_subject else ""
            parts = (excerpt(part, DETAIL_LIMIT) for part in (subject, call_result(view)))
            return call_line(view) + notes, "\n".join(filter(None, parts))
        case Plan() if not entry.removed:
            steps = [
                f"{describe.PLAN_MARKS.get(as_text(item.get('status')), '☐')} {item.get('content')}"
                for item in entry.items
            ]
            return "Plan", "\n".join(steps) or entry.markdown
        case Media():
            where = entry.block.get("uri") or as_dict(entry.block.get("resource")).get("uri")
            return f"[{entry.block.get('type')}] {where or entry.block.get('mimeType') or ''}", ""
        case Notice():
            return f"[{entry.severity}] {entry.title}", entry.detail
        case Form():
            page = f" ({forms.host_of(entry.url)}: {entry.url})" if entry.url else ""
            outcome = describe.FORM_OUTCOMES.get(entry.outcome, "")
            return f"[question] {entry.message}{page} {outcome} {entry.note}", ""
        case RowProgress():
            return progress_text(entry)
        case Compaction():
            return f"[compaction] {entry.status} {entry.error}", ""
        case Subagent():
            return f"[subagent] {entry.title} {entry.state}", ""
    return "", ""


def _indented(heading: str, detail: str) -> str:
    lines = [plain(heading).strip(), *plain(detail).splitlines()]
    return "\n    ".join(lines)


def _is_answer(entry: Entry) -> bool:
    return isinstance(entry, Message) and entry.role == Role.AGENT and not entry.source


def _is_old_answer(turn: Transcript, entry: Entry) -> bool:
    return _is_answer(entry) and out_of_date.is_old_words(turn, entry)


def _old_words(turn: Transcript) -> str:
    """Plain text has no folds, so the words are indented under the reasons."""
    words = excerpt(turn.text, limits.SHOWN_MESSAGE_CHARACTERS).strip("\n")
    return _indented(f"Out of date: {out_of_date.reasons(turn)}.", words)


def turn_text(turn: Transcript, *, with_prompt: bool = False, advice: str = "") -> tuple[str, str]:
    """Returns the turn as plain text, and as Markdown."""
    notes = []
    if with_prompt:
        notes.append(f"> {turn.prompt}")
    if turn.replayed:
        notes.append(describe.replay_mark(turn))
    if turn.attachments:
        notes.append(f"Attached: {', '.join(turn.attachments)}")
    texts = [plain(note) for note in notes]
    marked = [markdown.literal(" ".join(text.split())) for text in texts]
    size = 0
    for entry in turn.entries:
        if (size > TEXT_LIMIT and entry is not turn.entries[-1]) or _is_old_answer(turn, entry):
            continue
        if isinstance(entry, Message) and _is_answer(entry):
            text = excerpt(entry.text, limits.SHOWN_MESSAGE_CHARACTERS)
            texts.append(plain(text).strip("\n"))
            marked.append(markdown.to_safe_markdown(text))
        elif (lines := _lines(entry, turn.cwd))[0]:
            heading, detail = (plain(excerpt(part, 3 * DETAIL_LIMIT)).rstrip() for part in lines)
            texts.append(_indented(heading, detail))
            marked.append(markdown.literal(" ".join(heading.split())))
            if detail:
                marked.append(markdown.fenced(detail))
        else:
            continue
        size += len(texts[-1])
    if why := out_of_date.reasons(turn):
        texts.append(_old_words(turn))
        marked.append(f"**Out of date:** {markdown.literal(plain(why))}.")
        old = markdown.to_safe_markdown(excerpt(turn.text, limits.SHOWN_MESSAGE_CHARACTERS))
        marked.append("\n".join(f"> {line}" for line in old.splitlines()))
    cut = "(Some of this large turn is left out.)" if size > TEXT_LIMIT else ""
    for note in (out_of_date.later_note(turn), advice, cut, describe.ending(turn)):
        if note:
            texts.append(plain(note))
            marked.append(markdown.literal(" ".join(texts[-1].split())))
    heading, detail = footer_text(turn.changes)
    if heading:
        texts.append(_indented(heading, detail))
        marked += [markdown.literal(heading), markdown.fenced(plain(detail))]
    return "\n\n".join(texts), "\n\n".join(marked)


def bundle(
    turn: Transcript, *, with_prompt: bool = False, takes_fresh: bool = False
) -> dict[str, str]:
    """Returns the output that is saved in the notebook. If drawing fails, that is plain text."""
    advice = describe.how_to_ask_again(turn) if takes_fresh else ""
    try:
        text, marked = turn_text(turn, with_prompt=with_prompt, advice=advice)
        html = turns.document(turns.turn_html(turn, with_prompt=with_prompt, advice=advice))
    except Exception as error:
        turn.report_view_failure(error)
        return {"text/plain": _bare_text(turn)}
    return {"text/html": html, "text/markdown": marked, "text/plain": text}


def _bare_text(turn: Transcript) -> str:
    """Returns the turn's words, with as little of the views' code as can be."""
    parts = [f"Out of date: {reason}." for reason in turn.reasons_out_of_date]
    for entry in turn.entries:
        if isinstance(entry, Message) and _is_answer(entry):
            parts.append(entry.text)
        elif isinstance(entry, ToolCall):
            notes = [question.note for question in entry.questions]
            parts.append(" ".join([f"[{entry.kind}] {entry.title} ({entry.status})", *notes]))
        elif isinstance(entry, Notice):
            parts.append(f"[{entry.severity}] {entry.title} {entry.detail}")
    return plain(excerpt("\n\n".join(parts), TEXT_LIMIT))


class Printer:
    """Prints a turn as it streams, to an append-only output such as a terminal."""

    def __init__(self, turn: Transcript, write: Callable[[str], None]) -> None:
        self._turn = turn
        self._write = write
        self._said: dict[Entry, str] = {}
        self._chunks: dict[Message, int] = {}
        self._mask = MaskedStream()
        self._speaker = Entry()
        self._at_line_start = True
        self._ended = False
        self._half = ""

    def _put(self, text: str) -> None:
        if text:
            self._write(text)
            self._at_line_start = text.endswith("\n")

    def new_line(self) -> None:
        self._put(revealed(self._mask.feed("", last=True)))
        self._put("" if self._at_line_start else "\n")

    def show(self, entry: Entry) -> None:
        """A replay is printed at its end, when it is known whether its words still hold."""
        is_running = isinstance(entry, ToolCall) and entry.status == ToolStatus.IN_PROGRESS
        if is_running or not self._turn.replayed:
            self._show(entry)

    def _show(self, entry: Entry) -> None:
        if isinstance(entry, Message):
            return self._message(entry) if _is_answer(entry) else None
        if isinstance(entry, ToolCall) and entry.active and not entry.open_questions:
            view = CallView(entry, self._turn.cwd)
            text = plain(call_line(view)) if entry.status == ToolStatus.IN_PROGRESS else ""
            text = "" if entry in self._said else text
        elif isinstance(entry, ToolCall) and entry.open_questions:
            text = ""  # The question prints it.
        else:
            text = _indented(*_lines(entry, self._turn.cwd))
        if text and text != self._said.get(entry):
            self._said[entry] = text
            self._speaker = entry
            self.new_line()
            self._put(text + "\n")

    def _message(self, message: Message) -> None:
        if self._speaker is not message:
            self.new_line()
        self._speaker = message
        start = self._chunks.get(message, 0)
        piece = self._half + "".join(message.chunks[start:])
        self._chunks[message] = len(message.chunks)
        self._half = piece[-1:] if "\ud800" <= piece[-1:] <= "\udbff" else ""
        self._put(revealed(self._mask.feed(well_formed(piece.removesuffix(self._half)))))

    def end(self) -> None:
        turn = self._turn
        for entry in turn.entries if turn.replayed and not self._ended else ():
            if not _is_old_answer(turn, entry):
                self._show(entry)
        self.new_line()
        if not self._ended:
            if turn.reasons_out_of_date:
                self._put(_old_words(turn) + "\n")
            for note in filter(
                None, [describe.replay_mark(self._turn), describe.ending(self._turn)]
            ):
                self._put(plain(note) + "\n")
            if self._turn.changes or self._turn.changes.warnings:
                self._put(_indented(*footer_text(self._turn.changes)) + "\n")
            self._chunks = dict.fromkeys(self._chunks, 1)  # The turn now joins each message's.
        self._ended = True
