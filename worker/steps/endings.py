"""Changes that no call brings about: a cancel, the owner's answer, a deadline, a lost submit."""

import logging
from collections.abc import Callable, Sequence

from sqlalchemy import Connection, Select, select, update

from askrelay.request import Problem, ResolveRequest
from worker.asks import lifecycle, replies
from worker.asks.ask import AskState
from worker.asks.changes import Change
from worker.asks.votes import option_meant
from worker.callers.keys import Caller, visible_row
from worker.db.claims import NOW
from worker.db.rows import decode
from worker.db.tables import asks, questions
from worker.errors import AlreadySettled, Invalid, NoSuchRecord, NotSettled, SetupError
from worker.limits import agents, line
from worker.steps import transitions
from worker.steps.store import Store
from worker.steps.transitions import Locked

log = logging.getLogger(__name__)

BATCH = 50
"""Questions to a transaction. The largest take over a third of a megabyte each as they settle."""

_OVERDUE = select(asks.c.question).where(asks.c.settle_by <= NOW).order_by(asks.c.settle_by)
_LOST = select(questions.c.number).where(line.POSTING, questions.c.leased_until <= NOW)


def cancel(store: Store, caller: Caller, ask_id: str) -> list[Change]:
    with store.db.write() as connection:
        locked, ask = _lock(store, connection, caller, ask_id)
        if ask.settled:
            return []
        locked.edited_asks[ask_id] = lifecycle.cancelled(ask, now := store.db.clock())
        return transitions.save(store, connection, [locked], now)


def resolve(store: Store, caller: Caller, ask_id: str, given: ResolveRequest) -> list[Change]:
    with store.db.write() as connection:
        locked, ask = _lock(store, connection, caller, ask_id)
        if ask.settled:
            raise AlreadySettled(f"this ask has already settled as {ask.status}: use correct")
        return _answer(store, connection, locked, ask, given)


def correct(store: Store, caller: Caller, ask_id: str, given: ResolveRequest) -> list[Change]:
    with store.db.write() as connection:
        locked, ask = _lock(store, connection, caller, ask_id)
        if not ask.settled:
            raise NotSettled("this ask has not settled: answer it with resolve")
        # A new ask that shared this question would be given the votes that the owner overruled.
        same = questions.c.idempotency_key == ask.question.idempotency_key
        connection.execute(update(questions).where(same).values(key=None))
        return _answer(store, connection, locked, ask, given)


def settle_overdue(store: Store) -> list[Change]:
    """Judge a batch of the asks whose time is up, if no read has done so."""
    return _change_batch(store, _OVERDUE, lambda connection, locked, now: None)


def write_off_lost_submits(store: Store) -> list[Change]:
    def write_off(connection: Connection, it: Locked, now: float) -> None:
        if it.question.state == "posting" and (it.question.leased_until or 0) <= now:
            it.question = replies.after_lost_submit(it.question, now, store.timing)
            agents.note_calls(connection, "submit", [it.question.agent], now)

    return _change_batch(store, _LOST, write_off)


def _lock(
    store: Store, connection: Connection, caller: Caller, ask_id: str
) -> tuple[Locked, AskState]:
    number = visible_row(connection, caller, ask_id).question
    if not (locked := transitions.lock(connection, [number], store.db.clock()).get(number)):
        raise NoSuchRecord("this ask's row is damaged and cannot be read")
    if ask_id not in locked.stored_asks:
        locked.stored_asks[ask_id] = decode(visible_row(connection, caller, ask_id))
    return locked, locked.stored_asks[ask_id]


def _answer(
    store: Store, connection: Connection, locked: Locked, ask: AskState, given: ResolveRequest
) -> list[Change]:
    options, now = ask.fields.options, store.db.clock()
    if not (answer := option_meant(given.answer, options) if options else given.answer):
        raise Invalid.of([Problem(field="answer", message="must be one of the ask's options")])
    locked.edited_asks[ask.id] = lifecycle.answered(ask, answer, given.note or None, now)
    return transitions.save(store, connection, [locked], now)


Edit = Callable[[Connection, Locked, float], None]


def _change_batch(store: Store, which: Select[int], edit: Edit) -> list[Change]:
    with store.db.read() as connection:
        numbers = connection.scalars(which.limit(BATCH), {"now": store.db.clock()}).all()
    return _change(store, list(set(numbers)), edit) if numbers else []


def _change(store: Store, numbers: Sequence[int], edit: Edit) -> list[Change]:
    """A question on which a rule raises, or that the database refuses, is put off."""
    try:
        with store.db.write() as connection:
            locked = transitions.lock(connection, numbers, store.db.clock()).values()
            now = store.db.clock()
            for each in locked:
                edit(connection, each, now)
            return transitions.save(store, connection, locked, now)
    except SetupError:
        raise
    except Exception:
        if len(numbers) > 1:
            return [change for number in numbers for change in _change(store, [number], edit)]
        with store.db.write() as connection:
            transitions.postpone(connection, numbers, store.db.clock())
            ask_id = connection.scalar(select(asks.c.id).where(asks.c.question == numbers[0]))
        log.exception("%s: postponed after an error", ask_id, extra={"ask_id": ask_id})
        return []
