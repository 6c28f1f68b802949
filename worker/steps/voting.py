"""A member's vote. The question's lock puts votes that arrive together in an order."""

from sqlalchemy import delete, insert

from askrelay.request import ResolveRequest
from worker.asks import team
from worker.asks.changes import Change
from worker.db.tables import votes
from worker.errors import VotingOver
from worker.steps import transitions
from worker.steps.endings import answer_meant
from worker.steps.store import Store
from worker.team import ballots
from worker.team.members import Member


def vote(store: Store, member: Member, ask_id: str, given: ResolveRequest) -> list[Change]:
    with store.db.write() as connection:
        number = ballots.find(connection, ask_id).question.number
        locked = transitions.lock(connection, [number], store.db.clock())[number]
        ask, now = ballots.find(connection, ask_id), store.db.clock()
        if not team.takes_vote(ask, member.name, now):
            raise VotingOver("voting on this question is over")
        answer = answer_meant(ask, given)
        locked.question = team.with_vote(ask, member.name, answer, given.note or None, now)
        theirs = {"member": member.number, "question": number}
        connection.execute(delete(votes).filter_by(**theirs))
        connection.execute(insert(votes), theirs | {"at": now})
        return transitions.save(store, connection, [locked], now)
