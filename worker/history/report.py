"""Was asking worth it? One narrow row is read for each ask, and only the lessons in full."""

from collections import defaultdict, namedtuple
from collections.abc import Collection, Iterable
from statistics import median

from sqlalchemy import ColumnElement, case, func, select

from askrelay.models import Counts, Recent, Report, TopicCounts
from worker.callers.keys import Caller
from worker.db.database import Database
from worker.db.rows import ASKS, readable
from worker.db.tables import asks, events, questions
from worker.history.listing import under
from worker.history.ranking import precedence

MOST_ASKS, MOST_TOPICS, LESSONS = 100_000, 100, 20
RECENT, RECENT_AMONG = 20, 1000

_REVISED_AT = select(func.max(events.c.created_at)).where(events.c.ask == asks.c.number)
_VERDICT_AT = case((asks.c.sequence > 1, _REVISED_AT.scalar_subquery()), else_=asks.c.settled_at)
Settled = namedtuple(
    "Settled",
    "number topic decided_by against_guess has_fallback runoff_of lesson asked_by voted seconds",
)
_SETTLED = select(
    *asks.c[Settled._fields[:6]],
    func.coalesce(asks.c.lesson, asks.c.question),
    questions.c.asked_by,
    questions.c.responses != "[]",
    _VERDICT_AT - asks.c.created_at,
).join_from(asks, questions)


def report(db: Database, caller: Caller, days: int, topic: str | None) -> Report:
    within = asks.c.settled_at > db.clock() - days * 86400
    found = _newest(db, MOST_ASKS, caller.sees(asks), within, *under(topic)) if days else []
    by_topic = defaultdict(list)
    for ask in filter(lambda ask: ask.topic, found):
        by_topic[ask.topic].append(ask)
    counted = [(its[0], _counts(_once(its))) for its in by_topic.values()]
    topics = sorted(counted, key=lambda pair: _how_bad(pair[1]), reverse=True)[:MOST_TOPICS]
    each = _once(found)
    lessons = sorted((ask.number for ask in each if ask.against_guess), reverse=True)[:LESSONS]
    wanted = ASKS.where(asks.c.number.in_([*lessons, *(ask.number for ask, _ in topics)]))
    with db.read() as connection:
        whole = {ask.number: ask for _, ask in readable(connection.execute(wanted).all())}
    written = {number: ask.fields.topic for number, ask in whole.items()}
    return Report(
        **dict(_counts(each)),
        median_seconds=_median(each, found),
        topics=[
            TopicCounts(**dict(counts), topic=written.get(ask.number) or ask.topic)
            for ask, counts in topics
        ],
        lessons=[db.view(whole[n]) for n in lessons if n in whole and whole[n].against_guess],
        recent=recent(db, caller),
        simulated=db.simulated,
    )


def recent(db: Database, caller: Caller) -> Recent:
    """Is the crowd there? The owner's answers and the team's votes say nothing about that."""
    posted = questions.c.service_id.is_not(None), asks.c.state != "cancelled"
    rows = _newest(db, RECENT_AMONG, caller.sees(asks), asks.c.verdict.is_not(None), *posted)
    # Here a runoff counts apart from its text ask, since each was put to the crowd.
    found = [ask._replace(lesson=ask.asked_by) for ask in rows]
    found = [ask._replace(decided_by="") if ask.decided_by == "owner" else ask for ask in found]
    each = sorted(_once(found), reverse=True)[:RECENT]
    return Recent(**dict(_counts(each)), questions=len(each), median_seconds=_median(each, found))


def _newest(db: Database, most: int, *where: ColumnElement[bool]) -> list[Settled]:
    query = _SETTLED.where(*where).order_by(asks.c.number.desc()).limit(most)
    with db.read() as connection:
        return list(map(Settled._make, connection.execute(query).all()))


def _once(found: Iterable[Settled]) -> list[Settled]:
    """The ask that stands for each lesson."""
    return list({ask.lesson: ask for ask in sorted(found, key=_standing)}.values())


def _standing(ask: Settled) -> tuple[int, str, bool, int]:
    answered_runoff = bool(ask.runoff_of and (ask.voted or ask.decided_by))
    first = precedence(ask.decided_by, answered_runoff)
    return first, ask.against_guess, ask.has_fallback, ask.number


def _counts(each: Collection[Settled]) -> Counts:
    return Counts(
        asks=len(each),
        answered=sum(1 for ask in each if ask.voted or ask.decided_by),
        decided=sum(1 for ask in each if ask.decided_by),
        guesses=sum(1 for ask in each if ask.decided_by and ask.has_fallback),
        overruled=sum(1 for ask in each if ask.against_guess == "verdict"),
    )


def _how_bad(topic: Counts) -> tuple[float, int, int]:
    return topic.overruled / max(topic.guesses, 1), topic.overruled, topic.asks


def _median(each: Iterable[Settled], found: Iterable[Settled]) -> float | None:
    """A question took as long as its longest wait: an ask that shares it later waits for less."""
    by_vote = "crowd", "team"
    timed = sorted((ask for ask in found if ask.decided_by in by_vote), key=lambda it: it.seconds)
    longest = {ask.lesson: ask.seconds for ask in timed}
    waits = [longest[ask.lesson] for ask in each if ask.decided_by in by_vote]
    return median(waits) if waits else None
