"""The line that tells each agent of `acp-notebook mcp`, and the settings files of some."""

from __future__ import annotations

import json
import shutil
import sys
import sysconfig
from pathlib import Path

from acp_notebook import textfiles
from acp_notebook.command_lines import join_command
from acp_notebook.errors import UsageError
from acp_notebook.tools.catalog import SERVER_NAME

_JUPYTER_AI = "mcp_settings.json"


def command() -> list[str]:
    """Returns the words that start `acp-notebook` from any folder, whatever is on PATH."""
    script = shutil.which("acp-notebook", path=sysconfig.get_path("scripts"))
    return [script] if script else [sys.executable, "-P", "-m", "acp_notebook"]


def _entry() -> dict[str, object]:
    program, *words = command()
    return {"command": program, "args": [*words, "mcp"]}


def set_up_lines(server_root: Path) -> dict[str, str]:
    """Returns a shell's line by each agent's name. `server_root` is that of Jupyter's server."""
    server = join_command([*command(), "mcp"])
    for_vs_code = json.dumps({"name": SERVER_NAME, **_entry()})
    for_jupyter_ai = join_command([str(server_root / ".jupyter" / _JUPYTER_AI)])
    return {
        "Claude Code": f"claude mcp add --scope user {SERVER_NAME} -- {server}",
        # With the name of a prompt cell's server, Codex would drop that one. The others drop this.
        "Codex": f"codex mcp add shared_{SERVER_NAME} -- {server}",
        "OpenCode": f"opencode mcp add {SERVER_NAME} -- {server}",
        "Gemini": f"gemini mcp add --scope user {SERVER_NAME} {server}",
        "Cursor": f"{server} --add-to ~/.cursor/mcp.json",
        "VS Code": join_command(["code", "--add-mcp", for_vs_code]),
        "Jupyter AI": f"{server} --add-to {for_jupyter_ai}",
    }


def add_to(path: Path) -> None:
    """Adds the server to Jupyter AI's settings, or to a file with `mcpServers`."""
    is_jupyter_ais = path.name == _JUPYTER_AI
    section = "mcp_servers" if is_jupyter_ais else "mcpServers"
    entry = {"name": SERVER_NAME, **_entry()} if is_jupyter_ais else _entry()
    try:
        text = path.read_bytes() if path.exists() else b""
        settings = json.loads(text) if text.strip() else {}
        if is_jupyter_ais:
            servers = settings.setdefault(section, [])
            earlier = next((each for each in servers if each["name"] == SERVER_NAME), None)
            settings[section] = [*(each for each in servers if each is not earlier), entry]
        else:
            earlier = settings.setdefault(section, {}).get(SERVER_NAME)
            settings[section][SERVER_NAME] = entry
        if earlier and "acp-notebook" not in json.dumps(earlier).replace("_", "-"):
            raise ValueError(f'it has another server named "{SERVER_NAME}"')
        written = json.dumps(settings, indent=2, ensure_ascii=False) + "\n"
        textfiles.write_bytes(path.resolve(), written.encode())
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        why = "it is not plain JSON" if isinstance(error, json.JSONDecodeError) else error
        raise UsageError(
            f'{path} was left as it is: {why}. Add this to its "{section}" yourself: '
            f"{json.dumps(entry)}"
        ) from None
