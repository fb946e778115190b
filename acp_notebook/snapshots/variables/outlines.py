"""Says in a line what a value is, and how it has changed. No code of the user's is run for it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from acp_notebook.shapes import one_line

MOST_PARTS = 2000
"""A value with more columns, keys or attributes is described without them."""
_NAMED_IN_A_LINE = 3


@dataclass(frozen=True)
class Outline:
    """A few facts about a value. It holds on to nothing of the value itself."""

    kind: str
    amount: str = ""
    """Its size, such as `1,200`, or the value itself if that is a number."""
    unit: str = ""
    part_name: str = ""
    """What its parts are called, such as `column`."""
    parts: Mapping[str, object] = field(default_factory=dict)
    """By each part's name, something that differs whenever the part does."""
    types: Mapping[str, str] = field(default_factory=dict)
    """The type of each column."""

    @property
    def size(self) -> str:
        unit = self.unit.removesuffix("s") if self.amount == "1" else self.unit
        return f"{self.amount} {unit}".strip()

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.kind, self.size]))


def label(key: object) -> str:
    """Returns the name of a column or a key."""
    if type(key) is tuple:
        return f"({', '.join(map(label, key))})"
    is_plain = type(key) in (str, int, float, bool) or type(key).__module__ == "numpy"
    return one_line(str(key), 60) if is_plain else f"<{type(key).__name__}>"


def _listed(part_name: str, names: Iterable[str], what: str, most: int) -> list[str]:
    names = list(names)
    if not names:
        return []
    if len(names) > most:
        return [f"{len(names):,} {part_name}s {what}"]
    noun = part_name if len(names) == 1 else f"{part_name}s"
    return [f"{noun} {', '.join(names)} {what}"]


def _differences(old: Outline, new: Outline, most: int) -> list[str]:
    found = []
    if old.amount != new.amount:
        found.append(f"{old.amount} → {new.size}")
    if not (old.part_name and new.part_name):
        return found
    noun = new.part_name
    kept = [name for name in new.parts if name in old.parts]
    retyped = [name for name in kept if old.types.get(name) != new.types.get(name)]
    found += _listed(noun, (name for name in new.parts if name not in old.parts), "added", most)
    found += _listed(noun, (name for name in old.parts if name not in new.parts), "removed", most)
    if len(retyped) > most:
        found += _listed(noun, retyped, "changed type", most)
    else:
        found += [f"{noun} {name}: {old.types[name]} → {new.types[name]}" for name in retyped]
    if old.amount == new.amount or not new.types:  # With other rows, every column differs.
        changed = (n for n in kept if n not in retyped and old.parts[n] != new.parts[n])
        found += _listed(noun, changed, "changed", most)
    return found


def summary(old: Outline | None, new: Outline | None, *, is_same_object: bool) -> str:
    """Returns a change in a few words. None stands for a variable that does not exist."""
    if new is None:
        return f"deleted ({old})"
    if old is None:
        return f"new {new}"
    if old.kind != new.kind:
        return f"{old} → {new}"
    otherwise = "changed in place" if is_same_object else "replaced"
    return ", ".join(_differences(old, new, _NAMED_IN_A_LINE)) or otherwise


def detail(old: Outline | None, new: Outline | None) -> str:
    """Returns the lines that a change opens to."""
    lines = [f"before: {old or 'not defined'}", f"after: {new or 'not defined'}"]
    if old and new and old.kind == new.kind:
        lines += _differences(old, new, MOST_PARTS)
    elif (known := new or old) and known.parts:
        lines.append(f"{known.part_name}s: {', '.join(known.parts)}")
    return "\n".join(lines)
