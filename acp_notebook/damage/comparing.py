"""Decides which checks apply to which columns of a statement's result."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from acp_notebook.damage import casts, gaps, keys
from acp_notebook.damage.findings import Finding
from acp_notebook.damage.joins.base import Joined
from acp_notebook.damage.matching import Match


def findings_in(match: Match) -> Iterator[Finding]:
    """Yields the cheapest first, since it may raise CannotCheck at any point."""
    if not match.is_related:
        return
    old, new = match.old, match.new
    words = match.statement.words
    joined = match.joins.outcome
    changed = sorted(match.changed, key=lambda each: each not in words)
    if match.has_pairs or not (joined or new.rows > old.rows):
        for each in changed:
            yield from gaps.in_a_kept_column(match, each)
    named = [each for each in old if old.is_series or each in words]
    added = list(_computed_columns(match))
    for each in added:
        yield from gaps.in_a_new_column(match, each, named)
    if match.has_pairs:
        for each in changed:
            yield from casts.in_a_cast(match, each, each)
        if len(named) == len(added) == 1:
            yield from casts.in_a_cast(match, named[0], added[0])
    if joined != Joined.MOVED and "clip" not in words:
        yield from keys.in_the_keys(match)


def _computed_columns(match: Match) -> Iterator[Hashable]:
    """Yields the new columns, less those that were only renamed or that a join has brought."""
    old, new = match.old, match.new
    is_comparable = match.is_in_order if new.is_series else not old.is_series
    if not is_comparable:
        return
    is_as_wide = len(old.labels) == len(new.labels) and match.is_in_order
    for position, each in enumerate(new.labels):
        if each in old:
            continue
        if match.joins.outcome and (
            each not in match.statement.words or each in match.joins.columns
        ):
            continue
        in_its_place = old.labels[position] if is_as_wide else None
        if not (is_as_wide and in_its_place not in new and old[in_its_place].equals(new[each])):
            yield each
