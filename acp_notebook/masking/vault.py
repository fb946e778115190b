"""Holds the secrets that are known, each with a placeholder of its own."""

from __future__ import annotations

import os
import re
import threading
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from acp_notebook.masking import finding
from acp_notebook.masking.found import Found
from acp_notebook.masking.judging import ISSUED_KEY, SHORTEST, is_distinctive
from acp_notebook.masking.placeholders import PLACEHOLDER, Unresolved, placeholder, withheld

REMEMBERED = 200
"""How many secrets that were only seen in passing are masked wherever else they turn up."""
_PASSES = 4

# Where in the code a placeholder stands is not known, so a secret may go in only if it means the
# same in any kind of quotes.
_NEEDS_QUOTING = {
    "python": re.compile(r"""['"\\{}\r\n]"""),
    "bash": re.compile(r"[^\w@%+=:,./-]"),
}


class Secrets:
    """The registry of known secrets, which masks and unmasks text. It is thread-safe."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._kept: set[tuple[str, str]] = set()
        self._certain: set[str] = set()
        """Values that are masked everywhere even if they look like ordinary words."""
        self._variables: set[tuple[str, str]] = set()
        self._current: set[tuple[str, str]] = set()
        """The name and value of each secret in the environment, the kernel or our settings."""
        self._seen: dict[str, str] = {}
        """The name of each value that was seen in passing, oldest first."""
        self._placeholders: dict[str, str] = {}
        """By value. A placeholder never comes to stand for another value."""
        self._values: dict[str, str] = {}
        """By placeholder."""
        self._values_by_name: defaultdict[str, set[str]] = defaultdict(set)
        self._everywhere: dict[str, str] = {}
        """The name of each value that is masked everywhere. Copy-on-write, for lock-free reads."""

    def unlock_in_child(self) -> None:
        """Replaces the lock after a fork, since another thread of the parent may have held it."""
        self._lock = threading.RLock()

    def keep(self, name: str, value: str) -> None:
        """Treats `value` as a secret from now on, whatever its name."""
        if len(value) >= SHORTEST:
            with self._lock:
                self._kept.add((name, value))
                self._certain.add(value)
            self.refresh()

    def forget(self, value: str) -> None:
        """Stops masking a secret that has expired, such as the token of a closed endpoint."""
        with self._lock:
            self._kept = {pair for pair in self._kept if pair[1] != value}
            self._current = {pair for pair in self._current if pair[1] != value}
            self._certain.discard(value)
            self._seen.pop(value, None)
            self._update()

    def keep_named(self, named: Mapping[str, str]) -> None:
        """Registers each value that its name or its format marks as a secret."""
        with self._lock:
            self._kept |= finding.in_values(named)
        self.refresh()

    def refresh(self, namespace: Mapping[str, Any] | None = None) -> None:
        """Reads the environment again, and the kernel's variables if they are given."""
        with self._lock:
            if namespace is not None:
                self._variables = finding.in_values(namespace)
            current = self._kept | self._variables | finding.in_values(os.environ)
            if current != self._current:
                for name, value in sorted(self._current - current):
                    self._remember(name, value)
                self._current = current
                self._update()

    def _remember(self, name: str, value: str) -> None:
        if is_distinctive(value):
            self._seen.setdefault(value, name)
            if len(self._seen) > REMEMBERED:
                del self._seen[next(iter(self._seen))]

    def _update(self) -> None:
        current = {
            value: name
            for name, value in sorted(self._current)
            if value in self._certain or is_distinctive(value)
        }
        self._everywhere = self._seen | current

    def placeholder_for(self, name: str, value: str, *, remember: bool = True) -> str:
        """Returns the placeholder of a secret, which `unmask` can reverse from now on.

        With `remember`, the value is also masked wherever else it turns up.
        """
        with self._lock:
            if value not in self._placeholders:
                made = placeholder(self._everywhere.get(value, name))
                bare = made
                while made in self._values:
                    made = f"{bare[:-1]}#{os.urandom(3).hex()}]"
                self._placeholders[value] = made
                self._values[made] = value
                self._values_by_name[bare].add(value)
                if remember and is_distinctive(value):
                    self._remember(name, value)
                    self._update()
            return self._placeholders[value]

    def occur_in(self, text: str) -> bool:
        """Says whether `text` contains a known secret."""
        for value in self._everywhere:
            if value in text:
                return self.mask(text) != text  # It may be only a part of a placeholder.
        return False

    def mask(self, text: str) -> str:
        """Replaces the known secrets with their placeholders. It is fast and idempotent."""
        known = self._everywhere
        present = [value for value in known if value in text]
        if not present:
            return text

        def hide(match: re.Match[str]) -> str:
            value = match[0]
            return self.placeholder_for(known[value], value) if value in known else value

        longest_first = map(re.escape, sorted(present, key=len, reverse=True))
        return re.sub("|".join([PLACEHOLDER.pattern, *longest_first]), hide, text)

    def mask_source(self, text: str) -> str:
        """Does what `mask` does, and also hides the unknown secrets that the text spells out."""
        text = self.mask(text)
        # Hiding one secret can change how its neighbours read, so the text is searched again.
        for _ in range(_PASSES):
            if not (found := finding.in_text(text)):
                break
            text = self._hide(text, found)
        return text

    def _hide(self, text: str, found: list[Found]) -> str:
        parts = []
        position = 0
        for each in found:
            parts.append(text[position : each.start])
            value = text[each.start : each.end]
            parts.append(self.placeholder_for(each.name, value, remember=each.remember))
            position = each.end
        parts.append(text[position:])
        return self.mask("".join(parts))

    def mask_keeping_lines(self, text: str) -> str:
        """Does what `mask_source` does, for a text that will be cut into lines.

        A secret of several lines is withheld line by line, since a part of it cannot be put back.
        """

        def spread(match: re.Match[str]) -> str:
            breaks = self._values.get(match[0], "").count("\n")
            return "\n".join([withheld(match["name"])] * (breaks + 1)) if breaks else match[0]

        return PLACEHOLDER.sub(spread, self.mask_source(text))

    def learn(self, text: str) -> None:
        """Registers the API keys of a known format in prose, so that `mask` hides them."""
        for match in ISSUED_KEY.finditer(text):
            self.placeholder_for(finding.UNNAMED, match[0])

    def unmask(self, text: str, original: str = "") -> str:
        """Returns `text` with each secret in the place of its placeholder, or raises Unresolved.

        `original` is the text that this one replaces. What only looks like a placeholder there
        stays as it is.
        """
        if "[secret:" not in text:
            return text
        masked_original = self.mask_source(original)

        def resolve(match: re.Match[str]) -> str:
            mark = match[0]
            if mark in original:
                if masked_original.count(mark) > original.count(mark):
                    raise Unresolved(f"{mark} is both a secret and plain text there")
                return mark
            if mark not in self._values:
                raise Unresolved(f"{mark} stands for a secret whose value is not known here")
            return self._values[mark]

        return PLACEHOLDER.sub(resolve, text)

    def unmask_code(self, code: str, language: str) -> str:
        """Does what `unmask` does, for `python` or `bash` that is about to run."""
        for match in PLACEHOLDER.finditer(code):
            self._require_plain(match[0], self.unmask(match[0]), language)
        return self.unmask(code)

    @staticmethod
    def _require_plain(mark: str, value: str, language: str) -> None:
        if _NEEDS_QUOTING[language].search(value):
            raise Unresolved(f"the secret behind {mark} has characters that would need quoting")

    def _value_named(self, bare: str) -> str | None:
        """Returns the one secret that has the name of an untagged placeholder now."""
        with self._lock:
            current = {value for name, value in self._current if placeholder(name) == bare}
            values = current or self._values_by_name.get(bare, set())
            return next(iter(values)) if len(values) == 1 else None

    def by_name(self, masked: str) -> str:
        """Rewrites placeholders for another process, which can go only by their names.

        A secret that its name does not single out gets a tag that no process resolves.
        """

        def rewrite(match: re.Match[str]) -> str:
            value = self._values.get(match[0])
            if value is None:
                return match[0]
            current = sorted(name for name, other in self._current if other == value)
            for name in (match["name"], *current):
                if self._value_named(placeholder(name)) == value:
                    return placeholder(name)
            return placeholder(match["name"], "ambiguous")

        return PLACEHOLDER.sub(rewrite, masked)

    def unmask_by_name(self, text: str, language: str = "") -> str:
        """Reverses `by_name`, with the secrets that have those names here."""

        def resolve(match: re.Match[str]) -> str:
            mark = match[0]
            name = match["name"]
            if match["tag"]:
                raise Unresolved(f"{mark} stands for one of several secrets named {name}")
            value = self._value_named(mark)
            if value is None:
                raise Unresolved(f"{mark} needs exactly one secret named {name} in this kernel")
            if language:
                self._require_plain(mark, value, language)
            return value

        return PLACEHOLDER.sub(resolve, text)

    def unfinished(self, text: str) -> int:
        """Returns how many characters at the end of masked `text` may be the start of a secret."""
        longest = 0
        for value in self._everywhere:
            start = text.find(value[0], max(0, len(text) - len(value) + 1))
            while start != -1 and not value.startswith(text[start:]):
                start = text.find(value[0], start + 1)
            if start != -1:
                longest = max(longest, len(text) - start)
        return longest


secrets = Secrets()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=secrets.unlock_in_child)
