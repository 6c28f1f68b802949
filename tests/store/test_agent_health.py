"""Many agent ids cost no more than a few, and their troubles are told to the right callers."""

import pytest

from bench.sections.agents import ADMIN, LIMITS, costs
from tests.rules.builders import START, seen
from tests.store.actions import (
    UNLIMITED,
    at,
    claim,
    enqueue,
    new_caller,
    poll,
    record,
    submit,
)
from worker.asks.outcomes import Failed, Throttled
from worker.ops import snapshot
from worker.ops.health import findings
from worker.web.metrics import of_health


@pytest.mark.parametrize("limit", LIMITS)
def test_agent_ids_at_their_limit_cost_no_statements(db, limit):
    """But for the window: only a look at the line shows whether a lone or urgent ask may go."""
    few, more = (costs(at(db, limits=LIMITS[limit]), *span) for span in [(0, 2), (2, 5)])
    each_costs = 2 if limit == "window" else 0
    assert all(more[work][0] <= few[work][0] + 3 * each_costs for work in few), (few, more)


def troubles(db, caller, now):
    at(db, now)
    found = findings(snapshot.take(db, caller, UNLIMITED, now, default_agent=1))
    return [each for each in found if each.check == "agents" and each.status != "ok"]


def test_failing_reads_are_a_fault_until_one_succeeds(db):
    unread, other = enqueue(db, 2)
    submit(db)
    poll(db, Failed("the service answered 500", status=500), START + 40, only=unread)
    (found,) = troubles(db, ADMIN, START + 41)
    assert (found.status, found.ask_id) == ("fault", unread) and "500" in found.message
    metrics = of_health(snapshot.take(db, ADMIN, UNLIMITED, START + 41))
    (failing,) = (each for each in metrics if each.name == "askrelay_failing_asks")
    assert {s.labels["kind"]: s.value for s in failing.samples} == {"submits": 0, "reads": 1}

    poll(db, seen(), START + 42, only=other)
    assert [each.status for each in troubles(db, ADMIN, START + 43)] == ["warning"]
    poll(db, seen(), START + 200, only=unread)
    assert not troubles(db, ADMIN, START + 201)


def test_a_caller_is_shown_nothing_that_another_was_told(db):
    teller, other = new_caller(db, "teller"), new_caller(db, "other")
    (unread,) = enqueue(db, caller=teller)
    submit(db)
    poll(db, Failed("no such prompt as SECRET", status=500), START + 40, only=unread)
    enqueue(db, caller=teller)
    record(db, claim(db), Throttled("too many like SECRET", 60, status=429), now=START + 40)
    enqueue(db, caller=other)
    for now in (START + 41, START + 200):
        assert "SECRET" in repr(troubles(db, teller, now))
        assert "SECRET" not in repr(snapshot.take(db, other, UNLIMITED, now, default_agent=1))


def test_between_pauses_a_401_still_points_to_the_agent_id(db):
    enqueue(db)
    record(db, claim(db), Throttled("who?", 10, status=401))
    (found,) = troubles(db, ADMIN, START + 11)
    assert "is failing for 1 ask" in found.message and "ASK_A_HUMAN_AGENT_ID" in found.fix
