"""When more reads are due than the limit allows: which to make first."""

import heapq
from collections import Counter
from collections.abc import Sequence

from askrelay.gist import gist
from worker.asks.ask import AskState
from worker.asks.timing import Timing
from worker.asks.verdict import STRONG_NEEDS_VOTES, sure_enough
from worker.limits.allowance import Rate

PRIOR_ANSWERS = 1.5
PRIOR_INTERVALS = 10
"""An ask starts as if it had had `PRIOR_ANSWERS` in this many first poll intervals."""
PRIOR_IGNORED = 0.2
"""The share of questions that are expected never to be answered."""
LEAST_CHANCE = 0.001
"""Keeps every ask's worth growing with time, so that none starves."""
LATE_WEIGHT = 0.005
"""Late reads go last, but not never: until one sees it closed, a question counts as open."""


def best_reads(
    due: Sequence[AskState], room: int, rate: Rate, now: float, timing: Timing
) -> list[AskState]:
    """Up to `room` of the due asks: last reads before a deadline, then the rest by worth."""
    last = [ask for ask in due if is_last_read(ask, now)]
    chosen = heapq.nlargest(room, last, key=lambda ask: worth(ask, now, timing))
    room -= len(chosen) + rate.reserve
    if room <= 0:
        return chosen
    rest = [ask for ask in due if not is_last_read(ask, now)]
    return chosen + heapq.nlargest(room, rest, key=lambda ask: worth(ask, now, timing))


def is_last_read(ask: AskState, now: float) -> bool:
    return not ask.settled and now >= ask.deadline


def worth(ask: AskState, now: float, timing: Timing) -> float:
    """The chance that a read settles the ask, times how long that news may have been waiting.

    A chance that takes n answers grows like time to the nth power, so the larger n is, the more
    a further delay costs: the factor n / (n + 1) makes this the read's Whittle index.
    """
    unseen = max(now - (ask.last_read_at or ask.submitted_at or ask.created_at), 0)
    needed = answers_needed(ask)
    chance = _chance_of_more(ask, needed, unseen, timing)
    weight = LATE_WEIGHT if ask.settled else 1
    return weight * max(chance, LEAST_CHANCE) * unseen * needed / (needed + 1)


def chance_to_settle(ask: AskState, within: float, timing: Timing) -> float:
    """The chance that enough responses to settle the ask come `within` that of its last read."""
    return _chance_of_more(ask, answers_needed(ask), within, timing)


def answers_needed(ask: AskState) -> int:
    """The fewest new responses that could settle the ask: all of them for the leader."""
    fields, votes = ask.fields, len(ask.responses)
    to_come = max(fields.min_responses - ask.received, 1)
    if ask.settled or fields.stop == "complete":
        return to_come
    most, second, *rest = _counts(ask)
    if wanted := fields.min_probability:
        enough = (n for n in range(1, to_come) if sure_enough([most + n, second, *rest], wanted))
        return next(enough, to_come)
    for new in range(1, to_come):
        total = votes + new
        strong = total >= STRONG_NEEDS_VOTES and (most + new) / total >= fields.threshold
        decisive = most + new - second > to_come - new
        if strong and (decisive if fields.stop == "decisive" else total >= fields.quorum):
            return new
    return to_come


def _chance_of_more(ask: AskState, needed: int, within: float, timing: Timing) -> float:
    submitted_at = ask.submitted_at or ask.created_at
    watched = max((ask.last_read_at or submitted_at) - submitted_at, 0)
    prior = PRIOR_INTERVALS * timing.poll[0]
    chance = _chance_of(needed, within, PRIOR_ANSWERS + ask.received, prior + watched)
    if not ask.received:
        only_slow = (1 - PRIOR_IGNORED) * (prior / (prior + watched)) ** PRIOR_ANSWERS
        chance *= only_slow / (only_slow + PRIOR_IGNORED)
    return chance


def _chance_of(needed: int, within: float, answers: float, watched: float) -> float:
    """The chance of `needed` new answers `within` that time, after `answers` in `watched`.

    Answers are taken to arrive as a Poisson process whose rate has a gamma prior, which makes
    their number negative binomial.
    """
    p_new = within / (watched + within)
    too_few, term = 0.0, float((1 - p_new) ** answers)
    for count in range(needed):
        too_few += term
        term *= p_new * (answers + count) / (count + 1)
    return 1 - too_few


def _counts(ask: AskState) -> list[int]:
    """The votes for each answer, most first, and for at least two."""
    # Not `verdict`, which builds a whole result: this runs for every due ask at every turn.
    answers = [vote.answer if ask.fields.options else gist(vote.answer) for vote in ask.responses]
    counts = sorted(Counter(answers).values(), reverse=True)
    return counts + [0] * (len(ask.fields.options or range(2)) - len(counts))
