"""Reads settings files and their `agent_servers`, as editors and people save them."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from acp_notebook import limits, open_files
from acp_notebook.errors import UsageError, unreadable_explained
from acp_notebook.masking import secrets
from acp_notebook.permissions.policy import Policy
from acp_notebook.shapes import Json, as_dict


def parse_jsonc(text: str, origin: object) -> Json:
    """Returns a JSON object that may have comments and trailing commas."""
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
    with unreadable_explained(path):
        if path.stat().st_size > limits.SETTINGS_BYTES:
            raise UsageError(
                f"{path} is over {limits.SETTINGS_BYTES >> 20} MB. Is it the right file?"
            )
        return parse_jsonc(open_files.read_bytes(path).decode("utf-8-sig"), path)


@dataclass
class Server:
    """An entry of either file: a command, or a URL."""

    argv: list[str] = field(default_factory=list)
    url: str = ""
    env: dict[str, str] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    type: str = ""
    settings: dict[str, str | bool] = field(default_factory=dict)
    policy: Policy = field(default_factory=Policy)
    problem: str = ""
    """Why the entry cannot be used, which must not keep the others from working."""


def _scalar(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _policy(entry: Json, where: object) -> Policy:
    rules = {}
    for key in ("allow", "deny"):
        given = entry.get(key) or []
        rules[key] = [_scalar(rule) for rule in (given if isinstance(given, list) else [given])]
    try:
        return Policy.of(**rules)
    except UsageError as error:
        raise UsageError(f"{where}: {error}") from None


def is_turned_off(entry: Any) -> bool:
    return bool(as_dict(entry).get("disabled")) or as_dict(entry).get("enabled") is False


def read_server(entry: Any, where: str) -> Server:
    def get(key: str, kind: type) -> Any:
        value = entry.get(key)
        if value is not None and not isinstance(value, kind):
            wanted = {"str": "a string", "list": "a list", "dict": "an object"}[kind.__name__]
            raise UsageError(f'{where}: "{key}" must be {wanted}.')
        return value or kind()

    if not isinstance(entry, dict):
        raise UsageError(f'{where} must be an object with a "command" or a "url".')
    if isinstance(nested := entry.get("command"), dict):  # Zed's older form.
        entry = entry | nested | {"command": nested.get("path")}
    command = get("command", str)
    args = [_scalar(word) for word in get("args", list)]
    env, headers = (
        {k: _scalar(v) for k, v in get(key, dict).items() if v is not None}
        for key in ("env", "headers")
    )
    defaults = {key: get(f"default_{key}", str) for key in ("model", "mode")}
    settings = {k: v for k, v in defaults.items() if v} | get("default_config_options", dict)
    argv = [command, *args] if command else []
    policy = _policy(entry, where)
    return Server(argv, get("url", str), env, headers, get("type", str), settings, policy)


def lacks_section(path: Path, key: str) -> UsageError:
    example = f'{{"{key}": {{"NAME": {{"command": "...", "args": []}}}}}}'
    return UsageError(f'{path} has no "{key}" object. Write it as {example}.')


def _agents(path: Path, *, required: bool) -> dict[str, Server]:
    entries = read_jsonc(path).get("agent_servers")
    if not isinstance(entries, dict) and (required or entries is not None):
        raise lacks_section(path, "agent_servers")
    agents = {}
    for name, entry in as_dict(entries).items():
        try:
            if not is_turned_off(entry):
                agents[name] = read_server(entry, f'"{name}" in {path}')
        except UsageError as error:
            agents[name] = Server(problem=str(error))
    return agents


def user_agents_path() -> Path:
    from jupyter_core.paths import jupyter_config_dir

    return Path(jupyter_config_dir(), "acp.json")


def _has_rules(path: Path) -> bool:
    return bool(read_jsonc(path).keys() & {"allow", "deny"})


def configured_agents(config: Path | None) -> dict[str, Server]:
    """Returns the user's own agents.

    A file in the working folder counts only when named by `config`.
    """
    own = user_agents_path()
    agents = _agents(own, required=False) if own.exists() else {}
    return agents | (_agents(config, required=not _has_rules(config)) if config else {})


def configured_policy(config: Path | None) -> Policy:
    """Returns the rules at the top of the settings files, which hold for every agent."""
    policy = Policy()
    for path in (user_agents_path(), config):
        if path and path.exists():
            policy |= _policy(read_jsonc(path), path)
    return policy


def keep_header_secrets(headers: dict[str, str]) -> None:
    secrets.keep_named(headers)
    for name, value in headers.items():
        if name.lower().endswith("authorization") and value.split():
            secrets.keep(name, value.split()[-1])
