"""What submits and reads share: leasing asks, and writing back under the lease."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from sqlalchemy import Connection, bindparam, update

from worker.rules.outcomes import Unavailable
from worker.rules.state import AskState, Step
from worker.store import agents, transitions
from worker.store.agents import Agent
from worker.store.database import Database
from worker.store.leases import LEASE_SECONDS, Lease
from worker.store.rows import AnyRow, readable
from worker.store.tables import asks
from worker.store.transitions import Change, Rule

Outcome = TypeVar("Outcome")

_LEASE = (
    update(asks)
    .where(asks.c.number.in_(bindparam("numbers")))
    .values(step=asks.c.step + 1, claimed_at=bindparam("now"), due_at=bindparam("until"))
    .returning(asks)
)


@dataclass(frozen=True, eq=False)
class Claim(Lease):
    ask: AskState
    agent: int
    agent_id: str = field(repr=False)


def lease(connection: Connection, agent: Agent, rows: Sequence[AnyRow], now: float) -> list[Claim]:
    """Claim rows that this transaction has locked, in their order. Damaged ones are postponed."""
    if not rows:
        return []
    place = {row.number: index for index, row in enumerate(rows)}
    terms = {"numbers": list(place), "now": now, "until": now + LEASE_SECONDS}
    leased = sorted(connection.execute(_LEASE, terms), key=lambda row: place[row.number])
    claimed = [
        Claim(row.number, row.step, ask.id, now, ask, agent.number, agent.agent_id)
        for row, ask in readable(leased)
    ]
    if damaged := place.keys() - {claim.number for claim in claimed}:
        postponed = {"claimed_at": None, "due_at": now + transitions.POSTPONE_SECONDS}
        connection.execute(update(asks).where(asks.c.number.in_(damaged)).values(postponed))
    return claimed


def write_back(
    db: Database,
    connection: Connection,
    results: Sequence[tuple[Claim, Outcome]],
    rule: Callable[[AskState, Claim, Outcome], AskState],
    fact: type,
    now: float,
) -> list[Change]:
    """End the claims. From one whose lease was lost, only an outcome of type `fact` is kept."""
    rows = transitions.lock(connection, (claim.number for claim, _ in results))

    def move(claim: Claim, outcome: Outcome) -> Rule:
        if claim.holds(rows[claim.number]):
            return lambda ask: rule(replace(ask, claimed_at=None), claim, outcome)
        return lambda ask: rule(ask, claim, outcome) if isinstance(outcome, fact) else ask

    moves = [(rows[c.number], move(c, outcome)) for c, outcome in results if c.number in rows]
    return transitions.apply(db, connection, moves, now)


def retime(
    connection: Connection, kind: Step, results: Sequence[tuple[Claim, object]], now: float
) -> None:
    """Settle up with a limit. A call that never left is dated out of every window."""
    groups = Counter(
        (claim.agent, claim.claimed_at, isinstance(outcome, Unavailable) and not outcome.reached)
        for claim, outcome in results
    )
    for (agent, began_at, never_left), count in groups.items():
        agents.retime_calls(connection, agent, kind, began_at, count, 0 if never_left else now)


def share(room: int, agents_left: int) -> int:
    """One agent's part of a worker's free slots, so that a busy one cannot take them all."""
    return -(-room // agents_left)
