import random
from math import comb

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from askrelay.probability import PRIOR_VOTES, probability
from tests.rules.builders import fields, opened, read, seeded, seen
from worker.asks.eager import responses_needed

TWO = {"options": ["A", "B"], "fallback": "B"}


@seeded
@given(st.integers(0, 24), st.integers(1, 26))
def test_two_options_match_the_closed_form(behind, lead):
    flips = 2 * behind + lead + 1
    exact = sum(comb(flips, heads) for heads in range(behind + lead + 1)) / 2**flips
    assert probability([behind, behind + lead]) == pytest.approx(exact, abs=6e-5)


@pytest.mark.parametrize("votes", [[3, 1, 1, 0, 0], [1] + [0] * 9, [20, 18, 12]])
def test_more_options_match_sampling(votes):
    draw, prior = random.Random(1).gammavariate, PRIOR_VOTES / len(votes)
    crowds = ([draw(count + prior, 1) for count in votes] for _ in range(10_000))
    wins = sum(shares[0] == max(shares) for shares in crowds)
    assert probability(votes) == pytest.approx(wins / 10_000, abs=0.015)


def test_text_and_ties_have_none():
    assert read(opened(options=None), seen("yes", "yes", "yes")).count.probability is None
    assert read(opened(), seen(0, 1, closed=True)).count.probability is None


@pytest.mark.parametrize(
    ("outcome", "wanted", "expected"),
    [
        (seen(0, 0), 0.6, ("open", None)),
        (seen(0, 0, 1), 0.6, ("consensus", "crowd")),
        (seen(0, 0, 1), 0.9, ("open", None)),
        (seen(0, 0, 0), 0.9375, ("consensus", "crowd")),
        (seen(0, 0, 0, 0, 1), 0.9, ("completed", "fallback")),
        (seen(0, 0, expired=True), 0.6, ("expired", "fallback")),
    ],
)
def test_the_crowds_answer_counts_only_when_it_is_sure_enough(outcome, wanted, expected):
    ask = read(opened(**TWO, min_probability=wanted), outcome)
    assert (ask.status, ask.verdict and ask.verdict.by) == expected


def test_reads_are_planned_for_the_votes_that_it_would_take():
    ask = opened(**TWO, min_probability=0.9, min_responses=20)
    assert [responses_needed(each) for each in (ask, read(ask, seen(0, 0, 1)))] == [3, 3]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"options": None}, "only for an ask with options"),
        ({"stop": "decisive"}, "replaces stop"),
        ({"quorum": 4, "threshold": 0.8}, "replaces threshold and quorum"),
        ({"min_probability": 0.99}, "takes min_responses 6"),
        ({"min_responses": 2}, "takes min_responses 3"),
    ],
)
def test_what_cannot_be_met_is_refused(given, message):
    with pytest.raises(ValidationError, match=message):
        fields(**{"options": ["A", "B"], "min_probability": 0.8} | given)


def test_the_defaults_that_it_replaces_may_be_spelled_out():
    usual = {"stop": "consensus", "threshold": 0.666, "quorum": 3, "min_strength": "weak"}
    assert fields(min_probability=0.8, **usual) == fields(min_probability=0.8)
