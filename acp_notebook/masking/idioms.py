"""Finds secrets by their position, as in `login(user, "...")` or `mysql -p...`.

Every repeat in these patterns is bounded or possessive, so the time is linear in the text.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from acp_notebook.masking.found import Found, could_be_code
from acp_notebook.masking.judging import is_secret


class Idiom(NamedTuple):
    starts: str
    """The lower-case literal prefixes that trigger the pattern, separated by `|`."""
    rest: str
    """The regex for the text after a prefix. It has the group `value`, and may have `name`."""
    name: str = "password"
    """The name by which the value is judged, unless the text gives one."""
    before: str = ""
    """What the 40 characters before `rest` must end with."""


Starts = list[tuple[str, Idiom]]
"""Each prefix, with the idiom that it triggers."""


def _by_start(*idioms: Idiom) -> Starts:
    return [(start, idiom) for idiom in idioms for start in idiom.starts.split("|")]


_STRING = r"""(?:"(?:[^"\\\n]|\\.){0,200}+"|'(?:[^'\\\n]|\\.){0,200}+')"""
_ARGUMENT = (
    rf"""(?:{_STRING}|[^,()\[\]"']{{1,200}}+|\([^()]{{0,200}}+\)|\[[^\[\]]{{0,200}}+\]){{1,8}}+"""
)
_LITERAL = r"""[bru]?(?P<q>["'])(?P<value>(?:\\.|(?!(?P=q))[^\\\n]){1,500}+)(?P=q)"""
_QUOTED_NAME = r"""["'](?P<name>[\w.-]{1,200}+)["']"""
_SPACE = r"(?:\s|\\n){1,80}+"
# An unquoted value ends where a shell would end it, and is no call.
_BARE = r"""[^\s"'`;&|<>()\[\]{}\\]"""
_BARE_VALUE = rf"(?P<value>{_BARE}{{1,200}}+)(?![(\[{{])"
# Letters and then a digit or a symbol set a password apart from a variable or a repository.
_NO_NAME = r"(?=[^\s@}]{0,60}?[A-Za-z]{2}[\d!#$%^&*])(?=[^\s@}]{6})"


def _argument(position: int) -> str:
    """Returns the pattern for a literal that is the argument at `position`, counted from 1."""
    return rf"(?:{_ARGUMENT},){{{position - 1}}}\s{{0,80}}+{_LITERAL}\s{{0,80}}+[,)\]]"


def _option(flag: str, before_value: str = "", words_before: int = 16) -> str:
    """Returns the pattern for an option of a command, in a shell's line or a list of words."""
    space = r"(?:[ \t]|\\\n){1,80}+"
    return (
        rf"""(?:["'],)?(?:{space}[^\s|;&]{{1,200}}+){{0,{words_before}}}?{space}"""
        rf"""["']?{flag}(?P<q>["'])?{before_value}(?P<value>(?!-)(?(q)[^\s"';|]|{_BARE}){{1,200}}+)"""
        r"(?(q)(?P=q)|(?![(\[{]))"
    )


_APART = r"""(?:["'],)?[ =]?"""
"""What may stand between an option and its value."""
_PLAIN_VALUE = r"""(?P<value>[^\s"'`;|<>()\\]{1,200}+)(?!\()"""
_ORACLE_PASSWORD = r"""(?P<value>[^\s"'`;&|<>(){}/@]{1,100}+)"""
_ORACLE = rf"[A-Za-z][\w$#]{{0,60}}+/{_ORACLE_PASSWORD}"

CONNECTION_STRINGS = _by_start(
    Idiom("://", r"[^/\s:@]{0,200}+:(?P<value>[^/\s@]{1,500}+)@", "url.password"),
    # The same, as pandas shortens it. A port would be all digits.
    Idiom(
        "://",
        r"[^/\s:@]{1,200}+:(?!\d*\.\.\.)(?P<value>[^/\s@]{1,500}?)\.\.\.(?!\S)",
        "url.password",
    ),
    # ODBC, JDBC and libpq. Code would have a comma between these two assignments.
    Idiom(
        "uid=|user=|user id=|username=|dbname=|database=|dsn=|host=|port=",
        rf"[^\s,;&]{{1,100}}+[ ;&]{{1,2}}(?i:pwd|password)={_BARE_VALUE}",
    ),
    # ODBC's capitals. Braces may quote a password, or be a field of an f-string.
    Idiom(
        "pwd=|password=",
        rf"""(?:(?<=[;"']P..=)|(?<=[;"']P.......=))(?P<b>\{{{_NO_NAME})?"""
        r"""(?P<value>(?(b)[^\s"'(\[}]|[^\s"'`;|<>(){}\[\]]){1,200}+)(?(b)\}|(?=[;"']))""",
        "pwd",
    ),
    # Oracle's user/password@database.
    Idiom("oracle:thin:|oracle:oci:|userid=", rf"""["']?{_ORACLE}@"""),
    Idiom("conn|dsn|oracle", rf"""\w{{0,20}}+(?:\(["']|["']? ?[=:] ?["']|=| ){_ORACLE}@"""),
    # The same as a whole string or line, where it must be told from owner/repository@branch.
    Idiom(
        "/",
        rf"(?=[^\s/@]{{1,100}}+@[A-Za-z/])(?:{_NO_NAME}|(?=[^@]++@[\w./-]{{1,200}}+:\d{{4}}/))"
        rf"{_ORACLE_PASSWORD}@(?!v\d|main\b|master\b|latest\b|sha\d)"
        r"""[\w.:/-]{1,200}+(?=["']|\r?$)""",
        before=r"""(?:^|["'])[A-Za-z]\w{1,30}/\Z""",
    ),
)
_IDIOMS = CONNECTION_STRINGS + _by_start(
    # Calls and pairs that take a password by its position.
    Idiom(".pass_(|.password(|keycredential(|.set_password(", rf"{_argument(1)}(?<=\))"),
    Idiom("login(|authenticate(|bind_s(|simple_bind(|username_pw_set(", _argument(2)),
    Idiom("basicauth(|basic_auth(|digestauth(|ntlmauth(|proxyauth(|aws4auth(", _argument(2)),
    Idiom("oauthhandler(|plaincredentials(|yagmail.smtp(|sentinelapi(", _argument(2)),
    Idiom("oracle.connect(|oracledb.connect(", _argument(2)),
    Idiom("mysql.connect(|mysqldb.connect(|mssql.connect(|ftp(|ftp_tls(", _argument(3)),
    Idiom("keyring.set_password(|secretcredential(|gis(", _argument(3)),
    Idiom("connection(", rf"(?={_ARGUMENT},[^\n]{{0,20}}?\b(?i:cn|uid)=){_argument(3)}"),
    Idiom("auth|creds|credentials", rf"""["']? ?[=:] ?[(\[]{_argument(2)}(?:(?<!,)|\s*+[)\]])"""),
    # A name and its value, side by side.
    Idiom(
        ".option(|.set(|.config(|.setdefault(|.setproperty(|.put(|getenv(|putenv(|environ.get(",
        rf"\s{{0,80}}+{_QUOTED_NAME},\s{{0,80}}+(?:default=)?{_LITERAL}",
    ),
    Idiom("<", r"(?P<name>[\w.-]{2,80}+)>(?P<value>[^<\s]{1,500}+)</(?P=name)>"),
    Idiom("name: ", rf"""(?P<name>\w{{1,80}}+)\s{{1,80}}+value: ["']?{_PLAIN_VALUE}"""),
    # Commands.
    Idiom("mysql|mariadb", "[a-z]{0,8}+" + _option("-p(?!['\"],)")),
    Idiom("sshpass", _option(f"-p{_APART}", words_before=0)),
    Idiom("mongo|cqlsh|cypher-shell|beeline", "[a-z]{0,8}+" + _option(f"-p(?!ort){_APART}")),
    Idiom("docker login|podman login|az login|oc login", _option(f"-p{_APART}")),
    Idiom("sqlcmd|bcp|zip|mosquitto_pub|mosquitto_sub", _option(f"-P{_APART}")),
    Idiom("redis-cli", _option(f"-a{_APART}")),
    Idiom("ldapsearch|ldapadd|ldapmodify", _option(f"-w{_APART}")),
    Idiom("curl", _option(f"(?:-[a-zA-Z]{{0,4}}u|--user){_APART}", r"[^\s:]{1,100}+:")),
    Idiom("sqlplus|sqlldr|expdp|impdp", rf"""(?: -\w{{1,10}}){{0,3}} ["']?{_ORACLE}(?![({{])"""),
    Idiom("wandb login", rf"(?: --\w{{1,20}})? {_BARE_VALUE}", "key"),
    # SQL.
    Idiom(
        " user | role | login ",
        rf"(?:[^\s;]{{1,100}}+{_SPACE}){{1,8}}?(?i:password ?=?|by) ?{_LITERAL}",
        before=r"(?i:create|alter) \w+ \Z",
    ),
    Idiom("identified by ", rf"""(?<=BY )(?P<q>["'])?{_BARE_VALUE}(?(q)(?P=q)|(?=;|$))"""),
    # A .netrc file.
    Idiom(
        "machine |\ndefault",
        rf"[\w.-]{{0,200}}+(?:(?:{_SPACE}(?:login|account|port)[ \t]++[^\s\\]{{1,200}}+){{1,3}}"
        rf"""|(?=\s++password \S{{1,200}}+\s++login )){_SPACE}password[ \t]++"?{_PLAIN_VALUE}""",
    ),
    # A .pgpass file, from its port on: host:port:database:user:password.
    Idiom(
        ":",
        r"(?:\*|[56]\d{3}|[12]\d{4}):(?:(?:\*|[A-Za-z_][\w.@-]{1,100}+):){2}"
        r"""(?P<value>(?:\\:|[^\s"'`;|<>():\\]){1,200}+)(?=["']|\\n|[ \t]*+\r?$)""",
    ),
)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """Compiles a pattern on first use, which keeps the import quick."""
    return re.compile(pattern, re.MULTILINE)


def _matches(idiom: Idiom, start: str, text: str, lowered: str) -> Iterator[re.Match[str]]:
    rest, before = _compiled(idiom.rest), _compiled(idiom.before)
    end = 0
    while (position := lowered.find(start, end)) != -1:
        end = position + len(start)
        if (match := rest.match(text, end)) and before.search(text, max(0, end - 40), end):
            yield match


def in_text(text: str, lowered: str, idioms: Starts = _IDIOMS) -> Iterator[Found]:
    for start, idiom in idioms:
        if start in lowered:
            for match in _matches(idiom, start, text, lowered):
                name = match.groupdict().get("name") or idiom.name
                if is_secret(name, match["value"]) and not could_be_code(match["value"]):
                    yield Found(*match.span("value"), name)
