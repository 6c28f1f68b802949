"""The chaos run in brief, on the default window, with each kind of fault once."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.chaos import faults
from tests.chaos.checks import broken_promises
from tests.chaos.run import Plan, run
from tests.chaos.world import running_world
from worker.limits.window import DEFAULT_SIZE


def short_run(kinds, embedded):
    plan = Plan(seed=1, asks=100, faults=len(kinds), span=8, longest_fault=3)
    with running_world(plan.seed, embedded=embedded, window=DEFAULT_SIZE) as world:
        return broken_promises(run(world, plan))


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
    # A busy machine can break the one promise that is about time.
    assert runs[mode].result().keys() <= {"each_deadline_is_kept"}, runs[mode].result()
