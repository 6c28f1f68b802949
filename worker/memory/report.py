"""Was asking worth it? One narrow row is read for each ask, and only the lessons in full."""

from collections import defaultdict, namedtuple
from collections.abc import Collection, Iterable
from statistics import median

from sqlalchemy import ColumnElement, select

from askrelay.models import Counts, Recent, Report, TopicCounts
from worker.callers.keys import Caller
from worker.db.database import Database
from worker.db.rows import ASKS, readable
from worker.db.tables import asks, questions
from worker.memory.listing import under

MOST_ASKS, MOST_TOPICS, LESSONS = 100_000, 100, 20
RECENT, RECENT_AMONG = 20, 1000

Settled = namedtuple("Settled", "decided_by against_guess number topic asked_by voted seconds")
"""They sort so that the one to stand for a shared question is last: the owner's, or the crowd's."""
_SETTLED = select(*asks.c[Settled._fields[:4]], questions.c.asked_by, questions.c.responses != "[]")
_SETTLED = _SETTLED.add_columns(asks.c.settled_at - asks.c.created_at).join_from(asks, questions)


def report(db: Database, caller: Caller, days: int, topic: str | None) -> Report:
    within = asks.c.settled_at > db.clock() - days * 86400
    found = _newest(db, MOST_ASKS, caller.sees(asks), within, *under(topic)) if days else []
    by_topic = defaultdict(list)
    for ask in filter(lambda ask: ask.topic, found):
        by_topic[ask.topic].append(ask)
    topics = sorted(map(_once, by_topic.values()), key=len, reverse=True)[:MOST_TOPICS]
    each = _once(found)
    lessons = sorted((ask.number for ask in each if ask.against_guess), reverse=True)[:LESSONS]
    wanted = ASKS.where(asks.c.number.in_([*lessons, *(its[0].number for its in topics)]))
    with db.read() as connection:
        whole = {ask.number: ask for _, ask in readable(connection.execute(wanted).all())}
    written = {number: ask.fields.topic for number, ask in whole.items()}
    return Report(
        **dict(_counts(each)),
        median_seconds=_median(each, found),
        topics=[
            TopicCounts(**dict(_counts(its)), topic=written.get(its[0].number) or its[0].topic)
            for its in topics
        ],
        lessons=[db.view(whole[n]) for n in lessons if n in whole and whole[n].against_guess],
        recent=recent(db, caller),
        simulated=db.simulated,
    )


def recent(db: Database, caller: Caller) -> Recent:
    posted = questions.c.service_id.is_not(None), asks.c.state != "cancelled"
    found = _newest(db, RECENT_AMONG, caller.sees(asks), asks.c.verdict.is_not(None), *posted)
    # This shows whether the crowd is there, so what the owner decided does not count.
    found = sorted(it._replace(decided_by="") if it.decided_by == "owner" else it for it in found)
    each = sorted(_once(found), key=lambda ask: -ask.number)[:RECENT]
    return Recent(**dict(_counts(each)), questions=len(each), median_seconds=_median(each, found))


def _newest(db: Database, most: int, *where: ColumnElement[bool]) -> list[Settled]:
    query = _SETTLED.where(*where).order_by(asks.c.number.desc()).limit(most)
    with db.read() as connection:
        return sorted(map(Settled._make, connection.execute(query).all()))


def _once(found: Iterable[Settled]) -> list[Settled]:
    return list({ask.asked_by: ask for ask in found}.values())


def _counts(each: Collection[Settled]) -> Counts:
    return Counts(
        asks=len(each),
        answered=sum(1 for ask in each if ask.voted or ask.decided_by),
        decided=sum(1 for ask in each if ask.decided_by),
        overruled=sum(1 for ask in each if ask.against_guess == "verdict"),
    )


def _median(each: Iterable[Settled], found: Iterable[Settled]) -> float | None:
    """A question took as long as its longest wait: an ask that shares it later waits for less."""
    crowds = sorted((ask for ask in found if ask.decided_by == "crowd"), key=lambda it: it.seconds)
    longest = {ask.asked_by: ask.seconds for ask in crowds}
    waits = [longest[ask.asked_by] for ask in each if ask.decided_by == "crowd"]
    return median(waits) if waits else None
