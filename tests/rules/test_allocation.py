"""Which reads are made when not all can be: single choices, then whole simulated runs."""

from dataclasses import replace
from itertools import pairwise, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askrelay.request import AskRequest
from bench.simulation.crowd import HOUR, Question, Scenario, questions
from bench.simulation.world import World
from worker.asks import lifecycle
from worker.asks.outcomes import Created, Seen
from worker.asks.schedule import read_interval
from worker.asks.timing import JITTER, Timing
from worker.limits.allocation import answers_needed, best_reads, is_last_read, worth
from worker.limits.allowance import Rate

TIMING = Timing(poll=(30, 45, 67, 100, 150), late=(300, 900, 3600))
RATE = Rate(600, HOUR)
ONE_READ = RATE.reserve + 1
OPTIONS = ["a", "b", "c"]

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)


def read(ask, votes, at):
    responses = [{"selected_option" if ask.fields.options else "answer": vote} for vote in votes]
    return lifecycle.after_read(ask, Seen(responses), at, at, TIMING)


def ask_with(votes=(), read_at=300, **fields):
    """Submitted at 0, and last read at `read_at`."""
    usual = {"prompt": "Which?", "options": OPTIONS, "timeout_seconds": 86400}
    ask = lifecycle.accepted("ask", AskRequest(**usual | fields), 0)
    return read(lifecycle.after_submit(ask, Created("q", None), 0, TIMING), votes, read_at)


def first_of(*due, now=600):
    [chosen] = best_reads(due, ONE_READ, RATE, now, TIMING)
    return chosen


votes = st.lists(st.integers(0, 2), max_size=4)
any_ask = st.builds(
    ask_with,
    votes,
    st.floats(0, 500),
    stop=st.sampled_from(["consensus", "decisive", "complete"]),
    decide_within_seconds=st.sampled_from([None, 550]),
)


def test_the_ask_nearest_to_settling_is_read_first():
    silent, begun, nearly = ask_with([]), ask_with([0]), ask_with([0, 0])
    room = RATE.reserve + 3
    assert best_reads([silent, nearly, begun], room, RATE, 600, TIMING) == [nearly, begun, silent]


def test_a_long_silence_counts_against_an_ask():
    old = ask_with([], read_at=5 * HOUR)
    new = replace(old, submitted_at=5 * HOUR - 60)
    assert first_of(old, new, now=5 * HOUR + 150) is new


def test_a_last_read_goes_before_a_likelier_one():
    expiring = ask_with([], read_at=590, decide_within_seconds=600)
    assert first_of(ask_with([0, 0]), expiring) is expiring


def test_a_late_read_goes_after_a_less_likely_one():
    late, silent = ask_with([0, 0, 0, 0]), ask_with([])
    assert late.settled
    assert first_of(late, silent) is silent


def test_the_reserve_is_spent_on_last_reads_alone():
    expiring = ask_with([], decide_within_seconds=600)
    assert best_reads([ask_with([0, 0]), expiring], RATE.reserve, RATE, 600, TIMING) == [expiring]


def test_a_limit_with_no_burst_still_allows_a_read():
    ask = ask_with([])
    assert best_reads([ask], 1, Rate(5, HOUR), 600, TIMING) == [ask]


def test_text_answers_that_agree_count_as_one_camp():
    strict = {"options": None, "threshold": 0.75}
    assert answers_needed(ask_with(["Yes", " yes."], **strict)) == 1
    assert answers_needed(ask_with(["Yes", "No"], **strict)) == 2


@seeded
@given(st.lists(any_ask, max_size=12), st.integers(0, 16))
def test_a_choice_fits_its_room_wastes_none_and_has_last_reads_first(due, room):
    due = [replace(ask, id=str(number)) for number, ask in enumerate(due)]
    chosen = best_reads(due, room, RATE, 600, TIMING)
    last = min(room, sum(is_last_read(ask, 600) for ask in due))
    assert len({ask.id for ask in chosen}) == len(chosen)
    assert len(chosen) == max(last, min(len(due), room - RATE.reserve))
    assert all(is_last_read(ask, 600) for ask in chosen[:last])


@seeded
@given(any_ask, st.floats(1, 1e6))
def test_twice_the_wait_is_worth_at_least_twice_as_much(ask, wait):
    """So any ask, late ones too, in the end outranks those that keep being read."""
    once, twice = (worth(ask, ask.last_read_at + each, TIMING) for each in (wait, 2 * wait))
    assert twice >= 1.999 * once > 0


@seeded
@given(
    votes,
    st.sampled_from(["consensus", "decisive", "complete"]),
    st.integers(5, 7),
    st.sampled_from([0.51, 0.666, 0.8, 1.0]),
)
def test_answers_needed_is_the_fewest_that_can_settle_the_ask(votes, stop, size, threshold):
    ask = ask_with([], stop=stop, min_responses=size, threshold=threshold)
    if (seen := read(ask, votes, 400)).settled:
        assert answers_needed(seen) == size - len(votes)
        return
    fewest = next(
        count
        for count in range(1, size + 1)
        for new in product(range(3), repeat=count)
        if read(seen, [*votes, *new], 500).settled
    )
    assert answers_needed(seen) == fewest


def read_times(world, ask_id):
    return [each.at for each in world.reads if each.ask.id == ask_id]


@pytest.mark.parametrize("seed", range(3))
def test_the_schedule_holds_exactly_while_reads_are_plentiful(seed):
    asked = questions(Scenario("quiet", asks_per_hour=10, timeout_hours=1), 2, seed)
    limited, unlimited = (World(asked, TIMING, rate, best_reads).run() for rate in (RATE, None))
    for ask_id in limited.asks:
        assert read_times(limited, ask_id) == read_times(unlimited, ask_id)
    assert len(limited.reads) > 100
    for each in limited.reads:
        since = each.at - (each.ask.last_read_at or each.ask.submitted_at)
        interval = read_interval(each.ask, TIMING)
        assert since >= interval or is_last_read(each.ask, each.at)
        assert since <= interval * (1 + JITTER) + TIMING.sweep_every


@settings(seeded, max_examples=8)
@given(st.integers(1, 200), st.integers(60, 900), st.sampled_from([1, 10, 40]), st.integers(0, 99))
def test_no_window_ever_holds_more_reads_than_the_limit(count, seconds, at_once, seed):
    asked = questions(Scenario("busy", 240, timeout_hours=1, at_once=at_once), 0.15, seed)
    world = World(asked, TIMING, Rate(count, seconds), best_reads).run()
    assert 0 < world.most_reads_in(seconds) <= count


def test_no_ask_starves_while_likelier_ones_want_more_than_every_read():
    fields = AskRequest(prompt="Which?", options=OPTIONS, timeout_seconds=6 * HOUR)
    ignored = Question(fields, 0, [], [])
    closes_late = Question(fields, 0, [1, 2, 3, 900, 901], [{"selected_option": 0}] * 5)
    others = questions(Scenario("busy", asks_per_hour=20, timeout_hours=1), 6, seed=1)
    rate = Rate(120, HOUR)
    world = World([ignored, closes_late, *others], TIMING, rate, best_reads).run()
    assert world.most_reads_in(HOUR) > 0.9 * rate.count
    assert max(b - a for a, b in pairwise([0, *read_times(world, "ask_0")])) < 3 * HOUR
    assert world.asks["ask_1"].received == 5
    assert read_times(world, "ask_1")[-1] < 3 * HOUR
