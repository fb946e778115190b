"""ACP's `fs/*` methods, inside the roots and under the policy."""

from __future__ import annotations

import asyncio

from acp_notebook.capabilities import textfiles
from acp_notebook.capabilities.editors import Editors
from acp_notebook.capabilities.roots import Roots
from acp_notebook.capabilities.undo import Edits
from acp_notebook.errors import RpcError, invalid
from acp_notebook.masking import secrets
from acp_notebook.permissions import matching
from acp_notebook.permissions.gate import Gate, Refused
from acp_notebook.shapes import Json
from acp_notebook.transcript.entries import Action


def count_of(params: Json, key: str) -> int | None:
    value = params.get(key)
    if value is not None and (type(value) is not int or value < 0):
        raise invalid(f'"{key}" must be a whole number that is not negative, not {value!r}.')
    return value


class Files:
    def __init__(self, roots: Roots, gate: Gate, edits: Edits, editors: Editors) -> None:
        self._roots, self._gate, self._edits, self._editors = roots, gate, edits, editors
        self.missing_reads_as_empty = False

    async def read(self, params: Json) -> Json:
        path = self._roots.resolve(params.get("path"))
        line, limit = count_of(params, "line") or 1, count_of(params, "limit")
        if self._gate.policy.decide("read") == "deny":
            action = Action("read", f"Read {self._roots.short(path)}")
            await self._gate.permit(action, about=lambda call: False)
        if (unsaved := await self._editors.unsaved(path)) is not None:
            return {"content": textfiles.some_lines(secrets.mask(unsaved), line, limit)}
        try:
            text = await asyncio.to_thread(textfiles.read_text, path, line, limit)
        except RpcError as error:
            if not (self.missing_reads_as_empty and error.code == RpcError.NOT_FOUND):
                raise
            text = ""
        return {"content": secrets.mask(text)}

    async def write(self, params: Json) -> Json:
        path, content = self._roots.resolve(params.get("path")), params.get("content")
        if not isinstance(content, str):
            raise invalid('"content" must be a string.')
        editor = await self._editors.find(path)
        old = on_disk = textfiles.read_exact(path)
        if (basis := self._editors.basis(path, editor, on_disk)) is not None:
            old = textfiles.in_style_of(on_disk or "", basis)
        new = textfiles.in_style_of(old or "", secrets.restore(content, old or ""))
        with textfiles.explained(path):
            data = new.encode()
        if len(data) > textfiles.FILE_LIMIT:
            raise textfiles.too_large(path)
        if path.suffix.lower() == ".ipynb":
            await asyncio.to_thread(textfiles.check_notebook, path, new)
        if new == old == on_disk:
            await self._editors.update(path, basis)
            return {}
        if editor:
            await self._editors.merged(path, editor, basis, new)
        name, cwd, seen = str(path), str(self._roots.cwd), secrets.mask(old or "")
        title = f"{'Create' if old is None else 'Edit'} {self._roots.short(path)}"
        call = await self._gate.permit(
            Action("edit", title, path=name, old=old, new=new),
            about=lambda call: call.kind == "edit" and matching.names_file(call, name, cwd),
            approved=lambda call: any(
                matching.describes_write(call, name, cwd, text, content) for text in (old, seen)
            ),
        )
        status = "failed"
        try:
            if editor := await self._editors.find(path):  # The user may have typed since.
                await self._editors.merged(path, editor, basis, new)
            now = textfiles.read_exact(path)
            # A save of the editor's own text, as autosave makes, is no news.
            saved = editor and basis is not None and textfiles.normalised(now or "") == editor.saved
            if self._roots.resolve(params["path"]) != path or not (now in (on_disk, new) or saved):
                changed = f"Not written: {path} changed while the user was asked. Read it again."
                raise Refused(changed)
            with textfiles.explained(path):
                textfiles.write_bytes(path, data)
            self._edits.wrote(path, None if old is None else old.encode(), data)
            await self._editors.update(path, basis)
            status = "completed"
        except RpcError as error:
            call.write(str(error))
            raise
        finally:
            self._gate.finish(call, status)
        return {}
