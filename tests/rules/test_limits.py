import pytest

from tests.rules.builders import START, TIMING, queued, submit
from worker.asks.outcomes import Barred, Created, Failed, Throttled, Uncertain
from worker.limits import limiter
from worker.limits.limiter import LimiterState, Limits, Rate, Usage

LIMITS = Limits(Rate(60, 3600), Rate(600, 3600), max_open=100)


def room(state=None, usage=(0, 0, 0), now=START):
    count, limit = limiter.submit_capacity(state or LimiterState(), Usage(*usage), LIMITS, now)
    return limit.code if limit else count


def after_submits(*outcomes, first_try=True, state=None, now=START):
    state = state or LimiterState()
    for outcome in outcomes:
        state = limiter.after_submit(state, outcome, first_try, now, TIMING)
    return state


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        ((0, 0, 0), 8),
        ((10, 10, 3), 5),
        ((58, 0, 0), 2),
        ((70, 0, 0), "SUBMIT_LIMIT"),
        ((0, 97, 2), 1),
        ((0, 100, 0), "MAX_OPEN"),
    ],
)
def test_the_tightest_limit_sets_the_room_and_the_reason(usage, expected):
    assert room(usage=usage) == expected


@pytest.mark.parametrize(("chosen", "expected"), [(None, 32), (100, 100), (1, 1)])
def test_submits_at_once_with_no_other_limit(chosen, expected):
    unlimited = Limits(None, None, 0, chosen)
    assert limiter.submit_capacity(LimiterState(), Usage(0, 0, 0), unlimited, START)[0] == expected


def test_throttling_pauses_for_as_long_as_the_service_says():
    paused = after_submits(Throttled("429", retry_after=90))
    assert room(paused, now=START + 89) == "PAUSED"
    assert room(paused, now=START + 90) == 8


def test_calls_throttled_together_count_as_one():
    assert after_submits(*[Throttled("429")] * 8).submits_paused_until == START + 15


def test_several_asks_failing_leads_to_single_probes_until_one_succeeds():
    failing = after_submits(*[Uncertain("502")] * 8)
    assert room(failing) == "PAUSED"
    assert room(failing, now=START + 15) == 1
    again = after_submits(Uncertain("502"), state=failing, now=START + 15, first_try=False)
    assert again.submits_paused_until == START + 15 + 30
    recovered = after_submits(Created("q", None), state=again, now=START + 45)
    assert room(recovered, now=START + 45) == 8


def test_one_ask_that_keeps_failing_holds_up_no_other():
    assert room(after_submits(*[Failed("503")] * 9, first_try=False)) == 8


def test_a_pause_keeps_none_of_the_services_words():
    quoting = Throttled("the service answered 429: too many like 'my prompt'", status=429)
    assert after_submits(quoting).submits_paused_why == "the service answered 429"
    paused = limiter.after_read(LimiterState(), quoting, START, TIMING)
    assert paused.reads_paused_why == "the service answered 429"


def test_an_ask_that_is_barred_again_pauses_no_others_and_fails_once_they_get_through():
    barred = Barred("403", status=403)
    question = submit(queued(), barred).question
    alone = after_submits(barred, state=after_submits(barred), first_try=False, now=START + 15)
    assert room(alone, now=START + 15) == 8
    assert limiter.refused_if_barred(alone, question, barred) == barred
    others = after_submits(Created("q", None), state=alone)
    assert limiter.refused_if_barred(others, queued().question, barred) == barred
    assert limiter.refused_if_barred(others, question, barred).reason.code == "FORBIDDEN"


def test_a_503s_retry_after_holds_for_reads():
    def paused_for(outcome):
        return limiter.after_read(LimiterState(), outcome, START, TIMING).reads_paused_until

    assert (paused_for(Failed("503", 90)), paused_for(Failed("500"))) == (START + 90, 0)


def test_read_pauses_grow_while_throttling_lasts_and_then_start_over():
    state, now, pauses = LimiterState(), START, []
    for quiet in (0, 0, 0, 7200):
        now = max(now, state.reads_paused_until) + quiet
        state = limiter.after_read(state, Throttled("429"), now, TIMING)
        pauses.append(state.reads_paused_until - now)
    assert pauses == [15, 30, 60, 15]
