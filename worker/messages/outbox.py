"""The outbox: a message for each ask that waits for the owner, and each batch for the team."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, case, func, insert, select, update

from worker.asks.ask import AskState
from worker.asks.changes import Change
from worker.asks.votes import clean
from worker.callers.keys import Caller
from worker.db.claims import NOW, Claim, free, take, until_recorded
from worker.db.database import Database
from worker.db.rows import ASKS, AnyRow, readable
from worker.db.tables import asks, messages
from worker.errors import NoSuchRecord
from worker.messages.tries import MessageState, Notified, Recipient, after_try

TOKEN_BYTES = 16
PER_TASK = 16
"""Each message that is being sent holds a thread for each target."""
READY_AT_ONCE = 200
MOST_FOR_THE_OWNER = 20
BURST_SECONDS = 600
"""Of the asks that a caller made in one such stretch, the owner is told of only so many at a time.

They hear of more as those end. Older asks do not count, or they could hide an urgent new one.
"""

_WITH_ASKS = messages.join(asks)
_TO_OWNER = messages.c.recipient == "owner"
_STATES = select(asks.c.id, *messages.c["recipient", "status", "tries", "due_at", "error"])
_STATES = _STATES.add_columns(messages.c.reached != "").select_from(_WITH_ASKS)
_DUE = select(asks.c.id).select_from(_WITH_ASKS).where(free(messages))
_READY = _DUE.where(messages.c.due_at <= bindparam("due_by")).order_by(messages.c.due_at)
_TO_TAKE = (
    _DUE.with_only_columns(messages.c.token)
    .where(asks.c.id.in_(bindparam("ids")), messages.c.due_at <= NOW)
    .limit(PER_TASK)
    .with_for_update(of=messages, skip_locked=True)
)
_TAKE = take(messages).where(messages.c.token.in_(bindparam("tokens"))).returning(messages)
_LOCKED = select(messages).order_by(messages.c.ask, messages.c.recipient).with_for_update()
_NEXT_FOR_THE_OWNER = (
    select(messages.c.token)
    .select_from(_WITH_ASKS)
    .where(_TO_OWNER, asks.c.owner_until > NOW, asks.c.caller + 0 == bindparam("whose"))
    .where(asks.c.created_at >= bindparam("start"), asks.c.created_at < bindparam("end"))
    .order_by(messages.c.status == "held", asks.c.number)
    .limit(MOST_FOR_THE_OWNER)
    .correlate(None)
)
_TO_RELEASE = (
    select(messages.c.token)
    .where(messages.c.token.in_(_NEXT_FOR_THE_OWNER), messages.c.status == "held")
    .with_for_update(skip_locked=True)
    .correlate(None)
)
_RELEASE = update(messages).where(messages.c.token.in_(_TO_RELEASE))
_RELEASE = _RELEASE.values(status="pending", due_at=NOW)


@dataclass(frozen=True, eq=False)
class MessageClaim(Claim):
    """All that one try needs. For the owner, its `key` is the token of their link."""

    column = messages.c.token

    ask: AskState = field(repr=False)
    recipient: Recipient
    others: int
    reached: frozenset[str]


@dataclass(frozen=True)
class MessageTrouble:
    """Messages that some target has not taken."""

    retrying: int
    failed: int
    unanswered: int
    """Those of the failed that reached no target, and whose ask nobody has decided."""
    last_unanswered_at: float | None
    why: str | None
    unsent: int
    """Asks that wait for an owner whom there was no target to tell."""


def follow(connection: Connection, changes: Sequence[Change], now: float) -> None:
    """Add a message for each wait that begins, and give up those whose wait has ended."""
    begun = [each.ask for each in changes if each.turns_to_the_owner]
    ended = [each.ask for each in changes if each.before.owner_until and not each.ask.owner_until]
    if begun:
        held = [_new(ask, "owner") | {"status": "held"} for ask in begun]
        connection.execute(insert(messages), held)
    _give_up(connection, ended, _TO_OWNER, now)
    for caller, n in {(it.question.caller, it.created_at // BURST_SECONDS) for it in begun + ended}:
        burst = {"whose": caller, "start": n * BURST_SECONDS, "end": (n + 1) * BURST_SECONDS}
        connection.execute(_RELEASE, burst | {"now": now})

    if opened := [each.ask for each in changes if each.opens_to_the_team]:
        last = max(opened, key=lambda ask: ask.deadline)
        batch = {"others": len(opened) - 1, "due_at": now}
        connection.execute(insert(messages), _new(last, "team") | batch)
    teams = (each.ask for each in changes if each.event and not each.ask.question.polled)
    closed = [ask for ask in teams if not ask.question.awaited]
    _give_up(connection, closed, ~_TO_OWNER & (messages.c.others == 0), now)


def ask_for(db: Database, token: str) -> tuple[Caller, str]:
    """The id of the ask that a link answers, settled or not, and a caller that can see it."""
    query = select(asks.c.caller, asks.c.id).select_from(_WITH_ASKS)
    query = query.where(messages.c.token == clean(token), _TO_OWNER)
    with db.read() as connection:
        row = connection.execute(query).first()
    if not row:
        raise NoSuchRecord("this link is not known")
    return Caller(row.caller, "owner"), row.id


def states(
    db: Database, ask_ids: Collection[str], recipient: Recipient = "owner"
) -> dict[str, MessageState]:
    """For each of these asks that has a message to the recipient, how that has fared."""
    theirs = _STATES.where(asks.c.id.in_(ask_ids), messages.c.recipient == recipient)
    with db.read() as connection:
        rows = connection.execute(theirs)
        return {row.id: MessageState(*row) for row in rows}


def trouble(connection: Connection, caller: Caller, recipient: Recipient) -> MessageTrouble:
    def figures(*columns: Any, where: ColumnElement[bool]) -> AnyRow:
        own = messages.c.recipient == recipient, caller.sees_among_few(asks)
        return connection.execute(select(*columns).select_from(_WITH_ASKS).where(where, *own)).one()

    count, why = func.count(), func.max(messages.c.error)
    retrying = figures(count, why, where=(messages.c.due_at > 0) & (messages.c.tries > 0))
    lost = (messages.c.reached == "") & (asks.c.decided_by == "")
    of_lost = (each.filter(lost) for each in (count, func.max(messages.c.failed_at), why))
    failed = figures(count, *of_lost, where=messages.c.failed_at > 0)
    untold = _TO_OWNER & (asks.c.owner_until > 0) & (messages.c.status == "unsent")
    (unsent,) = figures(count, where=untold)
    in_all, unanswered, last_at, last_why = failed
    return MessageTrouble(retrying[0], in_all, unanswered, last_at, retrying[1] or last_why, unsent)


def ready(db: Database, late_by: float = 0) -> list[str]:
    """The ids of the asks whose messages a task could claim now, the longest overdue first."""
    now = db.clock()
    with db.read() as connection:
        terms = {"now": now, "due_by": now - late_by}
        return list(connection.scalars(_READY.limit(READY_AT_ONCE), terms))


def claim(db: Database, ask_ids: Collection[str], lease: float) -> list[MessageClaim]:
    with db.write() as connection:
        now = db.clock()
        tokens = connection.scalars(_TO_TAKE, {"ids": list(ask_ids), "now": now}).all()
        rows = connection.execute(_TAKE, {"tokens": tokens, "until": now + lease}).all()
        theirs = connection.execute(ASKS.where(asks.c.number.in_([row.ask for row in rows]))).all()
    by_number = {ask.number: ask for _, ask in readable(theirs)}
    return [
        MessageClaim(
            row.token,
            row.claim_count,
            ask.id,
            ask,
            row.recipient,
            row.others,
            frozenset(row.reached.split()),
        )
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
            change = update(messages).where(messages.c.token == row.token).values(reached=reached)
            if claim.holds(row):
                states.append(state := _after_try(row, claim, replies[claim], now))
                failed_at = now if state.status == "failed" else None
                change = change.values(status=state.status, tries=state.tries, error=state.error)
                change = change.values(due_at=state.due_at, leased_until=None, failed_at=failed_at)
            connection.execute(change)
    return states


def _new(ask: AskState, recipient: Recipient) -> dict[str, object]:
    # In hex, since chat services read "_" as markup.
    return {"token": secrets.token_hex(TOKEN_BYTES), "ask": ask.number, "recipient": recipient}


def _give_up(
    connection: Connection, ended: Sequence[AskState], which: ColumnElement[bool], now: float
) -> None:
    if not ended:
        return
    theirs = _LOCKED.where(messages.c.ask.in_([ask.number for ask in ended]), which)
    tried = messages.c.tries > 0
    connection.execute(
        update(messages)
        .where(messages.c.token.in_(theirs.with_only_columns(messages.c.token)))
        .where(messages.c.status.in_(["held", "pending"]))
        .values(status=case((tried, "failed"), else_="unsent"))
        .values(failed_at=case((tried, now)), due_at=None)
    )


def _after_try(row: AnyRow, claim: MessageClaim, notified: Notified, now: float) -> MessageState:
    wanted = row.status == "pending" and now < claim.ask.deadline
    status, due_at = after_try(notified, row.tries + 1, claim.ask.deadline if wanted else None, now)
    no_target = f"ASKRELAY_{claim.recipient.upper()}_NOTIFY is not set"
    error = no_target if status == "unsent" else notified.error
    tries, reached = row.tries + 1, bool(notified.reached or row.reached)
    return MessageState(claim.ask_id, claim.recipient, status, tries, due_at, error, reached)
