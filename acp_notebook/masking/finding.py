"""Finds secrets: in text such as code, YAML or a `.env` file, and in Python's objects."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import lru_cache
from typing import Any

from acp_notebook.masking import idioms, private_keys, tables
from acp_notebook.masking.found import MASKED, Found, could_be_code
from acp_notebook.masking.judging import (
    ISSUED_KEY,
    LONGEST,
    Hint,
    hint_of,
    is_secret,
    looks_like_a_password,
)
from acp_notebook.masking.placeholders import PLACEHOLDER, withheld

UNNAMED = "key"
"""The name of a secret that was known by its form alone."""
_LONG_VALUE = 200
_DEPTH = 3
_ITEMS_OF_SETTINGS = 200
"""A larger dict holds data and not settings, and is not searched."""
_ITEMS_IN_ALL = 20_000

# Text with none of these holds no named secret and no issued key, and most text has none.
_CLUE = re.compile(
    r"key|token|pass|pw|secret|auth|cred|cookie|bearer|pat\b|sig|eyj|sk-|k_|gh[opsur]_|hf_"
    r"|npm_|r8_|pat[-_]|xox|xai-|pplx-|pypi-|akia|asia|aiza|dapi|sg\."
)
_NAME = re.compile(
    r"""
    (?<![\w.-])(?P<flag>--?|%env[ ]|%set_env[ ])?(?P<name>[A-Za-z_][\w.-]{0,80}+)
    (?:
        \\?["']?\]?(?::[ ]*(?:str|bytes|Final)\b)?(?P<sign>[ \t]*+(?:=(?!=)|:(?!//))[ \t]*+)
      | (?(flag)[ ]+|(?!))
    )
    """,
    re.VERBOSE,
)
_QUOTED = re.compile(
    r"""[bru]?(?P<quote>["'])(?P<value>(?:\\.|(?!(?P=quote))[^\\\n]){1,4096}+)(?P=quote)"""
)
_BARE = re.compile(r"""(?:(?:Bearer|Basic|Token)[ ])?(?P<value>[^\s"'`,;&()\[\]{}<>]{1,4096}+)""")
_REST_OF_LINE = re.compile(r"""(?P<value>[^\s"'\[{]\S{0,4096}+)(?=[ \t]*(?:[ \t]#|\r?$))""", re.M)
_LINE_START = re.compile(r"[ \t+-]*(export[ ])?")
_IDENTIFIER = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*")
_LETTERS_THEN_DIGITS = re.compile(r"[A-Za-z]{3,}\d[A-Za-z\d]*")
_TYPE_NAME = re.compile(r"str|string|bytes|int|bool|dict|object|any|text|secret\w*", re.IGNORECASE)
_OPERATOR = re.compile(r"""[-+*/%@"']""")
_TARGETS = re.compile(r"^[ \t]*+(?P<names>\w++(?:,[ ]?\w++){1,7}+)[ ]?=[ ]?\(?", re.MULTILINE)
_ITEM = re.compile(rf"(?:{_QUOTED.pattern}|[\w.]++)(?:,[ ]?|(?=\)?[ \t]*+(?:#|\r?$)))", re.M)
_PAIR_NAME = re.compile(r"(auth|creds|credentials|login)\d?$", re.IGNORECASE)


def _could_be_a_variable(name: str, sign: str, value: str) -> bool:
    """Tells `password=other_name` in code from `PASSWORD=postgres` in a settings file."""
    # `pw` and `pwd` are also given numbers and paths, as in `pw = width/2`.
    is_assignment = sign.strip() == "=" and not (sign == "=" and name.isupper())
    is_expression = _OPERATOR.search(value) or not looks_like_a_password(value)
    if is_assignment and is_expression and hint_of(name) is Hint.ABBREVIATION:
        return True
    if not _IDENTIFIER.fullmatch(value) or _LETTERS_THEN_DIGITS.fullmatch(value):
        return False
    if is_secret(UNNAMED, value):
        return False
    if sign == "=" and name.isupper():
        return value.isupper()
    if hint_of(value) is not Hint.NOTHING or _TYPE_NAME.fullmatch(value) or "." in value:
        return True
    return sign.strip() == "=" and sign != "="


def _value_after(text: str, named: re.Match[str]) -> re.Match[str] | None:
    """Returns the literal that a name is given, if it is given one."""
    if quoted := _QUOTED.match(text, named.end()):
        return quoted
    name = named["name"]
    sign = named["sign"] or "="
    before = text[max(0, named.start() - 80) : named.start()].rpartition("\n")[2]
    whole_line = _LINE_START.fullmatch(before) and _REST_OF_LINE.match(text, named.end())
    if whole_line and not whole_line["value"].endswith((",", ")", ":")):
        return None if _could_be_a_variable(name, sign, whole_line["value"]) else whole_line
    bare = _BARE.match(text, named.end())
    if bare is None or text[bare.end() : bare.end() + 1] in ("(", "["):
        return None
    # Inside a line a plain word may be prose or a variable, so it takes more to count.
    if (named["flag"] and named["sign"]) or (sign == "=" and name.isupper()):
        return None if _could_be_a_variable(name, sign, bare["value"]) else bare
    value = bare["value"].rstrip(".")
    if _could_be_a_variable(name, " = ", value):
        return None
    return bare if len(value) >= 6 else None


def _unpacked(text: str) -> dict[int, tuple[str, re.Match[str]]]:
    """Returns the name and literal of each item in `user, password = "a", "b"`, by position."""
    items = {}
    for targets in _TARGETS.finditer(text):
        position = targets.end()
        literals = {}
        for name in targets["names"].split(","):
            # With too few items it is a keyword argument, as in `host, password="a",`.
            if not (item := _ITEM.match(text, position)):
                break
            if item["value"]:
                literals[position] = (name.strip(), item)
            position = item.end()
        else:
            items.update(literals)
    return items


def _named(text: str) -> Iterator[Found]:
    """Yields the secrets that are assigned to a name, and API keys of a known format."""
    unpacked = _unpacked(text)
    literals = list(unpacked.values())
    resume = 0
    for named in _NAME.finditer(text):
        name = named["name"].rpartition(".")[2]
        if hint_of(name) is Hint.NOTHING and not ISSUED_KEY.match(text, named.end()):
            continue
        if named.end() in unpacked or named.start() < resume:
            continue
        if literal := _value_after(text, named):
            literals.append((name, literal))
        # Reading a long value again for each name inside it would take minutes on a large text.
        if (bare := _BARE.match(text, named.end())) and len(bare[0]) > _LONG_VALUE:
            resume = bare.end()
    for name, literal in literals:
        if is_secret(name, literal["value"]) and not could_be_code(literal["value"]):
            yield Found(*literal.span("value"), name)
    for match in ISSUED_KEY.finditer(text):
        yield Found(*match.span(), UNNAMED)


def _lowered(text: str) -> str:
    """Returns the text in lower case with each character in its place, which `lower` may move."""
    return text.encode("ascii", "replace").decode().lower()


def in_text(text: str) -> list[Found]:
    """Returns the secrets that `text` spells out, in order and without overlaps."""
    # What is masked already must not be read as a name and a value.
    text = PLACEHOLDER.sub(lambda match: MASKED * len(match[0]), text)
    lowered = _lowered(text)
    candidates = [*private_keys.in_text(text)]
    if _CLUE.search(lowered):
        candidates += [*_named(text), *tables.in_text(text, lowered)]
    candidates += idioms.in_text(text, lowered)
    found: list[Found] = []
    for each in sorted(candidates, key=lambda each: (each.start, -each.end)):
        overlaps = found and each.start < found[-1].end
        if not overlaps and MASKED not in text[each.start : each.end]:
            found.append(each)
    return found


def withhold_spelled_out(text: str) -> str:
    """Hides the secrets that `text` spells out, without remembering them."""
    for each in reversed(in_text(text)):
        text = text[: each.start] + withheld(each.name) + text[each.end :]
    return text


@lru_cache(maxsize=2048)
def _in_string(name: str, value: str) -> tuple[tuple[str, str], ...]:
    if is_secret(name, value):
        return ((name, value.strip()),)
    if "@" not in value and "=" not in value:
        return ()
    text = f'{name}="{value}"'
    passwords = idioms.in_text(text, _lowered(text), idioms.CONNECTION_STRINGS)
    return tuple((f"{name}.password", text[each.start : each.end]) for each in passwords)


def password_of_pair(name: str, value: object) -> str:
    """Returns the password in a pair such as `auth = ("me", "...")`, or "" for any other value."""
    if (type(value) is tuple or type(value) is list) and len(value) == 2:
        password = value[1]
        if type(password) is str and _PAIR_NAME.search(name) and is_secret("password", password):
            return password
    return ""


def _members(value: object) -> Mapping[Any, Any]:
    """Returns the named parts of a dict or of a small object.

    No code of the object's own is run.
    """
    if type(value) is dict:
        return value
    kind = type(value)
    if callable(value):
        return {}
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return dict(zip(kind._fields, tuple.__iter__(value), strict=False))  # type: ignore[arg-type]
    with contextlib.suppress(AttributeError, TypeError):
        if is_dataclass(kind):
            return {f.name: object.__getattribute__(value, f.name) for f in fields(kind)}
        if kind.__module__ in ("__main__", "types", "argparse") or hasattr(kind, "model_fields"):
            return dict(object.__getattribute__(value, "__dict__"))
    return {}


def in_values(named: Mapping[Any, Any]) -> set[tuple[str, str]]:
    """Returns the names and values of the secrets among variables, and inside the small ones."""
    found: set[tuple[str, str]] = set()
    level = list(named.items())
    for _ in range(_DEPTH + 1):
        deeper: list[tuple[Any, Any]] = []
        for name, value in level:
            if type(name) is not str:
                continue
            if type(value) is bytes and len(value) <= LONGEST:
                value = value.decode(errors="replace")
            if type(value) is str:
                if len(value) <= LONGEST:
                    found.update(_in_string(name, value))
            elif password := password_of_pair(name, value):
                found.add((f"{name}.password", password))
            elif len(deeper) < _ITEMS_IN_ALL:
                members = _members(value)
                if len(members) < _ITEMS_OF_SETTINGS:
                    deeper += list(members.items())
        level = deeper
    return found
