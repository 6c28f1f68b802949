"""Reading a page of rows that is bounded in bytes as well as in number."""

from typing import Any

from sqlalchemy import Column, Connection, Select

from worker.db.rows import AnyRow

PAGE_BYTES = 2 * 1024 * 1024
ROWS_AT_ONCE = 50
"""The Postgres driver holds all of a result in memory, so a page is fetched in parts."""


def read_page(
    connection: Connection, query: Select[Any], key: Column[int], limit: int
) -> tuple[list[AnyRow], int | None]:
    """The first rows of an ordered query, and the last one's `key` if there are more after it.

    The page ends at `limit` rows, or with the row that takes it past `PAGE_BYTES`. The query must
    select `key`, which must be unique.
    """
    keys = connection.scalars(query.with_only_columns(key).limit(limit + 1)).all()
    wanted, size = keys[:limit], 0
    rows: list[AnyRow] = []
    for start in range(0, len(wanted), ROWS_AT_ONCE):
        part = query.where(key.in_(wanted[start : start + ROWS_AT_ONCE]))
        for row in connection.execute(part).all():
            rows.append(row)
            size += sum(len(value.encode()) for value in row if isinstance(value, str))
            if size > PAGE_BYTES and (last := row._mapping[key]) != keys[-1]:
                return rows, last
    return rows, wanted[-1] if keys[limit:] else None
