"""Follows the agent's commands and code: saves what they name, then claims what they changed."""

from __future__ import annotations

import asyncio
import contextlib
import math
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from pathlib import Path
from typing import Any

from acp_notebook.permissions import matching
from acp_notebook.snapshots.files.places import CACHES, is_opaque, walk
from acp_notebook.snapshots.files.versions import clearly_before
from acp_notebook.threads import event_loop
from acp_notebook.transcript.changes import Changed
from acp_notebook.transcript.states import Kind
from acp_notebook.transcript.tool_calls import ToolCall
from acp_notebook.workspace.changes.describing import describe
from acp_notebook.workspace.changes.file_log import Author, Change, FileLog
from acp_notebook.workspace.changes.netting import file_steps
from acp_notebook.workspace.changes.reported import targets_of_edit
from acp_notebook.workspace.files.proposals import is_edit
from acp_notebook.workspace.writes.naming import in_command
from acp_notebook.workspace.writes.targets import Effect, Targets

_ANNOUNCEMENT_LAG_NS = 10**9
"""A command that nobody was asked about may have begun this long before we heard of it."""


def not_kept_by(targets: Targets, file_log: FileLog) -> dict[str, str]:
    """Returns the files among the targets that could not be saved, with the reasons. It blocks."""
    if not file_log.roots.local:
        return {}
    paths = (path for path, needs_copy in targets.with_contents() if needs_copy)
    removed = {path for path, effect in targets.effects if effect is Effect.REMOVE}
    with file_log.saver() as saver:
        at_risk = (path for path in paths if _is_at_risk(path, removed))
        reasons = {path: saver.why_it_would_fail(path) for path in at_risk}
    return {file_log.name_of(path): why for path, why in reasons.items() if why}


def _is_at_risk(path: Path, removed: set[Path]) -> bool:
    if os.path.isdir(path):
        return path.name not in CACHES and not removed.isdisjoint((path, *path.parents))
    return os.path.isfile(path)


def targets_of(call: ToolCall, cwd: Path) -> Targets:
    """Returns what a command or an edit names that the agent carries out by itself. It blocks."""
    if is_edit(call):
        return targets_of_edit(call, cwd)
    folder = next(iter(matching.folders_of(call)), "")
    return in_command(matching.command_text(call), cwd / folder)


class Watch:
    """One command, or one run of code. Its methods block, and any thread may call them."""

    def __init__(self, file_log: FileLog, since: float = math.inf) -> None:
        """`since` is when it may have begun, if it does not wait for us."""
        self._file_log = file_log
        self._since = since
        self._is_waiting = since == math.inf
        self._position = len(file_log.changes)
        self._named: dict[Path, dict[Effect, int]] = {}
        """For each path and effect, how many changes had been noticed before it was named."""
        self._new_paths: set[Path] = set()
        self._looked_at: set[Path] = set()
        self.changed: list[Changed] = []
        """The files that it changed, once it has ended."""
        self.saw_no_change = False

    def begin(self) -> None:
        self._file_log.refresh(with_data=True, since=self._since)
        if self._is_waiting:
            self._position = len(self._file_log.changes)

    def expect(self, targets: Targets) -> None:
        """Saves the targets, which are about to be changed."""
        file_log = self._file_log
        fresh = Targets({(p, e) for p, e in targets.effects if e not in self._named.get(p, ())})
        if not (fresh.effects and file_log.roots.local):
            return
        with file_log.saver() as saver:
            for path, needs_copy in fresh.with_contents():
                if not file_log.look(path, saver if needs_copy else None, self._since).exists:
                    self._look_at_missing_folders(path)
                self._looked_at.add(path)
        position = len(file_log.changes) if self._is_waiting else self._position
        for path, effect in fresh.effects:
            self._named.setdefault(path, {})[effect] = position
            is_made_anew = {Effect.REMOVE, Effect.WRITE} <= self._named[path].keys()
            if is_made_anew or (effect is Effect.WRITE and self._was_absent(path, position)):
                self._new_paths.add(path)

    def _look_at_missing_folders(self, path: Path) -> None:
        for folder in path.parents:
            if folder in self._looked_at or os.path.isdir(folder):
                return
            self._file_log.look(folder)
            self._looked_at.add(folder)
            self._named.setdefault(folder, {}).setdefault(Effect.MAKE, self._position)

    def _was_absent(self, path: Path, position: int) -> bool:
        changes = self._file_log.changes_to(path, position)
        return not (changes[0].before if changes else self._file_log.known(path)).exists

    def hear(self, targets: Targets) -> None:
        """Saves the paths that the audit hook reports, except libraries' caches and settings."""
        self.expect(targets.without(self._belongs_to_a_program))

    def _belongs_to_a_program(self, path: Path, effect: Effect) -> bool:
        roots = self._file_log.roots.all
        folders = (path, *path.parents) if effect is Effect.MAKE else path.parents
        below = (each for each in folders if not any(root.is_relative_to(each) for root in roots))
        return any(is_opaque(str(folder)) for folder in below)

    def end(self) -> list[Change]:
        """Claims the changes that it answers for, and returns all that came while it ran."""
        file_log = self._file_log
        file_log.refresh(with_data=True)
        made = (inner for path in list(self._new_paths) for inner in walk(path))
        file_log.look_at_all([*made, *self._looked_at])
        changes = file_log.changes[self._position :]
        for position, change in enumerate(changes, self._position):
            is_earlier = change.changed_at > 0 and clearly_before(change.changed_at, self._since)
            if change.is_unclaimed and (self._is_waiting or not is_earlier):
                is_named = self._answers_for(change, position)
                author = Author.RUN if is_named else Author.PERHAPS_A_RUN
                change.credit_to(author, was_foreseen=self._is_waiting)
        self.saw_no_change = not changes
        return changes

    def describe(self, changes: list[Change]) -> None:
        steps = file_steps(self._file_log, changes, {Author.RUN})
        self.changed = describe([step for step in steps if step.is_the_agents])

    def _answers_for(self, change: Change, position: int) -> bool:
        """A folder that it names stands for the files in it only if it made or removed them."""
        if any(start <= position for start in self._named.get(change.path, {}).values()):
            return True
        for folder in change.path.parents:
            for effect, start in self._named.get(folder, {}).items():
                was_removed = effect in (Effect.REMOVE, Effect.MOVE) or not os.path.lexists(folder)
                is_its_doing = folder in self._new_paths if change.after.exists else was_removed
                if is_its_doing and start <= position:
                    return True
        return False


class RunFollower:
    """The commands and code of one turn. Use it on the event loop."""

    def __init__(
        self, file_log: FileLog, on_changes: Callable[[list[Change]], Awaitable[None]]
    ) -> None:
        self._file_log = file_log
        self._on_changes = on_changes
        self._open: dict[object, Watch] = {}
        """By the tool call, for a command that the agent runs by itself."""
        self._commands: dict[ToolCall, str] = {}
        self._ended: set[ToolCall] = set()
        self._in_order = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()
        self._is_closed = False
        self.has_watched = False

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[Watch]:
        """Spans a command or code that we run."""
        self.has_watched = True
        watch = Watch(self._file_log)
        await self._do(watch.begin)
        self._open[watch] = watch
        try:
            yield watch
        finally:
            await event_loop.to_the_end(self._end(watch))

    def observe(self, call: ToolCall) -> None:
        """Call whenever a tool call has changed. The agent may run a command without asking."""
        if call.kind != Kind.EXECUTE or call in self._ended or self._is_closed:
            return
        if call not in self._open:
            since = max(self._file_log.began, time.time_ns() - _ANNOUNCEMENT_LAG_NS)
            self._open[call] = Watch(self._file_log, since)
            self._soon(self._do(self._open[call].begin))
        command = matching.command_text(call)
        if self._commands.get(call) != command and not call.questions:
            self._commands[call] = command
            self._soon(self._expect(call, self._open[call]))
        if not call.active:
            self._ended.add(call)
            self._soon(self._end(call))

    async def allow(self, call: ToolCall) -> None:
        """Call just before the agent is told that it may go ahead."""
        if is_edit(call):  # The edit claims its own changes, but a large file is saved here.
            await self._expect(call, Watch(self._file_log), is_allowed=True)
        elif call.kind == Kind.EXECUTE and not self._is_closed:
            self._ended.discard(call)
            self._open[call] = watch = Watch(self._file_log)
            await self._do(watch.begin)
            await self._expect(call, watch, is_allowed=True)

    async def close(self) -> None:
        """Ends what was still running when the turn ended."""
        self._is_closed = True
        for key in list(self._open):
            await self._end(key)
        await asyncio.gather(*self._tasks)

    async def _expect(self, call: ToolCall, watch: Watch, *, is_allowed: bool = False) -> None:
        def expect() -> None:
            # While a question is open there is time, and it may be rejected.
            if is_allowed or not (call.questions or call.action):
                watch.expect(targets_of(call, self._file_log.roots.cwd))

        await self._do(expect)

    async def _end(self, key: object) -> None:
        watch = self._open.pop(key, None)
        # A call with an action is a terminal or a tool of ours, which has a watch of its own.
        has_not_run = isinstance(key, ToolCall) and (key.action or not key.was_permitted)
        if watch and not has_not_run:
            async with self._in_order:
                if changes := await asyncio.to_thread(watch.end):
                    await self._on_changes(changes)
                    await asyncio.to_thread(watch.describe, changes)

    async def _do(self, work: Callable[[], None]) -> None:
        async with self._in_order:
            await asyncio.to_thread(work)

    def _soon(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
