"""Writes files for an agent, inside the roots and under the policy."""

from __future__ import annotations

import asyncio
from pathlib import Path

from acp_notebook import limits, textfiles
from acp_notebook.errors import Refused, RpcError, invalid
from acp_notebook.masking import Unresolved, secrets
from acp_notebook.open_files import OpenForWriting
from acp_notebook.permissions import matching
from acp_notebook.permissions.gate import Gate
from acp_notebook.permissions.subjects import Subject
from acp_notebook.spelling import spelled
from acp_notebook.transcript.requests import WriteFile
from acp_notebook.transcript.states import Kind, ToolStatus
from acp_notebook.transcript.tool_calls import Action, ToolCall
from acp_notebook.workspace.changes.reported import EditFollower
from acp_notebook.workspace.files.editors import Editor, Editors
from acp_notebook.workspace.files.merging import merge
from acp_notebook.workspace.roots import Roots


class Writer:
    """One activity's writing of text files."""

    def __init__(self, roots: Roots, gate: Gate, follower: EditFollower, editors: Editors) -> None:
        self._roots = roots
        self._gate = gate
        self._follower = follower
        self._editors = editors

    async def write(self, request: WriteFile) -> None:
        """Writes a file once that is permitted, so that undo can take it back."""
        path = spelled(self._roots.resolve(request.path))
        with self._follower.writing(path):
            await self._write(path, request)

    async def _text_to_write(self, path: Path, content: str, old: str) -> str:
        """Returns the agent's text with its secrets and the file's line endings, or raises."""
        try:
            new = textfiles.in_style_of(old, secrets.unmask(content, old))
        except Unresolved as why:
            raise invalid(f"Not written: {why}. Read {path} again, and work from that.") from None
        with textfiles.explained(path):
            size = len(new.encode())
        if size > limits.FILE_BYTES:
            raise textfiles.too_large(path)
        if path.suffix.lower() == ".ipynb":
            await asyncio.to_thread(textfiles.check_notebook, path, new)
        return new

    def _was_shown(self, call: ToolCall, path: Path, old: str, new: str) -> bool:
        """Says whether the question about `call` showed this very change."""
        shown = next((change for change in call.proposed if change.path == str(path)), None)
        if shown is None:
            return False
        new = textfiles.normalised(new)
        saved = self._follower.saved_meanwhile(path)
        if saved is None:
            return (textfiles.normalised(old), new) == (shown.old, shown.new)
        # What the user saved during the question is merged in when the call ends.
        return new in (shown.new, merge(shown.old, textfiles.normalised(saved), shown.new))

    async def _write(self, path: Path, request: WriteFile) -> None:
        editor = await self._editors.find(path)
        on_disk = textfiles.read_exact(path)
        basis = self._editors.basis(path, editor, on_disk)
        old = on_disk if basis is None else textfiles.in_style_of(on_disk or "", basis)
        new = await self._text_to_write(path, request.content, old or "")
        if new == old == on_disk or self._follower.repeats_an_edit(path, {new, request.content}):
            await self._editors.update(path, basis)
            return
        if path in OpenForWriting():
            raise Refused(f"Not written: the kernel has {path} open for writing.")
        if editor:
            await self._editors.merged(path, editor, basis, new)  # Raises if they clash.
        call = await self._permit(path, request, old, new)
        status = ToolStatus.FAILED
        try:
            editor = await self._editors.find(path)
            if editor:  # The user may have typed while the question was open.
                await self._editors.merged(path, editor, basis, new)
            if not self._follower.repeats_an_edit(path, {new, request.content}):
                expected = (on_disk, new, request.content)  # Some agents also write it themselves.
                self._require_unchanged(path, request, expected, None if basis is None else editor)
                unsaved = None if basis is None or old is None else old.encode()
                with textfiles.explained(path):
                    self._follower.write(path, new.encode(), unsaved)
            await self._editors.update(path, basis)
            status = ToolStatus.COMPLETED
        except RpcError as error:
            call.write(str(error))
            raise
        finally:
            self._gate.finish(call, status)

    async def _permit(self, path: Path, request: WriteFile, old: str | None, new: str) -> ToolCall:
        verb = "Create" if old is None else "Edit"
        title = f"{verb} {self._roots.short(path)}"
        return await self._gate.permit(
            Action(Kind.EDIT, title, path=str(path), old=old, new=new),
            about=lambda call: matching.acts_on(call, Kind.EDIT, str(path), str(self._roots.cwd)),
            approved=lambda call: self._was_shown(call, path, old or "", new),
            subject=Subject.of_paths([str(request.path)], *self._roots.all),
        )

    def _require_unchanged(
        self,
        path: Path,
        request: WriteFile,
        expected: tuple[str | None, ...],
        editor: Editor | None,
    ) -> None:
        is_same_file = spelled(self._roots.resolve(request.path)) == path
        if not (is_same_file and self._is_safe_to_replace(path, expected, editor)):
            raise Refused(f"Not written: {path} changed while the user was asked. Read it again.")

    def _is_safe_to_replace(
        self, path: Path, expected: tuple[str | None, ...], editor: Editor | None
    ) -> bool:
        """Says whether nothing in the file would be lost. `editor` is one that the agent read."""
        now = textfiles.read_exact(path)
        if now in expected:
            return True
        if self._follower.saved_meanwhile(path) is not None:
            return True  # That save is merged in when the tool call ends.
        # A save of the editor's own text, as autosave makes, has been merged already.
        return editor is not None and textfiles.normalised(now or "") == editor.saved
