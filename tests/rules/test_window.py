"""Who is posted next: single choices, and what users need of any plan."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.rules.builders import START, opened, read, seeded, seen
from worker.limits.limiter import LimiterState, Limits, Rate, Usage
from worker.limits.plan import plan
from worker.limits.window import LONE_SLOTS, NEAR, Entry, urgency

HOUR = 3600
SIZE = 3


def entries(count, caller=0, decide_by=None, first=0):
    return [Entry(first + n, caller, urgency(decide_by, 0), position=n) for n in range(count)]


def chosen(queue, slots=(), size=SIZE, hourly=60):
    limits = Limits(Rate(hourly, HOUR), None, 0, max_undecided=size)
    return plan(queue, slots, LimiterState(), Usage(0, 0, 0), limits, now=0).posts


FULL = entries(SIZE, first=900)


def test_a_batch_fills_the_window_in_order_and_no_more():
    batch = entries(10)
    assert chosen(batch) == batch[:SIZE]
    assert chosen(batch, FULL[1:]) == batch[:1]
    assert chosen(batch, FULL) == []


def test_another_callers_lone_ask_passes_a_full_window_and_its_second_does_not():
    other = entries(2, caller=1, first=50)
    assert chosen(entries(10) + other, FULL) == other[:1]


def test_a_near_deadline_passes_its_own_callers_batch_and_a_far_one_does_not():
    near, far = (entries(1, decide_by=at, first=50) for at in (NEAR, NEAR + 1))
    assert chosen(entries(10) + near, FULL) == near
    assert chosen(entries(10) + far, FULL) == []


def test_a_burst_of_urgent_asks_gets_one_window_of_its_own():
    burst = entries(50, decide_by=300)
    assert chosen(burst) == chosen(burst, FULL) == burst[:SIZE]


def test_a_lone_ask_passes_a_batch_and_a_burst_even_for_the_last_submit():
    burst, lone = entries(50, decide_by=300), entries(1, caller=1, first=50)
    assert chosen(burst[SIZE:] + lone, FULL + burst[:SIZE]) == lone
    assert chosen(burst[1:] + lone, burst[:1], hourly=1) == lone


sizes = st.integers(1, 7)
deadlines = st.none() | st.floats(1, 2 * NEAR)
groups = st.lists(st.tuples(st.integers(1, 12), st.integers(0, 20), deadlines), max_size=25)
queues = groups.map(lambda all_: [entries(*it, first=100 * n) for n, it in enumerate(all_, 1)])
quickly = settings(seeded, max_examples=100)


@quickly
@given(queues, sizes)
def test_few_are_out_whatever_the_callers_and_deadlines(arrivals, size):
    queue, slots = [], []
    for arrived in arrivals:
        queue += arrived
        while posts := chosen(queue, slots, size):
            queue, slots = [it for it in queue if it not in posts], slots + posts
        assert len(slots) >= size or not queue
    assert len(slots) <= 2 * size + LONE_SLOTS
    for caller in {slot.caller for slot in slots}:
        assert sum(it.caller == caller and it.urgency > NEAR for it in slots) <= size


@quickly
@given(sizes, st.integers(1, 3), st.integers(1, 60), st.booleans())
def test_a_lone_or_urgent_ask_does_not_wait_behind_batches(size, callers, hourly, urgent):
    queue = [it for caller in range(callers) for it in entries(30, caller, first=100 * caller)]
    slots = chosen(queue, size=size)
    new = Entry(999, 0, NEAR, position=30) if urgent else Entry(999, callers, position=30)
    waiting = [it for it in queue if it not in slots]
    assert chosen([*waiting, new], slots, size, hourly)[0] == new


def test_only_a_new_response_renews_a_slot_and_a_verdict_frees_it():
    ask = read(opened(), seen(), START + 100)
    assert ask.question.slot_until == START + 1200
    ask = read(ask, seen(0), START + 200)
    assert (
        ask.question.slot_until
        == read(ask, seen(0), START + 300).question.slot_until
        == START + 1400
    )
    assert read(ask, seen(0, 0, 0), START + 300).question.slot_until is None
