"""Changes that no call brings about: a cancel, the owner's answer, a deadline, a lost submit."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

from sqlalchemy import Connection, Executable, select, union_all

from askrelay.request import Problem, ResolveRequest
from worker.asks import lifecycle, replies
from worker.asks.ask import AskState
from worker.asks.changes import Change
from worker.asks.verdict import Verdict
from worker.asks.votes import option_meant
from worker.callers.keys import Caller, visible_row
from worker.db.claims import NOW
from worker.db.rows import decode
from worker.db.tables import asks, callers, questions
from worker.errors import AlreadySettled, Invalid, NoSuchRecord, SetupError, TooEarly
from worker.limits import agents, queue
from worker.steps import transitions
from worker.steps.store import Store
from worker.steps.transitions import Locked

log = logging.getLogger(__name__)

BATCH = 50
"""Questions to a transaction. The largest take over a third of a megabyte each as they settle."""

_DUE = select(asks.c.question).where(asks.c.settle_by <= NOW).order_by(asks.c.settle_by)
# However many settled asks are behind, they hold up no deadline.
_OVERDUE = union_all(
    select(_DUE.where(asks.c.verdict.is_(None)).limit(BATCH).subquery()),
    select(_DUE.where(asks.c.verdict.is_not(None)).limit(1).subquery()),
)
_LOST = (
    select(questions.c.number).where(queue.POSTING, questions.c.leased_until <= NOW).limit(BATCH)
)
_OF_REVOKED = select(questions.c.number).where(
    questions.c.position.is_not(None),
    questions.c.caller.in_(select(callers.c.number).where(callers.c.revoked_at.is_not(None))),
)


def cancel(store: Store, caller: Caller, ask_id: str) -> list[Change]:
    with store.db.write() as connection:
        locked, ask = _lock(store, connection, caller, ask_id)
        if ask.settled:
            return []
        cancelled = lifecycle.cancelled(ask, now := store.db.clock())
        locked[ask.question.number].edited_asks[ask_id] = cancelled
        return transitions.save(store, connection, locked.values(), now)


def cancel_revoked(store: Store) -> int:
    """Cancel what revoked callers have left in the queue, and return how many asks that was."""

    def cancel_all(_: Connection, it: Locked, now: float) -> None:
        if not it.question.service_id:
            it.edited_asks = {a.id: lifecycle.cancelled(a, now) for a in it.stored_asks.values()}

    with store.db.read() as connection:
        numbers = connection.scalars(_OF_REVOKED.order_by(questions.c.position)).all()
    batches = (numbers[start : start + BATCH] for start in range(0, len(numbers), BATCH))
    return sum(bool(each.event) for batch in batches for each in _change(store, batch, cancel_all))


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
            raise TooEarly("this ask has not settled: answer it with resolve")
        return _answer(store, connection, locked, ask, given)


def answer_meant(ask: AskState, given: ResolveRequest) -> str:
    options = ask.fields.options
    if answer := option_meant(given.answer, options) if options else given.answer:
        return answer
    raise Invalid.of([Problem(field="answer", message="must be one of the ask's options")])


def settle_overdue(store: Store) -> list[Change]:
    """Judge a batch of the asks whose time is up, if no read has done so."""
    return _change_batch(store, _OVERDUE, transitions.catch_up)


def write_off_lost_submits(store: Store) -> list[Change]:
    def write_off(connection: Connection, it: Locked, now: float) -> None:
        if it.question.state == "posting" and (it.question.leased_until or 0) <= now:
            it.question = replies.after_lost_submit(it.question, now, store.timing)
            agents.note_calls(connection, "submit", [it.question.agent], now)

    return _change_batch(store, _LOST, write_off)


def _lock(
    store: Store, connection: Connection, caller: Caller, ask_id: str
) -> tuple[dict[int, Locked], AskState]:
    """The ask's question, with any copies that an upgrade from schema 0008 made of it."""
    row = visible_row(connection, caller, ask_id)
    same = questions.c.idempotency_key == row.question_idempotency_key
    copies = connection.scalars(select(questions.c.number).where(same)).all()
    locked = transitions.lock(connection, copies, store.db.clock())
    if not (own := locked.get(row.question)):
        raise NoSuchRecord("this ask's row is damaged and cannot be read")
    if ask_id not in own.stored_asks:
        own.stored_asks[ask_id] = decode(visible_row(connection, caller, ask_id))
    return locked, own.stored_asks[ask_id]


def _answer(
    store: Store,
    connection: Connection,
    locked: dict[int, Locked],
    ask: AskState,
    given: ResolveRequest,
) -> list[Change]:
    """The owner answers the question, and so every ask that follows their word."""
    now = store.db.clock()
    owners = Verdict(answer=answer_meant(ask, given), by="owner", note=given.note or None)
    for each in locked.values():
        each.question = replace(each.question, owners_verdict=owners, answered_at=now)
        transitions.revisit(connection, each, now)
    locked[ask.question.number].edited_asks[ask.id] = lifecycle.answered(ask, owners, now)
    return transitions.save(store, connection, locked.values(), now)


Edit = Callable[[Connection, Locked, float], None]


def _change_batch(store: Store, which: Executable, edit: Edit) -> list[Change]:
    with store.db.read() as connection:
        numbers = connection.scalars(which, {"now": store.db.clock()}).all()
    return _change(store, list(set(numbers)), edit) if numbers else []


def _change(store: Store, numbers: Sequence[int], edit: Edit) -> list[Change]:
    """A question on which a rule raises, or that the database refuses, is put off."""
    try:
        with store.db.write() as connection:
            locked = transitions.lock(connection, numbers, store.db.clock()).values()
            now = store.db.clock()
            for each in locked:
                edit(connection, each, now)
            return transitions.save_batch(store, connection, locked, now)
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
