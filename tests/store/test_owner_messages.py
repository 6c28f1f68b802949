"""The owner's outbox, and the token of their link."""

import pytest

from askrelay.request import ResolveRequest
from tests.rules.builders import START, TIMING
from tests.store.actions import (
    at,
    cancel,
    enqueue,
    new_caller,
    settle,
    state,
)
from worker.callers.keys import KEYLESS
from worker.errors import NoSuchRecord
from worker.messages import outbox
from worker.messages.tries import Notified
from worker.ops import upkeep
from worker.steps import endings

NOW = START + 100
"""The crowd's time is over, and the owner has as long again."""
TOOK_IT = Notified(frozenset({"a", "b"}))
ONE_FAILED = Notified(frozenset({"a"}), "b failed")


def waiting(db, count=1, **given):
    ask_ids = enqueue(db, count, decide_within_seconds=200, ask_owner_seconds=100, **given)
    settle(db, NOW)
    return ask_ids


def claim(db, ask_ids, now=NOW):
    claims = outbox.claim(at(db, now).db, ask_ids, TIMING.lease)
    return sorted(claims, key=lambda each: each.ask.number)


def status(db, ask_id):
    return outbox.states(db, [ask_id])[ask_id].status


def trouble(db, caller=KEYLESS):
    with db.read() as connection:
        return outbox.trouble(connection, caller, "owner")


def test_a_token_finds_its_own_ask_even_once_that_has_settled(db):
    caller = new_caller(db, "agent")
    ask_ids = waiting(db, 2, caller=caller)
    claims = claim(db, ask_ids)
    cancel(db, ask_ids[0], NOW, caller)
    found = [outbox.ask_for(db, each.key) for each in claims]
    assert sorted((who.number, ask_id) for who, ask_id in found) == sorted(
        (caller.number, ask_id) for ask_id in ask_ids
    )
    for wrong in ("", "\x00", "%", ask_ids[0], claims[0].key[:-1]):
        with pytest.raises(NoSuchRecord):
            outbox.ask_for(db, wrong)


def test_a_lost_lease_is_taken_over_and_its_late_reply_decides_nothing(db):
    ask_ids = waiting(db)
    (lost,) = claim(db, ask_ids)
    assert not claim(db, ask_ids)
    later = NOW + TIMING.lease + 30
    assert "notify" in upkeep.overdue(at(db, later).db)
    (second,) = claim(db, outbox.ready(db), later)
    assert second.key == lost.key
    assert not outbox.record(db, {lost: ONE_FAILED})
    (message,) = outbox.record(db, {second: Notified(frozenset(), "failed")})
    assert claim(db, ask_ids, message.due_at)[0].reached == {"a"}


def test_a_message_is_retried_until_its_ask_settles_and_then_has_failed(db):
    tried, untried = ask_ids = waiting(db, 2)
    outbox.record(db, {claim(db, [tried])[0]: ONE_FAILED})
    assert (trouble(db).retrying, trouble(db).why) == (1, "b failed")
    settle(db, START + 300)
    assert all(state(db, each).settled for each in ask_ids)
    assert not claim(db, ask_ids, START + 999)
    assert (status(db, tried), status(db, untried)) == ("failed", "unsent")
    assert (trouble(db).retrying, trouble(db).failed) == (0, 1)
    assert trouble(db, new_caller(db, "other")).why is None


def test_a_try_that_outlasts_its_ask_is_recorded_and_not_repeated(db):
    ask_ids = waiting(db, 3)
    claims = claim(db, ask_ids)
    settle(db, START + 300)
    replies = zip(claims, [TOOK_IT, ONE_FAILED, Notified(frozenset())], strict=True)
    messages = outbox.record(db, dict(replies))
    assert [(each.status, each.error) for each in messages] == [
        ("delivered", None),
        ("failed", "b failed"),
        ("unsent", "ASKRELAY_OWNER_NOTIFY is not set"),
    ]
    assert not outbox.ready(at(db, START + 999).db)


def test_the_owner_hears_of_a_few_asks_at_a_time_and_of_more_as_they_answer(db):
    most = outbox.MOST_FOR_THE_OWNER
    ids = enqueue(db, most + 30, owner_role="only", ask_owner_seconds=600)
    (others,) = enqueue(db, caller=new_caller(db, "ann"), owner_role="only", ask_owner_seconds=600)
    assert set(outbox.ready(db)) == {*ids[:most], others}
    assert [each.code for each in state(db, ids[-1]).warnings()] == ["OWNER_NOT_TOLD"]

    endings.resolve(at(db, START + 5), KEYLESS, ids[3], ResolveRequest(answer="A"))
    assert set(outbox.ready(db)) == {*ids[: most + 1], others} - {ids[3]}
    (later,) = enqueue(db, owner_role="only", ask_owner_seconds=600, now=START + 599)
    assert later in outbox.ready(db)
    while settle(db, START + 600):
        assert not set(outbox.ready(db)) & set(ids[most + 1 :])
