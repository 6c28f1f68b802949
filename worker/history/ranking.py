"""Which past ask is the best precedent for a query."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

from askrelay.models import AskFields
from worker.asks.ask import AskState
from worker.history.folding import plain
from worker.history.terms import phrases, question_in, split_identifiers, terms

MOST_ASK_TERMS = 2000
MOST_QUERY_TERMS = 64
MOST_LOOK_UPS = 12
MOST_LOOKED_AT = 25_000
TOO_MANY = 10_000
"""Of a term that this many asks have, only the `NEWEST` are looked at."""
NEWEST = 2000


def precedence(decided_by: str, is_runoff: bool) -> int:
    """The owner's word beats a vote, which beats no verdict. Then a runoff beats its text ask."""
    return {"owner": 4, "": 0}.get(decided_by, 2) + is_runoff


def notes(ask: AskState) -> list[str | None]:
    """What the owner and the team's members wrote beside the votes."""
    owners = [ask.verdict.answer, ask.verdict.note] if ask.verdict and ask.owner_answered else []
    return [*owners, *(each.note for each in ask.responses if each.note)]


def ask_terms(fields: AskFields, noted: Iterable[str | None] = ()) -> list[str]:
    texts = filter(None, [fields.topic, fields.prompt, *(fields.options or ()), *noted])
    found = (term for text in texts for each in _readings(text) for term in each)
    return list(dict.fromkeys(found))[:MOST_ASK_TERMS]


def weight(asks_with_it: int) -> float:
    """The rarer a term is, the more it tells."""
    return math.log(1 + 100_000 / max(asks_with_it, 1))


def look_ups(counts: Mapping[str, int]) -> Iterator[tuple[str, int]]:
    """The terms that choose the candidates, rarest first, each with how many asks to look at."""
    known = sorted((count, term) for term, count in counts.items() if count)
    room, left = MOST_LOOKED_AT, math.fsum(weight(count) for count, _ in known)
    # An ask that has only the terms in the last third of the weight is seldom related.
    enough = left / 3
    for count, term in known[:MOST_LOOK_UPS]:
        if count >= min(TOO_MANY, room):
            yield term, NEWEST
            return
        yield term, count
        room, left = room - count, left - weight(count)
        if left < enough and room < MOST_LOOKED_AT - NEWEST:
            return


class Query:
    def __init__(self, text: str) -> None:
        self.text, self.phrases = text, phrases(question_in(text))
        readings = filter(None, _readings(text))
        self.readings = [it[:: 1 + len(it) // (MOST_QUERY_TERMS + 1)] for it in readings]
        """The terms of a long query are taken evenly from all of it."""

    def similarity(self, ask: AskState, counts: Mapping[str, int]) -> float:
        """From 0 for an unrelated ask to 1, or more for the very same words."""
        if plain(ask.fields.prompt).split() == plain(self.text).split():
            return math.inf
        has, question = set(ask_terms(ask.fields, notes(ask))), question_in(ask.fields.prompt)
        of_query, shared = max(_overlap(each, has, counts) for each in self.readings)
        asked, topic = terms(question), terms(ask.fields.topic or "")
        of_ask = len(shared.intersection(asked)) / max(len(asked), 1)
        # One word is too little, unless it is the topic or most of the query.
        related = of_query > 1 / 2 or (len(shared) > 1 and (of_query > 1 / 3 or of_ask > 2 / 3))
        if not (related or (topic and shared.issuperset(topic))):
            return 0
        its = phrases(question)
        return of_query * (2 + of_ask + len(its & self.phrases) / len(its | self.phrases)) / 4


def ranked(candidates: Mapping[int, AskState], scores: Mapping[int, float]) -> list[int]:
    """The keys of those with a score, the best first.

    A question that was asked several times takes its best score, and then goes by precedence.
    """
    best = {_wording(candidates[n]): scores[n] for n in sorted(candidates, key=scores.__getitem__)}

    def key(number: int) -> tuple[float, int, float, int]:
        ask = candidates[number]
        answered_at = ask.question.answered_at or 0
        return best[_wording(ask)], precedence(ask.decided_by, False), answered_at, ask.number

    return sorted(filter(scores.get, candidates), key=key, reverse=True)


def _wording(ask: AskState) -> tuple[str, ...]:
    return " ".join(plain(ask.fields.prompt).split()), *sorted(ask.fields.options or ())


def _readings(text: str) -> list[list[str]]:
    """Its terms as it is written and, if it has identifiers, with those in their parts."""
    return [terms(each) for each in dict.fromkeys([text, split_identifiers(text)])]


def _overlap(
    wanted: Sequence[str], has: set[str], counts: Mapping[str, int]
) -> tuple[float, set[str]]:
    """The share of the wanted terms' weight that an ask has, and which they are."""
    weights = {term: weight(counts[term]) for term in wanted}
    shared = has.intersection(wanted)
    return math.fsum(weights[term] for term in shared) / math.fsum(weights.values()), shared
