"""What a console session is checked against."""

from sqlalchemy import select

from worker.store.callers import Caller
from worker.store.database import Database
from worker.store.tables import callers


def key_holder(db: Database, number: int) -> tuple[Caller, str] | None:
    """The caller and the hash of its current key, unless that has been revoked."""
    query = select(callers).where(callers.c.number == number, callers.c.key_hash.is_not(None))
    with db.read() as connection:
        row = connection.execute(query).first()
    return (Caller(row.number, row.name, row.admin, row.agent), row.key_hash) if row else None
