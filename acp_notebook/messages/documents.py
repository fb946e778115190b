"""The messages about files that are open in editors. A `path` is relative to the server's root."""

from __future__ import annotations

from typing import TypedDict

from acp_notebook.messages.base import Request


class ListDocuments(Request[list[str]]):
    """Returns the path of each open document."""


class Document(TypedDict):
    """`saved` is the text that the editor last loaded or saved.

    A notebook or a very long text `reloads`: it takes a change only by loading its file again.
    """

    text: str
    saved: str
    dirty: bool
    reloads: bool


class ReadDocument(Request[Document]):
    path: str


class UpdateDocument(Request[bool]):
    """The file now holds `saved`. Its editor gets `text` if it still has `old`, and says if so."""

    path: str
    old: str
    text: str
    saved: str


class ReloadDocument(Request[None]):
    """Loads the file again, unless the editor has unsaved changes."""

    path: str


class IsDocumentOutdated(Request[bool]):
    """Says whether the file differs from what its editor last loaded or saved."""

    path: str
