"""Whole batches, posted to a simulated feed."""

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from bench.simulation.crowd import HOUR
from bench.simulation.feed import SimulatedFeed, Volunteers
from bench.simulation.poster import Batch, Poster
from tests.rules.builders import TIMING, fields, seeded
from worker.asks.timing import Timing
from worker.cli.estimate import estimate
from worker.limits.allocation import best_reads
from worker.limits.limiter import Limits, Rate

SIZE = 3
NOBODY = Volunteers(people_per_hour=0)
SELDOM = Timing(poll=(1800,), late=())
"""For runs in which no read finds anything."""


def run(batches, size=SIZE, crowd=NOBODY, submits=60):
    limits = Limits(Rate(submits, HOUR), None, 100, max_undecided=size)
    timing = SELDOM if crowd is NOBODY else TIMING
    return list(
        Poster(SimulatedFeed(crowd, 1), limits, timing, best_reads).run(batches).asks.values()
    )


any_ask = st.builds(
    fields,
    timeout_seconds=st.sampled_from([60, 600, HOUR, 6 * HOUR]),
    decide_within_seconds=st.sampled_from([None, None, 300, 2 * HOUR]),
)
any_batch = st.builds(
    Batch, any_ask, st.integers(1, 25), st.integers(1, 3 * HOUR), st.integers(0, 2)
)


@settings(seeded, max_examples=30, phases=[Phase.generate])
@given(st.lists(any_batch, min_size=1, max_size=4), st.integers(1, 7))
def test_with_nobody_answering_every_ask_is_posted_or_meets_its_own_deadline(work, size):
    for ask in run(work, size, submits=10):
        assert ask.question_id or ask.settled_at == ask.decide_by


@pytest.mark.parametrize("counts", [[200], [120, 60, 20]])
def test_a_batch_that_nobody_answers_is_all_posted_as_the_estimate_says(counts):
    asks = run([Batch(fields(), count, caller=caller) for caller, count in enumerate(counts)], 7)
    expected = estimate([fields()] * 200, Limits(Rate(60, HOUR), None, 100, max_undecided=7))
    last = max(ask.question.submitted_at for ask in asks)
    assert last == pytest.approx(expected.at_most_seconds, rel=0.1)
    assert {ask.expires_at - ask.question.submitted_at for ask in asks} == {HOUR}


def test_questions_that_everybody_skips_give_up_their_slots():
    posted = [
        ask.question.submitted_at
        for ask in run([Batch(fields(), 20)], crowd=Volunteers(60, skipped=1))
    ]
    assert posted[: 3 * SIZE] == [1] * SIZE + [1201] * SIZE + [2401] * SIZE


@pytest.mark.parametrize("size", [0, SIZE])
def test_far_deadlines_do_not_hold_up_another_callers_ask(size):
    far = Batch(fields(decide_within_seconds=604_800), 50)
    *_, lone = run([far, Batch(fields(), at=600, caller=1)], size, submits=10)
    assert lone.question.submitted_at <= (600 if size else HOUR + 1)


def test_the_same_people_decide_more_asks_with_the_window():
    def decided(size):
        return sum(a.status != "expired" for a in run([Batch(fields(), 60)], size, Volunteers(15)))

    assert decided(7) >= 2 * decided(0) > 0
