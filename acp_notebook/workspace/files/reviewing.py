"""Checks an agent's request for permission against the disk, while it waits for the answer."""

from __future__ import annotations

from pathlib import Path

from acp_notebook import textfiles
from acp_notebook.errors import RpcError
from acp_notebook.log import log
from acp_notebook.masking import PLACEHOLDER, Unresolved, secrets
from acp_notebook.permissions import matching
from acp_notebook.shapes import as_text
from acp_notebook.transcript.diffs import UNKNOWN_PLACE
from acp_notebook.transcript.states import Kind
from acp_notebook.transcript.tool_calls import FileChange, ToolCall
from acp_notebook.workspace.files.editors import Editors
from acp_notebook.workspace.files.proposals import ReportedEdit, is_edit, named_paths
from acp_notebook.workspace.roots import Roots


def locate_snippets(call: ToolCall, roots: Roots) -> None:
    """Notes in each of the agent's diffs how many lines of its file come before it."""
    for position, diff in enumerate(call.known_diffs):
        path = as_text(diff.get("path"))
        if "skipped" in diff or not (diff.get("oldText") and roots.local and roots.holds(path)):
            continue
        try:
            text = textfiles.read_text(roots.cwd / path)
        except (RpcError, OSError):
            continue
        skipped = UNKNOWN_PLACE
        for key in ("newText", "oldText"):  # The edit may have been made already.
            snippet = textfiles.normalised(as_text(diff.get(key)))
            if snippet and text.count(snippet) == 1:
                skipped = text.count("\n", 0, text.index(snippet))
        call.known_diffs[position] = diff | {"skipped": skipped}


class Review:
    """One open request. Call `update` whenever its tool call changes."""

    def __init__(self, call: ToolCall, roots: Roots, editors: Editors) -> None:
        self._call = call
        self._roots = roots
        self._editors = editors
        self._on_disk: dict[Path, bytes | None] = {}
        """Each file as it was when the request first named it."""
        self._bases: dict[Path, str] = {}
        """The text that the agent worked from."""
        self._unresolved = ""
        """Why a placeholder in the edit cannot be turned into its secret, if one cannot."""
        self.update()

    def update(self) -> None:
        """Gives the call the real changes that it would make, for the question to show."""
        call = self._call
        if not (is_edit(call) and self._roots.local):
            return
        self._unresolved = ""
        changes = (self._change_of(path) for path in named_paths(call, self._roots.cwd))
        call.proposed = [change for change in changes if change]

    def _read(self, path: Path) -> None:
        try:
            data = textfiles.read_bytes(path)
            self._on_disk[path] = data
            text = self._editors.text_read_unsaved(path)
            if text is None:
                text = textfiles.normalised((data or b"").decode())
            self._bases[path] = text
        except (RpcError, UnicodeError) as error:
            # The question then shows the agent's own account of the edit.
            log.debug("A file that a request names is not readable text: %s", type(error).__name__)

    def _change_of(self, path: Path) -> FileChange | None:
        if path not in self._on_disk:
            self._read(path)
        base = self._bases.get(path)
        if base is None:
            return None
        reported = ReportedEdit(self._call, path, self._roots.cwd)
        new = next(reported.results(base), None)
        try:
            if new is None:
                secrets.unmask(reported.new_text, base)  # Only to check its placeholders.
                return None
            new = secrets.unmask(new, base)
        except Unresolved as why:
            self._unresolved = str(why)
            return None
        # What lies outside the roots is not ours to copy into the notebook.
        if not self._roots.holds(str(path)):
            return None
        return FileChange(str(path), base, new)

    def changed_since(self) -> dict[Path, str | None]:
        """Returns the files that were saved meanwhile, each with the text that the agent had.

        That text is None where the two changes cannot be merged: the file is gone, or is no text.
        """
        changed: dict[Path, str | None] = {}
        for path, then in self._on_disk.items():
            try:
                now = textfiles.read_bytes(path)
                if now == then:
                    continue
                base = self._bases.get(path)
                if now is None:
                    changed[path] = None
                elif textfiles.normalised(now.decode()) != base:
                    changed[path] = base
            except (RpcError, UnicodeError):
                changed[path] = None
        return changed

    def objection(self) -> str:
        """Returns why the request must be rejected whatever the answer, as a clause, if so."""
        if self._unresolved:
            return self._unresolved
        if mark := PLACEHOLDER.search(matching.command_text(self._call)):
            return (
                f"the command holds {mark[0]}, and the agent would run it with those words in "
                "place of the secret"
            )
        for path, base in self.changed_since().items():
            # An edit of text can be merged afterwards. Nothing else can.
            if base is None or self._call.kind in (Kind.DELETE, Kind.MOVE):
                return f"{self._roots.short(path)} changed while the question was open"
        return ""
