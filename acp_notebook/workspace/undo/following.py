"""Follows the edits that an agent reports and then makes by itself."""

from __future__ import annotations

import contextlib
import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from acp_notebook.log import log
from acp_notebook.masking import Unresolved, secrets
from acp_notebook.transcript.entries import Notice, ToolCall
from acp_notebook.transcript.states import Kind, Severity, ToolStatus
from acp_notebook.workspace.checkpoints.checkpoint import clearly_before
from acp_notebook.workspace.checkpoints.store import NotSaved, Version
from acp_notebook.workspace.files import textfiles
from acp_notebook.workspace.files.clashes import Clashes, Tell
from acp_notebook.workspace.files.proposals import ReportedEdit, is_edit, named_paths
from acp_notebook.workspace.roots import Roots
from acp_notebook.workspace.undo.edits import Edits
from acp_notebook.workspace.undo.restoring import missing_folders


@dataclass
class _Snapshot:
    """A file as we saw it when a tool call named it, which may be after the agent wrote it."""

    version: Version
    missing_folders: list[Path] = field(default_factory=list)
    agent_was_waiting: bool = False
    """The agent could not go on without our answer, so its edit came right after this."""
    is_older_than_the_turn: bool = False


@dataclass
class _Save:
    """What the user saved while the question about an edit was open."""

    version: Version
    base: str
    """The text that the agent worked from."""


class EditFollower:
    """Works out, for each edit of one turn, what its files held before and after it.

    It saves a file when a tool call first names it, and again when the call ends. `on_change` is
    told of each file that an edit has changed.
    """

    def __init__(
        self, edits: Edits, roots: Roots, tell: Tell, on_change: Callable[[Path], None]
    ) -> None:
        self.edits = edits
        self._roots = roots
        self._tell = tell
        self._on_change = on_change
        self._open: dict[ToolCall, dict[Path, _Snapshot]] = {}
        """The edits that have not ended, each with the files that it has named."""
        self._ended: set[ToolCall] = set()
        self._saves: dict[Path, _Save] = {}
        self._writing: Counter[Path] = Counter()
        """How many of the agent's requests to write each file are open."""

    def observe(self, call: ToolCall) -> None:
        """Call whenever a tool call has changed."""
        if not is_edit(call) or call in self._ended or not self._roots.local:
            return
        snapshots = self._open.setdefault(call, {})
        for path in named_paths(call, self._roots.cwd):
            if path not in snapshots:
                self._take_snapshot(call, path, is_waiting=False)
        if not call.active and not any(self._writing[path] for path in snapshots):
            self._end(call)

    def allow(self, call: ToolCall, saved_meanwhile: dict[Path, str | None]) -> None:
        """Call just before the agent is told that it may go ahead."""
        if not (is_edit(call) and self._roots.local):
            return
        self._ended.discard(call)
        snapshots = self._open.setdefault(call, {})
        for path in named_paths(call, self._roots.cwd):
            self._take_snapshot(call, path, is_waiting=True)
            base = saved_meanwhile.get(path)
            if path in snapshots and base is not None:
                self._saves[path] = _Save(snapshots[path].version, base)

    def saved_meanwhile(self, path: Path) -> str | None:
        """Returns the text that the user saved during the question, while it waits to be merged."""
        save = self._saves.get(path)
        return self.edits.text_of(save.version) if save else None

    @contextlib.contextmanager
    def writing(self, path: Path) -> Iterator[None]:
        """Spans a request to write a file. Some agents end their tool call without waiting."""
        self._writing[path] += 1
        try:
            yield
        finally:
            self._writing[path] -= 1
            for call in [call for call in self._open if not call.active]:
                self.observe(call)

    def write(self, path: Path, before: Version, data: bytes) -> None:
        """Writes a file for the agent."""
        after = self.edits.write(path, before, data, missing_folders(path))
        for snapshots in self._open.values():
            if path in snapshots:
                snapshots[path] = _Snapshot(after, agent_was_waiting=True)

    def close(self) -> None:
        """Ends the edits that were still open when the turn ended."""
        for call in list(self._open):
            self._end(call)

    def _take_snapshot(self, call: ToolCall, path: Path, *, is_waiting: bool) -> None:
        if path.is_dir() or self.edits.checkpoint.has_folder(path):
            return
        try:
            version = self.edits.store.save(path)
            is_old = version.exists and clearly_before(
                os.stat(path).st_ctime_ns, self.edits.started
            )
        except (NotSaved, OSError) as error:
            log.debug("A file that an edit names was not saved: %s", type(error).__name__)
            self._open[call].pop(path, None)
            return
        self._open[call][path] = _Snapshot(version, missing_folders(path), is_waiting, is_old)

    def _end(self, call: ToolCall) -> None:
        self._ended.add(call)
        snapshots = self._open.pop(call)
        if not call.was_permitted:
            return
        paths = named_paths(call, self._roots.cwd)
        for path in dict.fromkeys([*paths, *snapshots]):
            try:
                if path.is_dir() or self.edits.checkpoint.has_folder(path):
                    self._end_of_folder(call, path)
                else:
                    self._end_of_file(call, path, snapshots.get(path), paths)
            except (NotSaved, OSError) as why:
                self.edits.give_up_on(path, str(why))
                self._on_change(path)

    def _end_of_folder(self, call: ToolCall, path: Path) -> None:
        if call.kind in (Kind.DELETE, Kind.MOVE):
            self.edits.note_folder(path, is_move=call.kind == Kind.MOVE)

    def _end_of_file(
        self, call: ToolCall, path: Path, seen: _Snapshot | None, paths: list[Path]
    ) -> None:
        after = self.edits.store.save(path)
        reported = ReportedEdit(call, path, self._roots.cwd)
        try:
            before = self._version_before(call, path, seen, after, reported)
        except NotSaved:
            self._warn_of_placeholders(path, reported)
            raise
        self.edits.record(path, before, after, seen.missing_folders if seen else [])
        if call.kind == Kind.MOVE or (reported.needs_old_text and not before.exists):
            self.edits.note_move(path, [other for other in paths if other != path])
        final = after
        if before != after and call.kind != Kind.MOVE:
            final = self._put_secrets_back(path, before, final)
        if save := self._saves.pop(path, None):
            final = self._merge(path, save, final)
        if final != before:
            self._on_change(path)

    def _version_before(
        self,
        call: ToolCall,
        path: Path,
        seen: _Snapshot | None,
        after: Version,
        reported: ReportedEdit,
    ) -> Version:
        """Returns the file as it was before the edit. Raises NotSaved if that is not known."""
        is_completed = call.status == ToolStatus.COMPLETED
        if seen and seen.agent_was_waiting and call.status != ToolStatus.FAILED:
            return seen.version
        if seen and seen.version == after and not is_completed:
            return after
        # The user may have saved the file too, so the report has to account for the difference.
        is_checkable = after.exists and (reported.has_text or not is_completed)
        for version in self._earlier_versions(path, seen, after, reported):
            if version == after or not is_checkable or self._leads_to(reported, version, after):
                return version
        raise NotSaved("it has changes besides the edit that the agent reported, perhaps yours")

    def _earlier_versions(
        self, path: Path, seen: _Snapshot | None, after: Version, reported: ReportedEdit
    ) -> list[Version]:
        """Returns the saved versions that are from before an edit, the latest first."""
        if seen and (seen.is_older_than_the_turn or seen.agent_was_waiting):
            return [seen.version]
        try:
            known = self.edits.last_known(path)
        except NotSaved:
            if seen and after.exists and not seen.version.exists:
                return [seen.version]
            raise
        if seen is None or seen.version == after:
            return [known]
        may_be_half_written = self.edits.bytes_of(after).startswith(
            self.edits.bytes_of(seen.version)
        )
        if may_be_half_written or self._leads_to(reported, known, seen.version):
            return [known]
        return [seen.version, known]

    def _leads_to(self, reported: ReportedEdit, before: Version, after: Version) -> bool:
        """Says whether the reported edit turns exactly `before` into `after`."""
        old = self.edits.text_of(before)
        new = self.edits.text_of(after)
        if new is None:
            return False
        return textfiles.normalised(new) in reported.results(old or "")

    def _put_secrets_back(self, path: Path, before: Version, after: Version) -> Version:
        """Replaces the placeholders in a file that the agent wrote, and returns the result."""
        text = self.edits.text_of(after) or ""
        name = self._roots.short(path)
        try:
            unmasked = secrets.unmask(text, self.edits.text_of(before) or "")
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
        if unmasked == text:
            return after
        notice = Notice(
            Severity.INFO, f"In {name}, the secrets were put in place of their placeholders."
        )
        self._tell(notice, "")
        return self.edits.write(path, after, unmasked.encode(), [])

    def _warn_of_placeholders(self, path: Path, reported: ReportedEdit) -> None:
        if "[secret:" in reported.new_text:
            name = self._roots.short(path)
            title = f"The agent may have written a placeholder into {name} in place of a secret."
            self._tell(Notice(Severity.WARNING, title, "Check the file."), "")

    def _merge(self, path: Path, save: _Save, agents: Version) -> Version:
        """Joins what the user saved during the question with what the agent wrote over it."""
        if agents == save.version or not agents.exists:
            return agents
        users_bytes = self.edits.bytes_of(save.version)
        agents_bytes = self.edits.bytes_of(agents)
        data = Clashes(self._roots, self._tell).after_a_save(
            path, save.base, users_bytes, agents_bytes
        )
        self._on_change(path)
        return self.edits.write(path, agents, data, [])
