"""Shorter waits between reads, when the next is likely to settle the ask."""

from dataclasses import replace
from itertools import pairwise
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.simulation.crowd import HOUR, Scenario, questions
from bench.simulation.world import World
from tests.rules.builders import START, TIMING, altered, opened, read, seeded, seen
from worker.asks import eager
from worker.asks.outcomes import Failed
from worker.limits.allocation import best_reads
from worker.limits.limiter import Rate

EAGER = replace(TIMING, eager=True)


def backed_off(*votes, after=600, **given):
    """An ask that has reached the schedule's longest interval."""
    ask = altered(opened(timeout_seconds=86400, **given), reads=len(TIMING.poll))
    return read(ask, seen(*votes), START + after, EAGER)


def wait(ask, timing=EAGER):
    return eager.interval(ask.question, timing)


def test_an_ask_one_answer_short_is_read_again_after_the_first_interval():
    assert 30 <= backed_off(0, 0).question.due_at - (START + 600) <= 33


def test_the_wait_grows_back_as_the_deciding_answer_fails_to_come():
    waits = [wait(backed_off(0, 0, after=h * HOUR)) for h in (1, 3, 6, 23)]
    assert waits == [30, 45, 67, 150]


def test_an_ask_that_needs_many_more_answers_keeps_its_back_off():
    assert wait(backed_off(0, 0, min_responses=20, stop="complete")) == 150


def test_a_question_that_nobody_answers_keeps_its_back_off_though_one_answer_would_do():
    assert wait(backed_off(min_responses=1)) == 150


def test_a_failed_read_is_not_repeated_eagerly():
    failed = read(backed_off(0, 0), Failed("down"), START + 630, EAGER)
    assert wait(failed) == 150
    assert wait(read(failed, seen(0, 0), START + 780, EAGER)) == 30


@seeded
@given(
    st.lists(st.floats(0.1, 500), min_size=1, max_size=5),
    st.lists(st.integers(0, 2), max_size=2),
    st.integers(0, 6),
    st.floats(1, 80_000),
)
def test_a_wait_lies_between_the_first_interval_and_the_scheduled_one(poll, votes, reads, after):
    ask = altered(backed_off(*votes, after=after), reads=reads)
    timing = replace(EAGER, poll=tuple(poll))
    scheduled = timing.interval(reads)
    assert min(poll[0], scheduled) <= wait(ask, timing) <= scheduled
    assert wait(ask, replace(timing, eager=False)) == scheduled


def test_a_light_user_sees_verdicts_in_under_half_the_time():
    asked = questions(Scenario("quiet", asks_per_hour=10, timeout_hours=1), 3, seed=1)

    def mean_lag(timing):
        world = World(asked, timing, Rate(600, HOUR), best_reads).run()
        decided = {ask_id: each.decided_at for ask_id, each in world.questions.items()}
        return fmean(world.asks[ask_id].settled_at - at for ask_id, at in decided.items() if at)

    assert mean_lag(EAGER) < mean_lag(TIMING) / 2


@pytest.mark.parametrize("seed", range(2))
def test_eager_reads_keep_to_the_limit_and_the_first_interval(seed):
    asked = questions(Scenario("busy", asks_per_hour=60, timeout_hours=1), 0.5, seed)
    world = World(asked, EAGER, Rate(100, 600), best_reads).run()
    assert 90 < world.most_reads_in(600) <= 100
    for ask in world.asks.values():
        times = [each.at for each in world.reads if each.ask.id == ask.id]
        assert all(b - a >= 30 or b >= ask.deadline for a, b in pairwise(times))
