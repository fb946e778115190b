"""The tables of DuckDB's default connection, which code can drop without naming a variable."""

from __future__ import annotations

import contextlib
import re
import sys

from acp_notebook.log import log_failure
from acp_notebook.snapshots.statement import Statement

_RUNS_SQL = {"sql", "query", "execute", "executemany", "run_line_magic", "run_cell_magic"}
_CATALOGUE = """
    select 'table ' || table_name, table_oid || sql from duckdb_tables()
    union all select 'view ' || view_name, view_oid || sql from duckdb_views() where not internal
"""
_DROPPED = re.compile(r"""\bdrop\s+(table|view)\s+(?:if\s+exists\s+)?"?(\w+)""", re.IGNORECASE)


def tables_within_reach(statement: Statement) -> dict[str, str] | None:
    """Returns the identity and definition of each table and view, if the statement may run SQL."""
    duckdb = sys.modules.get("duckdb")
    if duckdb is None or _RUNS_SQL.isdisjoint(statement.words):
        return None
    try:
        # A query on the connection itself would discard a result that is waiting to be fetched.
        with duckdb.cursor() as cursor:
            found = dict(cursor.execute(_CATALOGUE).fetchall())
    except Exception as error:
        log_failure("Listing DuckDB's tables", error)
        return None
    # A cursor cannot see temporary tables, so the connection is asked for those about to go.
    for kind, name in (each for word in statement.words for each in _DROPPED.findall(word)):
        if f"{kind} {name}".lower() not in map(str.lower, found):
            with contextlib.suppress(duckdb.Error):
                duckdb.table(name)
                found[f"{kind.lower()} {name}"] = "temporary"
    return found


def changed_tables(before: dict[str, str] | None, statement: Statement) -> dict[str, str]:
    """Returns, by name, what the statement has done to each table, which no rewind undoes."""
    if before is None or (now := tables_within_reach(statement)) is None:
        return {}
    fates = dict.fromkeys(now.keys() - before.keys(), "created, and stays")
    fates |= dict.fromkeys(before.keys() - now.keys(), "dropped or renamed")
    fates |= {
        name: "replaced or altered"
        for name in before
        if now.get(name, before[name]) != before[name]
    }
    return {f"DuckDB's {name}": f"it was {fate}" for name, fate in sorted(fates.items())}
