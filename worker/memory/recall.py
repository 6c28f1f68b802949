"""Finding a caller's answered asks that are like a query, with a bound on the rows read.

The query's rarest terms choose a few candidates, which `worker.memory.likeness` then ranks.
With a sentence model, those whose vectors are closest to the query's join that ranking.
"""

import json
from collections.abc import Sequence

from sqlalchemy import Connection, Select, func, literal, select, text, union_all

from askrelay.models import Ask
from worker.asks.ask import AskState
from worker.callers.keys import Caller
from worker.db.database import Database
from worker.db.rows import ASKS, readable
from worker.db.tables import ask_terms, asks, memories
from worker.memory import likeness
from worker.memory.indexing import terms_table
from worker.memory.listing import number_under, under
from worker.memory.sentences import SentenceModel
from worker.memory.terms import hashed

NEWEST_BY_MEANING = 5000
MOST_COUNTED = 120_000
"""Index rows read to learn how common the query's terms are, shared between them."""
SPARE_CANDIDATES = 40

_COUNTS = (
    "SELECT (SELECT count(*) FROM (SELECT 1 FROM ask_terms"
    " WHERE caller = :caller AND term = CAST(value AS BIGINT) LIMIT :most) AS found) FROM {terms}"
)


def similar(
    db: Database,
    caller: Caller,
    query: str,
    limit: int,
    topic: str | None = None,
    model: SentenceModel | None = None,
) -> list[Ask]:
    """The most similar first or, with only a topic, the newest. An admin too recalls its own."""
    with db.read() as connection:
        if under(topic) and not query.strip():
            newest = _memories(caller, topic).limit(likeness.MOST_LOOKED_AT).subquery()
            latest = func.max(newest.c.ask)
            chosen = select(latest).group_by(newest.c.question).order_by(latest.desc())
            found = _load(connection, chosen.limit(limit))
        else:
            found = _by_words(connection, caller, query, limit, topic)
        if model and model.knows(query):
            meant = _by_meaning(connection, model, query, _memories(caller, topic), limit)
            found = likeness.merged(found, meant)
        return [db.view(_best_informed(connection, ask, topic)) for ask in found[:limit]]


def _by_words(
    connection: Connection, caller: Caller, query: str, limit: int, topic: str | None
) -> list[AskState]:
    counts = _counts(connection, caller, likeness.query_terms(query))
    if not any(counts.values()):
        return []
    chosen = _candidates(caller, counts, topic).limit(limit + SPARE_CANDIDATES)
    weights = {term: likeness.weight(count) for term, count in counts.items()}
    return likeness.ranked(_load(connection, chosen), weights)


def _by_meaning(
    connection: Connection, model: SentenceModel, query: str, among: Select[int, int], limit: int
) -> list[AskState]:
    indexed = among.add_columns(memories.c.vector).where(memories.c.model == model.digest)
    rows = connection.execute(indexed.limit(NEWEST_BY_MEANING)).all()
    latest = {question: (ask, vector) for ask, question, vector in reversed(rows)}
    closest = model.closest(query, dict(latest.values()))[:limit]
    return [ask for number in closest for ask in _load(connection, [number])]


def _memories(caller: Caller, topic: str | None) -> Select[int, int]:
    """The caller's answered asks, newest first."""
    query = select(memories.c.ask, memories.c.question).where(memories.c.caller == caller.number)
    return query.where(*number_under(memories.c.ask, caller, topic)).order_by(memories.c.ask.desc())


def _load(connection: Connection, numbers: Select[int] | list[int]) -> list[AskState]:
    newest_first = ASKS.where(asks.c.number.in_(numbers)).order_by(asks.c.number.desc())
    return [ask for _, ask in readable(connection.execute(newest_first).all())]


def _best_informed(connection: Connection, ask: AskState, topic: str | None) -> AskState:
    """The latest ask of a shared question may have been cancelled early, or have wanted more."""
    if not ask.reused_from or likeness.answered_with(ask) == ask.id:
        return ask
    relevant = (each | (asks.c.decided_by == "owner") for each in under(topic))
    sharing = ASKS.where(asks.c.question == ask.question.number, *relevant)
    revised_first = sharing.order_by(asks.c.sequence.desc(), asks.c.number)
    rows = connection.execute(revised_first.limit(SPARE_CANDIDATES))
    others = (it for _, it in readable(rows) if likeness.answered_with(it) == ask.reused_from)
    return max([ask, *filter(likeness.answered, others)], key=lambda it: it.decided_by)


def _counts(connection: Connection, caller: Caller, terms: Sequence[str]) -> dict[str, int]:
    """How many of the caller's asks have each term. Counting stops early for a long query."""
    most = min(likeness.TOO_MANY, MOST_COUNTED // max(len(terms), 1))
    given = {"caller": caller.number, "terms": json.dumps(list(map(hashed, terms))), "most": most}
    counts = connection.scalars(text(_COUNTS.format(terms=terms_table(connection))), given)
    return {
        term: n if n < most else likeness.TOO_MANY for term, n in zip(terms, counts, strict=True)
    }


def _candidates(caller: Caller, counts: dict[str, int], topic: str | None) -> Select[int]:
    """The latest ask of each question: those with most of the query first, then the shortest."""
    by_term = []
    for term, newest in likeness.look_ups(counts):
        # Whole numbers, so that equal sums are equal in whatever order they are added.
        weight = literal(round(100 * likeness.weight(counts[term]))).label("weight")
        having_it = (
            select(ask_terms.c.ask, ask_terms.c.question, ask_terms.c.size, weight)
            .where(ask_terms.c.caller == caller.number, ask_terms.c.term == hashed(term))
            .where(*number_under(ask_terms.c.ask, caller, topic))
            .order_by(ask_terms.c.ask.desc())
        )
        by_term.append(having_it.limit(newest).subquery().select())
    hits = union_all(*by_term).subquery()
    by_ask = hits.c.question, hits.c.ask, hits.c.size
    scored = select(*by_ask, func.sum(hits.c.weight).label("score")).group_by(*by_ask).subquery()
    latest = func.max(scored.c.ask)
    best_first = func.max(scored.c.score).desc(), func.min(scored.c.size), latest.desc()
    return select(latest).group_by(scored.c.question).order_by(*best_first)
