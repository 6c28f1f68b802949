"""Changes that no call brings about: a cancel, a deadline, a submit whose worker is gone."""

from sqlalchemy import ColumnElement, select
from sqlalchemy.exc import DataError, IntegrityError

from worker.rules import lifecycle
from worker.rules.changes import Change
from worker.rules.state import AskState
from worker.rules.timing import Timing
from worker.store import transitions
from worker.store.agents import SUBMITTING
from worker.store.asks import visible_row
from worker.store.callers import Caller
from worker.store.database import Database
from worker.store.tables import asks
from worker.store.transitions import Rule

BATCH = 200


def cancel(db: Database, caller: Caller, ask_id: str, now: float) -> list[Change]:
    with db.write() as connection:
        rows = transitions.lock(connection, [visible_row(connection, caller, ask_id).number])
        moves = [(row, lambda ask: lifecycle.cancelled(ask, now)) for row in rows.values()]
        return transitions.apply(db, connection, moves, now)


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
