"""Finding the answered asks that are like a query, with a bound on the rows read.

The query's rarest terms choose a few candidates, and with a sentence model so do the vectors
closest to the query's. `ranking` puts them in order. Each `AskRow.lesson` is given once.
"""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from sqlalchemy import Connection, Select, Table, func, literal, select, text, union_all

from askrelay.models import Ask
from worker.asks.ask import AskState
from worker.callers.keys import Caller
from worker.db.database import Database
from worker.db.rows import ASKS, readable
from worker.db.tables import ask_terms, asks, precedents
from worker.history import ranking
from worker.history.indexing import terms_table
from worker.history.listing import under
from worker.history.sentences import SentenceModel
from worker.history.terms import hashed, question_in
from worker.privacy.masking import masked

NEWEST_BY_MEANING = 5000
SPARE_CANDIDATES = 40
PRIVATE = "metadata", "callback_url", "idempotency_key", "error", "read_error"
"""What is left out of another caller's ask. An error can quote any of the others."""

_COUNTS = (
    "SELECT (SELECT count(*) FROM (SELECT 1 FROM ask_terms"
    " WHERE term = CAST(value AS BIGINT) {whose} LIMIT :most) AS found) FROM {terms}"
)


def similar(
    db: Database,
    caller: Caller,
    query: str,
    limit: int,
    topic: str | None = None,
    model: SentenceModel | None = None,
    shared: bool = False,
) -> list[Ask]:
    """The best precedent first or, with only a topic, the newest.

    If recall is `shared` it covers every caller's asks. Otherwise even an admin recalls its own.
    """
    with db.read() as connection:
        index = _Index(connection, replace(caller, admin=shared), topic, limit + SPARE_CANDIDATES)
        if query.strip():
            lessons = _like(index, ranking.Query(query), model)[:limit]
        else:
            found = index.newest() if under(topic) else {}
            lessons = ranking.ranked(found, {n: ask.number for n, ask in found.items()})[:limit]
        best = index.standing_for(lessons)
    return [_shown(db, best[lesson], caller) for lesson in lessons if lesson in best]


def _like(index: "_Index", query: ranking.Query, model: SentenceModel | None) -> list[int]:
    counts = index.counts(list({term for each in query.readings for term in each}))
    found = index.with_terms(counts) if any(counts.values()) else {}
    by_words = {lesson: query.similarity(ask, counts) for lesson, ask in found.items()}
    question = question_in(query.text)
    by_meaning = index.closest(model, question) if model and model.knows(question) else {}
    found = index.standing_for(by_meaning.keys() - found.keys()) | found
    return ranking.ranked(found, {n: by_words.get(n, 0) + by_meaning.get(n, 0) for n in found})


def _shown(db: Database, ask: AskState, caller: Caller) -> Ask:
    if ask.question.caller == caller.number:
        return db.view(ask)
    shown = {"prompt": masked(ask.fields.prompt), "from_another_caller": True}
    return db.view(ask).model_copy(update=dict.fromkeys(PRIVATE) | shown)


@dataclass(frozen=True)
class _Index:
    """The answered asks that `reader` sees under `topic`. What it finds is keyed by lesson."""

    connection: Connection
    reader: Caller
    topic: str | None
    most: int

    def newest(self) -> dict[int, AskState]:
        rows = self._newest_first(precedents).limit(ranking.MOST_LOOKED_AT).subquery()
        lessons = select(rows.c.lesson).group_by(rows.c.lesson)
        newest = lessons.order_by(func.max(rows.c.ask).desc()).limit(self.most)
        return self.standing_for(self.connection.scalars(newest).all())

    def counts(self, terms: Sequence[str]) -> dict[str, int]:
        """How many asks have each term, on any topic, up to `TOO_MANY`."""
        whose = "" if self.reader.admin else "AND caller = :caller"
        query = text(_COUNTS.format(whose=whose, terms=terms_table(self.connection)))
        hashes = json.dumps(list(map(hashed, terms)))
        given = {"caller": self.reader.number, "terms": hashes, "most": ranking.TOO_MANY}
        return dict(zip(terms, self.connection.scalars(query, given), strict=True))

    def with_terms(self, counts: dict[str, int]) -> dict[int, AskState]:
        """Those that have most of the query, and of those the shortest."""
        by_term = []
        for term, newest in ranking.look_ups(counts):
            # Whole numbers, so that equal sums are equal in whatever order they are added.
            weight = literal(round(100 * ranking.weight(counts[term]))).label("weight")
            having_it = self._newest_first(ask_terms).where(ask_terms.c.term == hashed(term))
            having_it = having_it.add_columns(ask_terms.c.size, weight)
            by_term.append(having_it.limit(newest).subquery().select())
        hits = union_all(*by_term).subquery()
        by_ask = hits.c["ask", "lesson", "precedence", "size"]
        found = select(*by_ask, func.sum(hits.c.weight).label("score")).group_by(*by_ask).subquery()
        latest, score = func.max(found.c.ask), func.max(found.c.score)
        order = score.desc(), func.min(found.c.size), func.max(found.c.precedence).desc()
        each = select(latest).group_by(found.c.lesson).order_by(*order, latest.desc())
        return self._load(each.limit(self.most))

    def closest(self, model: SentenceModel, question: str) -> dict[int, float]:
        """The cosine of each lesson that is related to the question."""
        indexed = self._newest_first(precedents).where(precedents.c.model == model.digest)
        query = indexed.add_columns(precedents.c.vector).limit(NEWEST_BY_MEANING)
        rows = self.connection.execute(query).all()
        close = model.related(question, [row.vector for row in rows])
        by_lesson: dict[int, float] = {}
        for n in sorted(close, key=lambda n: (-close[n], -rows[n].precedence)):
            by_lesson.setdefault(rows[n].lesson, close[n])
        return dict(islice(by_lesson.items(), self.most))

    def standing_for(self, lessons: Collection[int]) -> dict[int, AskState]:
        """The ask that tells each of these lessons best."""
        order = precedents.c.precedence.desc(), precedents.c.ask.desc()
        place = func.row_number().over(partition_by=precedents.c.lesson, order_by=order)
        theirs = self._newest_first(precedents).where(precedents.c.lesson.in_(lessons))
        placed = theirs.add_columns(place.label("place")).order_by(None).subquery()
        return self._load(select(placed.c.ask).where(placed.c.place == 1)) if lessons else {}

    def _newest_first(self, table: Table) -> Select[*tuple[int, ...]]:
        seen = select(asks.c.number).where(self.reader.sees(asks))
        on_topic = [table.c.ask.in_(seen.where(condition)) for condition in under(self.topic)]
        rows = select(*table.c["ask", "lesson", "precedence"]).order_by(table.c.ask.desc())
        return rows.where(self.reader.sees(table), *on_topic)

    def _load(self, numbers: Select[int]) -> dict[int, AskState]:
        rows = self.connection.execute(ASKS.where(asks.c.number.in_(numbers))).all()
        return {row.lesson or row.question: ask for row, ask in readable(rows)}
