"""Reads `agent_servers` and `mcpServers` files, as editors and people save them."""

from __future__ import annotations

import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from acp_notebook.errors import UsageError
from acp_notebook.masking import secrets
from acp_notebook.shapes import Json, as_dict

SIZE_LIMIT = 2**20


def parse_jsonc(text: str, origin: object) -> Json:
    """A JSON object that may have comments and trailing commas."""
    import json5

    try:
        value = json5.loads(text) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        where = str(error).replace("<string>:", "line ")
        raise UsageError(f"{origin} is not valid JSON: {where}. Correct it and retry.") from None
    if not isinstance(value, dict):
        raise UsageError(f"{origin} must hold a JSON object, in braces.")
    return value


def read_jsonc(path: Path) -> Json:
    try:
        if path.stat().st_size > SIZE_LIMIT:
            raise UsageError(f"{path} is over {SIZE_LIMIT >> 20} MB. Is it the right file?")
        return parse_jsonc(path.read_text(encoding="utf-8-sig"), path)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


@dataclass
class Server:
    """An entry of either file: a command, or a URL."""

    argv: list[str] = field(default_factory=list)
    url: str = ""
    env: dict[str, str] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    type: str = ""
    settings: dict[str, str | bool] = field(default_factory=dict)


def _scalar(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _server(entry: Any, where: str) -> Server:
    def get(key: str, kind: type) -> Any:
        value = entry.get(key)
        if value is not None and not isinstance(value, kind):
            wanted = {"str": "a string", "list": "a list", "dict": "an object"}[kind.__name__]
            raise UsageError(f'{where}: "{key}" must be {wanted}.')
        return value or kind()

    if not isinstance(entry, dict):
        raise UsageError(f'{where} must be an object with a "command" or a "url".')
    command, args = get("command", str), [_scalar(word) for word in get("args", list)]
    env, headers = (
        {k: _scalar(v) for k, v in get(key, dict).items() if v is not None}
        for key in ("env", "headers")
    )
    defaults = {key: get(f"default_{key}", str) for key in ("model", "mode")}
    settings = {k: v for k, v in defaults.items() if v} | get("default_config_options", dict)
    argv = [command, *args] if command else []
    return Server(argv, get("url", str), env, headers, get("type", str), settings)


def _servers(path: Path, *keys: str, required: bool = True) -> dict[str, Server]:
    document = read_jsonc(path)
    key = next((key for key in keys if key in document), keys[0])
    if not isinstance(document.get(key), dict) and (required or key in document):
        example = f'{{"{keys[0]}": {{"NAME": {{"command": "...", "args": []}}}}}}'
        raise UsageError(f'{path} has no "{keys[0]}" object. Write it as {example}.')
    entries = as_dict(document.get(key)).items()
    return {
        name: _server(entry, f'"{name}" in {path}')
        for name, entry in entries
        if not as_dict(entry).get("disabled")
    }


def user_agents_path() -> Path:
    from jupyter_core.paths import jupyter_config_dir

    return Path(jupyter_config_dir(), "acp.json")


def configured_agents(config: Path | None) -> dict[str, Server]:
    """The user's own agents. A file in the working folder counts only when named by `config`."""
    own = user_agents_path()
    agents = _servers(own, "agent_servers", required=False) if own.exists() else {}
    return agents | (_servers(config, "agent_servers") if config else {})


def keep_header_secrets(headers: dict[str, str]) -> None:
    secrets.keep_named(headers)
    for name, value in headers.items():
        if name.lower().endswith("authorization") and value.split():
            secrets.keep(name, value.split()[-1])


def mcp_servers(path: Path) -> list[Json]:
    """The file's servers, as ACP describes them."""

    def pairs(table: dict[str, str]) -> list[Json]:
        return [{"name": name, "value": value} for name, value in table.items()]

    found = []
    for name, server in _servers(path, "mcpServers", "servers", "context_servers").items():
        secrets.keep_named(server.env)
        keep_header_secrets(server.headers)
        if server.url:
            kind = "sse" if server.type == "sse" else "http"
            how = {"type": kind, "url": server.url, "headers": pairs(server.headers)}
        elif server.argv:
            command = shutil.which(server.argv[0]) or server.argv[0]
            how = {"command": command, "args": server.argv[1:], "env": pairs(server.env)}
        else:
            raise UsageError(f'"{name}" in {path} needs a "command" or a "url".')
        found.append({"name": name, **how})
    return found
