"""Which asks the window lets out: single choices, an ask's clock, then whole simulated runs."""

import math
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from worker.limits.order import NEAR, Ticket

from bench.simulation.crowd import HOUR
from bench.simulation.feed import Crowd, Feed
from bench.simulation.poster import Batch, Poster
from tests.rules.builders import START, TIMING, fields, opened, queued, read, seeded, seen
from worker.asks import lifecycle
from worker.asks.outcomes import Created, Failed
from worker.asks.timing import Timing
from worker.limits.allocation import best_reads
from worker.limits.allowance import FAILURES_BEFORE_PROBING, Allowance, Limits, Rate, Usage
from worker.limits.window import LONE_PLACES, Window, choose, may_hold

SIZE = 3
NOBODY = Crowd(people_per_hour=0)
SELDOM = Timing(poll=(1800,), late=())
"""For runs in which no read finds anything."""


def tickets(count, caller=0, decide_by=math.inf, first=0, **more):
    return [
        Ticket(first + n, f"ask_{first + n}", caller, 0, decide_by, n, **more) for n in range(count)
    ]


def chosen(line, places=(), turns=math.inf, room=100):
    line = sorted(line, key=lambda ask: ask.rank(0))
    return [post.ask for post in choose(Window(SIZE, places, turns, now=0), line, room)]


FULL = tickets(SIZE, first=900)


def test_a_batch_fills_the_window_in_order_and_no_more():
    batch = tickets(10)
    assert chosen(batch) == batch[:SIZE]
    assert chosen(batch, FULL[1:]) == batch[:1]
    assert chosen(batch, FULL) == []


def test_another_callers_lone_ask_passes_a_full_window_and_its_second_does_not():
    other = tickets(2, caller=1, first=50)
    assert chosen(tickets(10) + other, FULL) == other[:1]


def test_a_free_place_goes_to_the_caller_with_the_fewest():
    places = tickets(2, first=900) + tickets(1, caller=1, first=950)
    line = tickets(5, held=True) + tickets(5, caller=1, first=50)
    [post] = choose(Window(4, places, math.inf, now=0), line, 100)
    assert post.ask.number == 50


def test_a_near_deadline_passes_its_own_callers_batch_and_a_far_one_does_not():
    near, far = (tickets(1, decide_by=at, first=50) for at in (NEAR, NEAR + 1))
    assert chosen(tickets(10) + near, FULL) == near
    assert chosen(tickets(10) + far, FULL) == []


def test_a_burst_of_urgent_asks_gets_one_window_of_its_own():
    burst = tickets(50, decide_by=300)
    assert chosen(burst) == chosen(burst, FULL) == burst[:SIZE]


def test_a_lone_ask_passes_a_batch_and_a_burst_even_for_the_last_submit():
    burst, lone = tickets(50, decide_by=300), tickets(1, caller=1, first=50)
    assert chosen(burst[SIZE:] + lone, FULL + burst[:SIZE]) == lone
    assert chosen(burst[1:] + lone, burst[:1], room=1) == lone


def test_before_their_turn_only_lone_and_urgent_asks_go_and_they_use_none():
    urgent = tickets(2, decide_by=300, first=50)
    posts = choose(Window(SIZE, FULL[:1], turns=0, now=0), urgent + tickets(10), 100)
    assert [(post.ask, post.uses_turn) for post in posts] == [(ask, False) for ask in urgent]
    assert len(chosen(tickets(10), turns=0)) == 1
    assert len(chosen(tickets(10, held=True), turns=0)) == SIZE


@seeded
@given(st.lists(st.tuples(st.integers(0, 20), st.floats(1, 2 * NEAR)), min_size=15, max_size=40))
def test_no_mix_of_callers_and_deadlines_floods_the_feed(arrivals):
    places = []
    for number, (caller, decide_by) in enumerate(arrivals):
        places += chosen(tickets(1, caller, decide_by, first=number), places)
    assert SIZE <= len(places) <= 2 * SIZE + LONE_PLACES


def test_no_ask_is_held_while_the_service_may_not_be_taking_questions():
    idle = Usage(recent_submits=3, open_questions=3, submits_in_flight=0)
    assert may_hold(Allowance(), idle, START)
    assert not may_hold(Allowance(), replace(idle, submits_in_flight=1), START)
    assert not may_hold(Allowance(submits_paused_until=START + 1), idle, START)
    assert not may_hold(Allowance(submit_failures=FAILURES_BEFORE_PROBING), idle, START)


@pytest.mark.parametrize(("timeout", "waited", "sent"), [(3600, 1000, 2600), (60, 20, 60)])
def test_a_held_ask_is_posted_with_what_is_left_and_expires_on_time(timeout, waited, sent):
    ask, now = lifecycle.held(queued(timeout_seconds=timeout), START), START + waited
    assert lifecycle.timeout_to_send(ask, now) == sent
    ask = lifecycle.after_submit(ask, Created("q", now + sent), now, TIMING)
    assert (ask.deadline, ask.open_until) == (START + timeout, now + sent)


def test_an_ask_that_was_never_held_has_its_whole_timeout_however_long_it_waited():
    assert lifecycle.timeout_to_send(queued(), START + 10 * HOUR) == 3600


def test_an_ask_held_after_an_outage_expires_and_does_not_fail():
    ask = queued()
    for _ in range(2):
        ask = lifecycle.after_submit(ask, Failed("down"), START, TIMING)
    ask = lifecycle.held(ask, START + 600)
    assert ask.settle_by == START + 600 + HOUR
    assert lifecycle.at_deadline(ask, ask.settle_by, TIMING).status == "expired"


def test_only_a_new_response_renews_a_place_and_a_verdict_frees_it():
    ask = read(opened(), seen(), START + 100)
    assert ask.place_until == START + 1200
    ask = read(ask, seen(0), START + 200)
    assert ask.place_until == read(ask, seen(0), START + 300).place_until == START + 1400
    assert read(ask, seen(0, 0, 0), START + 300).place_until is None


def run(batches, size=SIZE, crowd=NOBODY, submits=60, max_open=100):
    limits = Limits(Rate(submits, HOUR), None, max_open, max_undecided=size)
    timing = SELDOM if crowd is NOBODY else TIMING
    return list(Poster(Feed(crowd, 1), limits, timing, best_reads).run(batches).asks.values())


def batches(deadlines):
    ask = st.builds(
        fields,
        timeout_seconds=st.sampled_from([60, 600, HOUR, 6 * HOUR]),
        decide_within_seconds=st.sampled_from(deadlines),
    )
    batch = st.builds(Batch, ask, st.integers(1, 25), st.integers(1, 3 * HOUR), st.integers(0, 2))
    return st.lists(batch, min_size=1, max_size=4)


@settings(seeded, max_examples=60)
@given(batches([None, None, 300, 2 * HOUR]), st.integers(1, 7))
def test_with_nobody_answering_no_ask_settles_later_than_with_the_window_off(batches, size):
    on, off = (run(batches, each, submits=10, max_open=15) for each in (size, 0))
    for ours, theirs in zip(on, off, strict=True):
        assert ours.settled_at <= theirs.settled_at + 3


@settings(seeded, max_examples=15)
@given(st.lists(st.integers(5, 40), min_size=1, max_size=3), st.sampled_from([1, 6]))
def test_batches_last_as_long_as_with_the_window_off(counts, hours):
    ask = fields(timeout_seconds=hours * HOUR)
    work = [Batch(ask, count, caller=caller) for caller, count in enumerate(counts)]
    on, off = (run(work, size, submits=10, max_open=15) for size in (SIZE, 0))
    assert max(a.settled_at for a in on) == pytest.approx(max(a.settled_at for a in off), abs=60)


@pytest.mark.parametrize("counts", [[500], [300, 150, 50]])
def test_a_file_of_500_still_gets_its_nine_hours(counts):
    work = [Batch(fields(), count, caller=caller) for caller, count in enumerate(counts)]
    asks = run(work, size=7)
    assert max(ask.settled_at for ask in asks) == pytest.approx(9 * HOUR, abs=10)
    assert max(ask.submitted_at or 0 for ask in asks) > 8.5 * HOUR


def test_questions_that_everybody_skips_give_up_their_places():
    posted = [ask.submitted_at for ask in run([Batch(fields(), 20)], crowd=Crowd(60, skipped=1))]
    assert posted[: 3 * SIZE] == [1] * SIZE + [1201] * SIZE + [2401] * SIZE


def test_an_ask_with_too_little_time_left_is_not_posted():
    asks = run([Batch(fields(), 60)], crowd=Crowd(30))
    posted = [ask for ask in asks if ask.question_id]
    assert 20 < len(posted) < 60
    assert min(ask.expires_at - ask.submitted_at for ask in posted) >= 300


@pytest.mark.parametrize("batch", [SIZE, 60], ids=["held", "before their turn"])
def test_a_burst_is_not_posted_in_a_rush_as_its_deadlines_free_the_places(batch):
    burst = [Batch(fields(decide_within_seconds=600), at=10 + 5 * n) for n in range(30)]
    asks = run([Batch(fields(), batch), *burst])
    assert sum(bool(ask.question_id) for ask in asks[-30:]) == SIZE


@pytest.mark.parametrize("size", [0, SIZE])
def test_far_deadlines_do_not_hold_up_another_callers_ask(size):
    far = Batch(fields(decide_within_seconds=604_800), 50)
    *_, lone = run([far, Batch(fields(), at=600, caller=1)], size, submits=10)
    assert lone.submitted_at <= (600 if size else HOUR + 1)


def test_the_same_people_decide_more_asks_with_the_window():
    def decided(size):
        return sum(a.status != "expired" for a in run([Batch(fields(), 60)], size, Crowd(15)))

    assert decided(7) >= 2 * decided(0) > 0
