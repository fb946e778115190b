"""Finds the files that an agent's commands and kernel code have written.

Nothing reports those writes. So a checkpoint is taken as each command begins and ends, and a file
counts as the command's if it changed while that ran.
"""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import Path

from acp_notebook.threads import event_loop
from acp_notebook.transcript.entries import ToolCall
from acp_notebook.transcript.states import Kind
from acp_notebook.workspace.checkpoints.checkpoint import Checkpoint, Difference, File
from acp_notebook.workspace.checkpoints.store import ABSENT, NotSaved, Version
from acp_notebook.workspace.files.proposals import EDITING_KINDS
from acp_notebook.workspace.undo.edits import Edits
from acp_notebook.workspace.undo.restoring import FileEdit

_NO_COMMANDS = {Kind.READ, Kind.SEARCH, Kind.THINK, Kind.SWITCH_MODE, *EDITING_KINDS}
_ANNOUNCEMENT_LAG_NS = 10**9
"""A command that nobody was asked about may have begun this long before we heard of it."""
_NOT_THE_AGENTS = "it changed during the turn, but not while a command of the agent's ran"
_YOURS_TOO = "it also changed during the turn while no command of the agent's ran"


@dataclass
class _Command:
    started: int = 0
    """In nanoseconds. It is 0 if a checkpoint was taken just before."""
    call: ToolCall | None = None
    """Set if the agent runs it by itself."""
    has_ended: bool = False

    @property
    def may_have_run(self) -> bool:
        """A call with an action is one of our tools, which count as commands by themselves."""
        return self.call is None or (self.call.was_permitted and self.call.action is None)


def _version(file: File | None) -> Version:
    if file is None:
        return ABSENT
    if file.saved is None:
        raise NotSaved(file.why_not_saved)
    return file.saved


class CommandWrites:
    """The files that one turn's commands have changed. Use it on the event loop."""

    def __init__(self, edits: Edits, take_checkpoint: Callable[[], Awaitable[Checkpoint]]) -> None:
        self._edits = edits
        self._take_checkpoint = take_checkpoint
        self.checkpoint = edits.checkpoint
        """The latest one."""
        self.expected_to_change: list[Path] = []
        self.not_saved: dict[Path, tuple[Difference, str]] = {}
        """The changes that cannot be taken back, each with the reason."""
        self._written: dict[Path, FileEdit] = {}
        self._by_others: set[Path] = set()
        self._edited: set[Path] = set()
        self._commands: dict[object, _Command] = {}
        self._comparing = asyncio.Lock()
        self._tasks: set[asyncio.Task[list[Path]]] = set()
        self._is_closed = False

    def observe(self, call: ToolCall) -> None:
        """Call whenever a tool call of the agent's has changed."""
        if call.kind in _NO_COMMANDS or self._is_closed:
            self._commands.pop(call, None)
            return
        started = time.time_ns() - _ANNOUNCEMENT_LAG_NS
        command = self._commands.setdefault(call, _Command(started, call))
        if not (call.active or command.has_ended):
            command.has_ended = True
            task = asyncio.create_task(self._compare())
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def allow(self, call: ToolCall) -> None:
        """Call just before the agent is told that it may go ahead."""
        if call.kind not in _NO_COMMANDS:
            self._commands.pop(call, None)
            await self._compare()
            self._commands[call] = _Command(call=call)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[list[Path]]:
        """Spans a command or code that we run. The list then has the files that it changed."""
        written: list[Path] = []
        key = object()
        await self._compare()
        command = self._commands.setdefault(key, _Command())
        try:
            yield written
        finally:
            command.has_ended = True
            written += await event_loop.to_the_end(self._compare())

    async def close(self) -> None:
        """Takes the turn's last checkpoint."""
        await self._compare()
        self._is_closed = True

    async def _compare(self) -> list[Path]:
        """Accounts for all that has changed since the latest checkpoint."""
        async with self._comparing:
            if self._is_closed:
                return []
            ended = [key for key, command in self._commands.items() if command.has_ended]
            now = await self._take_checkpoint()
            starts = [each.started for each in self._commands.values() if each.may_have_run]
            differences = self.checkpoint.differences(now)
            since = min(starts, default=None)
            written = [each.path for each in differences if self._account_for(each, since)]
            self.checkpoint = now
            for key in ended:
                self._commands.pop(key, None)
            return written

    def _account_for(self, difference: Difference, since: int | None) -> bool:
        """Says whether it is a command's. `since` is when the first began, if any has run."""
        path = difference.path
        if path in self.expected_to_change:
            return False
        if self._is_an_edit(difference, a_command_ran=since is not None):
            return False
        changed_at = difference.after.signature[0] if difference.after else time.time_ns()
        if since is None or changed_at < since:
            file = difference.before or difference.after
            if file and not file.is_ignored:
                self._by_others.add(path)
            return False
        try:
            self._record(difference)
        except NotSaved as why:
            self._written.pop(path, None)
            first, _ = self.not_saved.get(path, (difference, ""))
            self.not_saved[path] = replace(first, after=difference.after), str(why)
        return True

    def _is_an_edit(self, difference: Difference, *, a_command_ran: bool) -> bool:
        path = difference.path
        edit = self._edits.edit_of(path)
        try:
            if edit is None or edit.after != self._now(difference):
                return False
        except NotSaved:
            return False
        is_first = path not in self._edited
        self._edited.add(path)
        if path in self._written:
            self._extend(path, edit.after)
        elif is_first and a_command_ran:  # The edit may have come right after the command.
            with contextlib.suppress(NotSaved):
                if _version(difference.before) != edit.before:
                    self._written[path] = replace(edit, before=_version(difference.before))
                    self._written[path].doubt = "it also changed just before the agent's edit"
        return True

    def _now(self, difference: Difference) -> Version:
        """Returns the file after the change. One that the checkpoint ignores is saved here."""
        if difference.after and difference.after.is_ignored:
            return self._edits.store.save(difference.path)
        return _version(difference.after)

    def _record(self, difference: Difference) -> None:
        path = difference.path
        if path in self.not_saved:
            raise NotSaved(self.not_saved[path][1])
        if path not in self._written:
            edit = self._edits.edit_of(path)
            if edit is None:  # What others did before this is in the version that is restored.
                self._by_others.discard(path)
            before = edit.before if edit else _version(difference.before)
            folders = [each for each in path.parents if self._edits.checkpoint.lacks(each)]
            self._written[path] = FileEdit(path, before, before, folders)
        self._extend(path, self._now(difference))

    def _extend(self, path: Path, after: Version) -> None:
        self._written[path].after = after
        if path in self._by_others:
            self._written[path].doubt = _YOURS_TOO

    def edit_of(self, path: Path) -> FileEdit | None:
        return self._written.get(path)

    def with_the_edits(self) -> tuple[list[FileEdit], dict[Path, str]]:
        """Returns all that a rewind restores, and the changed files that it has to leave."""
        edits = self._edits
        accounted = self._written.keys() | self.not_saved.keys()
        found = [edit for edit in edits.covered() if edit.path not in accounted]
        restorable = {edit.path for edit in found}
        left = {}
        for path, why in edits.not_covered.items():
            if path in accounted:
                continue
            if path in edits.unreported:
                left[path] = _NOT_THE_AGENTS
            elif path not in restorable and (edit := self._whole_change(path, why)):
                found.append(edit)
            else:
                left[path] = why
        # A move is two changes. The new file goes last, once the old one is back.
        written = sorted(self._written.values(), key=lambda edit: edit.before.exists)
        return [edit for edit in (*written, *found) if edit.before != edit.after], left

    def _whole_change(self, path: Path, doubt: str) -> FileEdit | None:
        """Returns a file's change over the whole turn, whoever made it, if both ends are saved."""
        try:
            before = self._edits.checkpoint.version_of(path)
            return FileEdit(path, before, self.checkpoint.version_of(path), doubt=doubt)
        except NotSaved:
            return None
