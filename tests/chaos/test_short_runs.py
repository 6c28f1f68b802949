"""The chaos run in brief, on the default window, with each kind of fault once."""

from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import replace

import pytest

from tests.chaos import checks, faults
from tests.chaos.run import Plan, run
from tests.chaos.world import running_world
from worker.limits.window import DEFAULT_SIZE


def short_run(kinds, embedded):
    plan = Plan(seed=1, asks=100, faults=len(kinds), span=8, longest_fault=3)
    with running_world(plan.seed, embedded=embedded, window=DEFAULT_SIZE) as world:
        return run(world, plan)


@pytest.fixture(scope="module")
def runs():
    """Side by side, since much of each is a wait for leases to run out."""
    with ThreadPoolExecutor() as pool:
        yield {
            "split": pool.submit(short_run, faults.SPLIT, embedded=False),
            "embedded": pool.submit(short_run, faults.EMBEDDED, embedded=True),
        }


@pytest.mark.parametrize("mode", ["embedded", "split"])
def test_no_promise_is_broken(mode, runs):
    broken = checks.broken_promises(runs[mode].result())
    # A busy machine can break the one promise that is about time.
    assert broken.keys() <= {"each_deadline_is_kept"}, broken


def lose_votes(ask):
    ask["responses"].clear()


def follow_the_lead(ask):
    ask["latest"] |= {"answer": ask["latest"]["leader"], "by": "crowd"}


def revise_unseen(ask):
    ask["latest"]["revision"] += 1


def disown(ask):
    ask["runoff_of"] = None


@pytest.mark.parametrize(
    ("story", "spoil", "check"),
    [
        ("the team votes", lose_votes, checks.each_acknowledged_vote_is_counted),
        ("the team votes", follow_the_lead, checks.each_verdict_is_the_teams),
        ("leans", follow_the_lead, checks.each_verdict_is_the_crowds),
        ("agrees", disown, checks.each_runoff_is_made_once),
        ("agrees", revise_unseen, checks.each_ask_has_one_settling_event),
        ("agrees", revise_unseen, checks.the_last_event_has_the_verdict_that_stands),
        (
            "is shared with the owner",
            follow_the_lead,
            checks.the_owners_answer_counts_if_it_was_taken,
        ),
    ],
)
def test_a_check_notices_a_wrong_result(story, spoil, check, runs):
    evidence = runs["split"].result()
    spoiled = replace(evidence, asks=deepcopy(evidence.asks))
    for ask, order in spoiled.settled():
        if order.story == story:
            spoil(ask)
    assert list(check(spoiled))
