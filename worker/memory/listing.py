"""Reading asks back, as the caller that is allowed to see them."""

import json
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, func, select

from askrelay.models import Ask, AskPage, Status, Wait
from worker.asks.ask import AskState
from worker.asks.votes import folded
from worker.callers.keys import Caller, visible_row
from worker.db.database import Database
from worker.db.pages import read_page
from worker.db.rows import ASKS, STATUS, AnyRow, decode, readable
from worker.db.tables import ask_texts, asks, callers
from worker.errors import NoSuchRecord
from worker.limits.limiter import Limits
from worker.limits.waits import with_waits
from worker.memory.search import MADE_UP_KEY, SHORTEST_ID_PART, sought
from worker.owner.for_owner import WAITING

SEARCHED_PER_PAGE = 100_000
"""A search reads every ask's text, so a page of it stops at this many, with a cursor to go on."""

AnySelect = Select[*tuple[Any, ...]]


def origin(db: Database, caller: Caller, ask_id: str) -> tuple[Caller, object, bool]:
    """Whose the ask is, its `callback_headers`, and whether it came from this machine."""
    with db.read() as connection:
        row = visible_row(connection, caller, ask_id)
        who = connection.execute(select(callers).where(callers.c.number == row.caller)).one()
    headers = json.loads(row.callback_headers or "null")
    return Caller(who.number, who.name, who.admin, who.agent), headers, bool(row.local)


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
    topic: str | None = None,
    for_owner: bool = False,
    before: int | None = None,
) -> AskPage:
    """Newest first. `worker.memory.search` says what a search finds."""
    query = _listed(caller, status, topic, for_owner).order_by(asks.c.number.desc())
    if before is not None:
        query = query.where(asks.c.number < before)
    with db.read() as connection:
        floor = None
        if search:
            floor = _search_floor(connection, query)
            query = _matching(query, search, floor)
        rows, last = read_page(connection, query, asks.c.number, limit)
        views = _views(db, connection, rows, limits)
    cursor = last or (floor and floor + 1)
    return AskPage(asks=views, next_cursor=str(cursor) if cursor else None)


def newer_cursor(
    db: Database, caller: Caller, size: int, row: str, cursor: int | None, search: str, **only: Any
) -> int | None:
    """That of the page that ends with the ask `row`, or else just above the page at `cursor`."""
    last = select(asks.c.number).where(asks.c.id == row).correlate(None).scalar_subquery()
    query = _listed(caller, **only).where(asks.c.number >= (last if row else cursor or 0))
    if search:
        query = _matching(query, search, None)
    numbers = query.with_only_columns(asks.c.number).order_by(asks.c.number)
    with db.read() as connection:
        return connection.scalars(numbers.offset(size).limit(1)).first()


def askers(db: Database, caller: Caller, ask_ids: Collection[str]) -> dict[str, str]:
    """For an admin, the name of each ask's caller."""
    if not caller.admin:
        return {}
    names = select(asks.c.id, callers.c.name).join(callers, callers.c.number == asks.c.caller)
    with db.read() as connection:
        return {row.id: row.name for row in connection.execute(names.where(asks.c.id.in_(ask_ids)))}


def under(topic: str | None) -> list[ColumnElement[bool]]:
    """The condition for asks with this topic, or none if it is blank."""
    return [asks.c.topic == name] if (name := folded(topic or "")) else []


def count_matching(
    db: Database, caller: Caller, search: str, topic: str | None = None
) -> dict[Status, int]:
    """How many of the newest `SEARCHED_PER_PAGE` asks a search finds, by status."""
    query = select(STATUS, func.count().label("found")).select_from(asks)
    query = query.where(caller.sees(asks), *under(topic))
    with db.read() as connection:
        floor = _search_floor(connection, query.order_by(asks.c.number.desc()))
        counts = connection.execute(_matching(query, search, floor).group_by(STATUS))
        return {row.status: row.found for row in counts}


def settled_among(db: Database, ask_ids: Collection[str]) -> list[Ask]:
    query = ASKS.where(asks.c.id.in_(ask_ids), asks.c.verdict.is_not(None))
    with db.read() as connection:
        rows = connection.execute(query).all()
    return [db.view(ask) for _, ask in readable(rows)]


def with_reasons(
    db: Database, ask_ids: Collection[str], limits: Limits
) -> list[tuple[AskState, Wait | None]]:
    """These asks, whoever made them, each with what it is waiting for."""
    with db.read() as connection:
        rows = connection.execute(ASKS.where(asks.c.id.in_(ask_ids))).all()
        return with_waits(connection, rows, limits, db.clock())


def _listed(caller: Caller, status: Status | None, topic: str | None, for_owner: bool) -> AnySelect:
    query = ASKS.where(caller.sees(asks), *under(topic))
    if status == "open":
        # No index has two states in one order, and SQLite would walk the history to get it.
        open_ones = select(asks.c.number).where(asks.c.state.in_(["open", "with_owner"]))
        query = query.where(asks.c.number.in_(open_ones.correlate(None)))
    elif status:
        query = query.where(asks.c.state == status)
    return query.where(WAITING) if for_owner else query


def _search_floor(connection: Connection, newest_first: AnySelect) -> int | None:
    """The number of the newest ask that is too far back for this page of a search."""
    numbers = newest_first.with_only_columns(asks.c.number)
    return connection.scalars(numbers.offset(SEARCHED_PER_PAGE).limit(1)).first()


def _matching(query: AnySelect, search: str, floor: int | None) -> AnySelect:
    query = query.join(ask_texts).where(
        asks.c.number > (floor or 0), ask_texts.c.ask > (floor or 0)
    )
    for word in sought(search):
        found = ask_texts.c.text.contains(word, autoescape=True)
        if len(word) >= SHORTEST_ID_PART:
            found |= ask_texts.c.ids.contains(word, autoescape=True)
        if MADE_UP_KEY.fullmatch(word):
            found |= asks.c.idempotency_key == word
        query = query.where(found)
    return query


def _views(
    db: Database, connection: Connection, rows: Sequence[AnyRow], limits: Limits
) -> list[Ask]:
    return [db.view(ask, wait) for ask, wait in with_waits(connection, rows, limits, db.clock())]
