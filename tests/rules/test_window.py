"""Who is posted next: single choices, what users need of any plan, and a held ask's clock."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.rules.builders import START, judged, opened, queued, read, seeded, seen, submit
from worker.asks import schedule
from worker.asks.outcomes import Created, Failed
from worker.asks.replies import timeout_to_send
from worker.limits.limiter import FAILURES_TO_OPEN_CIRCUIT, LimiterState, Limits, Rate, Usage
from worker.limits.plan import QueueState, plan
from worker.limits.window import LONE_SLOTS, NEAR, Entry

HOUR = 3600
SIZE = 3
WELL, UNUSED = LimiterState(), Usage(0, 0, 0)


def tickets(count, caller=0, decide_by=None, first=0):
    return [Entry(first + n, caller, decide_by, turn=n) for n in range(count)]


def planned(line, places=(), size=SIZE, hourly=60, allowance=WELL, usage=UNUSED):
    limits = Limits(Rate(hourly, HOUR), None, 0, max_undecided=size)
    return plan(QueueState(allowance, usage, places, line), limits, now=0)


def chosen(*args, **kwargs):
    return planned(*args, **kwargs).posts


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
    line = tickets(5) + tickets(5, caller=1, first=50)
    assert [post.number for post in chosen(line, places, size=4)] == [50]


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
    assert chosen(burst[1:] + lone, burst[:1], hourly=1) == lone


sizes = st.integers(1, 7)
deadlines = st.none() | st.floats(1, 2 * NEAR)
groups = st.lists(st.tuples(st.integers(1, 12), st.integers(0, 20), deadlines), max_size=25)
lines = groups.map(lambda all_: [tickets(*it, first=100 * n) for n, it in enumerate(all_, 1)])
quickly = settings(seeded, max_examples=100)


@quickly
@given(lines, sizes)
def test_few_are_out_whatever_the_callers_and_deadlines(arrivals, size):
    line, places = [], []
    for arrived in arrivals:
        line += arrived
        while posts := chosen(line, places, size):
            line, places = [it for it in line if it not in posts], places + posts
        assert len(places) >= size or not line
    assert len(places) <= 2 * size + LONE_SLOTS
    for caller in {place.caller for place in places}:
        assert sum(it.caller == caller and (it.decide_by or 1e9) > NEAR for it in places) <= size


@quickly
@given(sizes, st.integers(1, 3), st.integers(1, 60), st.booleans())
def test_a_lone_or_urgent_ask_does_not_wait_behind_batches(size, callers, hourly, urgent):
    line = [it for caller in range(callers) for it in tickets(30, caller, first=100 * caller)]
    places = chosen(line, size=size)
    new = Entry(999, 0, NEAR, turn=30) if urgent else Entry(999, callers, turn=30)
    waiting = [it for it in line if it not in places]
    assert chosen([*waiting, new], places, size, hourly)[0] == new


@quickly
@given(st.integers(1, 200), sizes, st.integers(1, 60), st.integers(1, 3))
def test_a_batch_that_nobody_answers_starts_as_fast_as_the_submit_limit(
    count, size, hourly, callers
):
    line, hours = [Entry(n, n % callers, turn=n) for n in range(count)], 0
    while line:
        places, hours = [], hours + 1
        usage = UNUSED
        while (now := planned(line, places, size, hourly, usage=usage)).posts:
            line, places = [it for it in line if it not in now.posts], places + now.posts
            usage = Usage(len(places), len(places), 0, recent_starts=len(places))
        line = line[now.holds :]
    assert hours == -(-count // hourly)


@quickly
@given(lines, st.sampled_from(["paused", "submits fail", "reads fail", "a submit is out"]))
def test_no_time_starts_while_the_service_may_not_be_taking_questions(arrivals, trouble):
    line = tickets(5) + [it for arrived in arrivals for it in arrived]
    places = tickets(2 * SIZE + LONE_SLOTS, first=9000)
    troubled = {
        "paused": {"allowance": LimiterState(submits_paused_until=1)},
        "submits fail": {"allowance": LimiterState(submit_failures=FAILURES_TO_OPEN_CIRCUIT)},
        "reads fail": {"places": [places[0]._replace(read_at=1), *places[1:]]},
        "a submit is out": {"usage": replace(UNUSED, submits_in_flight=1)},
    }
    well, now = planned(line, places), planned(line, **{"places": places} | troubled[trouble])
    assert well.holds and not well.outage
    assert (now.holds, now.urgent_holds, now.outage) == (0, [], trouble != "a submit is out")


def held(ask, now):
    return judged(ask, now, schedule.held(ask.question, now))


@pytest.mark.parametrize(("timeout", "waited", "sent"), [(3600, 1000, 2600), (60, 20, 60)])
def test_a_held_ask_is_posted_with_what_is_left_and_expires_on_time(timeout, waited, sent):
    ask, now = held(queued(timeout_seconds=timeout), START), START + waited
    assert timeout_to_send(ask.question, now) == sent
    ask = submit(ask, Created("q", now + sent), now)
    assert (ask.deadline, ask.question.expires_at) == (START + timeout, now + sent)


def test_an_ask_that_was_never_held_has_its_whole_timeout_however_long_it_waited():
    assert timeout_to_send(queued().question, START + 10 * HOUR) == 3600


def test_an_ask_held_after_an_outage_expires_and_does_not_fail():
    ask = queued()
    for _ in range(2):
        ask = submit(ask, Failed("down"), START)
    ask = held(ask, START + 600)
    assert ask.settle_by == START + 600 + HOUR
    assert judged(ask, ask.settle_by).status == "expired"


def test_only_a_new_response_renews_a_place_and_a_verdict_frees_it():
    ask = read(opened(), seen(), START + 100)
    assert ask.question.place_until == START + 1200
    ask = read(ask, seen(0), START + 200)
    assert (
        ask.question.place_until
        == read(ask, seen(0), START + 300).question.place_until
        == START + 1400
    )
    assert read(ask, seen(0, 0, 0), START + 300).question.place_until is None
