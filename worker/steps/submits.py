"""Claiming the questions that the plan lets out, and recording their submits."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from sqlalchemy import Connection

from worker.asks.changes import Change
from worker.asks.outcomes import Created, SubmitOutcome
from worker.asks.replies import after_submit
from worker.db.claims import until_recorded
from worker.limits import agents, limiter, queue
from worker.steps import claiming, transitions
from worker.steps.claiming import QuestionClaim
from worker.steps.screening import screened_again
from worker.steps.store import Store

_LOCK_AGENTS = agents.LOCK_OF_NAMED_ASKS.add_columns(queue.longer_than(1))
"""Each with whether it has a backlog: more in its queue than one question to claim."""
_CLAIM_PLANNED = claiming.claim_named(claiming.CHOSEN, queue.POSTABLE).values(state="posting")


def ready(store: Store, late_by: float = 0, whose: Collection[int] | None = None) -> list[str]:
    """The asks to name in the next submit, in order: those that may go, and are this late."""
    with store.db.read() as connection:
        now = store.db.clock()
        plans = queue.plans(connection, store.limits, now, whose).values()
        late = [it for plan in plans for it in plan.posts if (it.due_at or 0) <= now - late_by]
        return claiming.ask_ids(connection, [post.number for post in late])


def claim(store: Store, ask_ids: Collection[str]) -> list[QuestionClaim]:
    """Take those of these asks' questions that may go now. That records that a POST may be out."""
    claims, ids = [], list(ask_ids)
    with store.db.write() as connection:
        backlogs: dict[int, bool] = dict(connection.execute(_LOCK_AGENTS, {"ids": ids}).all())
        plans = queue.plans(connection, store.limits, store.db.clock(), backlogs)
        for agent, plan in plans.items():
            if go := [post.number for post in plan.posts]:
                own = replace(agent, backlog=backlogs[agent.number])
                claims += claiming.take(store, connection, _CLAIM_PLANNED, own, ids=ids, numbers=go)
    return [screened_again(store, each) for each in claims]


@until_recorded
def record(store: Store, replies: Mapping[QuestionClaim, SubmitOutcome]) -> list[Change]:
    with store.db.write() as connection:
        replies = _update_limiters(store, connection, replies)
        now = store.db.clock()
        if store.limits.submits:
            agents.note_calls(connection, "submit", claiming.charged(replies), now)
        locked = transitions.lock(connection, (claim.question.number for claim in replies), now)
        for it, claim, outcome, held in claiming.release(locked, replies):
            if isinstance(outcome, Created) and not it.question.service_id:
                # The agent id may have been corrected meanwhile, but the question is this one's.
                it.question = replace(it.question, agent=claim.agent.number)
            if held or isinstance(outcome, Created):
                it.question = after_submit(it.question, outcome, now, store.timing)
        return transitions.save(store, connection, locked.values(), now)


def _update_limiters(
    store: Store, connection: Connection, replies: Mapping[QuestionClaim, SubmitOutcome]
) -> Mapping[QuestionClaim, SubmitOutcome]:
    """Returns the replies, with a 403 that bars only its own question made a refusal."""
    if all(
        isinstance(it, Created) and not c.agent.state.submit_failures for c, it in replies.items()
    ):
        return replies
    judged = {}
    for agent in agents.lock(connection, {claim.agent.number for claim in replies}):
        state, now = agent.state, store.db.clock()
        own = [claim for claim in replies if claim.agent.number == agent.number]
        for claim in own:
            outcome = limiter.refused_if_barred(agent.state, claim.question, replies[claim])
            first_try = not claim.question.failed_submits
            state = limiter.after_submit(state, outcome, first_try, now, store.timing)
            judged[claim] = outcome
        failures = sum(not isinstance(replies[claim], Created) for claim in own)
        agents.save(connection, agent, state, failed_submits=failures)
    return judged
