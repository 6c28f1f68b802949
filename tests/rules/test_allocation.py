"""Which reads are made when not all can be: single choices, then whole simulated runs."""

from dataclasses import replace
from itertools import pairwise, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askrelay.request import AskRequest
from bench.simulation.crowd import HOUR, Scenario, ScriptedQuestion, questions
from bench.simulation.world import World
from tests.rules import builders
from tests.rules.builders import START
from worker.asks.eager import interval, responses_needed
from worker.asks.timing import JITTER, Timing
from worker.limits.allocation import best_reads, is_last_read, worth
from worker.limits.limiter import Rate

TIMING = Timing(poll=(30, 45, 67, 100, 150), late=(300, 900, 3600))
RATE = Rate(600, HOUR)
ONE_READ = RATE.reserve + 1
OPTIONS = ["a", "b", "c"]

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)


def read(ask, votes, after):
    return builders.read(ask, builders.seen(*votes), START + after, TIMING)


def ask_with(votes=(), read_at=300, **fields):
    """Last read that long after it was posted."""
    return read(builders.opened(timeout_seconds=86400, **fields), votes, read_at)


def question_with(*args, **fields):
    return ask_with(*args, **fields).question


def best(due, room, rate=RATE, after=600):
    return best_reads(due, room, rate, START + after, TIMING)


def first_of(*due, after=600):
    [chosen] = best(due, ONE_READ, after=after)
    return chosen


votes = st.lists(st.integers(0, 2), max_size=4)
any_question = st.builds(
    question_with,
    votes,
    st.floats(0, 500),
    stop=st.sampled_from(["consensus", "decisive", "complete"]),
    decide_within_seconds=st.sampled_from([None, 550]),
)


def test_the_ask_nearest_to_settling_is_read_first():
    silent, begun, nearly = question_with([]), question_with([0]), question_with([0, 0])
    room = RATE.reserve + 3
    assert best([silent, nearly, begun], room) == [nearly, begun, silent]


def test_a_long_silence_counts_against_an_ask():
    old = question_with([], read_at=5 * HOUR)
    new = replace(old, submitted_at=START + 5 * HOUR - 60)
    assert first_of(old, new, after=5 * HOUR + 150) is new


def test_a_last_read_goes_before_a_likelier_one():
    expiring = question_with([], read_at=590, decide_within_seconds=600)
    assert first_of(question_with([0, 0]), expiring) is expiring


def test_a_late_read_goes_after_a_less_likely_one():
    late, silent = question_with([0, 0, 0, 0]), question_with([])
    assert late.last_read_due is None
    assert first_of(late, silent) is silent


def test_the_reserve_is_spent_on_last_reads_alone():
    expiring = question_with([], decide_within_seconds=600)
    assert best([question_with([0, 0]), expiring], RATE.reserve) == [expiring]


def test_a_limit_with_no_burst_still_allows_a_read():
    question = question_with([])
    assert best([question], 1, Rate(5, HOUR)) == [question]


def test_text_answers_that_agree_count_as_one_camp():
    strict = {"options": None, "threshold": 0.75}
    assert responses_needed(ask_with(["Yes", " yes."], **strict)) == 1
    assert responses_needed(ask_with(["Yes", "No"], **strict)) == 2


@seeded
@given(st.lists(any_question, max_size=12), st.integers(0, 16))
def test_a_choice_fits_its_room_wastes_none_and_has_last_reads_first(due, room):
    due = [replace(each, number=number) for number, each in enumerate(due)]
    chosen = best(due, room)
    last = min(room, sum(is_last_read(each, START + 600) for each in due))
    assert len({each.number for each in chosen}) == len(chosen)
    assert len(chosen) == max(last, min(len(due), room - RATE.reserve))
    assert all(is_last_read(each, START + 600) for each in chosen[:last])


@seeded
@given(any_question, st.floats(1, 1e6))
def test_twice_the_wait_is_worth_at_least_twice_as_much(question, wait):
    """So any ask, late ones too, in the end outranks those that keep being read."""
    once, twice = (worth(question, question.read_at + each, TIMING) for each in (wait, 2 * wait))
    assert twice >= 1.999 * once > 0


@seeded
@given(
    votes,
    st.sampled_from(["consensus", "decisive", "complete"]),
    st.integers(5, 7),
    st.sampled_from([0.51, 0.666, 0.8, 1.0]),
)
def test_responses_needed_is_the_fewest_that_can_settle_the_ask(votes, stop, size, threshold):
    ask = ask_with([], stop=stop, min_responses=size, threshold=threshold)
    if (seen := read(ask, votes, 400)).settled:
        assert seen.question.responses_needed == size - len(votes)
        return
    fewest = next(
        count
        for count in range(1, size + 1)
        for new in product(range(3), repeat=count)
        if read(seen, [*votes, *new], 500).settled
    )
    assert responses_needed(seen) == fewest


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
        question = each.ask.question
        since = each.at - (question.read_at or question.submitted_at)
        wait = (
            interval(question, TIMING)
            if question.last_read_due
            else TIMING.late[question.late_reads]
        )
        assert since >= wait or is_last_read(question, each.at)
        assert since <= wait * (1 + JITTER) + TIMING.sweep_every


@settings(seeded, max_examples=8)
@given(st.integers(1, 200), st.integers(60, 900), st.sampled_from([1, 10, 40]), st.integers(0, 99))
def test_no_window_ever_holds_more_reads_than_the_limit(count, seconds, at_once, seed):
    asked = questions(Scenario("busy", 240, timeout_hours=1, at_once=at_once), 0.15, seed)
    world = World(asked, TIMING, Rate(count, seconds), best_reads).run()
    assert 0 < world.most_reads_in(seconds) <= count


def test_no_ask_starves_while_likelier_ones_want_more_than_every_read():
    fields = AskRequest(prompt="Which?", options=OPTIONS, timeout_seconds=6 * HOUR)
    ignored = ScriptedQuestion(fields, 0, [], [])
    closes_late = ScriptedQuestion(fields, 0, [1, 2, 3, 900, 901], [{"selected_option": 0}] * 5)
    others = questions(Scenario("busy", asks_per_hour=20, timeout_hours=1), 6, seed=1)
    rate = Rate(120, HOUR)
    world = World([ignored, closes_late, *others], TIMING, rate, best_reads).run()
    assert world.most_reads_in(HOUR) > 0.9 * rate.count
    assert max(b - a for a, b in pairwise([0, *read_times(world, "ask_0")])) < 3 * HOUR
    assert world.asks["ask_1"].question.received == 5
    assert read_times(world, "ask_1")[-1] < 3 * HOUR
