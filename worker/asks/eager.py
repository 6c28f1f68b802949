"""How likely a read is to settle an ask, and the shorter wait that a likely one earns."""

from askrelay.counting import same_answer
from worker.asks.ask import AskState
from worker.asks.question import Question
from worker.asks.timing import Timing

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
    """The fewest new responses that could settle the ask: all for the leader, or the fallback."""
    count, fields = ask.count, ask.fields
    to_come = max(fields.min_responses - ask.question.received, 1)
    ahead = max(count.votes, key=count.votes.__getitem__, default=fields.fallback or "")
    guessed = [answer for answer in count.votes if same_answer(fields, answer, fields.fallback)]
    for new in range(1, to_come):
        if any(count.plus(it, new).stops_early(to_come - new) for it in {ahead, *guessed}):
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
