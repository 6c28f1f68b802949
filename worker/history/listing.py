"""Reading asks back, as the caller that is allowed to see them."""

import json
from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, select

from askrelay.models import Ask, AskPage, Status, Wait
from worker.asks.ask import AskState
from worker.asks.votes import folded
from worker.callers.keys import Caller, visible_row
from worker.db.database import Database
from worker.db.pages import read_page
from worker.db.rows import ASKS, decode, readable
from worker.db.tables import ask_texts, asks, callers
from worker.errors import NoSuchRecord
from worker.history.search import MADE_UP_KEY, SHORTEST_ID_PART, sought
from worker.limits.limiter import Limits
from worker.limits.waits import with_waits


@dataclass(frozen=True)
class Filter:
    """Which asks a list has. `worker.history.search` says what a search finds."""

    status: Status | None = None
    search: str = ""
    topic: str = ""
    cursor: int | None = None
    for_owner: bool = False


def origin(db: Database, caller: Caller, ask_id: str) -> tuple[Caller, object, bool]:
    """Whose the ask is, its `callback_headers`, and whether it came from this machine."""
    with db.read() as connection:
        row = visible_row(connection, caller, ask_id)
        who = connection.execute(select(callers).where(callers.c.number == row.caller)).one()
    headers = json.loads(row.callback_headers or "null")
    return Caller(who.number, who.name, who.admin, who.agent), headers, bool(row.local)


def get(db: Database, caller: Caller, ask_id: str, limits: Limits) -> Ask:
    with db.read() as connection:
        row = visible_row(connection, caller, ask_id)
        found = with_waits(connection, [row], limits, db.clock())
    if not found:
        raise NoSuchRecord("this ask's row is damaged and cannot be read")
    return db.view(*found[0])


def state(db: Database, caller: Caller, ask_id: str) -> AskState:
    with db.read() as connection:
        return decode(visible_row(connection, caller, ask_id))


def page(db: Database, caller: Caller, limits: Limits, limit: int, which: Filter) -> AskPage:
    """Newest first."""
    query = ASKS.where(caller.sees(asks), *under(which.topic)).order_by(asks.c.number.desc())
    if which.status == "open":
        # No index has two states in one order, and SQLite would walk the history to get it.
        open_ones = select(asks.c.number).where(asks.c.state.in_(["open", "with_owner"]))
        query = query.where(asks.c.number.in_(open_ones.correlate(None)))
    elif which.status:
        query = query.where(asks.c.state == which.status)
    if which.search:
        query = query.join(ask_texts).where(*map(_has_word, sought(which.search)))
    if which.for_owner:
        query = query.where(asks.c.owner_until.is_not(None))
    if which.cursor is not None:
        query = query.where(asks.c.number < which.cursor)
    with db.read() as connection:
        rows, last = read_page(connection, query, asks.c.number, limit)
        found = with_waits(connection, rows, limits, db.clock())
    return AskPage(asks=[db.view(*each) for each in found], next_cursor=str(last) if last else None)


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


def for_owner(db: Database, caller: Caller, limit: int) -> tuple[list[AskState], int]:
    """The most urgent of the asks that wait for the owner, and how many wait in all."""
    total = func.count().over().label("total")
    query = ASKS.add_columns(total).where(
        asks.c.owner_until.is_not(None), caller.sees_among_few(asks)
    )
    with db.read() as connection:
        rows = connection.execute(query.order_by(asks.c.owner_until).limit(limit)).all()
    return [ask for _, ask in readable(rows)], rows[0].total if rows else 0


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


def _has_word(word: str) -> ColumnElement[bool]:
    found = ask_texts.c.text.contains(word, autoescape=True)
    if len(word) >= SHORTEST_ID_PART:
        found |= ask_texts.c.ids.contains(word, autoescape=True)
    if MADE_UP_KEY.fullmatch(word):
        found |= asks.c.idempotency_key == word
    return found
