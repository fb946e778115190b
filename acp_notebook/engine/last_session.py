"""Remembers each notebook's last session with an agent, for --continue."""

from __future__ import annotations

import contextlib
import hashlib
import json
from pathlib import Path

from acp_notebook.engine.connector import Connector
from acp_notebook.engine.session import SessionState
from acp_notebook.errors import JournalError
from acp_notebook.log import log
from acp_notebook.records.notebook_store import NotebookStore, data_folder
from acp_notebook.records.record import digest
from acp_notebook.shapes import as_dict, as_text
from acp_notebook.textfiles import write_bytes

VERSION = 1


def file_for(connector: Connector) -> Path:
    """Returns the file for a script. Earlier releases used it for a notebook too."""
    place = [str(connector.host.notebook_path() or ""), connector.name]
    key = json.dumps([*place, connector.launch.roots.named[0]])
    name = f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.json"
    return data_folder() / "last-sessions" / name


def _file_in(store: NotebookStore, connector: Connector) -> Path:
    key = digest(connector.name, connector.launch.roots.named[0])
    return store.folder / f"last-session-{key}.json"


def note_last_session(session: SessionState) -> None:
    connector = session.connector
    notebook = connector.host.notebook
    content = json.dumps({"version": VERSION, "session": session.id}).encode()
    try:
        if notebook.is_known:
            write_bytes(_file_in(notebook.store_for_writing(), connector), content)
        elif connector.options.continues:
            write_bytes(file_for(connector), content)
    except (OSError, JournalError) as error:
        log.warning("The session could not be noted for --continue: %s", error)


def last_session(connector: Connector) -> str:
    """Returns the id that was noted, or nothing."""
    notebook = connector.host.notebook
    own = [_file_in(notebook.store, connector)] if notebook.is_known else []
    for file in (*own, file_for(connector)):
        with contextlib.suppress(OSError, ValueError):
            noted = as_dict(json.loads(file.read_bytes()))
            return as_text(noted.get("session")) if noted.get("version") == VERSION else ""
    return ""
