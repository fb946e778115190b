"""The tables of DuckDB's default connection, which code can drop without naming a variable."""

from __future__ import annotations

import sys

from acp_notebook.log import log_failure
from acp_notebook.snapshots.statement import Statement

_RUNS_SQL = {"sql", "query", "execute", "executemany", "run_line_magic", "run_cell_magic"}
_CATALOGUE = """
    select table_oid, 'table ' || table_name from duckdb_tables()
    union all select view_oid, 'view ' || view_name from duckdb_views() where not internal
"""


def tables_within_reach(statement: Statement) -> set[tuple[int, str]]:
    """Returns the tables and views, if the statement may run SQL."""
    duckdb = sys.modules.get("duckdb")
    if duckdb is None or _RUNS_SQL.isdisjoint(statement.words):
        return set()
    try:
        # A query on the connection itself would discard a result that is waiting to be fetched.
        with duckdb.cursor() as cursor:
            return set(cursor.execute(_CATALOGUE).fetchall())
    except Exception as error:
        log_failure("Listing DuckDB's tables", error)
        return set()


def lost_tables(before: set[tuple[int, str]], statement: Statement) -> dict[str, str]:
    """Returns, by name, why each table that the statement has destroyed cannot be restored."""
    now = tables_within_reach(statement) if before else set()
    names = {name for _, name in now}
    return {
        f"DuckDB's {name}": f"it was {'replaced' if name in names else 'dropped'}"
        for _, name in sorted(before - now)
    }
