"""Sums up the changes to each path, as the one step that takes them back."""

from __future__ import annotations

from collections.abc import Container, Iterable
from dataclasses import replace

from acp_notebook.open_files import OpenForWriting
from acp_notebook.snapshots.files.places import CACHES
from acp_notebook.snapshots.files.step import FileStep
from acp_notebook.snapshots.files.versions import UNKNOWN, Version, clearly_before
from acp_notebook.workspace.changes.file_log import Author, Change, FileLog
from acp_notebook.workspace.files.merging import merge

THE_AGENTS = (Author.EDIT, Author.RUN)
_NOT_THE_AGENTS = "it changed during the turn, but that is not known to be the agent's doing"
_IN_BETWEEN = "something else changed it too, between two changes of the agent's"
_MOVED_HERE = "it may have been moved here, from a place that we had not looked at"
_MOVED_AWAY = "it was moved without a copy being made, and cannot be moved back"


def file_steps(
    file_log: FileLog, changes: Iterable[Change], agents: Container[Author] = THE_AGENTS
) -> list[FileStep]:
    """Returns a step for each path that differs. `agents` are the authors that count as its."""
    by_path: dict[str, list[Change]] = {}
    for change in changes:
        if change.before is not UNKNOWN or change.author is not Author.UNKNOWN:
            by_path.setdefault(str(change.path), []).append(change)
    found = (
        _agents_step(file_log, each, agents) or _other_step(file_log, each, agents)
        for each in by_path.values()
    )
    steps = list(filter(None, found))
    _join_moves(file_log, steps, by_path)
    steps = [step for step in steps if step.moved_from or step.moved_to or not _is_noise(step)]
    if any(step.may_be_a_runs for step in steps):
        in_use = OpenForWriting()
        for step in steps:  # A log grows by itself, but code may have dropped a table.
            step.may_be_a_runs &= not in_use.is_a_log(step.path)
    return steps


def _is_noise(step: FileStep) -> bool:
    """Says whether it is a device or a socket, or a cache that was made or removed."""
    versions = [each for each in (step.before, step.after) if each.exists and each is not UNKNOWN]
    is_cache = step.path.name in CACHES and all(each.is_folder for each in versions)
    return is_cache or not all(each.is_folder or each.is_link or each.is_file for each in versions)


def _agents_step(
    file_log: FileLog, changes: list[Change], agents: Container[Author]
) -> FileStep | None:
    """Returns the step from before the agent's first change to after its last."""
    while any(change.author is Author.GIT for change in changes):
        changes = changes[1:]
    ours = [change for change in changes if change.author in agents]
    if not ours:
        return None
    first = ours[0]
    path, before, after, doubt = first.path, first.before, first.after, first.doubt
    for change in ours[1:]:
        if not change.before.is_same(after):
            merged = _with_only_their_change(file_log, before, after, change.before)
            before, doubt = (merged, doubt) if merged else (before, _IN_BETWEEN)
        after, doubt = change.after, doubt or change.doubt
    if before.is_same(after):
        return None
    is_an_edit = all(change.author is Author.EDIT for change in ours)
    # A footer does not show what was in a file that git ignores, or that lies outside the roots.
    may_be_shown = file_log.roots.holds(str(path)) and (
        not before.exists or is_an_edit or file_log.start.has_as_source(path)
    )
    step = FileStep(path, file_log.name_of(path), before, after, file_log.store, doubt)
    return replace(step, may_be_shown=may_be_shown, is_an_edit=is_an_edit)


def _with_only_their_change(
    file_log: FileLog, original: Version, agents: Version, theirs: Version
) -> Version | None:
    """Returns the original with what someone changed between two edits, if that can be told."""
    texts = [each.text if each.is_file else None for each in (agents, theirs, original)]
    merged = None if None in texts else merge(*(text or "" for text in texts))
    return None if merged is None else file_log.store.version_with(merged.encode(), original.mode)


def _other_step(
    file_log: FileLog, changes: list[Change], agents: Container[Author]
) -> FileStep | None:
    authors = {change.author for change in changes}
    path, before, after = changes[0].path, changes[0].before, changes[-1].after
    if all(author in agents for author in authors) or before.is_same(after):
        return None
    step = FileStep(
        path, file_log.name_of(path), before, after, file_log.store, _NOT_THE_AGENTS, False
    )
    if Author.GIT in authors:
        heads = (head for top, head in file_log.start.heads.items() if path.is_relative_to(top))
        return replace(step, head=max(heads, key=lambda head: len(head.repository), default=None))
    return replace(step, may_be_a_runs=not authors.isdisjoint({Author.PERHAPS_A_RUN, Author.RUN}))


def _join_moves(file_log: FileLog, steps: list[FileStep], changes: dict[str, list[Change]]) -> None:
    """Gives the agent the other end of each move of which it named only one."""
    ours = [step for step in steps if step.is_the_agents]
    left = {step.before for step in ours if step.before.has_contents}
    arrived = {step.after for step in ours if step.after.has_contents}
    for step in steps:
        is_destination = step.after in left and step.after not in arrived
        is_source = step.before in arrived and step.before not in left
        if (is_destination or is_source) and not (step.is_the_agents or step.head):
            step.is_the_agents = True
            step.doubt = ""
    sources = {step.before: step for step in steps if step.before.has_contents}
    sources.pop(UNKNOWN, None)
    for step in steps:
        if source := sources.get(step.after):
            step.moved_from, source.moved_to = source.name, step.name
            if source.before.is_file:
                source.before.problem = _MOVED_AWAY
        elif (
            step.is_the_agents
            and step.after.is_file
            and not changes[str(step.path)][-1].was_foreseen
        ):
            # A move keeps the modification time, unlike a write.
            is_old = clearly_before(step.after.modified_at, file_log.began)
            step.doubt = _MOVED_HERE if is_old else step.doubt
