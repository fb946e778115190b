"""Judges whether a value is a secret, by the value and by the name that it has.

tests/fixtures/secrets.json measures both kinds of error. On its development and held-out cases,
detect-secrets, CredSweeper and Whispers each miss over half of the secrets, since they seldom know
a password by its position. Added to our rules, each would find at most two more secrets, and hide
more ordinary values than that. CredSweeper also takes seconds to load.
"""

from __future__ import annotations

import re
from enum import Enum, auto
from functools import lru_cache

SHORTEST = 6
"""Shorter values turn up by chance in ordinary text."""
LONGEST = 10_000

ISSUED_KEY = re.compile(
    r"""
    (?<![\w-])(?:
        sk-(?=[\w-]{0,60}?[A-Za-z0-9]{16})[\w-]{20,}    # OpenAI, Anthropic and others
      | [sr]k_(?:live|test)_[A-Za-z0-9]{16,}            # Stripe
      | (?:gh[opsur]|hf|gsk|npm|r8)_[A-Za-z0-9]{30,}    # GitHub, Hugging Face, Groq, npm, Replicate
      | github_pat_\w{30,}
      | (?:glpat|xox[abeprs])-[\w-]{20,}                # GitLab, Slack
      | (?:xai|pplx)-[A-Za-z0-9]{40,}
      | pypi-AgE[\w-]{50,}
      | (?:AKIA|ASIA)[A-Z0-9]{16}(?!\w)                 # AWS
      | AIza[\w-]{35}                                   # Google
      | dapi[a-f0-9]{32}                                # Databricks
      | SG\.[\w-]{22}\.[\w-]{43}                        # SendGrid
      | eyJ[\w-]{10,}+\.eyJ[\w-]{10,}+\.[\w-]{10,}      # a signed JSON web token
    )
    """,
    re.VERBOSE | re.ASCII,
)
"""Keys whose issuers give them a form of their own. These are secrets under any name."""


class Hint(Enum):
    """What a name says about its value."""

    NOTHING = auto()
    MAYBE = auto()
    """As in `STRIPE_KEY` or `token`: a secret if the value looks random."""
    TOKEN = auto()
    """As in `GITHUB_TOKEN` or `stop_token`: a secret unless the value is a word or a symbol."""
    PASS = auto()
    """As in `pass`, which also names results: a secret if the value looks like a password."""
    ABBREVIATION = auto()
    """As in `pwd` or `pw`: a secret unless the value is a directory or a short number."""
    SECRET = auto()
    """As in `password`: a secret whatever the value, unless that only stands in for one."""


_ABOUT_THE_SECRET = re.compile(
    r"_(file|path|dir|names?|ids?|url|uri|endpoint|cols?|column|field|length|len|count|limit|env"
    r"|var|helper|store|type|kind|pattern|regex|prompt|label|hint|header|prefix|policy|method"
    r"|mode|backend|provider|version|arn|expiry|at|date|status)$"
)
_SECRET_NAME = re.compile(
    r"passw(or)?d(_|\d|$)|_(pass|pwd)$|apikey|(^|_)(passphrase|secrets?|credentials?"
    r"|authorization|(api|access|private|signing|encryption|license|master|account)_key)(_|\d|$)"
)
_TOKEN_NAME = re.compile(r"_token(_|$)|^token_|(auth|access|api)token|(^|_)cookie$")
_ABBREVIATION = re.compile(r"(^|_)pwd?\d?$|^(db|my|sql|user)pwd?$")
_KEY_OF_DATA = re.compile(
    r"(^|_)(sort|primary|foreign|partition|cache|row|group|join|merge|index|lookup|object|s3|hash"
    r"|unique|idempotency|record|dedup|public|pub|publishable)_?key(_|$)"
)
_MAYBE_NAME = re.compile(r"(^|_)(key|token|pat|auth|bearer|pw|pwd|pass|sig|signature)(_|\d|$)")

_STANDS_IN = re.compile(
    r"[$%]\W?\w+\W?|\{.*\}|\$\{.*\}|<.*>|\[.*\]|\W+|x+|.*(\.\.\.|\*\*\*|xxxx).*"
    r"|(your|my|insert|enter)[-_ ].*(key|token|password|secret|here)"
    r"|none|null|true|false|yes|no|required|optional|redacted|include|omit|same-origin|anonymous@?",
    re.IGNORECASE,
)
_PATH = re.compile(r"(~|\.{1,2}|[A-Za-z]:)?[/\\][\w./\\ -]+\.\w{2,5}|(/[a-z_.-]+){2,}/?")
_DIRECTORY_OR_NUMBER = re.compile(
    r"([/\\~]|\.\.?[/\\]|[A-Za-z]:[/\\]|\w+://).*|[a-z_.-]+([/\\][\w.-]*)+|-?\d{1,5}|-?\d*\.\d+",
    re.DOTALL,
)
_PASSWORD = re.compile(r"(?=.*[A-Za-z]{2})(?=.*[\d!#$%&*?^])\S{6,}")
_TOKEN_CHARACTERS = re.compile(r"(\w+ )?[\w.~+/=:|%-]{8,}", re.ASCII)
_WORDS = re.compile(r"[^\W\d_]{1,14}")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_LONG_RUN = re.compile(r"[A-Za-z0-9]{12,}")
_CHANGE_OF_KIND = re.compile(r"\d(?=[A-Za-z])|[A-Za-z](?=\d)|[a-z](?=[A-Z]{2}|[A-Z][a-z]?[A-Z])")


@lru_cache(maxsize=4096)
def hint_of(name: str) -> Hint:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", name[:200]).lower()
    if _ABOUT_THE_SECRET.search(words) or _KEY_OF_DATA.search(words):
        return Hint.NOTHING
    if _SECRET_NAME.search(words):
        return Hint.SECRET
    if _TOKEN_NAME.search(words):
        return Hint.TOKEN
    if _ABBREVIATION.search(words):
        return Hint.ABBREVIATION
    if words == "pass":
        return Hint.PASS
    if _MAYBE_NAME.search(words):
        return Hint.MAYBE
    return Hint.NOTHING


def names_a_secret(name: object) -> bool:
    """Says whether the name alone marks what it holds as secret, as `credentials` does."""
    return isinstance(name, str) and hint_of(name) is Hint.SECRET


def _looks_random(value: str) -> bool:
    if not _TOKEN_CHARACTERS.fullmatch(value):
        return False
    if _UUID.fullmatch(value) or (value.startswith("sk-") and len(value) >= 12):
        return True
    return any(len(_CHANGE_OF_KIND.findall(run)) >= 3 for run in _LONG_RUN.findall(value))


def looks_like_a_password(value: str) -> bool:
    """Says whether a value mixes letters with digits or symbols, as people's passwords do."""
    return bool(_PASSWORD.fullmatch(value))


def is_secret(name: object, value: str) -> bool:
    """Says whether `value` is a secret when it has this name. Use "" for no name."""
    value = value.strip()
    if not value or len(value) > LONGEST:
        return False
    if ISSUED_KEY.fullmatch(value):
        return True
    hint = hint_of(name) if isinstance(name, str) else Hint.NOTHING
    if hint is Hint.NOTHING or _STANDS_IN.fullmatch(value) or _PATH.fullmatch(value):
        return False
    if hint is Hint.SECRET:
        return True
    if hint is Hint.ABBREVIATION:
        return not _DIRECTORY_OR_NUMBER.fullmatch(value)
    if hint is Hint.PASS:
        return looks_like_a_password(value) or _looks_random(value)
    if hint is Hint.TOKEN:
        return bool(_TOKEN_CHARACTERS.fullmatch(value)) and not _WORDS.fullmatch(value)
    return _looks_random(value)


def is_distinctive(value: str) -> bool:
    """Says whether a secret can be told from ordinary text without its name beside it.

    A password that is a number or a word or two cannot: "postgres" is also a database.
    """
    if len(value) < SHORTEST or all(map(_WORDS.fullmatch, value.split(" ", 1))):
        return False
    return not value.isdigit() or len(value) >= 16
