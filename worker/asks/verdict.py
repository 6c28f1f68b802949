"""From votes to a result, and whether that result is enough to stop waiting."""

from collections.abc import Sequence
from statistics import fmean

from askrelay import latest
from askrelay.latest import same_answer
from askrelay.models import AskFields, OwnerAnswer, Response, Result, Strength, TallyRow
from askrelay.probability import LEAST_VOTES, probability

STRONG_NEEDS_VOTES = 3


def verdict(ask: AskFields, votes: Sequence[Response], *, advisory: bool = False) -> Result:
    """`advisory` votes are counted, but leave the fallback standing."""
    camps = latest.camps(ask, votes)
    ranked = sorted(camps, key=lambda answer: (-len(camps[answer]), answer))
    most, second, *_ = [len(camps[answer]) for answer in ranked] + [0, 0]
    strength = _strength(ask, most, len(votes))
    counts = [len(camp) for camp in camps.values()]
    from_crowd = not advisory and (
        sure_enough(counts, ask.min_probability)
        if ask.min_probability
        else strength in ("strong", ask.min_strength)
    )
    answer = ranked[0] if from_crowd else ask.fallback
    leaders_voters = camps[ranked[0]] if most > second else []
    confidences = [vote.confidence for vote in leaders_voters if vote.confidence]
    return Result(
        answer=answer,
        selected_option=ask.options.index(answer) if ask.options and answer else None,
        source="crowd" if from_crowd else "fallback" if answer else "none",
        strength=strength,
        agreement=most / len(votes) if votes else None,
        tally=[TallyRow(answer=each, votes=len(camps[each])) for each in ask.options or ranked],
        confidence=fmean(confidences) if confidences else None,
        matches_fallback=(
            same_answer(ask, ranked[0], ask.fallback) if from_crowd and ask.fallback else None
        ),
        probability=probability(counts) if ask.options else None,
    )


def sure_enough(counts: Sequence[int], min_probability: float) -> bool:
    return sum(counts) >= LEAST_VOTES and (probability(counts) or 0) >= min_probability


def by_owner(ask: AskFields, crowds: Result, answer: str, owner: OwnerAnswer) -> Result:
    """The owner's answer takes the fallback's place, beside the crowd's votes."""
    option = ask.options.index(answer) if ask.options else None
    given = {"answer": answer, "selected_option": option, "owner": owner}
    return crowds.model_copy(update=given | {"source": "fallback", "matches_fallback": None})


def may_stop_early(ask: AskFields, result: Result, received: int) -> bool:
    """Is the ask's stop rule met? `received` counts responses that were not votes too."""
    if ask.min_probability:
        return result.source == "crowd"
    if result.strength != "strong" or ask.stop == "complete":
        return False
    counts = sorted((row.votes for row in result.tally), reverse=True)
    if ask.stop == "consensus":
        return sum(counts) >= ask.quorum
    return counts[0] - max(counts[1:], default=0) > ask.min_responses - received


def revises(ask: AskFields, reported: Result, now: Result, complete: bool) -> bool:
    """Do late answers change what the caller was last told?"""
    if now.source != "crowd":
        return complete and reported.source == "crowd"
    return reported.source != "crowd" or not same_answer(ask, reported.answer, now.answer)


def _strength(ask: AskFields, most: int, total: int) -> Strength:
    if total >= STRONG_NEEDS_VOTES and most / total >= ask.threshold:
        return "strong"
    if 2 * most > total and most >= min(2, ask.min_responses):
        return "weak"
    return "split" if total >= 2 else "insufficient"
