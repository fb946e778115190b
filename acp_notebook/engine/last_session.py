"""Remembers each notebook's last session with an agent, for --continue."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path

from acp_notebook.engine.connector import Connector
from acp_notebook.engine.session import SessionState
from acp_notebook.errors import RpcError
from acp_notebook.log import log
from acp_notebook.shapes import as_dict, as_text
from acp_notebook.textfiles import write_bytes

VERSION = 1


def file_for(connector: Connector) -> Path:
    from jupyter_core.paths import jupyter_data_dir

    place = [str(connector.host.notebook_path() or ""), connector.name]
    key = json.dumps([*place, connector.launch.roots.named[0]])
    name = f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.json"
    return Path(jupyter_data_dir(), "acp-notebook", "last-sessions", name)


def note_last_session(session: SessionState) -> bool:
    """Says whether it was wanted."""
    connector = session.connector
    if not (connector.options.continues or connector.host.notebook_path()):
        return False
    try:
        content = json.dumps({"version": VERSION, "session": session.id})
        write_bytes(file_for(connector), content.encode())
    except (OSError, RpcError) as error:
        log.warning("The session could not be noted for --continue: %s", error)
    return True


def last_session(connector: Connector) -> str:
    """Returns the id that was noted, or nothing."""
    try:
        noted = as_dict(json.loads(file_for(connector).read_bytes()))
    except (OSError, ValueError):
        return ""
    return as_text(noted.get("session")) if noted.get("version") == VERSION else ""
