"""What to say about a turn and its tool calls, whatever the format."""

from __future__ import annotations

import json
import os
import re
from dataclasses import dataclass
from pathlib import PurePath

from acp_notebook import command_lines, limits
from acp_notebook.shapes import (
    Json,
    as_dict,
    as_number,
    as_text,
    clip,
    dig,
    first_items,
    one_line,
    pretty,
    split_at,
)
from acp_notebook.transcript.diffs import diff_lines
from acp_notebook.transcript.entries import Media, Notice, RowProgress
from acp_notebook.transcript.questions import Question
from acp_notebook.transcript.states import (
    FormOutcome,
    Kind,
    OptionKind,
    Outcome,
    Severity,
    StopReason,
    ToolStatus,
)
from acp_notebook.transcript.tool_calls import Display, ToolCall
from acp_notebook.transcript.turn import Transcript

INPUT_LIMIT = 200_000
_STATUS: dict[str, str] = {ToolStatus.IN_PROGRESS: "running", ToolStatus.COMPLETED: "done"}
_SETTLED = (ToolStatus.COMPLETED, ToolStatus.FAILED, ToolStatus.SKIPPED, ToolStatus.LEFT_TO_CELL)
_TONES: dict[str, str] = {
    "done": "good",
    **dict.fromkeys(["running", "pending", "needs permission"], "busy"),
    **dict.fromkeys([ToolStatus.SKIPPED, ToolStatus.LEFT_TO_CELL], "muted"),
}
_STOP_REASONS: dict[str, str] = {
    StopReason.CANCELLED: "Cancelled.",
    StopReason.MAX_TOKENS: "Stopped: the answer is cut off (max_tokens).",
    StopReason.MAX_TURN_REQUESTS: (
        "Stopped: the agent reached its limit of steps (max_turn_requests)."
    ),
    StopReason.REFUSAL: "Stopped: the model refused to go on (refusal).",
    StopReason.ERROR: "The turn failed.",
}
_SETS_UP = re.compile(
    r"(import|from) |%%|%(matplotlib|config|(re)?load_ext|autoreload)|warnings\.|plt\.(style|rc)"
    r"|[\w.]+\.(options\.|(set_option|set_printoptions|set_theme|set_style|seed)\()"
)
_SIDE_LINE = re.compile(
    r"""[#@]|(print|display)\(|(.*= *)?plt\.(figure|subplots)\("""
    r"""|\w+ *= *([-\d._e]+|"[^"]*"|'[^']*'|True|False|None|\[\]|\{\}|\w+\.copy\(\)) *(#.*)?$"""
)
_KIND_LABELS: dict[str, str] = {
    Kind.KERNEL: "code",
    Kind.EXECUTE: "command",
    **dict.fromkeys([Kind.OTHER, Kind.SWITCH_MODE], ""),
}
PLAN_MARKS = {"completed": "☑", "in_progress": "→"}
FORM_OUTCOMES: dict[str, str] = {
    FormOutcome.ACCEPT: "Accepted.",
    FormOutcome.COMPLETE: "Completed.",
    FormOutcome.DECLINE: "Declined.",
    FormOutcome.CANCEL: "Cancelled.",
}


def _has_said_something(turn: Transcript) -> bool:
    has_more = any(isinstance(entry, Media | RowProgress) for entry in turn.entries)
    return bool(turn.text.strip()) or has_more


def needs_attention(turn: Transcript) -> bool:
    """Says whether a finished turn is shown even if it was to be quiet."""
    questions = (question for call in turn.tool_calls for question in call.questions)
    notices = (entry for entry in turn.entries if isinstance(entry, Notice))
    return (
        turn.stop_reason != StopReason.END_TURN
        or turn.error is not None
        or any(question.had_nobody_to_ask for question in questions)
        or any(notice.severity == Severity.ERROR for notice in notices)
    )


def ending(turn: Transcript) -> str:
    if turn.stop_reason == StopReason.END_TURN and not _has_said_something(turn):
        return "The turn ended with no text."
    if turn.stop_reason in (None, StopReason.END_TURN):
        return ""
    return _STOP_REASONS.get(
        str(turn.stop_reason), f"Stopped: {one_line(str(turn.stop_reason), 80)}."
    )


def replay_mark(turn: Transcript) -> str:
    """Returns the line that marks a replayed turn."""
    return f"Replayed, recorded {turn.replayed}." if turn.replayed else ""


def how_to_ask_again(turn: Transcript) -> str:
    """Returns the advice for an answer that is replayed or out of date, and otherwise nothing."""
    return "To ask again, add --fresh." if turn.replayed or turn.reasons_out_of_date else ""


def facts(turn: Transcript) -> list[str]:
    usage = turn.usage
    parts = []
    if turn.elapsed is not None:
        parts.append(f"{turn.elapsed:.1f} s")
    if usage.input_tokens is not None and usage.output_tokens is not None:
        parts.append(f"{usage.input_tokens:,.0f} tokens in, {usage.output_tokens:,.0f} out")
    if usage.context_used is not None and usage.context_size:
        parts.append(
            f"context {usage.context_used / usage.context_size:.0%} of {usage.context_size:,.0f}"
        )
    if usage.cost:
        amount = f"{usage.cost:.2f}" if usage.cost >= 0.1 else f"{usage.cost:.4f}"
        parts.append(f"session cost {amount} {usage.currency or ''}".strip())
    if turn.title:
        parts.append(f"“{one_line(turn.title, 60)}”")
    return parts


def cautions(question: Question) -> list[str]:
    """Returns what the user should know before answering."""
    return first_items(question.cautions, limits.SHOWN_CHANGES)


def about_always(question: Question) -> str:
    """Says what the agent's own "always" does, and how it differs from ours."""
    names = [f'"{each.name}"' for each in question.options if each.kind == OptionKind.ALLOW_ALWAYS]
    if not names:
        return ""
    said = (
        f"With {' or '.join(names)} the agent decides what is covered and for how long. "
        "It then stops asking, so --deny cannot stop it."
    )
    if any(each.kind == OptionKind.ALLOW_FOR_SESSION for each in question.options):
        said += " A rule for this session stays here: it ends with the session, and denials hold."
    return said


def short(text: str, cwd: str) -> str:
    return text.replace(cwd + os.sep, "") if len(cwd) > 1 else text


def _headline(code: str) -> str:
    """Returns the code's opening comment, or else the first line of its main statement."""
    start, _ = split_at(code, 5000)
    lines = [line.rstrip() for line in start.splitlines() if line.strip("# \t")]
    starts = [line for line in lines if not line.startswith((" ", "\t", ")", "]", "}"))]
    work = [line for line in starts if not _SETS_UP.match(line)]
    comment = [line for line in work[:1] if line.startswith("#")]
    main = [line for line in work if not _SIDE_LINE.match(line)]
    return one_line(next(iter(comment or main or work or lines), "").lstrip("# "), 80)


def _as_comment(key: str, value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    comment = clip(f"{key}: {text}", INPUT_LIMIT, known_only=True)
    return "\n".join(f"# {line}" for line in comment.splitlines())


@dataclass
class CallView:
    """A tool call for display. The action that we ran overrides what the agent reported."""

    call: ToolCall
    cwd: str

    @property
    def kind(self) -> str:
        if self.call.action:
            return self.call.action.kind
        kind = self.call.kind
        return kind if isinstance(kind, Kind) else one_line(kind, 20)

    @property
    def label(self) -> str:
        """The word before the title, or "" where the title says as much."""
        action = self.call.action
        if action and (action.in_a_cell or action.kind in (Kind.CELLS, Kind.READ)):
            return ""
        label = _KIND_LABELS.get(self.kind, self.kind)
        return "" if self.title.lower().partition(" ")[0] in (label, self.kind) else label

    @property
    def is_our_work(self) -> bool:
        """Whether the agent waits for us to finish its action."""
        call = self.call
        return bool(call.action) and call.active and call.action_status == ToolStatus.IN_PROGRESS

    @property
    def title(self) -> str:
        call = self.call
        action = call.action
        if action is None:
            return one_line(self._title_with_files())
        if action.kind == Kind.KERNEL and not action.in_a_cell:
            return _headline(action.code) or action.title
        if action.in_a_cell and action.code and not call.open_questions:
            return f"{action.title}: {_headline(action.code)}"
        return one_line(short(action.title, self.cwd))

    def _title_with_files(self) -> str:
        """Returns the agent's title, with the path of an edit or a read added if it is missing."""
        call = self.call
        title = short(call.title or call.name or "Tool call", self.cwd)
        title = short(title, self.cwd.lstrip(os.sep))  # OpenCode drops a path's first slash.
        paths = [short(as_text(diff.get("path")), self.cwd) for diff in call.shown_diffs]
        if call.kind == Kind.READ:
            paths += [short(path, self.cwd) for path in call.paths[:3]]
        unnamed = [path for path in dict.fromkeys(paths) if os.path.basename(path) not in title]
        return " ".join([title, *unnamed])

    @property
    def status(self) -> str:
        if self.call.open_questions:
            return "needs permission"
        if self.call.questions and self.call.questions[-1].outcome == Outcome.REJECTED:
            return "rejected"
        code = as_number(dig(self.call.raw_output, "metadata", "exit"))
        ended = self.call.exit or (f"exit code {code}" if code else "")
        return ended or _STATUS.get(self.call.status) or one_line(self.call.status, 20)

    @property
    def tone(self) -> str:
        """How the status is coloured."""
        return _TONES.get(self.status, "bad")

    @property
    def source(self) -> tuple[str, str]:
        """The code, command or arguments, and their language."""
        action = self.call.action
        given = self.call.raw_input
        if action:
            return action.code, action.language
        rest = dict(as_dict(given))
        if isinstance(command := rest.pop("command", None), str):
            notes = (_as_comment(key, value) for key, value in rest.items() if value != self.cwd)
            return "\n".join([*notes, command]), command_lines.LANGUAGE
        if "diff" in rest and self.call.shown_diffs:
            return "", ""
        if given:
            return clip(short(pretty(given), self.cwd), INPUT_LIMIT, known_only=True), "json"
        # With no input to show, the title is all that says what will run, so none of it is cut.
        is_cut = one_line(self.call.title) != self.call.title
        return (self.call.title, "") if is_cut else ("", "")

    @property
    def diffs(self) -> list[tuple[str, list[str]]]:
        """The path and the lines of each diff."""
        return [
            (
                short(as_text(item.get("path")), self.cwd),
                diff_lines(
                    as_text(item.get("oldText")),
                    as_text(item.get("newText")),
                    int(as_number(item.get("skipped")) or 0),
                ),
            )
            for item in self.call.shown_diffs
        ]

    @property
    def locations(self) -> list[tuple[str, int | None]]:
        found = []
        for location in self.call.locations[:100]:
            path = as_text(location.get("path"))
            line = as_number(location.get("line"))
            if path and PurePath(path) != PurePath(self.cwd):
                found.append((path, None if line is None else int(line)))
        return found

    @property
    def blocks(self) -> list[Json]:
        """The content that the agent reported as the result, unless we have the real output."""
        call = self.call
        if call.action and (call.outputs or self.kind == Kind.KERNEL or call.is_a_proposal):
            return []
        blocks = [as_dict(item["content"]) for item in self.call.content if "content" in item]
        if not (self.call.content or self.call.outputs) and self.call.raw_output:
            return [{"type": "text", "text": pretty(self.call.raw_output)}]
        return blocks

    @property
    def is_settled(self) -> bool:
        """Whether the call has finished and may be folded away."""
        call = self.call
        displays = (output for output in call.outputs if isinstance(output, Display))
        has_display = any(mime.startswith("image/") for each in displays for mime in each.data)
        has_picture = any(block.get("type") != "text" for block in self.blocks)
        is_over = call.status in _SETTLED and call.was_permitted
        return is_over and not (has_display or has_picture)

    @property
    def shows_output(self) -> bool:
        """Whether the result is worth seeing without unfolding anything."""
        return self.kind in (Kind.EXECUTE, Kind.KERNEL) or self.call.status == ToolStatus.FAILED
