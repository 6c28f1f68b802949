"""Reading asks back, as the caller that is allowed to see them."""

import json
import time
from collections.abc import Collection, Sequence

from sqlalchemy import ColumnElement, Connection, select

from askrelay.models import Ask, AskPage, Status, Wait
from worker.errors import NoSuchRecord
from worker.rules.limits import Limits
from worker.rules.state import AskState
from worker.store.callers import Caller
from worker.store.database import Database
from worker.store.rows import AnyRow, decode, readable
from worker.store.tables import asks
from worker.store.waits import with_waits

SEARCHED_PER_PAGE = 100_000
"""A search has no index, so a page of it gives up after this many asks, with a cursor to go on."""


def get(db: Database, caller: Caller, ask_id: str, limits: Limits) -> Ask:
    with db.read() as connection:
        found = _views(db, connection, [visible_row(connection, caller, ask_id)], limits)
    if not found:
        raise NoSuchRecord("this ask's row is damaged and cannot be read")
    return found[0]


def state(db: Database, caller: Caller, ask_id: str) -> AskState:
    with db.read() as connection:
        return decode(visible_row(connection, caller, ask_id))


def page(
    db: Database,
    caller: Caller,
    limits: Limits,
    *,
    limit: int,
    status: Status | None = None,
    search: str | None = None,
    before: int | None = None,
) -> AskPage:
    """Newest first. `search` looks in the id and in all that the caller gave."""
    query = select(asks).where(caller.sees(asks)).order_by(asks.c.number.desc())
    if status:
        query = query.where(asks.c.status == status)
    if before is not None:
        query = query.where(asks.c.number < before)
    with db.read() as connection:
        floor = None
        if search:
            floor = connection.scalar(
                query.with_only_columns(asks.c.number).offset(SEARCHED_PER_PAGE).limit(1)
            )
            query = query.where(asks.c.number > (floor or 0), _mentions(search))
        rows = connection.execute(query.limit(limit + 1)).all()
        views = _views(db, connection, rows[:limit], limits)
    cursor = rows[limit - 1].number if rows[limit:] else floor and floor + 1
    return AskPage(asks=views, next_cursor=str(cursor) if cursor else None)


def settled_among(db: Database, ask_ids: Collection[str]) -> list[Ask]:
    query = select(asks).where(asks.c.id.in_(ask_ids), asks.c.result.is_not(None))
    with db.read() as connection:
        rows = connection.execute(query).all()
    return [db.view(ask) for _, ask in readable(rows)]


def with_reasons(
    db: Database, ask_ids: Collection[str], limits: Limits, now: float
) -> list[tuple[AskState, Wait | None]]:
    """These asks, whoever made them, each with what it is waiting for."""
    with db.read() as connection:
        rows = connection.execute(select(asks).where(asks.c.id.in_(ask_ids))).all()
        return with_waits(connection, rows, limits, now)


def visible_row(connection: Connection, caller: Caller, ask_id: str) -> AnyRow:
    row = connection.execute(select(asks).where(asks.c.id == ask_id)).first()
    if row is None or not (caller.admin or row.caller == caller.number):
        raise NoSuchRecord("there is no such ask")
    return row


def _mentions(text: str) -> ColumnElement[bool]:
    as_stored = json.dumps(text, ensure_ascii=False)[1:-1]
    in_fields = asks.c.fields.icontains(as_stored, autoescape=True)
    return in_fields | asks.c.id.contains(text, autoescape=True)


def _views(
    db: Database, connection: Connection, rows: Sequence[AnyRow], limits: Limits
) -> list[Ask]:
    return [db.view(ask, wait) for ask, wait in with_waits(connection, rows, limits, time.time())]
