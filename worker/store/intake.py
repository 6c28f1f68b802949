"""The one way in: new asks take their place in line, and a repeated one finds the first."""

import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, func, insert, select
from sqlalchemy.exc import IntegrityError

from askrelay.models import AskFields, Reason
from worker.errors import KeyReused, Refusal, TooMany
from worker.rules import lifecycle
from worker.rules.state import AskState
from worker.store import transitions
from worker.store.callers import Caller
from worker.store.database import Database
from worker.store.rows import decode, encode
from worker.store.tables import asks, callers
from worker.store.transitions import Change

NO_DEADLINE = 1e12

_LOCK_CALLER = (
    select(callers.c.number).where(callers.c.number == bindparam("caller")).with_for_update()
)
_QUEUED = asks.c.caller == bindparam("caller"), asks.c.turn.is_not(None)
_TURNS = select(
    select(func.min(asks.c.turn)).where(*_QUEUED).scalar_subquery(),
    select(func.max(asks.c.turn)).where(*_QUEUED).scalar_subquery(),
    select(func.min(asks.c.turn))
    .where(asks.c.agent == bindparam("agent"), asks.c.turn.is_not(None))
    .where(asks.c.decide_by == NO_DEADLINE)
    .scalar_subquery(),
)
_BY_KEY = select(asks).where(
    asks.c.caller == bindparam("caller"),
    asks.c.idempotency_key.in_(bindparam("keys")),
    asks.c.idempotency_key.is_not(None),
)

Order = Sequence[tuple[str, AskFields]]
"""Asks, each with the id that it is to have, to be stored all or none."""


class AlreadyStored(Exception):
    """Two copies of one message raced, and this transaction lost. Nothing in it was stored."""


@dataclass(frozen=True)
class Accepted:
    ask: AskState
    new: bool


def enqueue(
    db: Database, caller: Caller, agent: int, orders: Sequence[Order], most: int, now: float
) -> list[list[Accepted] | Refusal]:
    """Store one caller's orders in one transaction. Each stands or falls by itself."""
    replies: list[list[Accepted] | Refusal] = []
    fresh: list[AskState] = []
    with db.write() as connection:
        # With the caller locked, nobody else can take one of its keys or turns meanwhile.
        connection.execute(_LOCK_CALLER, {"caller": caller.number})
        by_key = _by_key(connection, caller, orders)
        turn, room = _place_in_line(connection, caller, agent, sum(map(len, orders)), most)
        for order in orders:
            try:
                accepted = _accept(order, by_key, now)
                new = [each.ask for each in accepted if each.new]
                if new and len(fresh) + len(new) > room:
                    raise TooMany(f"a caller may have {most} asks queued (ASKRELAY_MAX_QUEUED)")
            except Refusal as refusal:
                replies.append(refusal)
                continue
            fresh += new
            by_key |= {key: ask for ask in new if (key := ask.fields.idempotency_key)}
            replies.append(accepted)
        _insert(connection, caller, agent, fresh, turn)
    return replies


def exists(db: Database, ask_id: str) -> bool:
    with db.read() as connection:
        return connection.scalar(select(asks.c.number).where(asks.c.id == ask_id)) is not None


def store_failed(
    db: Database, caller: Caller, agent: int, ask: AskState, reason: Reason, now: float
) -> list[Change]:
    """Keep an ask that was refused, for a sender who has no other way to hear of it."""
    with db.write() as connection:
        _insert(connection, caller, agent, [ask], turn=0)
        row = connection.execute(select(asks).where(asks.c.id == ask.id)).one()
        fail = [(row, lambda ask: lifecycle.failed(ask, reason, now))]
        return transitions.apply(db, connection, fail, now)


def _by_key(connection: Connection, caller: Caller, orders: Sequence[Order]) -> dict[str, AskState]:
    keys = [key for _, fields in itertools.chain(*orders) if (key := fields.idempotency_key)]
    rows = connection.execute(_BY_KEY, {"caller": caller.number, "keys": keys}) if keys else ()
    return {row.idempotency_key: decode(row) for row in rows}


def _place_in_line(
    connection: Connection, caller: Caller, agent: int, wanted: int, most: int
) -> tuple[int, int]:
    """The caller's next turn, and how many of the `wanted` asks fit in its backlog.

    A caller's turns count up from whichever turn is being served, so one with a single ask is
    next, however many another has queued.
    """
    terms = {"caller": caller.number, "agent": agent}
    first, last, serving = connection.execute(_TURNS, terms).one()
    turn = max(serving or 0, 0 if last is None else last + 1)
    at_most_queued = 0 if last is None else last - first + 1
    if not most or at_most_queued + wanted <= most:
        return turn, wanted
    return turn, most - connection.execute(select(func.count()).where(*_QUEUED), terms).scalar_one()


def _accept(order: Order, stored: dict[str, AskState], now: float) -> list[Accepted]:
    accepted = []
    in_order: dict[str, AskState] = {}
    for index, (ask_id, fields) in enumerate(order):
        key = fields.idempotency_key
        if key and (first := stored.get(key) or in_order.get(key)):
            _check_same(first, fields, f"asks[{index}]." if len(order) > 1 else "")
            accepted.append(Accepted(first, new=False))
            continue
        ask = lifecycle.accepted(ask_id, fields, now)
        accepted.append(Accepted(ask, new=True))
        if key:
            in_order[key] = ask
    return accepted


def _check_same(first: AskState, again: AskFields, where: str) -> None:
    def canonical(fields: AskFields, name: str) -> str:
        return json.dumps(getattr(fields, name), sort_keys=True)

    names = AskFields.model_fields
    if differ := [n for n in names if canonical(first.fields, n) != canonical(again, n)]:
        raise KeyReused(
            f"{where}idempotency_key: already used for an ask with a different {', '.join(differ)}",
            field=f"{where}idempotency_key",
            differing=differ,
        )


def _insert(
    connection: Connection, caller: Caller, agent: int, fresh: Sequence[AskState], turn: int
) -> None:
    rows = [
        encode(ask)
        | {
            "caller": caller.number,
            "agent": agent,
            "idempotency_key": ask.fields.idempotency_key,
            "decide_by": min(ask.decide_by, NO_DEADLINE),
            "turn": place,
        }
        for place, ask in enumerate(fresh, start=turn)
    ]
    try:
        if rows:
            connection.execute(insert(asks), rows)
    except IntegrityError:
        raise AlreadyStored from None
