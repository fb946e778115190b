"""Reads and searches files for an agent, inside the roots and under the policy."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Callable
from dataclasses import replace
from itertools import islice

from acp_notebook import textfiles
from acp_notebook.builtin_terms import project_instructions
from acp_notebook.credentials import holds_credentials
from acp_notebook.errors import RpcError, invalid
from acp_notebook.ignoring import walk_unignored
from acp_notebook.masking import secrets
from acp_notebook.permissions import matching
from acp_notebook.permissions.gate import Gate
from acp_notebook.permissions.subjects import Subject
from acp_notebook.searching import MADE_BY_TOOLS, Search
from acp_notebook.shapes import clip, well_formed
from acp_notebook.transcript.requests import ReadFile, SearchFiles
from acp_notebook.transcript.states import Kind, ToolStatus
from acp_notebook.transcript.tool_calls import Action, ToolCall
from acp_notebook.workspace.files.editors import Editors
from acp_notebook.workspace.roots import Roots

_SHOWN_CHARACTERS = 30_000
_CHECKED_ENTRIES = 5000


def _masked_part(before: str, part: str, after: str) -> str:
    """Masks some lines with the text around them, since a secret may begin or end there."""
    if not (before or after):
        return secrets.mask_source(part)
    masked = secrets.mask_keeping_lines(before + part + after)
    count = part.count("\n") + (not part.endswith("\n"))
    return textfiles.some_lines(masked, before.count("\n") + 1, count) if part else ""


def with_credentials_inside(search: Subject) -> Subject:
    """Adds to an agent's own search a file for credentials that it would read. It blocks.

    Agents search with ripgrep, which passes over what git ignores, but not over hidden files.
    """
    for folder in search.paths:
        entries = walk_unignored(folder, lambda entry: entry.name in (".git", *MADE_BY_TOOLS))
        with contextlib.suppress(OSError):  # It is a file, or the agent cannot read it either.
            for entry in islice(entries, _CHECKED_ENTRIES):
                if holds_credentials(entry.path) and entry.is_file():
                    return replace(search, spelled=(*search.spelled, entry.path))
    return search


class Reader:
    """One activity's reads and searches. Each shows in the turn."""

    def __init__(self, roots: Roots, gate: Gate, editors: Editors) -> None:
        self._roots = roots
        self._gate = gate
        self._editors = editors

    async def read(self, request: ReadFile) -> str:
        """Returns the text, with its secrets masked. An editor's unsaved text goes first."""
        roots = self._roots
        instructions = project_instructions(roots.cwd)
        # These lie above the working folder. One may be a link, to another file of the repository.
        if request.path in [str(each) for each in instructions]:
            roots = replace(roots, extra=(*roots.extra, instructions[0].parent))
        path = roots.resolve(request.path)
        subject = Subject.of_paths([str(request.path)], *roots.all)

        async def work() -> str:
            unsaved = await self._editors.unsaved(path)
            lines = request.first_line, request.max_lines
            return await asyncio.to_thread(
                lambda: _masked_part(*textfiles.read_part(path, *lines, instead=unsaved))
            )

        # Agents read a file before they create it. That reads nothing, so nothing is shown.
        if not (os.path.lexists(path) or self._gate.policy.denies(Kind.READ, subject)):
            raise textfiles.missing(path)
        is_above = not self._roots.holds(str(path))
        title = f"Read {os.path.relpath(path, roots.cwd) if is_above else roots.short(path)}"
        return await self._perform(Action(Kind.READ, title, path=str(path)), subject, work)

    async def search(self, request: SearchFiles) -> str:
        """Returns the lines or the names that match, without those that a rule denies."""
        path = self._roots.resolve(request.path)
        subject = Subject.of_paths([str(request.path)], *self._roots.all)
        is_denied = self._gate.policy.denied_to_search(*self._roots.all)
        search = Search(self._roots.all, is_denied, secrets.mask_keeping_lines)

        async def work() -> str:
            try:
                found = await asyncio.to_thread(search.run, path, request.pattern, request.names)
            except ValueError as error:
                raise invalid(str(error)) from None
            return well_formed(found)

        where = self._roots.short(path / request.names)
        title = f"List {where}" if request.pattern is None else f"Find {request.pattern} in {where}"
        action = Action(Kind.SEARCH, title, path=str(path))
        return await self._perform(action, replace(subject, skips_denied=True), work)

    async def _perform(
        self, action: Action, subject: Subject, work: Callable[[], Awaitable[str]]
    ) -> str:
        def is_about_it(call: ToolCall) -> bool:
            return matching.acts_on(call, Kind(action.kind), action.path, str(self._roots.cwd))

        call = await self._gate.permit(
            action, about=is_about_it, approved=is_about_it, subject=subject
        )
        status = ToolStatus.FAILED
        try:
            text = await work()
            call.write(clip(text, _SHOWN_CHARACTERS, known_only=True))
            status = ToolStatus.COMPLETED
            return text
        except RpcError as error:
            call.write(str(error))
            raise
        finally:
            self._gate.finish(call, status)
