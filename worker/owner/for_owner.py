"""The asks that are waiting for the owner."""

from sqlalchemy import func

from worker.asks.ask import AskState
from worker.callers.keys import Caller
from worker.db.database import Database
from worker.db.rows import ASKS, readable
from worker.db.tables import asks

WAITING = asks.c.owner_until.is_not(None)


def most_urgent(db: Database, caller: Caller, limit: int) -> tuple[list[AskState], int]:
    """With how many wait in all."""
    total = func.count().over().label("total")
    query = ASKS.add_columns(total).where(WAITING, caller.sees_among_few(asks))
    with db.read() as connection:
        rows = connection.execute(query.order_by(asks.c.owner_until).limit(limit)).all()
    return [ask for _, ask in readable(rows)], rows[0].total if rows else 0
