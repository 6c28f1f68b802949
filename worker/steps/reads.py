"""Claiming the questions that are due a read, best first under a limit, and recording the reads."""

from collections.abc import Collection, Mapping

from sqlalchemy import Connection, Select, bindparam, func, select, union_all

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

_IS_OPEN = questions.c.state == "open"
_OUT = select(func.count()).where(questions.c.leased_until > NOW, questions.c.state + "" == "open")
USED = (
    agents.count_and_first_call("poll")[0]
    + _OUT.where(questions.c.agent + 0 == tables.agents.c.number).scalar_subquery()
)
_WITH_READS_DUE = select(tables.agents, USED.label("used")).where(
    queue.first_due("open") <= bindparam("due_by")
)
_LOCK_AGENTS = agents.LOCKED.add_columns(USED.label("used")).where(agents.OF_NAMED_ASKS)

_DUE = (
    select(questions)
    .where(_IS_OPEN, questions.c.agent == bindparam("whose"), questions.c.due_at <= NOW)
    .where(free(questions))
    .order_by(questions.c.due_at)
    .limit(CANDIDATES)
)
_DUE_NUMBERS = _DUE.with_only_columns(questions.c.number, questions.c.due_at)
_LAST = _DUE.where(questions.c.last_read_due <= NOW)
_ORDINARY = _DUE.where(questions.c.last_read_due > NOW)
_LATE = _DUE.where(questions.c.last_read_due.is_(None))
_ALL_KINDS = union_all(*(select(kind.subquery()) for kind in (_LAST, _ORDINARY, _LATE)))

# The additions keep the planner on the named asks, and off the index of all that are due.
_CLAIMABLE = (
    questions.c.state + "" == "open",
    questions.c.agent + 0 == bindparam("whose"),
    questions.c.due_at + 0 <= NOW,
    free(questions),
)
_TAKE = claiming.taking(*_CLAIMABLE)
_TAKE_CHOSEN = claiming.taking(*_CLAIMABLE, claiming.CHOSEN)


def ready(store: Store, late_by: float = 0) -> list[str]:
    """The asks to name in a poll: those this late for a read that the limit allows, best first."""
    now = store.db.clock()
    due: dict[int, float] = {}
    with store.db.read() as connection:
        for agent, room in _rooms(store, connection, _WITH_READS_DUE, due_by=now - late_by).items():
            if rate := store.limits.reads:
                due |= _best(store, connection, agent, room, rate)
            else:
                rows = connection.execute(_DUE_NUMBERS, {"whose": agent.number, "now": now})
                due |= {row.number: row.due_at for row in rows}
        return claiming.ask_ids(connection, [n for n, at in due.items() if at <= now - late_by])


def claim(store: Store, ask_ids: Collection[str]) -> list[QuestionClaim]:
    """Take those of these asks' questions that are due and, if reads are scarce, worth one most."""
    claims, ids, rate = [], list(ask_ids), store.limits.reads
    with store.db.write() as connection:
        for agent, room in _rooms(store, connection, _LOCK_AGENTS, ids=ids).items():
            statement, best = _TAKE, {}
            if rate and room - len(ids) < rate.burst / 2:
                statement = _TAKE_CHOSEN
                best = {"numbers": list(_best(store, connection, agent, room, rate))}
            now, lease = store.db.clock(), store.timing.lease
            own = claiming.take(connection, statement, agent, lease, now, ids=ids, **best)
            if own and rate:
                spent = limiter.spend_reads(agent.state, len(own), rate, now)
                agents.save(connection, agent, spent)
            claims += own
    return claims


@until_recorded
def record(store: Store, replies: Mapping[QuestionClaim, ReadOutcome]) -> list[Change]:
    with store.db.write() as connection:
        _update_allowances(store, connection, replies)
        now = store.db.clock()
        if store.limits.reads:
            agents.note_calls(connection, "poll", claiming.charged(replies), now)
        locked = transitions.lock(connection, (claim.question.number for claim in replies), now)
        for it, claim, outcome, held in claiming.release(locked, replies):
            if held or isinstance(outcome, Seen):
                it.question = after_read(it.question, outcome, claim.began_at, now)
        return transitions.save(store, connection, locked.values(), now)


def _rooms(
    store: Store, connection: Connection, query: Select[*tuple[object, ...]], **terms: object
) -> dict[Agent, int]:
    """How many reads may start, for each of these agents that may make any."""
    now, rate = store.db.clock(), store.limits.reads
    terms |= {"now": now, "since": now - rate.seconds if rate else now}
    used = {agents.from_row(row): row.used for row in connection.execute(query, terms)}
    rooms = {each: limiter.read_capacity(each.state, n, rate, now) for each, n in used.items()}
    return {agent: room for agent, room in rooms.items() if room > 0}


def _best(
    store: Store, connection: Connection, agent: Agent, room: int, rate: Rate
) -> dict[int, float]:
    """The due questions that the agent's room is best spent on, each with when it fell due."""
    now, query = store.db.clock(), _ALL_KINDS if room > rate.reserve else _LAST
    rows = connection.execute(query, {"whose": agent.number, "now": now}).all()
    due_at, due = {row.number: row.due_at for row in rows}, list(readable_questions(rows))
    best = [each.number for each in best_reads(due, room, rate, now, store.timing)]
    # Damaged rows come along, since it is claiming them that puts them off.
    return {n: due_at[n] for n in [*best, *due_at.keys() - {each.number for each in due}]}


def _update_allowances(
    store: Store, connection: Connection, replies: Mapping[QuestionClaim, ReadOutcome]
) -> None:
    failures = [(c.agent.number, it) for c, it in replies.items() if not isinstance(it, Seen)]
    for agent in agents.lock(connection, {n for n, _ in failures}) if failures else ():
        own = [outcome for number, outcome in failures if number == agent.number]
        state = agent.state
        for outcome in own:
            state = limiter.after_read(state, outcome, store.db.clock(), store.timing)
        agents.save(connection, agent, state, failed_reads=len(own))
