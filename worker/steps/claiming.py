"""What submits and reads share: a task names asks, and claims their questions."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from sqlalchemy import ColumnElement, Connection, Update, bindparam, func, select, update

from worker.asks.ask import REVISABLE, WAITING
from worker.asks.outcomes import Failed
from worker.asks.question import Question
from worker.db import claims
from worker.db.claims import Claim
from worker.db.rows import readable_questions
from worker.db.tables import asks, questions
from worker.limits.agents import Agent
from worker.steps import transitions
from worker.steps.store import Store
from worker.steps.transitions import Locked

Outcome = TypeVar("Outcome")

CHOSEN = questions.c.number.in_(bindparam("numbers"))

_NAMED = questions.c.number.in_(select(asks.c.question).where(asks.c.id.in_(bindparam("ids"))))
_SELECT_LIVE_ASKS = (
    select(asks.c.question, asks.c.state, func.min(asks.c.id).label("id"))
    .where(asks.c.question.in_(bindparam("numbers")), asks.c.state.in_(WAITING + REVISABLE))
    .group_by(asks.c.question, asks.c.state)
)


@dataclass(frozen=True, eq=False)
class QuestionClaim(Claim):
    column = questions.c.number

    question: Question = field(repr=False)
    agent: Agent
    began_at: float


def claim_named(*where: ColumnElement[bool]) -> Update:
    """The statement that claims the named asks' questions, where these conditions hold."""
    wanted = select(questions.c.number).where(_NAMED, *where)
    unlocked = wanted.with_for_update(key_share=True, skip_locked=True)
    return claims.take(questions).where(questions.c.number.in_(unlocked)).returning(questions)


def take(
    store: Store, connection: Connection, statement: Update, agent: Agent, **terms: object
) -> list[QuestionClaim]:
    now = store.db.clock()
    terms |= {"whose": agent.number, "now": now, "until": now + store.timing.lease}
    rows = connection.execute(statement, terms).all()
    taken = sorted(readable_questions(rows), key=lambda question: question.number)
    if damaged := {row.number for row in rows} - {question.number for question in taken}:
        # No POST has left for these, so none is uncertain.
        unsent = update(questions).where(CHOSEN, questions.c.state == "posting")
        connection.execute(unsent.values(state="queued"), {"numbers": list(damaged)})
        transitions.postpone(connection, damaged, now)
    return [QuestionClaim(it.number, it.claim_count, it.asked_by, it, agent, now) for it in taken]


def release(
    locked: Mapping[int, Locked], replies: Mapping[QuestionClaim, Outcome]
) -> Iterator[tuple[Locked, QuestionClaim, Outcome, bool]]:
    """Give each reply with its question and whether its claim still held, and end that lease."""
    for claim, outcome in replies.items():
        if it := locked.get(claim.question.number):
            if held := claim.holds(it.question):
                it.question = replace(it.question, leased_until=None)
            it.outcome = outcome
            yield it, claim, outcome, held


def ask_ids(connection: Connection, numbers: Sequence[int]) -> list[str]:
    """For a task's message: one ask for each of these questions, a waiting one if there is any."""
    rows = connection.execute(_SELECT_LIVE_ASKS, {"numbers": numbers}).all() if numbers else []
    found = {row.question: row.id for row in sorted(rows, key=lambda row: row.state in WAITING)}
    return [found[number] for number in numbers if number in found]


def charged(replies: Mapping[QuestionClaim, object]) -> Collection[int]:
    """The agent of each call that counts against a limit. One that never connected does not."""
    return [
        claim.agent.number
        for claim, outcome in replies.items()
        if not isinstance(outcome, Failed) or outcome.reached
    ]
