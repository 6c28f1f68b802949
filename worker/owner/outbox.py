"""The owner's outbox: one message for each ask that has waited for them, and its link's token."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, Connection, case, func, insert, select, update

from worker.asks.ask import AskState
from worker.asks.changes import Change
from worker.asks.timing import Timing
from worker.callers.keys import Caller
from worker.db import claims
from worker.db.claims import Lease
from worker.db.database import Database
from worker.db.rows import readable
from worker.db.tables import asks
from worker.db.tables import owner_messages as messages
from worker.errors import NoSuchRecord
from worker.owner.tries import NO_TARGET, MessageState, Notified, after_try, for_the_owner

TOKEN_BYTES = 16
PER_TASK = 16
"""Each message that is being sent holds a thread for each target."""

_WITH_ASKS = messages.join(asks)
_STATES = select(
    asks.c.id, messages.c.status, messages.c.tries, messages.c.due_at, messages.c.error
).select_from(_WITH_ASKS)
_VERDICT = func.coalesce(asks.c.revised_result, asks.c.result)
# A quote inside a JSON string is escaped, so nobody's text can match these.
_ANSWERED = _VERDICT.contains('"owner":{') | _VERDICT.contains('"source":"crowd"')


@dataclass(frozen=True, eq=False)
class MessageClaim(Lease):
    """All that one try needs."""

    ask: AskState = field(repr=False)
    token: str = field(repr=False)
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
    if begun := for_the_owner(changes):
        numbers = connection.scalars(select(asks.c.number).where(asks.c.id.in_(begun)))
        # In hex, since chat services read "_" as markup.
        new = [{"ask": n, "token": secrets.token_hex(TOKEN_BYTES), "due_at": now} for n in numbers]
        connection.execute(insert(messages), new)
    if ended := [c.ask.id for c in changes if c.before.owner_until and not c.ask.owner_until]:
        theirs = messages.c.ask.in_(select(asks.c.number).where(asks.c.id.in_(ended)))
        tried = messages.c.tries > 0
        connection.execute(
            update(messages)
            .where(theirs, messages.c.status == "pending")
            .values(
                status=case((tried, "failed"), else_="unsent"),
                failed_at=case((tried, now)),
                due_at=None,
                claimed_at=None,
            )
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


def ready(db: Database, due_by: float) -> list[str]:
    """The ids of as many asks with a message due as one task takes, the longest overdue first."""
    due = select(asks.c.id).select_from(_WITH_ASKS).where(messages.c.due_at <= due_by)
    with db.read() as connection:
        return list(connection.scalars(due.order_by(messages.c.due_at).limit(PER_TASK)))


def claim(db: Database, ask_ids: Collection[str], timing: Timing, now: float) -> list[MessageClaim]:
    due = (
        select(asks, messages.c.claim_count.label("claims"), messages.c.token, messages.c.reached)
        .select_from(_WITH_ASKS)
        .where(asks.c.id.in_(ask_ids), messages.c.due_at <= now)
        .limit(PER_TASK)
        .with_for_update(of=messages, skip_locked=True)
    )
    until = claims.term(timing, now)
    with db.write() as connection:
        rows = connection.execute(due).all()
        connection.execute(
            update(messages)
            .where(messages.c.ask.in_([row.number for row in rows]))
            .values(claim_count=messages.c.claim_count + 1, claimed_at=now, due_at=until())
        )
    return [
        MessageClaim(
            row.number, row.claims + 1, row.id, now, ask, row.token, frozenset(row.reached.split())
        )
        for row, ask in readable(rows)
    ]


def record(
    db: Database, replies: Mapping[MessageClaim, Notified], now: float
) -> list[MessageState]:
    # One row to a transaction, so that this cannot deadlock with asks that settle together.
    recorded = (_record(db, claim, notified, now) for claim, notified in replies.items())
    return [state for state in recorded if state]


def _record(
    db: Database, claim: MessageClaim, notified: Notified, now: float
) -> MessageState | None:
    """Who was reached is always kept, but only the latest claim decides what comes next."""
    # By token, since SQLite can give a deleted ask's number to a new one.
    this = messages.c.token == claim.token
    with db.write() as connection:
        if not (row := connection.execute(select(messages).where(this).with_for_update()).first()):
            return None
        reached = " ".join(notified.reached.union(row.reached.split()))
        if row.claim_count != claim.claim_count:
            connection.execute(update(messages).where(this).values(reached=reached))
            return None
        owner_until = claim.ask.owner_until if row.status == "pending" else None
        status, due_at = after_try(notified, row.tries + 1, owner_until, now)
        error = NO_TARGET if status == "unsent" else notified.error
        failed_at = now if status == "failed" else None
        connection.execute(
            update(messages)
            .where(this)
            .values(status=status, tries=row.tries + 1, due_at=due_at, error=error)
            .values(reached=reached, claimed_at=None, failed_at=failed_at)
        )
    return MessageState(claim.ask_id, status, row.tries + 1, due_at, error)
