"""How likely a read is to settle an ask, and the shorter wait that a likely one earns."""

from collections import Counter

from askrelay.gist import gist
from worker.asks.ask import AskState
from worker.asks.question import Question
from worker.asks.timing import Timing
from worker.asks.verdict import STRONG_NEEDS_VOTES, sure_enough

WORTH_A_READ = 1 / 60
"""The expected lag that is worth a read, in first intervals: 0.5 s on the default schedule."""
PRIOR_ANSWERS = 1.5
PRIOR_INTERVALS = 10
"""A question starts as if it had had `PRIOR_ANSWERS` in this many first poll intervals."""
PRIOR_IGNORED = 0.2
"""The share of questions that are expected never to be answered."""


def interval(question: Question, timing: Timing) -> float:
    """The wait before a question's next read: one of the schedule's, and never a longer one.

    It is the shortest wait at which the chance of settling, times that wait, is worth a read.
    A question with no answers keeps its back-off, and so does one whose last read failed.
    """
    scheduled = timing.interval(question.reads)
    if not timing.eager or not question.received or question.read_error:
        return scheduled
    first = timing.poll[0]
    for wait in sorted(each for each in timing.poll if first <= each < scheduled):
        if chance_to_settle(question, wait, timing) * wait >= WORTH_A_READ * first:
            return wait
    return scheduled


def chance_to_settle(question: Question, within: float, timing: Timing) -> float:
    """The chance that enough responses to settle an ask come `within` that of the last read."""
    watched = max((question.read_at or 0) - (question.submitted_at or 0), 0)
    prior, answers = PRIOR_INTERVALS * timing.poll[0], PRIOR_ANSWERS + question.received
    chance = _chance_of(question.responses_needed, within, answers, prior + watched)
    if not question.received:
        only_slow = (1 - PRIOR_IGNORED) * (prior / (prior + watched)) ** PRIOR_ANSWERS
        chance *= only_slow / (only_slow + PRIOR_IGNORED)
    return chance


def responses_needed(ask: AskState) -> int:
    """The fewest new responses that could settle the ask: all of them for the leader."""
    fields, votes = ask.fields, len(ask.responses)
    to_come = max(fields.min_responses - ask.question.received, 1)
    if fields.stop == "complete":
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
    answers = [vote.answer if ask.fields.options else gist(vote.answer) for vote in ask.responses]
    counts = sorted(Counter(answers).values(), reverse=True)
    return counts + [0] * (len(ask.fields.options or range(2)) - len(counts))
