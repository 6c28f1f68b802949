"""The owner's outbox: one message for each ask that has waited for them, and its link's token."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, Connection, bindparam, case, func, insert, select, update

from worker.asks.ask import AskState
from worker.asks.changes import Change
from worker.callers.keys import Caller
from worker.db.claims import NOW, Claim, free, take, until_recorded
from worker.db.database import Database
from worker.db.rows import ASKS, AnyRow, readable
from worker.db.tables import asks
from worker.db.tables import owner_messages as messages
from worker.errors import NoSuchRecord
from worker.owner.tries import NO_TARGET, MessageState, Notified, after_try

TOKEN_BYTES = 16
PER_TASK = 16
"""Each message that is being sent holds a thread for each target."""
READY_AT_ONCE = 200

_WITH_ASKS = messages.join(asks)
_STATES = select(
    asks.c.id, messages.c.status, messages.c.tries, messages.c.due_at, messages.c.error
).select_from(_WITH_ASKS)
_DUE = select(asks.c.id).select_from(_WITH_ASKS).where(free(messages))
_READY = _DUE.where(messages.c.due_at <= bindparam("due_by")).order_by(messages.c.due_at)
_TO_TAKE = (
    _DUE.with_only_columns(messages.c.ask)
    .where(asks.c.id.in_(bindparam("ids")), messages.c.due_at <= NOW)
    .limit(PER_TASK)
    .with_for_update(of=messages, skip_locked=True)
)
_TAKE = take(messages).where(messages.c.ask.in_(bindparam("numbers"))).returning(messages)
_LOCKED = select(messages).order_by(messages.c.ask).with_for_update()
_ANSWERED = asks.c.decided_by != ""


@dataclass(frozen=True, eq=False)
class MessageClaim(Claim):
    """All that one try needs. Its `key` is the token of the owner's link."""

    column = messages.c.token

    ask: AskState = field(repr=False)
    reached: frozenset[str]


@dataclass(frozen=True)
class MessageTrouble:
    """Messages that some target has not taken."""

    retrying: int
    failed: int
    unanswered: int
    """Those of the failed whose ask neither the owner nor the crowd has answered."""
    last_unanswered_at: float | None
    why: str | None
    unsent: int
    """Asks that wait for an owner whom there was no target to tell."""


def follow(connection: Connection, changes: Sequence[Change], now: float) -> None:
    """Add a message for each wait that begins, and give up those whose wait has ended."""
    if begun := [each.ask.number for each in changes if each.turns_to_the_owner]:
        # In hex, since chat services read "_" as markup.
        new = [{"ask": n, "token": secrets.token_hex(TOKEN_BYTES), "due_at": now} for n in begun]
        connection.execute(insert(messages), new)
    if ended := [c.ask.number for c in changes if c.before.owner_until and not c.ask.owner_until]:
        theirs = _LOCKED.with_only_columns(messages.c.ask).where(messages.c.ask.in_(ended))
        tried = messages.c.tries > 0
        connection.execute(
            update(messages)
            .where(messages.c.ask.in_(theirs), messages.c.status == "pending")
            .values(status=case((tried, "failed"), else_="unsent"))
            .values(failed_at=case((tried, now)), due_at=None)
        )


def ask_for(db: Database, token: str) -> tuple[Caller, str]:
    """The id of the ask that a link answers, settled or not, and a caller that can see it."""
    query = select(asks.c.caller, asks.c.id).select_from(_WITH_ASKS)
    with db.read() as connection:
        # Postgres would raise at a NUL.
        row = token.isalnum() and connection.execute(query.where(messages.c.token == token)).first()
    if not row:
        raise NoSuchRecord("this link is not known")
    return Caller(row.caller, "owner"), row.id


def states(db: Database, ask_ids: Collection[str]) -> dict[str, MessageState]:
    """For each of these asks that has waited for the owner, how its message has fared."""
    with db.read() as connection:
        rows = connection.execute(_STATES.where(asks.c.id.in_(ask_ids)))
        return {row.id: MessageState(*row) for row in rows}


def trouble(connection: Connection, caller: Caller) -> MessageTrouble:
    sender = select(asks.c.caller).where(asks.c.number == messages.c.ask).scalar_subquery()
    own = [] if caller.admin else [sender == caller.number]

    def count_and_latest(
        at: ColumnElement[float], *only: ColumnElement[bool]
    ) -> tuple[int, float | None, str | None]:
        which = [at > 0, messages.c.tries > 0, *own, *only]
        count = connection.execute(select(func.count()).where(*which)).scalar_one()
        latest = select(at, messages.c.error).where(*which).order_by(at.desc()).limit(1)
        row = connection.execute(latest).first() if count else None
        return (count, row[0], row[1]) if row else (0, None, None)

    retrying, _, why_retrying = count_and_latest(messages.c.due_at)
    failed, _, _ = count_and_latest(messages.c.failed_at)
    answered = select(_ANSWERED).where(asks.c.number == messages.c.ask).scalar_subquery()
    unanswered, failed_at, why_failed = count_and_latest(messages.c.failed_at, ~answered)
    untold = asks.c.owner_until > 0, messages.c.status == "unsent", caller.sees_among_few(asks)
    unsent = connection.execute(select(func.count()).select_from(_WITH_ASKS).where(*untold))
    why = why_retrying or why_failed
    return MessageTrouble(retrying, failed, unanswered, failed_at, why, unsent.scalar_one())


def ready(db: Database, late_by: float = 0) -> list[str]:
    """The ids of the asks whose messages a task could claim now, the longest overdue first."""
    now = db.clock()
    with db.read() as connection:
        terms = {"now": now, "due_by": now - late_by}
        return list(connection.scalars(_READY.limit(READY_AT_ONCE), terms))


def claim(db: Database, ask_ids: Collection[str], lease: float) -> list[MessageClaim]:
    with db.write() as connection:
        now = db.clock()
        numbers = connection.scalars(_TO_TAKE, {"ids": list(ask_ids), "now": now}).all()
        rows = connection.execute(_TAKE, {"numbers": numbers, "until": now + lease}).all()
        theirs = connection.execute(ASKS.where(asks.c.number.in_(numbers))).all()
    by_number = {ask.number: ask for _, ask in readable(theirs)}
    return [
        MessageClaim(row.token, row.claim_count, ask.id, ask, frozenset(row.reached.split()))
        for row in rows
        if (ask := by_number.get(row.ask))
    ]


@until_recorded
def record(db: Database, replies: Mapping[MessageClaim, Notified]) -> list[MessageState]:
    """Who was reached is always kept, but only a claim that still holds decides what comes next."""
    by_token, states = {claim.key: claim for claim in replies}, []
    with db.write() as connection:
        for row in connection.execute(_LOCKED.where(messages.c.token.in_(by_token))).all():
            claim, now = by_token[row.token], db.clock()
            reached = " ".join(replies[claim].reached.union(row.reached.split()))
            change = update(messages).where(messages.c.ask == row.ask).values(reached=reached)
            if claim.holds(row):
                states.append(state := _after_try(row, claim, replies[claim], now))
                failed_at = now if state.status == "failed" else None
                change = change.values(status=state.status, tries=state.tries, error=state.error)
                change = change.values(due_at=state.due_at, leased_until=None, failed_at=failed_at)
            connection.execute(change)
    return states


def _after_try(row: AnyRow, claim: MessageClaim, notified: Notified, now: float) -> MessageState:
    owner_until = claim.ask.owner_until if row.status == "pending" else None
    status, due_at = after_try(notified, row.tries + 1, owner_until, now)
    error = NO_TARGET if status == "unsent" else notified.error
    return MessageState(claim.ask_id, status, row.tries + 1, due_at, error)
