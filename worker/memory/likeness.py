"""Which past asks can be recalled, and how like a query each one is."""

import math
from collections.abc import Iterable, Iterator, Mapping

from askrelay.models import AskFields
from worker.asks.ask import AskState
from worker.memory.terms import terms

MOST_ASK_TERMS = 2000
MOST_QUERY_TERMS = 64
MOST_LOOK_UPS = 12
MOST_LOOKED_AT = 25_000
TOO_MANY = 10_000
"""Of a term that this many asks have, only the `NEWEST` are looked at."""
NEWEST = 2000


def answered(ask: AskState) -> bool:
    """It has settled, and somebody answered it, whether or not they agreed."""
    return ask.settled and bool(ask.responses or ask.owner_answered)


def answered_with(ask: AskState) -> str:
    """The same for asks that have their answers from one shared question."""
    return ask.question.asked_by


def ask_terms(fields: AskFields) -> list[str]:
    texts = [fields.topic or "", fields.prompt, *(fields.options or ())]
    return list(dict.fromkeys(term for text in texts for term in terms(text)))[:MOST_ASK_TERMS]


def query_terms(query: str) -> list[str]:
    """Those of a long query are taken evenly from all of it."""
    found = terms(query)
    return found[:: 1 + len(found) // (MOST_QUERY_TERMS + 1)]


def weight(asks_with_it: int) -> float:
    """The rarer a term is among the caller's asks, the more it tells."""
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


def ranked(candidates: Iterable[AskState], weights: Mapping[str, float]) -> list[AskState]:
    """Those that are related to the query's terms: the most similar first, then the latest."""
    scored = [(score, ask) for ask in candidates if (score := _similarity(ask, weights))]
    scored.sort(key=lambda pair: (pair[0], pair[1].created_at), reverse=True)
    return [ask for _, ask in scored]


def merged(*rankings: list[AskState]) -> list[AskState]:
    """One ranking, with each question once. It is by the sum of 1/place, so agreement counts."""
    scores: dict[str, tuple[float, AskState]] = {}
    for place, ask in (each for ranking in rankings for each in enumerate(ranking, 1)):
        score, first = scores.get(answered_with(ask), (0, ask))
        scores[answered_with(ask)] = score + 1 / place, first
    return [ask for _, ask in sorted(scores.values(), key=lambda pair: -pair[0])]


def _similarity(ask: AskState, weights: Mapping[str, float]) -> float:
    """Zero if unrelated. One word is too little, unless it is the topic or most of the query."""
    shared = weights.keys() & set(ask_terms(ask.fields))
    prompt, topic = terms(ask.fields.prompt), terms(ask.fields.topic or "")
    of_query = math.fsum(weights[term] for term in shared) / math.fsum(weights.values())
    of_prompt = len(shared.intersection(prompt)) / max(len(prompt), 1)
    related = of_query > 1 / 2 or (len(shared) > 1 and (of_query > 1 / 3 or of_prompt > 2 / 3))
    on_topic = topic and shared.issuperset(topic)
    return of_query * (2 + of_prompt) if related or on_topic else 0
