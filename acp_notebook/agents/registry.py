"""The public ACP registry of agents, with a cache on disk."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import platform
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from acp_notebook.command_lines import join_command
from acp_notebook.errors import ConnectError
from acp_notebook.proxies import is_loopback
from acp_notebook.shapes import Json, as_dict, as_dicts, as_list, as_text, dig
from acp_notebook.textfiles import write_bytes
from acp_notebook.wire.remote import public_url

DEFAULT_URL = "https://cdn.agentclientprotocol.com/registry/v1/latest/registry.json"
URL_VARIABLE = "ACP_REGISTRY_URL"
FRESH_SECONDS = 24 * 3600
SIZE_LIMIT = 8 * 2**20


@dataclass(frozen=True)
class Listing:
    id: str
    name: str
    version: str
    argv: list[str] = field(default_factory=list)
    """The npx or uvx command that downloads and starts it, if there is one."""
    env: dict[str, str] = field(default_factory=dict)
    install: str = ""


def _env_of(way: Json) -> dict[str, str]:
    return {name: str(value) for name, value in as_dict(way.get("env")).items()}


def _listing(entry: Json) -> Listing:
    id, name, version = (as_text(entry.get(key)) for key in ("id", "name", "version"))
    for runner in (["npx", "--yes"], ["uvx"]):
        way = as_dict(dig(entry, "distribution", runner[0]))
        if (package := as_text(way.get("package"))) and not package.startswith("-"):
            argv = [*runner, package, *map(str, as_list(way.get("args")))]
            return Listing(id, name, version, argv, _env_of(way))
    machine = platform.machine().lower().replace("arm64", "aarch64").replace("amd64", "x86_64")
    target = f"{'windows' if sys.platform == 'win32' else sys.platform}-{machine}"
    if way := as_dict(dig(entry, "distribution", "binary", target)):
        command = join_command([as_text(way.get("cmd")), *map(str, as_list(way.get("args")))])
        flags = [word for pair in _env_of(way).items() for word in ("--env", "=".join(pair))]
        connect = f'%acp connect "{command}" {join_command(flags)}'.rstrip()
        install = f"Download and unpack {as_text(way.get('archive'))}, then: {connect}"
    else:
        install = f"It has no build for {target}."
    return Listing(id, name, version, install=install)


def _parse(data: bytes) -> dict[str, Listing]:
    agents = as_dict(json.loads(data)).get("agents")
    if not isinstance(agents, list):
        raise ValueError('it has no "agents" list')
    return {listing.id: listing for listing in map(_listing, as_dicts(agents)) if listing.id}


def _location() -> tuple[str, Path]:
    from jupyter_core.paths import jupyter_data_dir

    url = os.environ.get(URL_VARIABLE) or DEFAULT_URL
    name = f"registry-{hashlib.sha256(url.encode()).hexdigest()[:12]}.json"
    return url, Path(jupyter_data_dir(), "acp-notebook", name)


def cached() -> dict[str, Listing]:
    """Returns what an earlier `fetch` saw. Never touches the network."""
    with contextlib.suppress(OSError, ValueError):
        return _parse(_location()[1].read_bytes())
    return {}


def fetch() -> tuple[dict[str, Listing], str]:
    """Returns the listings, and a warning if they come from an old copy."""
    from http.client import HTTPException
    from urllib.request import ProxyHandler, Request, build_opener

    url, path = _location()
    known = cached()
    if known and time.time() - path.stat().st_mtime < FRESH_SECONDS:
        return known, ""
    try:
        opener = build_opener(ProxyHandler({} if is_loopback(url) else None))
        request = Request(url, headers={"User-Agent": "acp-notebook"})
        with opener.open(request, timeout=10) as response:
            data = response.read(SIZE_LIMIT)
        listings = _parse(data)
    except (OSError, ValueError, HTTPException, RecursionError) as error:
        reason = getattr(error, "reason", error)
        problem = f"The registry at {public_url(url)} could not be read ({reason})."
        if not known:
            advice = f"Check the network, or set {URL_VARIABLE} to a copy."
            raise ConnectError(f"{problem} {advice}") from None
        day = time.strftime("%Y-%m-%d", time.localtime(path.stat().st_mtime))
        return known, f"{problem} This is the copy from {day}."
    with contextlib.suppress(OSError):
        write_bytes(path, data)
    return listings, ""
