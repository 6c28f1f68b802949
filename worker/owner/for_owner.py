"""The asks that are waiting for the owner."""

from worker.asks.ask import AskState
from worker.callers.keys import Caller
from worker.db.database import Database
from worker.db.rows import ASKS, readable
from worker.db.tables import asks


def most_urgent(db: Database, caller: Caller, limit: int) -> list[AskState]:
    query = ASKS.where(asks.c.owner_until.is_not(None), caller.sees_among_few(asks))
    with db.read() as connection:
        rows = connection.execute(query.order_by(asks.c.owner_until).limit(limit)).all()
    return [ask for _, ask in readable(rows)]
