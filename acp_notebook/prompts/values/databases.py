"""The tables and columns behind a connection. No credential is read, and no transaction ends."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from acp_notebook.prompts.values.kinds import is_from

TABLES = 100
_SQLITE = """
    select t.name, c.name, c.type from
    (select name, type from sqlite_master union all select name, type from sqlite_temp_master) t,
    pragma_table_info(t.name) c
    where t.type in ('table', 'view') and t.name not like 'sqlite_%' order by t.name, c.cid
"""
_DUCKDB = """
    select table_schema || '.' || table_name, column_name, data_type
    from information_schema.columns order by 1, ordinal_position
"""


def _tables(columns: Iterable[tuple[str, str, object]]) -> Iterator[str]:
    """Yields a line for each table, from rows of table name, column name and column type."""
    for table, rows in groupby(columns, lambda row: row[0]):
        yield f"  {table}({', '.join(f'{name} {kind}'.strip() for _, name, kind in rows)})"


def sqlite_lines(connection: Any) -> Iterator[str]:
    cursor = connection.cursor()
    cursor.row_factory = None
    yield "tables:"
    yield from _tables(cursor.execute(_SQLITE).fetchall())


def duckdb_lines(connection: Any) -> Iterator[str]:
    # A cursor of its own, since a query would replace a result that has not been fetched.
    with connection.cursor() as cursor:
        yield "tables, without temporary ones:"
        yield from _tables(cursor.execute(_DUCKDB).fetchall())


def _inspected(bind: Any) -> Iterator[str]:
    inspector = sys.modules["sqlalchemy"].inspect(bind)
    names = [*inspector.get_table_names(), *inspector.get_view_names()]
    yield f"{bind.dialect.name} tables:"
    for name in names[:TABLES]:
        yield from _tables((name, c["name"], c["type"]) for c in inspector.get_columns(name))
    if names[TABLES:]:
        yield f"  and {', '.join(names[TABLES:])}"


def connection_lines(connection: Any) -> list[str]:
    was_in_a_transaction = connection.in_transaction()
    try:
        return list(_inspected(connection))
    finally:
        if not was_in_a_transaction:
            connection.rollback()


def engine_lines(engine: Any) -> list[str]:
    # These pools share one connection with the user, and the inspector would roll it back.
    pool = engine.pool
    if engine.dialect.name == "sqlite" and is_from(pool, "sqlalchemy", "StaticPool"):
        return list(sqlite_lines(pool.connection.dbapi_connection))
    if engine.dialect.name == "sqlite" and is_from(pool, "sqlalchemy", "SingletonThreadPool"):
        shared = engine.raw_connection()
        try:
            return list(sqlite_lines(shared.driver_connection))
        finally:
            shared.close()
    return list(_inspected(engine))
