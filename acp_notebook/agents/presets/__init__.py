"""The agents that we know by name, and how a command line is recognised as one of them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from acp_notebook.agents.presets.base import Preset
from acp_notebook.agents.presets.opencode import OpenCode
from acp_notebook.agents.presets.others import Builtin, Claude, Codex, Demo, Gemini

__all__ = ["GENERIC", "PRESETS", "Preset", "by_command", "by_name", "program_name"]

GENERIC = Preset()
_ALL = (Demo(), Builtin(), OpenCode(), Claude(), Codex(), Gemini())
PRESETS = {preset.name: preset for preset in _ALL}
WITH_ONLY_A_KEY = (
    'With only an API key or a local model, use "%acp connect builtin --model PROVIDER:NAME".'
)
_RUNNERS = {"npx", "bunx", "bun", "pnpm", "yarn", "npm", "node", "env", "nice", "mise", "pixi"}


def program_name(word: str) -> str:
    """`C:\\bin\\opencode.cmd` and `opencode@1.2` both give `opencode`."""
    return re.sub(r"(\.(exe|cmd|bat|m?js|py)|@[^@]*)$", "", re.split(r"[/\\]", word)[-1].lower())


def by_name(name: str) -> Preset:
    known = (p for p in PRESETS.values() if p.aliases and name in (p.command[0], *p.aliases))
    return next(known, GENERIC)


def by_command(argv: Sequence[str]) -> Preset:
    if exact := [preset for preset in PRESETS.values() if preset.command == tuple(argv)]:
        return exact[0]
    words = argv if program_name(argv[0]) in _RUNNERS else argv[:1]
    found = (by_name(program_name(word)) for word in words)
    return next((preset for preset in found if preset is not GENERIC), GENERIC)
