"""What a member is shown: the questions that wait for them, and those that they have voted on."""

from dataclasses import dataclass

from sqlalchemy import Connection, Select, func, select

from worker.asks.ask import WAITING, AskState
from worker.asks.question import NO_AGENT
from worker.asks.team import LATE_SECONDS, takes_vote, vote_of
from worker.asks.votes import clean
from worker.db.database import Database
from worker.db.rows import ASKS, readable
from worker.db.tables import asks, questions, votes
from worker.errors import NoSuchRecord
from worker.team.members import Member

MOST_LISTED = 20


@dataclass(frozen=True)
class Ballots:
    waiting: list[AskState]
    """The most urgent first."""
    late: list[AskState]
    """Their time ran out, but a vote would still count."""
    voted: list[AskState]
    """The latest first."""


def of_member(db: Database, member: Member) -> Ballots:
    now, theirs = db.clock(), select(votes.c.question).where(votes.c.member == member.number)
    teams = questions.c.agent == NO_AGENT, questions.c.state == "open"
    # Of the asks that share a question, the first stands for them all.
    firsts = (
        select(func.min(asks.c.number))
        .join_from(asks, questions)
        .where(*teams, ~theirs.where(votes.c.question == questions.c.number).exists())
        .group_by(asks.c.question)
    )
    waiting = firsts.where(asks.c.state.in_(WAITING)).order_by(func.min(asks.c.settle_by))
    expired = firsts.where(asks.c.state == "expired", asks.c.settled_at > now - LATE_SECONDS)
    recent = theirs.order_by(votes.c.at.desc()).limit(MOST_LISTED)
    with db.read() as connection:
        open_ones = _load(connection, waiting.order_by(func.min(asks.c.number)))
        late = _load(connection, expired.order_by(func.min(asks.c.number).desc()))
        voted = [_standing_for(connection, number) for number in connection.scalars(recent).all()]
    listed = {ask.question.number for ask in open_ones}
    late = [it for it in late if it.question.number not in listed]
    return Ballots(
        open_ones,
        [ask for ask in late if takes_vote(ask, member.name, now)],
        [ask for ask in voted if ask and vote_of(ask, member.name)],
    )


def one(db: Database, ask_id: str) -> AskState:
    """The ask that now stands for this one's question."""
    with db.read() as connection:
        named = find(connection, ask_id)
        return _standing_for(connection, named.question.number) or named


def find(connection: Connection, ask_id: str) -> AskState:
    """A member may know of the team's asks, whoever made them, and of no others."""
    for _, ask in readable(connection.execute(ASKS.where(asks.c.id == clean(ask_id))).all()):
        if ask.fields.voters == "team" and ask.question.expires_at:
            return ask
    raise NoSuchRecord("the team has no such question")


def _standing_for(connection: Connection, question: int) -> AskState | None:
    """The first of its asks that still waits, or else the first that was not cancelled."""
    order = asks.c.state.not_in(WAITING), asks.c.state == "cancelled", asks.c.number
    query = ASKS.where(asks.c.question == question).order_by(*order).limit(1)
    return next((ask for _, ask in readable(connection.execute(query))), None)


def _load(connection: Connection, in_order: Select[int]) -> list[AskState]:
    numbers = connection.scalars(in_order.limit(MOST_LISTED)).all()
    found = readable(connection.execute(ASKS.where(asks.c.number.in_(numbers))))
    return sorted((ask for _, ask in found), key=lambda ask: numbers.index(ask.number))
