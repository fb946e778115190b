"""What to say about a turn and its tool calls, whatever the format."""

from __future__ import annotations

import os
from dataclasses import dataclass
from difflib import unified_diff
from pathlib import PurePath

from acp_notebook.shapes import Json, as_dict, as_number, as_text, clip, dig, one_line, pretty
from acp_notebook.transcript.changes import trimmed
from acp_notebook.transcript.entries import ToolCall
from acp_notebook.transcript.turn import Transcript

INPUT_LIMIT = 200_000
_DIFFED_LINES = 3000
_STATUS = {"in_progress": "running", "completed": "done"}
_STOP_REASONS = {
    "cancelled": "Cancelled.",
    "max_tokens": "Stopped: the model reached its limit of tokens (max_tokens).",
    "max_turn_requests": "Stopped: the agent reached its limit of steps (max_turn_requests).",
    "refusal": "Stopped: the model refused to go on (refusal).",
    "error": "The turn failed.",
}
PLAN_MARKS = {"completed": "☑", "in_progress": "→"}
FORM_OUTCOMES = {
    "accept": "Accepted.",
    "complete": "Completed.",
    "decline": "Declined.",
    "cancel": "Cancelled.",
}


def ending(turn: Transcript) -> str:
    if turn.stop_reason in (None, "end_turn"):
        return ""
    return _STOP_REASONS.get(str(turn.stop_reason), f"Stopped: {str(turn.stop_reason)[:80]}.")


def replay_mark(turn: Transcript) -> str:
    """nbval_plugin.py knows these words."""
    return f"Replayed from the journal, recorded {turn.replayed}." if turn.replayed else ""


def facts(turn: Transcript) -> list[str]:
    usage, parts = turn.usage, []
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


def short(text: str, cwd: str) -> str:
    return text.replace(cwd + os.sep, "") if len(cwd) > 1 else text


def diff_lines(old: str, new: str, skipped: int = 0) -> list[str]:
    """A unified diff. A change too large to compare quickly is shown as one replacement."""
    old, new, head = trimmed(old, new)
    before, after, head = old.splitlines(), new.splitlines(), head + skipped
    if before == after:
        return ["@@ only line endings change @@"] if old != new else []
    if min(len(before), len(after)) > _DIFFED_LINES:
        return [f"@@ line {head + 1} @@", *(f"-{x}" for x in before), *(f"+{x}" for x in after)]
    lines = list(unified_diff(before, after, lineterm=""))[2:]
    return [
        f"@@ line {head + max(1, int(line[4:].replace(',', ' ').split()[0]))} @@"
        if line.startswith("@@")
        else line
        for line in lines
    ]


@dataclass
class CallView:
    """A tool call, with what we did ourselves taking the place of the agent's account of it."""

    call: ToolCall
    cwd: str

    @property
    def kind(self) -> str:
        return self.call.action.kind if self.call.action else one_line(self.call.kind, 20)

    @property
    def title(self) -> str:
        call = self.call
        title = call.action.title if call.action else call.title or call.name or "Tool call"
        return one_line(short(title, self.cwd))

    @property
    def status(self) -> str:
        if self.call.open_questions:
            return "needs permission"
        if self.call.questions and self.call.questions[-1].outcome == "rejected":
            return "rejected"
        code = as_number(dig(self.call.raw_output, "metadata", "exit"))
        ended = self.call.exit or (f"exit code {code}" if code else "")
        return ended or _STATUS.get(self.call.status, one_line(self.call.status, 20))

    @property
    def source(self) -> tuple[str, str]:
        """The code, command or arguments, and their language."""
        action, given = self.call.action, self.call.raw_input
        if action:
            return action.code, action.language
        rest = dict(as_dict(given))
        if isinstance(command := rest.pop("command", None), str):
            notes = (
                f"# {key}: {one_line(pretty(v), 2000)}" for key, v in rest.items() if v != self.cwd
            )
            return "\n".join([*notes, command]), "bash"
        if given:
            return clip(short(pretty(given), self.cwd), INPUT_LIMIT), "json"
        # With no input to show, the title is all that says what will run, so none of it is cut.
        return (self.call.title, "") if self.call.title != self.title else ("", "")

    @property
    def diffs(self) -> list[tuple[str, list[str]]]:
        action = self.call.action
        items: list[Json] = self.call.diffs
        if action and action.new is not None and len(items) < 2:
            items = [{"path": action.path, "oldText": action.old, "newText": action.new}]
        return [
            (
                short(as_text(item.get("path")), self.cwd),
                diff_lines(
                    as_text(item.get("oldText")),
                    as_text(item.get("newText")),
                    int(as_number(item.get("skipped")) or 0),
                ),
            )
            for item in items
        ]

    @property
    def locations(self) -> list[tuple[str, int | None]]:
        found = []
        for location in self.call.locations[:100]:
            path, line = as_text(location.get("path")), as_number(location.get("line"))
            if path and PurePath(path) != PurePath(self.cwd):
                found.append((path, None if line is None else int(line)))
        return found

    @property
    def blocks(self) -> list[Json]:
        """The agent's account of the result, unless we have the real output."""
        if self.call.action and (self.call.outputs or self.kind == "kernel"):
            return []
        blocks = [as_dict(item["content"]) for item in self.call.content if "content" in item]
        if not (self.call.content or self.call.outputs) and self.call.raw_output:
            return [{"type": "text", "text": pretty(self.call.raw_output)}]
        return blocks

    @property
    def shows_output(self) -> bool:
        """Whether the result is worth seeing without unfolding anything."""
        return self.kind in ("execute", "kernel") or self.call.status == "failed"
