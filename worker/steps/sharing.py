"""Finding the asks that share a question. `worker.asks.sharing` says what becomes of them."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial

from sqlalchemy import ColumnElement, Connection, Executable, bindparam, func, or_, select, update

from worker.asks import sharing
from worker.asks.ask import AskState, Rule
from worker.asks.changes import Change
from worker.asks.sharing import poster_id, question_key
from worker.asks.timing import Timing
from worker.db.rows import AnyRow, readable
from worker.db.tables import asks
from worker.errors import LimitReached

POSTER = func.coalesce(asks.c.reused_from, asks.c.id)
"""The same for asks that share a question."""
_other = asks.alias()
BEING_READ = POSTER.in_(
    select(func.coalesce(_other.c.reused_from, _other.c.id)).where(
        _other.c.claimed_at > 0, _other.c.due_at + 0 > bindparam("now")
    )
)
"""The ask, or one that shares its question, has a call out."""

MOST_SHARING = 1000
"""Asks that wait on one question. A read moves them all in one transaction."""
NEWEST_EQUALS = 50

_LOCKED = select(asks).order_by(asks.c.number).with_for_update(key_share=True)


def _recent_equals(which: ColumnElement[bool]) -> Executable:
    age = func.row_number().over(partition_by=asks.c.question_key, order_by=asks.c.number.desc())
    equals = select(asks.c.number, age.label("age")).where(
        asks.c.question_key.in_(bindparam("keys")),
        asks.c.agent + 0 == bindparam("agent"),
        func.coalesce(asks.c.submitted_at, asks.c.created_at) >= bindparam("since"),
        which,
    )
    number, place = equals.subquery().c
    return _LOCKED.where(asks.c.number.in_(select(number).where(place <= NEWEST_EQUALS)))


_POSTERS = _recent_equals(asks.c.reused_from.is_(None))
_WITH_THE_QUESTION = _recent_equals(asks.c.reused_from.is_(None) | asks.c.question_id.is_not(None))
_OF_POSTERS = asks.c.reused_from.in_(bindparam("posters"))
_FOLLOWERS = _LOCKED.where(_OF_POSTERS, asks.c.status + "" == "queued")
_CROWDED = (
    select(asks.c.reused_from)
    .where(_OF_POSTERS, asks.c.due_at + 0 > 0)
    .group_by(asks.c.reused_from)
    .having(func.count() > MOST_SHARING)
)
_WATCHING = select(asks.c.number, asks.c.id, POSTER.label("poster")).where(
    or_(_OF_POSTERS, asks.c.id.in_(bindparam("posters"))), asks.c.next_step + "" == "poll"
)
_NAMED = asks.c.id.in_(bindparam("ids"))
_DUE_A_READ = (
    select(POSTER.label("poster"), asks.c.id)
    .where(_NAMED, asks.c.next_step + "" == "poll", asks.c.due_at + 0 <= bindparam("now"))
    .where(~BEING_READ)
    .order_by(asks.c.number.desc())
)
_UPDATE = update(asks).where(asks.c.id == bindparam("which"))


def sources(
    connection: Connection, caller: int, agent: int, new: Sequence[AskState]
) -> dict[str, AskState]:
    """By id, for each of these new asks that may share a question, the ask to share it with.

    Stored ones are locked, so that none can move on before its new follower is there to be seen.
    """
    keys = {ask.id: question_key(caller, ask.fields) for ask in new}
    found: dict[str, AskState] = {}
    # Followers can be many, and matter only when their poster has ended or is gone.
    for query in (_POSTERS, _WITH_THE_QUESTION):
        wanting = [ask for ask in new if ask.fields.reuse_within_seconds and ask.id not in found]
        if not wanting:
            return found
        since = min(ask.created_at - (ask.fields.reuse_within_seconds or 0) for ask in wanting)
        which = {"keys": list({keys[ask.id] for ask in wanting}), "agent": agent, "since": since}
        equals = defaultdict(list)
        for row, stored in readable(connection.execute(query, which).all()):
            equals[row.question_key].append(stored)
        for ask in wanting:
            if source := sharing.source_for(ask, equals[keys[ask.id]]):
                found[ask.id] = source
    in_batch = defaultdict[str, list[AskState]](list)
    for ask in (ask for ask in new if ask.id not in found):
        if source := sharing.source_for(ask, in_batch[keys[ask.id]]):
            found[ask.id] = source
        else:
            in_batch[keys[ask.id]].append(ask)
    return found


def catch_up(
    connection: Connection, sources: Mapping[str, AskState], timing: Timing, now: float
) -> list[tuple[AnyRow, Rule]]:
    """The moves that bring newly stored followers up to date with their sources.

    Raises `LimitReached` if they are too many.
    """
    if not sources:
        return []
    if connection.scalar(_CROWDED, {"posters": list(set(map(poster_id, sources.values())))}):
        raise LimitReached(f"at most {MOST_SHARING} asks may wait on one shared question")
    rows = connection.execute(_LOCKED.where(_NAMED), {"ids": list(sources)}).all()
    for row in rows:
        if (poster := sources[row.id]).status == "queued" and row.decide_by < poster.decide_by:
            hurry = _UPDATE.where(asks.c.decide_by > row.decide_by).values(decide_by=row.decide_by)
            connection.execute(hurry, {"which": poster.id})
    catch = partial(sharing.caught_up, now=now, timing=timing)
    return [(row, partial(catch, source=sources[row.id])) for row in rows]


def followers(
    connection: Connection, rows: Sequence[AnyRow], changes: Sequence[Change], now: float
) -> list[tuple[AnyRow, Rule]]:
    """The moves that these changes of `rows` call for in the queued asks that follow them."""
    posters = {
        c.ask.id: c.ask for c in changes if not (c.before.reused_from or c.before.question_id)
    }
    if not posters:
        return []
    groups = defaultdict(list)
    for row, ask in readable(connection.execute(_FOLLOWERS, {"posters": list(posters)}).all()):
        groups[row.reused_from].append((row, ask))
    moves: list[tuple[AnyRow, Rule]] = []
    for was in (row for row in rows if row.id in groups):
        poster, group = posters[was.id], groups[was.id]
        if heir := sharing.heir(poster, [ask for _, ask in group]):
            # It takes the poster's place in line, and the nearest deadline of those that it serves.
            place = {"turn": was.turn or 0, "decide_by": min(row.decide_by for row, _ in group)}
            connection.execute(_UPDATE, {"which": heir.id, "agent": was.agent, **place})
            rule = partial(sharing.handed_over, poster=poster, heir_id=heir.id, now=now)
        else:
            rule = partial(sharing.follow, source=poster, now=now)
        moves += [(row, rule) for row, _ in group]
    return moves


def one_for_each_question(
    connection: Connection, ask_ids: Collection[str], now: float
) -> dict[str, str]:
    """By poster, the first of these asks that is due a read, unless one is being made."""
    rows = connection.execute(_DUE_A_READ, {"ids": list(ask_ids), "now": now})
    return {row.poster: row.id for row in rows}


def watching_with(connection: Connection, readers: Sequence[AskState]) -> list[AnyRow]:
    """The other asks that watch the readers' questions: their `number` and their `poster`."""
    ids = {ask.id for ask in readers}
    rows = connection.execute(_WATCHING, {"posters": [poster_id(ask) for ask in readers]})
    return [row for row in rows if row.id not in ids]
