"""Follows the edits that an agent reports and then makes by itself."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from acp_notebook.masking import Unresolved, secrets
from acp_notebook.snapshots.files.places import walk
from acp_notebook.snapshots.files.versions import UNKNOWN, Version
from acp_notebook.spelling import spelled
from acp_notebook.textfiles import normalised
from acp_notebook.transcript.entries import Notice
from acp_notebook.transcript.states import Kind, Severity, ToolStatus
from acp_notebook.transcript.tool_calls import ToolCall
from acp_notebook.workspace.changes.file_log import Author, Change, FileLog
from acp_notebook.workspace.files.clashes import Clashes, Tell
from acp_notebook.workspace.files.proposals import ReportedEdit, is_edit, named_paths
from acp_notebook.workspace.writes.targets import Effect, Targets

_MORE_THAN_REPORTED = "it has changes besides the edit that the agent reported, perhaps yours"


def targets_of_edit(call: ToolCall, cwd: Path) -> Targets:
    """Returns the files that an edit names, and the folders that it deletes or moves."""
    effect = Effect.REMOVE if call.kind in (Kind.DELETE, Kind.MOVE) else Effect.WRITE
    paths = named_paths(call, cwd)
    return Targets({(each, effect) for path in paths for each in (path, spelled(path))})


@dataclass
class _Edit:
    """One tool call that changes files."""

    paths: set[Path] = field(default_factory=set)
    allowed_at: int | None = None
    """How many changes had been noticed when it was allowed. The agent waited until then."""
    to_repeat: dict[Path, str | None] = field(default_factory=dict)
    """The files that it has not yet written through us, each with the text that it proposed."""
    has_ended: bool = False


@dataclass
class _Save:
    """What the user saved while the question about an edit was open."""

    version: Version
    base: str
    """The text that the agent worked from."""


class EditFollower:
    """Claims, for each edit of one turn, the changes that it answers for. Use it on the loop."""

    def __init__(
        self,
        file_log: FileLog,
        tell: Tell,
        on_change: Callable[[Path], None],
        on_claim: Callable[[], None],
    ) -> None:
        """`on_change` gets each file that the agent wrote itself. `on_claim` follows any edit."""
        self._on_claim = on_claim
        self.file_log = file_log
        self._roots = file_log.roots
        self._tell = tell
        self._on_change = on_change
        self._edits: dict[ToolCall, _Edit] = {}
        self._saves: dict[Path, _Save] = {}
        self._writing: Counter[Path] = Counter()
        """How many of the agent's requests to write each file are open."""

    def observe(self, call: ToolCall) -> None:
        """Call whenever a tool call has changed."""
        if not (is_edit(call) and self._roots.local):
            return
        edit = self._edits.setdefault(call, _Edit())
        if edit.has_ended:
            return
        for path, _ in targets_of_edit(call, self._roots.cwd).effects:
            if path not in edit.paths:
                edit.paths.add(path)
                self.file_log.save(path, since=self.file_log.began)
        if not call.active and not any(self._writing[path] for path in edit.paths):
            self._end(call, edit)

    def allow(self, call: ToolCall, saved_meanwhile: dict[Path, str | None]) -> None:
        """Call just before the agent is told that it may go ahead."""
        if not (is_edit(call) and self._roots.local):
            return
        paths = {path for path, _ in targets_of_edit(call, self._roots.cwd).effects}
        for path in paths:
            version = self.file_log.save(path)
            if (base := saved_meanwhile.get(path)) is not None:
                self._saves[path] = _Save(version, base)
        proposed = {Path(change.path): change.new for change in call.proposed}
        to_repeat = {path: proposed.get(path) for path in paths}
        self._edits[call] = _Edit(paths, len(self.file_log.changes), to_repeat)

    def saved_meanwhile(self, path: Path) -> str | None:
        """Returns the text that the user saved during the question, while it waits to be merged."""
        save = self._saves.get(path)
        return save.version.text if save else None

    @contextlib.contextmanager
    def writing(self, path: Path) -> Iterator[None]:
        """Spans a request to write a file. Some agents end their tool call without waiting."""
        self._writing[path] += 1
        try:
            yield
        finally:
            self._writing[path] -= 1
            for call in [c for c, edit in self._edits.items() if path in edit.paths]:
                self.observe(call)

    def repeats_an_edit(self, path: Path, texts: set[str]) -> bool:
        """Says whether a request to write one of these texts repeats what the agent wrote itself.

        OpenCode sends such a request with each edit, and does not wait for it. By the time that we
        could write, the file may hold the next edit already.
        """
        self.file_log.save(path)
        texts = set(map(normalised, texts))
        for call, edit in self._yet_to_write(path):
            changes = self.file_log.changes_to(path, edit.allowed_at or 0)
            held = {normalised(t) for c in changes if (t := c.after.text) and c.after.exists}
            if changes and call.status == ToolStatus.COMPLETED:
                held.add(edit.to_repeat[path] or "")
            if held & texts - {""}:
                del edit.to_repeat[path]
                return True
        return False

    def _yet_to_write(self, path: Path) -> list[tuple[ToolCall, _Edit]]:
        """Returns the allowed edits that have not written the file through us, the latest first.

        Requests can be handled in any order. An earlier edit has seen all that a later one has, so
        a request has to go to the latest that fits, or it would use up another request's edit.
        """
        edits = [(call, edit) for call, edit in self._edits.items() if path in edit.to_repeat]
        return sorted(edits, key=lambda each: each[1].allowed_at or 0)[::-1]

    def write(self, path: Path, data: bytes, unsaved: bytes | None) -> None:
        """Writes a file for the agent. `unsaved` is an editor's text that it worked from."""
        self.file_log.write(path, data, unsaved)
        edits = [edit for _, edit in self._yet_to_write(path) if not edit.has_ended]
        proposing = [edit for edit in edits if edit.to_repeat[path] == normalised(data.decode())]
        for edit in (proposing or edits)[:1]:
            del edit.to_repeat[path]
        self._on_claim()

    def close(self) -> None:
        """Ends the edits that were still open when the turn ended."""
        for call, edit in self._edits.items():
            if not edit.has_ended:
                self._end(call, edit)

    def _end(self, call: ToolCall, edit: _Edit) -> None:
        edit.has_ended = True
        if not call.was_permitted:
            return
        if call.kind in (Kind.DELETE, Kind.MOVE):
            self._claim_contents(edit)
        for path in edit.paths:
            try:
                self._end_of_file(call, edit, path)
            except OSError as error:
                title = f"{self._roots.short(path)} could not be written: {error.strerror}."
                self._tell(Notice(Severity.WARNING, title, "Check the file."), "")
        self._on_claim()

    def _claim_contents(self, edit: _Edit) -> None:
        """Claims what has gone from the folders that it names, and what is in the new ones."""
        file_log = self.file_log
        for top in edit.paths:
            listed = (Path(path) for path in file_log.latest.folders)
            for folder in (each for each in listed if each.is_relative_to(top)):
                names = file_log.latest.folders[str(folder)].files
                file_log.look_at_all([folder, *(folder / name for name in names)])
            file_log.look_at_all(walk(top))
        for change in file_log.changes[edit.allowed_at or 0 :]:
            is_inside = not edit.paths.isdisjoint(change.path.parents)
            if is_inside and change.is_unclaimed and not change.after.exists:
                change.credit_to(Author.EDIT)

    def _end_of_file(self, call: ToolCall, edit: _Edit, path: Path) -> None:
        after = self.file_log.save(path)
        reported = ReportedEdit(call, path, self._roots.cwd)
        has_waited = edit.allowed_at is not None and call.status != ToolStatus.FAILED
        changes = self.file_log.changes_to(path, edit.allowed_at or 0)
        if has_waited:
            claimed = [change for change in changes if change.is_unclaimed]
        else:
            claimed = self._as_reported(call, changes, reported)
        for change in claimed:
            change.credit_to(Author.EDIT, was_foreseen=has_waited and call.kind != Kind.MOVE)
        if claimed and (claimed[0].doubt or claimed[0].before is UNKNOWN):
            self._warn_of_placeholders(path, reported)
        elif claimed and call.kind != Kind.MOVE:
            after = self._put_secrets_back(path, claimed[0].before, after)
        if save := self._saves.pop(path, None):
            self._merge(path, save, after)
        if claimed or save:
            self._on_change(path)

    def _as_reported(
        self, call: ToolCall, changes: list[Change], reported: ReportedEdit
    ) -> list[Change]:
        """Returns the latest changes, as far back as the report accounts for them.

        We could not look just before the edit, and the user may have saved the file too.
        """
        while not all(change.is_unclaimed for change in changes):
            changes = changes[1:]
        if not changes:
            return []
        after = changes[-1].after
        is_completed = call.status == ToolStatus.COMPLETED
        if is_completed and not (after.exists and reported.has_text):
            return changes
        new = after.text
        for start in reversed(range(len(changes)) if new is not None else ()):
            old = changes[start].before.text or ""
            may_be_half_written = start > 0 and (new or "").startswith(old)
            if not may_be_half_written and normalised(new or "") in reported.results(old):
                return changes[start:]
        if is_completed:
            changes[0].doubt = _MORE_THAN_REPORTED
        return changes if is_completed else []

    def _put_secrets_back(self, path: Path, before: Version, after: Version) -> Version:
        """Replaces the placeholders in a file that the agent wrote, and returns the result."""
        text = after.text or ""
        name = self._roots.short(path)
        try:
            unmasked = secrets.unmask(text, before.text or "")
        except Unresolved as why:
            self._tell(
                Notice(
                    Severity.WARNING,
                    f"The agent wrote a placeholder into {name}: {why}.",
                    '"%acp undo" restores the file.',
                ),
                f"You wrote a placeholder into {name}: {why}.",
            )
            return after
        if unmasked != text:
            title = f"In {name}, the secrets were put in place of their placeholders."
            self._tell(Notice(Severity.INFO, title), "")
            self.file_log.write(path, unmasked.encode())
        return self.file_log.known(path)

    def _warn_of_placeholders(self, path: Path, reported: ReportedEdit) -> None:
        if "[secret:" in reported.new_text:
            name = self._roots.short(path)
            title = f"The agent may have written a placeholder into {name} in place of a secret."
            self._tell(Notice(Severity.WARNING, title, "Check the file."), "")

    def _merge(self, path: Path, save: _Save, agents: Version) -> None:
        """Joins what the user saved during the question with what the agent wrote over it."""
        users_bytes = save.version.data
        agents_bytes = agents.data
        if users_bytes is None or agents_bytes is None:
            return
        if agents.exists and agents_bytes != users_bytes:
            clashes = Clashes(self._roots, self._tell)
            self.file_log.write(
                path, clashes.after_a_save(path, save.base, users_bytes, agents_bytes)
            )
