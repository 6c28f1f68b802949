"""Claiming the questions that are due a read, best first under a limit, and recording the reads."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from sqlalchemy import Connection, bindparam, case, func, select, union_all, update

from worker.asks.changes import Change
from worker.asks.outcomes import ReadOutcome, Seen
from worker.asks.replies import after_read
from worker.db import tables
from worker.db.claims import NOW, free, until_recorded
from worker.db.rows import readable_questions
from worker.db.tables import questions
from worker.limits import agents, limiter, queue
from worker.limits.agents import Agent
from worker.limits.allocation import best_reads
from worker.limits.limiter import Rate
from worker.steps import claiming, transitions
from worker.steps.claiming import QuestionClaim
from worker.steps.store import Store

CANDIDATES = 300
"""How many of the longest overdue are ranked, of each of the three kinds below."""

_COUNT_IN_FLIGHT = select(func.count()).where(
    questions.c.leased_until > NOW,
    questions.c.state + "" == "open",
    questions.c.agent + 0 == agents.NUMBER,
)
USED = agents.count_and_first_call("poll")[0] + _COUNT_IN_FLIGHT.scalar_subquery()
"""A column for a query of `agents`: the reads that count against its limit."""
_SELECT_AGENTS_WITH_READS_DUE = select(tables.agents, USED.label("used")).where(
    queue.first_due("open") <= bindparam("due_by")
)
_PAID_UNTIL = tables.agents.c.reads_paid_until
_RESERVE_READS = (
    update(tables.agents)
    .where(tables.agents.c.number.in_(agents.LOCK_OF_NAMED_ASKS))
    .values(reads_paid_until=case((_PAID_UNTIL > NOW, _PAID_UNTIL), else_=NOW) + bindparam("cost"))
    .returning(tables.agents, USED.label("used"), queue.longer_than(0).label("backlog"))
)
"""Locks the named asks' agents, and pays for a read of each ask, since most polls make them all."""

_SELECT_DUE = (
    select(questions)
    .where(questions.c.state == "open", questions.c.agent == bindparam("whose"))
    .where(questions.c.due_at <= NOW, free(questions))
    .order_by(questions.c.due_at)
    .limit(CANDIDATES)
)
_SELECT_DUE_NUMBERS = _SELECT_DUE.with_only_columns(questions.c.number, questions.c.due_at)
_SELECT_LAST_READS = _SELECT_DUE.where(questions.c.last_read_due <= NOW)
_SELECT_CANDIDATES = union_all(
    select(_SELECT_LAST_READS.subquery()),
    select(_SELECT_DUE.where(questions.c.last_read_due > NOW).subquery()),
    select(_SELECT_DUE.where(questions.c.last_read_due.is_(None)).subquery()),
)
"""Last reads before a deadline, ordinary reads, and reads for late answers."""

# The additions keep the planner on the named asks, and off the index of all that are due.
_CLAIMABLE = (
    questions.c.state + "" == "open",
    questions.c.agent + 0 == bindparam("whose"),
    questions.c.due_at + 0 <= NOW,
    free(questions),
)
_CLAIM_DUE = claiming.claim_named(*_CLAIMABLE)
_CLAIM_CHOSEN = claiming.claim_named(*_CLAIMABLE, claiming.CHOSEN)


def ready(store: Store, late_by: float = 0) -> list[str]:
    """The asks to name in a poll: those this late for a read that the limit allows, best first."""
    now, rate = store.db.clock(), store.limits.reads
    terms = {"now": now, "since": limiter.since(rate, now), "due_by": now - late_by}
    due: dict[int, float] = {}
    with store.db.read() as connection:
        for row in connection.execute(_SELECT_AGENTS_WITH_READS_DUE, terms).all():
            agent = agents.from_row(row)
            if not (capacity := limiter.read_capacity(agent.state, row.used, rate, now)):
                continue
            if rate:
                due |= _best(store, connection, agent, capacity, rate)
            else:
                rows = connection.execute(_SELECT_DUE_NUMBERS, {"whose": agent.number, "now": now})
                due |= {each.number: each.due_at for each in rows}
        return claiming.ask_ids(connection, [n for n, at in due.items() if at <= now - late_by])


def claim(store: Store, ask_ids: Collection[str]) -> list[QuestionClaim]:
    """Take those of these asks' questions that are due and, if reads are scarce, worth one most."""
    claims, ids, rate = [], list(ask_ids), store.limits.reads
    spacing = rate.spacing if rate else 0
    with store.db.write() as connection:
        now, cost = store.db.clock(), len(ids) * spacing
        terms = {"ids": ids, "now": now, "since": limiter.since(rate, now), "cost": cost}
        for row in connection.execute(_RESERVE_READS, terms).all():
            agent = replace(agents.from_row(row), backlog=row.backlog)
            unpaid = replace(agent.state, reads_paid_until=row.reads_paid_until - cost)
            capacity = limiter.read_capacity(unpaid, row.used, rate, store.db.clock())
            own = _take(store, connection, agent, ids, capacity) if capacity else []
            if rate and len(own) < len(ids):
                agents.save(connection, agent, limiter.spend_reads(unpaid, len(own), rate, now))
            claims += own
    return claims


@until_recorded
def record(store: Store, replies: Mapping[QuestionClaim, ReadOutcome]) -> list[Change]:
    with store.db.write() as connection:
        _update_limiters(store, connection, replies)
        now = store.db.clock()
        if store.limits.reads:
            agents.note_calls(connection, "poll", claiming.charged(replies), now)
        locked = transitions.lock(connection, (claim.question.number for claim in replies), now)
        for it, claim, outcome, held in claiming.release(locked, replies):
            if held or isinstance(outcome, Seen):
                it.question = after_read(it.question, outcome, claim.began_at, now)
        return transitions.save_batch(store, connection, locked.values(), now)


def _take(
    store: Store, connection: Connection, agent: Agent, ids: list[str], capacity: int
) -> list[QuestionClaim]:
    rate = store.limits.reads
    if not rate or capacity - len(ids) >= rate.burst / 2:
        return claiming.take(store, connection, _CLAIM_DUE, agent, ids=ids)
    best = list(_best(store, connection, agent, capacity, rate))
    return claiming.take(store, connection, _CLAIM_CHOSEN, agent, ids=ids, numbers=best)


def _best(
    store: Store, connection: Connection, agent: Agent, capacity: int, rate: Rate
) -> dict[int, float]:
    """The due questions that the agent's capacity is best spent on, each with when it fell due."""
    now = store.db.clock()
    query = _SELECT_CANDIDATES if capacity > rate.reserve else _SELECT_LAST_READS
    rows = connection.execute(query, {"whose": agent.number, "now": now}).all()
    due_at, due = {row.number: row.due_at for row in rows}, list(readable_questions(rows))
    best = [each.number for each in best_reads(due, capacity, rate, now, store.timing)]
    # Damaged rows come along, since it is claiming them that puts them off.
    return {n: due_at[n] for n in [*best, *due_at.keys() - {each.number for each in due}]}


def _update_limiters(
    store: Store, connection: Connection, replies: Mapping[QuestionClaim, ReadOutcome]
) -> None:
    failures = [(c.agent.number, it) for c, it in replies.items() if not isinstance(it, Seen)]
    for agent in agents.lock(connection, {n for n, _ in failures}) if failures else ():
        own = [outcome for number, outcome in failures if number == agent.number]
        state = agent.state
        for outcome in own:
            state = limiter.after_read(state, outcome, store.db.clock(), store.timing)
        agents.save(connection, agent, state, failed_reads=len(own))
