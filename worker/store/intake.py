"""Storing asks: new ones take their place in line, and a repeated one finds the first."""

import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, func, insert, select

from askrelay.models import AskFields, Reason
from askrelay.request import AskRequest
from worker.errors import KeyReused, LimitReached
from worker.rules import lifecycle
from worker.rules.changes import Change
from worker.rules.line import next_turn
from worker.rules.state import AskState
from worker.store import line, transitions
from worker.store.callers import Caller
from worker.store.database import Database
from worker.store.rows import decode, encode
from worker.store.tables import asks, callers

NO_DEADLINE = 1e12

_LOCK_CALLER = (
    select(callers.c.number).where(callers.c.number == bindparam("caller")).with_for_update()
)
_QUEUED = asks.c.caller == bindparam("caller"), asks.c.turn.is_not(None)
_AGENTS = asks.c.agent == bindparam("agent")
_TURNS = select(
    select(func.min(asks.c.turn)).where(*_QUEUED).scalar_subquery(),
    select(func.max(asks.c.turn)).where(*_QUEUED).scalar_subquery(),
    select(func.min(asks.c.turn)).where(_AGENTS, line.UNHELD).scalar_subquery(),
    select(func.max(asks.c.turn)).where(_AGENTS, line.HELD).scalar_subquery(),
)
_BY_ID = select(asks).where(asks.c.id == bindparam("id"))
_BY_KEY = select(asks).where(
    asks.c.caller == bindparam("caller"),
    asks.c.idempotency_key.in_(bindparam("keys")),
    asks.c.idempotency_key.is_not(None),
)


@dataclass(frozen=True)
class NewAsks:
    """Asks to be stored all or none."""

    asks: Sequence[AskFields]
    batch: bool = False
    ask_id: str | None = None
    """The id that its one ask is to have. Such an ask may come twice, and is stored once."""
    local: bool = False
    """The request came straight from this machine, and not through a proxy."""

    def path(self, index: int, field: str) -> str:
        return f"asks[{index}].{field}" if self.batch else field


@dataclass(frozen=True)
class Accepted:
    ask: AskState
    new: bool


def enqueue(
    db: Database, caller: Caller, agent: int, given: NewAsks, most: int, now: float
) -> list[Accepted]:
    """Store the asks, all or none, unless that would leave the caller more than `most` queued."""
    with db.write() as connection:
        # With the caller locked, nobody else can take one of its keys, ids or turns meanwhile.
        connection.execute(_LOCK_CALLER, {"caller": caller.number})
        if given.ask_id and (first := connection.execute(_BY_ID, {"id": given.ask_id}).first()):
            return [Accepted(decode(first), new=False)]
        accepted = _accept(given, _by_key(connection, caller, given.asks), now)
        if new := [each.ask for each in accepted if each.new]:
            turn, room = _place_in_line(connection, caller, agent, len(new), most)
            if len(new) > room:
                raise LimitReached(f"a caller may have {most} asks queued (ASKRELAY_MAX_QUEUED)")
            _insert(connection, caller, agent, new, turn, given.local)
    return accepted


def store_failed(
    db: Database, caller: Caller, agent: int, ask: AskState, reason: Reason, now: float
) -> list[Change]:
    """Keep an ask that was refused, for a sender who has no other way to hear of it."""
    with db.write() as connection:
        connection.execute(_LOCK_CALLER, {"caller": caller.number})
        if connection.execute(_BY_ID, {"id": ask.id}).first():
            return []
        _insert(connection, caller, agent, [ask], turn=0, local=True)
        row = connection.execute(_BY_ID, {"id": ask.id}).one()
        fail = [(row, lambda ask: lifecycle.failed(ask, reason, now))]
        return transitions.apply(db, connection, fail, now)


def _by_key(
    connection: Connection, caller: Caller, given: Sequence[AskFields]
) -> dict[str, AskState]:
    """The caller's stored asks that have one of these asks' idempotency keys."""
    if not (keys := [ask.idempotency_key for ask in given if ask.idempotency_key]):
        return {}
    rows = connection.execute(_BY_KEY, {"caller": caller.number, "keys": keys})
    return {row.idempotency_key: decode(row) for row in rows}


def _place_in_line(
    connection: Connection, caller: Caller, agent: int, wanted: int, most: int
) -> tuple[int, int]:
    """The caller's next turn, and how many of the `wanted` asks fit in its backlog."""
    terms = {"caller": caller.number, "agent": agent}
    first, last, first_unheld, last_held = connection.execute(_TURNS, terms).one()
    turn = next_turn(last, first_unheld, last_held)
    at_most_queued = 0 if last is None else last - first + 1
    if not most or at_most_queued + wanted <= most:
        return turn, wanted
    return turn, most - connection.execute(select(func.count()).where(*_QUEUED), terms).scalar_one()


def _accept(given: NewAsks, by_key: dict[str, AskState], now: float) -> list[Accepted]:
    accepted = []
    for index, fields in enumerate(given.asks):
        key = fields.idempotency_key
        if key and key in by_key:
            _check_same(by_key[key], fields, given.path(index, "idempotency_key"))
            accepted.append(Accepted(by_key[key], new=False))
            continue
        ask = lifecycle.accepted(given.ask_id or f"ask_{secrets.token_hex(12)}", fields, now)
        accepted.append(Accepted(ask, new=True))
        if key:
            by_key[key] = ask
    return accepted


def _check_same(first: AskState, again: AskFields, field: str) -> None:
    def canonical(fields: AskFields, name: str) -> str:
        return json.dumps(getattr(fields, name), sort_keys=True)

    # Left out, this one follows a setting, which may have changed since.
    unsaid = {"reuse_within_seconds"} if again.reuse_within_seconds is None else set()
    names = [name for name in AskFields.model_fields if name not in unsaid]
    if differ := [n for n in names if canonical(first.fields, n) != canonical(again, n)]:
        raise KeyReused(
            f"{field}: already used for an ask with a different {', '.join(differ)}",
            field=field,
            differing=differ,
        )


def _headers(fields: AskFields) -> str | None:
    given = fields.callback_headers if isinstance(fields, AskRequest) else None
    return json.dumps(given) if given else None


def _insert(
    connection: Connection,
    caller: Caller,
    agent: int,
    fresh: Sequence[AskState],
    turn: int,
    local: bool,
) -> None:
    rows = [
        encode(ask)
        | {
            "caller": caller.number,
            "agent": agent,
            "idempotency_key": ask.fields.idempotency_key,
            "decide_by": min(ask.decide_by, NO_DEADLINE),
            "turn": place,
            "callback_headers": _headers(ask.fields),
            "local": local,
        }
        for place, ask in enumerate(fresh, start=turn)
    ]
    connection.execute(insert(asks), rows)
