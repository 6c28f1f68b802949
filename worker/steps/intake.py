"""Storing asks: new ones take their place in line, and a repeated one finds the first."""

import itertools
import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, func, insert, select

from askrelay.models import AskFields, Reason
from askrelay.request import AskRequest
from worker.asks import lifecycle
from worker.asks.ask import AskState
from worker.asks.changes import Change
from worker.asks.sharing import following, question_key
from worker.asks.timing import Timing
from worker.asks.votes import folded
from worker.callers.keys import Caller
from worker.db.database import Database
from worker.db.rows import decode, encode
from worker.db.tables import asks, callers
from worker.errors import KeyReused, LimitReached
from worker.limits import line
from worker.limits.order import next_turn
from worker.memory import indexing
from worker.privacy.masking import PersonalData
from worker.steps import sharing, transitions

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
class Terms:
    """The settings that bear on taking an ask."""

    timing: Timing
    max_queued: int = 0
    reuse_seconds: int = 0
    personal_data: PersonalData = "warn"


@dataclass(frozen=True)
class Accepted:
    ask: AskState
    new: bool
    change: Change | None = None
    """What sharing an earlier ask's question did to it at once."""


def enqueue(
    db: Database, caller: Caller, agent: int, given: NewAsks, terms: Terms, now: float
) -> list[Accepted]:
    """Store the asks, all or none, unless that would leave the caller too many queued."""
    # Looking through long prompts for secrets takes time, in which no lock should be held.
    drafts = [_draft(given.ask_id, fields, terms, now) for fields in given.asks]
    with db.write() as connection:
        # With the caller locked, nobody else can take its keys, ids, turns or questions meanwhile.
        connection.execute(_LOCK_CALLER, {"caller": caller.number})
        if given.ask_id and (first := connection.execute(_BY_ID, {"id": given.ask_id}).first()):
            return [Accepted(decode(first), new=False)]
        accepted = _accept(given, drafts, _by_key(connection, caller, given.asks))
        if not (new := [each.ask for each in accepted if each.new]):
            return accepted
        sources = sharing.sources(connection, caller.number, agent, new)
        new = [following(ask, sources[ask.id]) if ask.id in sources else ask for ask in new]
        turn = _first_turn(connection, caller, agent, len(new) - len(sources), terms.max_queued)
        _insert(connection, caller, agent, new, turn, given.local)
        moves = sharing.catch_up(connection, sources, terms.timing, now)
        changes = {each.ask.id: each for each in transitions.apply(db, connection, moves, now)}
    return [
        Accepted(change.ask, each.new, change if each.new else None)
        if (change := changes.get(each.ask.id))
        else each
        for each in accepted
    ]


def store_failed(
    db: Database,
    caller: Caller,
    agent: int,
    ask: AskState,
    reason: Reason,
    now: float,
    *,
    local: bool,
) -> list[Change]:
    """Keep an ask that was refused, for a sender who has no other way to hear of it."""
    with db.write() as connection:
        connection.execute(_LOCK_CALLER, {"caller": caller.number})
        if connection.execute(_BY_ID, {"id": ask.id}).first():
            return []
        _insert(connection, caller, agent, [ask], turn=0, local=local)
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


def _first_turn(connection: Connection, caller: Caller, agent: int, wanted: int, most: int) -> int:
    """The caller's next turn, if `wanted` more asks fit in its backlog."""
    terms = {"caller": caller.number, "agent": agent}
    first, last, first_unheld, last_held = connection.execute(_TURNS, terms).one()
    at_most_queued = 0 if last is None else last - first + 1
    if most and wanted and at_most_queued + wanted > most:
        queued = connection.execute(select(func.count()).where(*_QUEUED), terms).scalar_one()
        if queued + wanted > most:
            raise LimitReached(f"a caller may have {most} asks queued (ASKRELAY_MAX_QUEUED)")
    return next_turn(last, first_unheld, last_held)


def _draft(ask_id: str | None, fields: AskFields, terms: Terms, now: float) -> AskState:
    if fields.reuse_within_seconds is None:
        fields = fields.model_copy(update={"reuse_within_seconds": terms.reuse_seconds})
    ask_id = ask_id or f"ask_{secrets.token_hex(12)}"
    return lifecycle.accepted(ask_id, fields, now, terms.personal_data)


def _accept(given: NewAsks, drafts: list[AskState], by_key: dict[str, AskState]) -> list[Accepted]:
    accepted = []
    for index, ask in enumerate(drafts):
        key = ask.fields.idempotency_key
        first = by_key.setdefault(key, ask) if key else ask
        if first is not ask:
            _check_same(first, given.asks[index], given.path(index, "idempotency_key"))
        accepted.append(Accepted(first, new=first is ask))
    return accepted


def _check_same(first: AskState, again: AskFields, field: str) -> None:
    def canonical(fields: AskFields, name: str) -> str:
        return json.dumps(getattr(fields, name), sort_keys=True)

    # Left out, this one follows a setting, which may have changed since.
    unsaid = {"reuse_within_seconds"} if again.reuse_within_seconds is None else set()
    # A sheet's row keeps its key whatever its topic, and earlier releases sent none.
    if first.fields.topic is None or (again.idempotency_key or "").startswith("file-"):
        unsaid.add("topic")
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
    turns = itertools.count(turn)
    rows = [
        encode(ask)
        | {
            "caller": caller.number,
            "agent": agent,
            "idempotency_key": ask.fields.idempotency_key,
            "decide_by": min(ask.decide_by, NO_DEADLINE),
            "turn": None if ask.reused_from else next(turns),
            "question_key": question_key(caller.number, ask.fields),
            "callback_headers": _headers(ask.fields),
            "local": local,
            "topic": ask.fields.topic and folded(ask.fields.topic),
        }
        for ask in fresh
    ]
    connection.execute(insert(asks), rows)
    indexing.add(connection, fresh)
