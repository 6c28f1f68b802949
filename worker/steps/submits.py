"""Claiming queued asks within the limits, in fair order, and recording their submits."""

from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import Connection, bindparam, select, update

from worker.asks import lifecycle
from worker.asks.ask import AskState
from worker.asks.changes import Change
from worker.asks.outcomes import Created, SubmitOutcome
from worker.asks.timing import Timing
from worker.db import claims
from worker.db.database import Database
from worker.db.tables import asks
from worker.limits import agents, queues
from worker.limits.agents import Agent
from worker.limits.allowance import Limits, after_submit, in_light_of
from worker.limits.queues import Queue
from worker.limits.window import Post
from worker.steps import claiming
from worker.steps.claiming import AskClaim

_DUE_AMONG = select(asks.c.id).where(
    asks.c.id.in_(bindparam("ids")), asks.c.due_at + 0 <= bindparam("due_by")
)
_MARK_JUMPED = update(asks).where(asks.c.number.in_(bindparam("numbers"))).values(jumped=True)


def ready(db: Database, limits: Limits, now: float) -> list[str]:
    """The ids of the asks that may be posted now, in order."""
    return [post.ask.id for queue in queues.waiting(db, limits, now) for post in queue.posts]


def late(db: Database, waiting: Sequence[Queue], due_by: float) -> list[str]:
    """Those of the asks that may be posted which have been due since then."""
    if not (ids := [post.ask.id for queue in waiting for post in queue.posts]):
        return []
    with db.read() as connection:
        due = set(connection.scalars(_DUE_AMONG, {"ids": ids, "due_by": due_by}))
    return [ask_id for ask_id in ids if ask_id in due]


def claim(
    db: Database, ask_ids: Collection[str], limits: Limits, timing: Timing, now: float
) -> list[AskClaim]:
    """Lease those of these asks that may go now. That also records that a POST may be out."""
    claimed: list[AskClaim] = []
    until = claims.term(timing, now)
    with db.write() as connection:
        for queue in queues.survey(connection, agents.lock_for(connection, ask_ids), limits, now):
            agent, posts = queue.agent, {post.ask.id: post for post in queue.posts}
            own = claiming.lease(connection, agent, "submit", posts.keys() & ask_ids, now, until())
            claimed += own
            _note_posts(connection, agent, [posts[each.ask_id] for each in own], limits, now)
    return claimed


def record(
    db: Database,
    replies: Mapping[AskClaim, SubmitOutcome],
    limits: Limits,
    timing: Timing,
    now: float,
) -> list[Change]:
    def rule(ask: AskState, _: AskClaim, outcome: SubmitOutcome) -> AskState:
        return lifecycle.after_submit(ask, outcome, now, timing)

    with db.write() as connection:
        locked = agents.numbered(connection, {c.agent for c in replies}, lock=True)
        replies = {
            c: in_light_of(locked[c.agent].allowance, c.ask, it) for c, it in replies.items()
        }
        for agent in locked.values():
            own = {c: outcome for c, outcome in replies.items() if c.agent == agent.number}
            _update_allowance(connection, agent, own, timing, now)
        if limits.submits:
            claiming.retime(connection, "submit", replies, now)
        return claiming.write_back(db, connection, replies, rule, Created, now)


def _note_posts(
    connection: Connection, agent: Agent, posts: Sequence[Post], limits: Limits, now: float
) -> None:
    if posts and (rate := limits.submits):
        no_turn = sum(not post.uses_turn for post in posts)
        agents.note_calls(
            connection, agent.number, "submit", len(posts), rate, now, out_of_turn=no_turn
        )
    if jumping := [post.ask.number for post in posts if post.jumps]:
        connection.execute(_MARK_JUMPED, {"numbers": jumping})


def _update_allowance(
    connection: Connection,
    agent: Agent,
    replies: Mapping[AskClaim, SubmitOutcome],
    timing: Timing,
    now: float,
) -> None:
    allowance = agent.allowance
    for each, outcome in replies.items():
        first_try = not each.ask.failed_submits
        allowance = after_submit(allowance, outcome, first_try, now, timing)
    failures = sum(not isinstance(outcome, Created) for outcome in replies.values())
    agents.save(connection, agent, allowance, failed_submits=failures)
