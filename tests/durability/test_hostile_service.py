"""Slow calls, malformed replies and races with a call in flight, all at once on one relay."""

from types import SimpleNamespace

import pytest
from celery import Celery

from tests.durability.helpers import (
    AGREED,
    LEASE,
    delivered,
    event_types,
    fields,
    in_mid_delivery,
    in_mid_read,
    in_mid_submit,
    lateness,
    send_task,
)
from tests.harness import Drip, Drop, Endless, Hold, Receiver, Redis, Relay, Reply

DEADLINE = 4
SETTLES_WITHIN = 5
BAD_READS = {
    "hang": Hold(),
    "drip": Drip(),
    "hang up": Drop(),
    "html": Reply(200, "<h1>Sign in to this network</h1>"),
    "html 404": Reply(404, "<h1>Not Found</h1>"),
    "endless": Endless(),
    "nested": Reply(200, "[" * 100_000),
    "not utf-8": Reply(200, b"\xff\xfe{"),
    "unknown status": Reply(200, {"status": "ARCHIVED", "responses": []}),
    "unknown code": Reply(799),
    "wrong types": Reply(200, {"status": [1], "responses": [None, {"selected_option": {}}]}),
}
BAD_SUBMITS = {
    "html": Reply(200, "<h1>Sign in to this network</h1>"),
    "endless": Endless(201),
    "bad id": Reply(201, {"question_id": "q\x00"}),
}


@pytest.fixture(scope="module")
def relay(service, postgres):
    settings = {
        "ASKRELAY_LEASE_SECONDS": LEASE,
        "ASKRELAY_CALL_SECONDS": 120,  # so that a held call lasts until its test releases it
        "ASKRELAY_MAX_UNDECIDED": 50,  # so that all the scenes' questions are out together
    }
    with Redis() as redis, Relay.split(service, postgres, redis, **settings) as running:
        yield running


@pytest.fixture(scope="module", autouse=True)
def slow(relay, service):
    seconds = LEASE + 3
    with Receiver() as receiver:
        yield SimpleNamespace(
            message_id=send_task(relay.env["REDIS_URL"], fields(service), countdown=3600),
            submit=in_mid_submit(relay, service, *AGREED, seconds=seconds)[0],
            read=in_mid_read(relay, service, *AGREED, seconds=seconds)[0],
            delivery=in_mid_delivery(relay, service, receiver, seconds=seconds)[0],
            receiver=receiver,
        )


@pytest.fixture(scope="module", autouse=True)
def hurried(relay, service):
    def ask(**script):
        hurry = {"decide_within_seconds": DEADLINE, "fallback": "Apologise"}
        return relay.ask(**fields(service, **script, **hurry))

    return SimpleNamespace(
        submit=in_mid_submit(relay, service, *AGREED, decide_within_seconds=DEADLINE),
        read=in_mid_read(relay, service, *AGREED, decide_within_seconds=DEADLINE),
        asks={f"read: {name}": ask(get=[step]) for name, step in BAD_READS.items()}
        | {"submit: hang": ask(post=[Hold()]), "submit: drip": ask(post=[Drip()])},
    )


def test_other_asks_go_on_meanwhile(relay, service):
    assert relay.settled(relay.ask(**fields(service, *AGREED))["id"])["status"] == "consensus"


def test_a_cancel_during_a_submit_stands_and_the_question_is_recorded(relay, service):
    ask, hold = in_mid_submit(relay, service, *AGREED)
    assert relay.cancel(ask["id"])["status"] == "cancelled"
    hold.release()
    ask = relay.opened(ask["id"])
    assert ask["question_id"] == service.question(ask["prompt"]).id
    assert (ask["status"], ask["watching"], ask["uncertain_submits"]) == ("cancelled", False, 0)
    assert event_types(relay, ask) == ["ask.cancelled"]


def test_a_cancel_during_a_read_stands_and_the_responses_are_recorded(relay, service):
    ask, hold = in_mid_read(relay, service, *AGREED)
    told = relay.cancel(ask["id"])["latest"]["answer"]
    hold.release()
    ask = relay.until(ask["id"], lambda ask: ask["responses"])
    assert (ask["status"], ask["watching"], ask["latest"]["answer"]) == ("cancelled", False, told)
    assert event_types(relay, ask) == ["ask.cancelled"]


@pytest.mark.parametrize("name", BAD_SUBMITS)
def test_an_unreadable_reply_to_a_submit_is_uncertain_and_tried_again(name, relay, service):
    ask = relay.ask(**fields(service, *AGREED, post=[BAD_SUBMITS[name], None]))
    ask = relay.settled(ask["id"])
    assert (ask["status"], ask["uncertain_submits"]) == ("consensus", 1)


@pytest.mark.parametrize(
    "name", [*(f"read: {name}" for name in BAD_READS), "submit: hang", "submit: drip"]
)
def test_the_deadline_is_kept(name, relay, service, hurried):
    ask = relay.settled(hurried.asks[name]["id"])
    assert (ask["status"], ask["latest"]["by"]) == ("expired", "fallback")
    assert 0 <= lateness(ask) < SETTLES_WITHIN
    assert (service.reads if name.startswith("read") else service.posts)(ask["prompt"])


@pytest.mark.parametrize("call", ["submit", "read"])
def test_a_reply_after_the_deadline_revises_and_does_not_settle_again(call, relay, hurried):
    ask, hold = getattr(hurried, call)
    relay.settled(ask["id"])
    hold.release()
    ask = relay.until(ask["id"], lambda ask: ask["latest"]["revision"])
    assert ask["status"] == "expired"
    assert (ask["latest"]["answer"], ask["uncertain_submits"]) == ("Just state it", 0)
    assert event_types(relay, ask) == ["ask.expired", "ask.revised"]


def test_a_submit_that_outlives_a_lease_is_not_repeated(relay, service, slow):
    ask = relay.settled(slow.submit["id"])
    assert (len(service.posts(ask["prompt"])), ask["uncertain_submits"]) == (1, 0)


def test_a_read_that_outlives_a_lease_is_not_repeated(relay, service, slow):
    ask = relay.settled(slow.read["id"])
    assert len(service.reads(ask["prompt"])) == 1


def test_a_webhook_that_outlives_a_lease_is_not_repeated(relay, slow):
    delivered(relay, slow.delivery)
    assert len(slow.receiver.received) == 1


def test_a_message_with_a_long_countdown_is_held_once(relay, slow):
    relay.settled(slow.read["id"])  # which takes longer than a visibility timeout
    with Celery(broker=relay.env["REDIS_URL"], set_as_current=False) as app:
        app.conf.control_exchange = "askrelay"
        (scheduled,) = app.control.inspect(timeout=30, limit=1).scheduled().values()
    ids = [f"ask_{each['request']['id']}" for each in scheduled]
    assert ids.count(slow.message_id) == 1
