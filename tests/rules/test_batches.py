"""Whole batches, posted to a simulated feed."""

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from bench.simulation.crowd import HOUR
from bench.simulation.feed import Crowd, Feed
from bench.simulation.poster import Batch, Poster
from tests.rules.builders import TIMING, fields, seeded
from worker.asks.timing import Timing
from worker.limits.allocation import best_reads
from worker.limits.limiter import Limits, Rate

SIZE = 3
NOBODY = Crowd(people_per_hour=0)
SELDOM = Timing(poll=(1800,), late=())
"""For runs in which no read finds anything."""


def run(batches, size=SIZE, crowd=NOBODY, submits=60):
    limits = Limits(Rate(submits, HOUR), None, 100, max_undecided=size)
    timing = SELDOM if crowd is NOBODY else TIMING
    return list(Poster(Feed(crowd, 1), limits, timing, best_reads).run(batches).asks.values())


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
def test_with_nobody_answering_batches_end_about_when_the_submit_limit_would_have_it(work, size):
    on, off = (max(it.settled_at for it in run(work, each, submits=10)) for each in (size, 0))
    # A question that is held and then posted counts twice against the pace.
    assert on <= 1.25 * off + HOUR


@pytest.mark.parametrize("counts", [[500], [300, 150, 50]])
def test_a_file_of_500_still_gets_its_nine_hours(counts):
    work = [Batch(fields(), count, caller=caller) for caller, count in enumerate(counts)]
    asks = run(work, size=7)
    assert max(ask.settled_at for ask in asks) == pytest.approx(9 * HOUR, abs=10)
    assert max(ask.question.submitted_at or 0 for ask in asks) > 8.5 * HOUR


def test_questions_that_everybody_skips_give_up_their_places():
    posted = [
        ask.question.submitted_at for ask in run([Batch(fields(), 20)], crowd=Crowd(60, skipped=1))
    ]
    assert posted[: 3 * SIZE] == [1] * SIZE + [1201] * SIZE + [2401] * SIZE


def test_an_ask_with_too_little_time_left_is_not_posted():
    asks = run([Batch(fields(), 60)], crowd=Crowd(30))
    posted = [ask for ask in asks if ask.question_id]
    assert 20 < len(posted) < 60
    assert min(ask.expires_at - ask.question.submitted_at for ask in posted) >= 300


@pytest.mark.parametrize("batch", [SIZE, 60], ids=["held", "past the hour's submits"])
def test_a_burst_is_not_posted_in_a_rush_as_its_deadlines_free_the_places(batch):
    burst = [Batch(fields(decide_within_seconds=600), at=10 + 5 * n) for n in range(30)]
    asks = run([Batch(fields(), batch), *burst])
    assert sum(bool(ask.question_id) for ask in asks[-30:]) == SIZE


@pytest.mark.parametrize("size", [0, SIZE])
def test_far_deadlines_do_not_hold_up_another_callers_ask(size):
    far = Batch(fields(decide_within_seconds=604_800), 50)
    *_, lone = run([far, Batch(fields(), at=600, caller=1)], size, submits=10)
    assert lone.question.submitted_at <= (600 if size else HOUR + 1)


def test_the_same_people_decide_more_asks_with_the_window():
    def decided(size):
        return sum(a.status != "expired" for a in run([Batch(fields(), 60)], size, Crowd(15)))

    assert decided(7) >= 2 * decided(0) > 0
