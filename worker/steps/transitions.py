"""Every change to a question or an ask: `lock` them, edit them, and `save`.

Locks are taken in one order: the caller, agents, questions by number, and last the event feed.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import ValidationError
from sqlalchemy import Connection, Table, bindparam, case, func, select, union_all, update

from worker.asks import lifecycle
from worker.asks.ask import REVISABLE, WAITING, AskState
from worker.asks.changes import Change
from worker.asks.question import Question
from worker.db.rows import BARE_ASKS, AnyRow, decode, encode, log_damaged, readable_questions
from worker.db.tables import asks, questions
from worker.history import indexing
from worker.messages import outbox
from worker.steps.store import Store
from worker.webhooks import events

POSTPONE_SECONDS = 60
MOST_ASKS, MOST_REVISED = 100, 25
"""How many asks may wait on one question, and how many settled ones a transaction revises.

Each may get an event with all the responses in it, so this keeps a transaction short.
"""

IN_LOCK_ORDER = select(questions).order_by(questions.c.number).with_for_update(key_share=True)
"""With the lock in a subquery, Postgres would give the rows as they were before the wait for it."""

_QUESTIONS = IN_LOCK_ORDER.where(questions.c.number.in_(bindparam("numbers")))
_WAITING = asks.c.question.in_(bindparam("numbers")) & asks.c.state.in_(WAITING)
_WATCHING = asks.c.question.in_(bindparam("still_read")) & asks.c.state.in_(REVISABLE)
_LAST_WATCHING = select(func.max(asks.c.number)).where(_WATCHING).group_by(asks.c.question)
_ASKS = union_all(BARE_ASKS.where(_WAITING), BARE_ASKS.where(asks.c.number.in_(_LAST_WATCHING)))
_SETTLED = (asks.c.question == bindparam("which")) & asks.c.settled_at.is_not(None)
_FALL_BEHIND = update(asks).where(_SETTLED).values(settle_by=bindparam("now"))
_BEHIND = BARE_ASKS.where(_SETTLED, asks.c.settle_by.is_not(None)).limit(MOST_REVISED)
_UPDATE = {
    table: update(table).where(table.c.number == bindparam("which")) for table in (asks, questions)
}


class TooManyAsks(Exception):
    """These questions have too many asks for one transaction, so each is to get its own."""


@dataclass
class Locked:
    """A question, with its waiting asks and the last that watches it. Its lock covers them all."""

    stored: Question
    question: Question
    """As it is to be saved. It starts out as `stored`."""
    stored_asks: dict[str, AskState] = field(default_factory=dict)
    edited_asks: dict[str, AskState] = field(default_factory=dict)
    outcome: object = None
    """What a call for it came to, if it was a call that brought the change about."""


def lock(connection: Connection, numbers: Iterable[int], now: float) -> dict[int, Locked]:
    """A damaged row is left out, and put off so that the others go on."""
    rows = connection.execute(_QUESTIONS, {"numbers": list(numbers)}).all()
    locked = {each.number: Locked(each, each) for each in readable_questions(rows)}
    postpone(connection, {row.number for row in rows} - locked.keys(), now)
    still_read = [number for number, each in locked.items() if not each.stored.at_rest]
    terms = {"numbers": list(locked), "still_read": still_read}
    for row in sorted(connection.execute(_ASKS, terms), key=lambda row: row.number):
        _add(connection, locked[row.question], row, locked[row.question].stored, now)
    return locked


def revisit(connection: Connection, locked: Locked, now: float) -> None:
    """Judge the question's settled asks again: the first now, and any more in later sweeps."""
    connection.execute(_FALL_BEHIND, {"which": locked.stored.number, "now": now})
    catch_up(connection, locked, now)


def catch_up(connection: Connection, locked: Locked, now: float) -> None:
    """Add settled asks that have yet to be judged by a change to their question."""
    # Which responses they have seen is not known, so all of them count as new.
    unanswered = replace(locked.stored, responses=[])
    for row in connection.execute(_BEHIND, {"which": locked.stored.number}).all():
        _add(connection, locked, row, unanswered, now)


def save_batch(
    store: Store, connection: Connection, locked: Collection[Locked], now: float
) -> list[Change]:
    """`save`, for a step that tries each question alone if this raises."""
    to_judge = (MOST_ASKS if _has_news_for_sharers(it) else len(it.stored_asks) for it in locked)
    if len(locked) > 1 and sum(to_judge) > 2 * MOST_ASKS:
        raise TooManyAsks
    return save(store, connection, locked, now)


def save(
    store: Store, connection: Connection, locked: Iterable[Locked], now: float
) -> list[Change]:
    """Judge each ask by how its question now stands, and store all that follows, events too."""
    changes, moved = [], []
    for each in locked:
        if _has_news_for_sharers(each):
            revisit(connection, each, now)
        edited = list((each.stored_asks | each.edited_asks).values())
        question, judged = lifecycle.advance(each.question, edited, now, store.timing)
        moved.append((each.stored, question))
        changes += [Change.of(each.stored_asks[ask.id], ask, each.outcome) for ask in judged]
    _write(connection, questions, moved)
    _write(connection, asks, [(change.before, change.ask) for change in changes])
    indexing.update(connection, changes)
    outbox.follow(connection, changes, now)
    events.append(store.db, connection, changes, now)
    return changes


def postpone(connection: Connection, numbers: Collection[int], now: float) -> None:
    """Put off questions that cannot be read or changed, and their asks' deadlines."""
    if not numbers:
        return
    posting = questions.c.state == "posting"
    connection.execute(
        update(questions)
        .where(questions.c.number.in_(numbers), questions.c.due_at.is_not(None))
        .values(due_at=now + POSTPONE_SECONDS, leased_until=None)
        .values(state=case((posting, "queued"), else_=questions.c.state))
        .values(uncertain_submits=questions.c.uncertain_submits + case((posting, 1), else_=0))
    )
    _postpone_asks(connection, asks.c.question.in_(numbers), now)


def _add(connection: Connection, to: Locked, row: AnyRow, question: Question, now: float) -> None:
    try:
        to.stored_asks[row.id] = decode(row, question)
    except ValidationError:
        log_damaged(row.id)
        _postpone_asks(connection, asks.c.number == row.number, now)


def _has_news_for_sharers(locked: Locked) -> bool:
    """It has new responses, and settled asks share it."""
    was, now = locked.stored, locked.question
    shared = any(ask.settled and ask.reused_from for ask in locked.stored_asks.values())
    return shared and (was.responses, was.closed_at) != (now.responses, now.closed_at)


def _postpone_asks(connection: Connection, which: Any, now: float) -> None:
    """Their question goes on without them, so only the sweeper can find them once repaired."""
    waiting = update(asks).where(which, asks.c.settle_by.is_not(None))
    connection.execute(waiting.values(settle_by=now + POSTPONE_SECONDS))


def _write(connection: Connection, table: Table, moved: Iterable[tuple[Any, Any]]) -> None:
    """Only the columns that changed, in one statement for rows that changed alike."""
    alike = defaultdict(list)
    for before, after in moved:
        if changed := encode(after, since=before):
            alike[frozenset(changed)].append({"which": after.number, **changed})
    for batch in alike.values():
        connection.execute(_UPDATE[table], batch)
