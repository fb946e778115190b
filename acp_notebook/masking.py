"""Knows which values are secrets, and keeps them out of text."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

# Shorter values turn up by chance in ordinary text, so they are hidden only beside their name.
SHORTEST = 6

_SECRET_NAME = re.compile(
    r"(^|_)(\w*passw(or)?d|passphrase|secrets?|credentials?|authorization|cookie"
    r"|(api|access|private|secret|signing|encryption|license)_?key)(_|$)"
    r"|(^|_)token$|_(pass|pwd|pat)$"
)
_NOT_THE_VALUE = re.compile(r"_(file|path|dir|name|id|url|col|column|length|env|helper|store)$")
_TOKENIZER_WORD = re.compile(r"^(bos|eos|pad|unk|sep|cls|mask|next|last|progress)_token$")
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_ASSIGNMENT = re.compile(r"""\b(\w{1,80})(["']?\]?\s*[=:]\s*[bru]?)(["'])([^"'\n]+)\3""")
_ENV_MAGIC = re.compile(r"^(%(?:set_)?env\s+)(\w+)([= ]\s*)(.+)$", re.MULTILINE)


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", name[:200]).lower()
    if _NOT_THE_VALUE.search(words) or _TOKENIZER_WORD.match(words):
        return False
    return bool(_SECRET_NAME.search(words)) or (name.isupper() and name.endswith("_KEY"))


def placeholder(name: str) -> str:
    return f"[secret:{name}]"


def _secrets_in(named: Mapping[Any, Any]) -> dict[str, str]:
    found = {}
    for name, value in list(named.items()):
        if type(value) is bytes and len(value) < 10_000:
            value = value.decode(errors="replace")
        if type(name) is not str or type(value) is not str or not SHORTEST <= len(value) < 10_000:
            continue
        if is_secret_name(name):
            # In text analysis `token` is a loop variable that holds an ordinary word.
            if not (name == "token" and value.isalpha() and len(value) < 20):
                found[value.strip()] = name
        elif "://" in value and (match := _URL_PASSWORD.search(value)):
            found[match[1]] = f"{name}.password"
    return {value: name for value, name in found.items() if len(value) >= SHORTEST}


class Secrets:
    """Values from the environment, the kernel's variables, and those given to `keep`."""

    def __init__(self) -> None:
        self._kept: dict[str, str] = {}
        self._variables: dict[str, str] = {}
        self._known: list[tuple[str, str]] = []

    def keep(self, name: str, value: str) -> None:
        """Treats `value` as a secret from now on, whatever its name."""
        if len(value) >= SHORTEST:
            self._kept[value] = name
            self.refresh()

    def forget(self, value: str) -> None:
        self._kept.pop(value, None)

    def keep_named(self, named: Mapping[str, str]) -> None:
        self._kept |= _secrets_in(named)
        self.refresh()

    def refresh(self, namespace: Mapping[str, Any] | None = None) -> None:
        if namespace is not None:
            self._variables = _secrets_in(namespace)
            for value in list(namespace.values()):
                if type(value) is dict and len(value) < 200:
                    self._variables |= _secrets_in(value)
        known = self._kept | self._variables | _secrets_in(os.environ)
        self._known = sorted(known.items(), key=lambda item: -len(item[0]))

    def mask(self, text: str) -> str:
        for value, name in self._known:
            text = text.replace(value, placeholder(name))
        return text

    def mask_code(self, source: str) -> str:
        """Also hides literals that `source` gives to secret names, even if it never ran."""

        def assignment(m: re.Match[str]) -> str:
            return f"{m[1]}{m[2]}{m[3]}{placeholder(m[1])}{m[3]}" if is_secret_name(m[1]) else m[0]

        def env_magic(m: re.Match[str]) -> str:
            return f"{m[1]}{m[2]}{m[3]}{placeholder(m[2])}" if is_secret_name(m[2]) else m[0]

        return _ENV_MAGIC.sub(env_magic, _ASSIGNMENT.sub(assignment, self.mask(source)))

    def unmask(self, text: str) -> str:
        for value, name in self._known:
            text = text.replace(placeholder(name), value)
        return text

    def restore(self, text: str, original: str) -> str:
        """Puts back the secrets of `original`, which the agent has only seen masked."""
        for value, name in self._known:
            if value in original:
                text = text.replace(placeholder(name), value)
        return text

    def unfinished(self, text: str) -> int:
        """How many characters at the end of masked `text` may be the start of a secret."""
        longest = 0
        for value, _ in self._known:
            start = text.find(value[0], max(0, len(text) - len(value) + 1))
            while start != -1 and not value.startswith(text[start:]):
                start = text.find(value[0], start + 1)
            longest = max(longest, len(text) - start if start != -1 else 0)
        return longest


secrets = Secrets()


class MaskedStream:
    """Masks text that is printed piece by piece, and so cannot be taken back."""

    def __init__(self) -> None:
        self._held, self._shown = "", 0

    def feed(self, piece: str, *, last: bool = False) -> str:
        text = secrets.mask(self._held + piece)
        start = self._shown if text.startswith(self._held[: self._shown]) else 0
        held = 0 if last else secrets.unfinished(text)
        cut = len(text) - held
        # A few matching characters are chance, and holding them would stall ordinary text.
        end = len(text) if held < 4 else max(cut, start)
        self._held, self._shown = text[cut:], end - cut
        return text[start:end]
