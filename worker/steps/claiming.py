"""What submits and reads share: leasing asks, and writing back under the lease."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from sqlalchemy import Connection, bindparam, select, update

from worker.asks.ask import AskState, Rule, Step
from worker.asks.changes import Change
from worker.asks.outcomes import Failed
from worker.db.claims import Lease
from worker.db.database import Database
from worker.db.rows import readable
from worker.db.tables import asks
from worker.limits import agents
from worker.limits.agents import Agent
from worker.steps import transitions

Outcome = TypeVar("Outcome")

# The additions keep the planner on the named asks, and off the index of all that are due.
_NAMED_AND_DUE = (
    select(asks.c.number)
    .where(asks.c.id.in_(bindparam("ids")), asks.c.agent + 0 == bindparam("whose"))
    .where(asks.c.next_step + "" == bindparam("which_step"), asks.c.due_at + 0 <= bindparam("now"))
    .with_for_update(key_share=True, skip_locked=True)
)
_LEASE = (
    update(asks)
    .where(asks.c.number.in_(_NAMED_AND_DUE))
    .values(
        claim_count=asks.c.claim_count + 1, claimed_at=bindparam("now"), due_at=bindparam("until")
    )
    .returning(asks)
)


@dataclass(frozen=True, eq=False)
class AskClaim(Lease):
    ask: AskState
    agent: int
    agent_id: str = field(repr=False)


def lease(
    connection: Connection,
    agent: Agent,
    step: Step,
    ask_ids: Collection[str],
    now: float,
    until: float,
) -> list[AskClaim]:
    """Claim those of the agent's asks that are due this step. Damaged ones are postponed."""
    if not ask_ids:
        return []
    which = {"ids": list(ask_ids), "whose": agent.number, "which_step": step}
    rows = connection.execute(_LEASE, {**which, "now": now, "until": until}).all()
    claims = [
        AskClaim(row.number, row.claim_count, ask.id, now, ask, agent.number, agent.agent_id)
        for row, ask in readable(sorted(rows, key=lambda row: row.number))
    ]
    if damaged := {row.number for row in rows} - {claim.number for claim in claims}:
        postponed = {"claimed_at": None, "due_at": now + transitions.POSTPONE_SECONDS}
        connection.execute(update(asks).where(asks.c.number.in_(damaged)).values(postponed))
    return claims


def write_back(
    db: Database,
    connection: Connection,
    replies: Mapping[AskClaim, Outcome],
    rule: Callable[[AskState, AskClaim, Outcome], AskState],
    fact: type,
    now: float,
    sharers: Mapping[int, Rule] = {},
) -> list[Change]:
    """End the claims. From one whose lease was lost, only an outcome of type `fact` is kept.

    `sharers` holds, by number, the rules for other asks that these replies are news to.
    """
    rows = transitions.lock(connection, [*(claim.number for claim in replies), *sharers])

    def move(claim: AskClaim, outcome: Outcome) -> Rule:
        if claim.holds(rows[claim.number]):
            return lambda ask: rule(replace(ask, claimed_at=None), claim, outcome)
        return lambda ask: rule(ask, claim, outcome) if isinstance(outcome, fact) else ask

    # SQLite gives a deleted ask's number to the next new one, so the ids must match too.
    stored = {(row.number, row.id) for row in rows.values()}
    moves = [
        (rows[c.number], move(c, it)) for c, it in replies.items() if (c.number, c.ask_id) in stored
    ]
    moves += [(rows[number], rule) for number, rule in sharers.items() if number in rows]
    outcomes = {claim.ask_id: outcome for claim, outcome in replies.items()}
    changes = transitions.apply(db, connection, moves, now)
    return [replace(change, outcome=outcomes.get(change.ask.id)) for change in changes]


def retime(
    connection: Connection, step: Step, replies: Mapping[AskClaim, object], now: float
) -> None:
    """Move each call's timestamp to its reply. One that never connected counts for no limit."""
    groups = Counter(
        (claim.agent, claim.claimed_at, isinstance(outcome, Failed) and not outcome.reached)
        for claim, outcome in replies.items()
    )
    for (agent, began_at, never_sent), count in groups.items():
        agents.retime_calls(connection, agent, step, began_at, count, 0 if never_sent else now)
