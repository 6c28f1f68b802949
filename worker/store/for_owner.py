"""The asks that are waiting for the owner."""

from sqlalchemy import select

from worker.rules.state import AskState
from worker.store.callers import Caller
from worker.store.database import Database
from worker.store.rows import readable
from worker.store.tables import asks


def most_urgent(db: Database, caller: Caller, limit: int) -> list[AskState]:
    query = select(asks).where(asks.c.owner_until.is_not(None), caller.sees_among_few(asks))
    with db.read() as connection:
        rows = connection.execute(query.order_by(asks.c.owner_until).limit(limit)).all()
    return [ask for _, ask in readable(rows)]
