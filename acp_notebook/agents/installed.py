"""The agents that can be started here, for the extension to offer before any is connected."""

from __future__ import annotations

import contextlib
import shutil

from acp_notebook.agents import settings_files
from acp_notebook.agents.presets import PRESETS
from acp_notebook.errors import UsageError
from acp_notebook.messages.panel import Offer


def offers() -> list[Offer]:
    """Returns the user's own, the installed ones, and then those that come with the package."""
    found: dict[str, Offer] = {}
    with contextlib.suppress(UsageError):  # Connecting to one of them reports it.
        for name, server in settings_files.configured_agents(None).items():
            if not server.problem and (server.url or shutil.which(server.argv[0])):
                found[name] = {"name": name, "needs_a_model": False, "install": ""}
    for name, preset in sorted(PRESETS.items(), key=lambda each: not each[1].package):
        if preset.is_installed or preset.takes_any_model:
            install = "" if preset.is_installed else preset.install
            needs = preset.takes_any_model
            found.setdefault(name, {"name": name, "needs_a_model": needs, "install": install})
    return list(found.values())
