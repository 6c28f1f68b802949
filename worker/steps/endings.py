"""Changes that no call brings about: a cancel, the owner's answer, a deadline, a lost submit."""

from sqlalchemy import ColumnElement, Connection, delete, select
from sqlalchemy.exc import DataError, IntegrityError

from askrelay.request import Problem, ResolveRequest
from worker.asks import lifecycle
from worker.asks.ask import AskState, Rule
from worker.asks.changes import Change
from worker.asks.timing import Timing
from worker.asks.votes import option_meant
from worker.callers.keys import Caller
from worker.db.database import Database
from worker.db.rows import AnyRow, decode
from worker.db.tables import asks
from worker.errors import AlreadySettled, Invalid, NoSuchRecord, NotSettled
from worker.limits.agents import SUBMITTING
from worker.memory.listing import visible_row
from worker.steps import transitions

BATCH = 50
"""Asks to a transaction. The largest take over a third of a megabyte each while they settle."""


def cancel(db: Database, caller: Caller, ask_id: str, now: float) -> list[Change]:
    with db.write() as connection:
        row = _locked(connection, caller, ask_id)
        return transitions.apply(
            db, connection, [(row, lambda a: lifecycle.cancelled(a, now))], now
        )


def resolve(
    db: Database, caller: Caller, ask_id: str, given: ResolveRequest, now: float
) -> list[Change]:
    with db.write() as connection:
        row = _locked(connection, caller, ask_id)
        if (ask := decode(row)).settled:
            raise AlreadySettled(f"this ask has already settled as {ask.status}")
        options = ask.fields.options
        if not (answer := option_meant(given.answer, options) if options else given.answer):
            raise Invalid.of([Problem(field="answer", message="must be one of the ask's options")])
        resolved = lifecycle.resolved(ask, answer, given.note or None, now)
        return transitions.apply(db, connection, [(row, lambda _: resolved)], now)


def erase(db: Database, caller: Caller, ask_id: str, timing: Timing, now: float) -> list[Change]:
    """Delete a settled ask with its events. Returns the changes to asks that were following it."""
    with db.write() as connection:
        row = _locked(connection, caller, ask_id)
        if row.result is None:
            raise NotSettled("this ask has not settled: wait for it, or cancel it first")
        changes = []
        if row.claimed_at is not None and row.next_step == "submit":
            lost = [(row, lambda ask: lifecycle.after_lost_submit(ask, now, timing))]
            changes = transitions.apply(db, connection, lost, now)
        connection.execute(delete(asks).where(asks.c.number == row.number))
    return [change for change in changes if change.ask.id != ask_id]


def settle_overdue(db: Database, timing: Timing, now: float) -> list[Change]:
    overdue = asks.c.settle_by <= now
    return _apply_where(db, overdue, lambda ask: lifecycle.at_deadline(ask, now, timing), now)


def write_off_lost_submits(db: Database, timing: Timing, now: float) -> list[Change]:
    return _apply_where(
        db, lost_submits(now), lambda ask: lifecycle.after_lost_submit(ask, now, timing), now
    )


def lost_submits(now: object) -> ColumnElement[bool]:
    # "+ 0" keeps the planner off the index of due times, which holds every queued ask.
    return SUBMITTING & (asks.c.due_at + 0 <= now)


def _locked(connection: Connection, caller: Caller, ask_id: str) -> AnyRow:
    number = visible_row(connection, caller, ask_id).number
    if (row := transitions.lock(connection, [number]).get(number)) is None:
        raise NoSuchRecord("there is no such ask")
    return row


def _apply_where(db: Database, which: ColumnElement[bool], rule: Rule, now: float) -> list[Change]:
    try:
        return _apply(db, which, rule, now)
    except (IntegrityError, DataError):
        # The database refused one row, and does not say which.
        with db.read() as connection:
            numbers = connection.scalars(select(asks.c.number).where(which).limit(BATCH)).all()
    return [c for n in numbers for c in _apply_alone(db, which & (asks.c.number == n), rule, now)]


def _apply_alone(db: Database, which: ColumnElement[bool], rule: Rule, now: float) -> list[Change]:
    try:
        return _apply(db, which, rule, now)
    except (IntegrityError, DataError) as error:
        refusal = error

    def postpone(_: AskState) -> AskState:
        raise refusal

    return _apply(db, which, postpone, now)


def _apply(db: Database, which: ColumnElement[bool], rule: Rule, now: float) -> list[Change]:
    query = select(asks).where(which).limit(BATCH).with_for_update(skip_locked=True)
    with db.write() as connection:
        moves = [(row, rule) for row in connection.execute(query).all()]
        return transitions.apply(db, connection, moves, now)
