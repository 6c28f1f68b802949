"""Deliveries from a real worker to real receivers."""

import json
from datetime import UTC, datetime

import pytest
from standardwebhooks import WebhookVerificationError

from tests.harness import SECRET, Hold, Receiver, Relay, Reply, eventually
from worker.calls import SLOTS
from worker.webhooks.attempts import MOST_TASKS_PER_CALLER, TASKS_PER_RECEIVER

OLD_SECRET = "whsec_b2xkLXNlY3JldC1vbGQtc2VjcmV0LW9sZA=="


@pytest.fixture(scope="module")
def relay(service):
    settings = {
        "ASKRELAY_WEBHOOK_RETRY_SCHEDULE": "0.1,0.1",
        "ASKRELAY_WEBHOOK_SECRET": f"{SECRET}, {OLD_SECRET}",
        "ASKRELAY_CALL_SECONDS": 120,  # A call that hangs must outlast its test.
    }
    with Relay(service, **settings) as running:
        yield running


def ended(relay, receiver):
    return relay.cancel(relay.ask(callback_url=receiver.url)["id"])["id"]


def finished(relay, ask_id, attempts):
    def event():
        (found,) = relay.events(ask_id)
        delivery = found["delivery"]
        return delivery["status"] != "pending" and len(delivery["attempts"]) == attempts and found

    return eventually(event)


def test_retries_carry_one_id_and_one_body_and_each_is_recorded(relay, receiver):
    receiver.reply(Reply(500, "Oops"), Reply(302, headers={"Location": "/"}), 204)
    event = finished(relay, ended(relay, receiver), attempts=3)
    attempts = [(each["status_code"], each["response"]) for each in event["delivery"]["attempts"]]
    assert attempts == [(500, "Oops"), (302, ""), (204, "")]
    assert event["delivery"]["status"] == "delivered"
    sent = {(request.headers["webhook-id"], request.body) for request in receiver.received}
    assert [webhook_id for webhook_id, _ in sent] == [event["id"]]


def test_both_secrets_sign_during_a_rotation(relay, receiver):
    ask_id = ended(relay, receiver)
    assert receiver.event(ask_id, secret=SECRET) == receiver.event(ask_id, secret=OLD_SECRET)
    with pytest.raises(WebhookVerificationError):
        receiver.events(secret="whsec_" + "A" * 32)


def test_retry_after_is_honoured(relay, receiver):
    receiver.reply(Reply(429, headers={"Retry-After": 1}))
    finished(relay, ended(relay, receiver), attempts=2)
    assert receiver.received[1].time - receiver.received[0].time >= 1


def test_redelivering_starts_the_schedule_afresh_under_the_same_id(relay, receiver):
    receiver.reply(*[500] * 5)
    ask_id = ended(relay, receiver)
    event = finished(relay, ask_id, attempts=3)
    assert event["delivery"]["status"] == "failed"
    assert relay.http.post(f"/v1/events/{event['id']}/redeliver").status_code == 202
    assert finished(relay, ask_id, attempts=6)["delivery"]["status"] == "delivered"
    assert {each["id"] for each in receiver.events()} == {event["id"]}


def test_410_ends_a_delivery_and_those_failed_since_a_time_can_be_resent(relay, receiver):
    receiver.reply(410, 410)
    before = finished(relay, ended(relay, receiver), attempts=1)["data"]["id"]
    since = datetime.now(UTC).isoformat()
    after = finished(relay, ended(relay, receiver), attempts=1)["data"]["id"]
    assert relay.http.post("/v1/events/redeliver", json={"since": since}).json() == {
        "redelivered": 1
    }
    assert finished(relay, after, attempts=2)["delivery"]["status"] == "delivered"
    assert relay.events(before)[0]["delivery"]["status"] == "failed"


def test_an_event_with_no_callback_cannot_be_redelivered(relay):
    (event,) = relay.events(relay.cancel(relay.ask()["id"])["id"])
    reply = relay.http.post(f"/v1/events/{event['id']}/redeliver")
    assert (reply.status_code, reply.json()["error"]["code"]) == (409, "NO_CALLBACK")


def test_a_receiver_that_hangs_holds_up_nothing_else(start, service, receiver):
    relay, hung, hold = start(Relay(service)), start(Receiver()), Hold()
    hung.reply(hold, forever=True)
    stuck = [{"prompt": "Stuck?", "callback_url": hung.url, "decide_within_seconds": 1}] * 200
    relay.http.post("/v1/asks/batch", json={"asks": stuck}).raise_for_status()
    eventually(lambda: len(relay.http.get("/v1/events?limit=200").json()["events"]) == 200)
    eventually(lambda: hold.held >= 32)

    service.answer("Polled?", "yes", "yes", "yes")
    for given in ({"prompt": "Polled?"}, {"decide_within_seconds": 1}):
        event = receiver.event(relay.ask(callback_url=receiver.url, **given)["id"])
        made_at = datetime.fromisoformat(event["timestamp"]).timestamp()
        assert receiver.received[-1].time - made_at < 2
        assert made_at - datetime.fromisoformat(event["data"]["created_at"]).timestamp() < 6

    hold.release()
    eventually(lambda: len({json.loads(each.body)["id"] for each in hung.received}) == 200)


def test_webhooks_that_hang_one_by_one_hold_few_threads(relay, start, receiver):
    hung, hold = start(Receiver()), Hold()
    hung.reply(hold, forever=True)
    for count in range(1, TASKS_PER_RECEIVER + 1):
        ended(relay, hung)
        eventually(lambda count=count: hold.held == count)
    waiting = [ended(relay, hung) for _ in range(SLOTS["deliver"])]
    receiver.event(ended(relay, receiver))
    assert hold.held == TASKS_PER_RECEIVER
    hold.release()
    eventually(lambda: {each["data"]["id"] for each in hung.events()} >= set(waiting))


def test_twelve_receivers_that_hang_hold_up_no_other(relay, start, receiver):
    hung, hold = [start(Receiver()) for _ in range(12)], Hold()
    for each in hung:
        each.reply(hold, forever=True)
    for each in hung * 6:
        ended(relay, each)
    eventually(lambda: all(each.received for each in hung))
    receiver.event(ended(relay, receiver))
    assert hold.held < MOST_TASKS_PER_CALLER
    hold.release()
    eventually(lambda: all(len({e["id"] for e in each.events()}) == 6 for each in hung))


def test_callback_headers_go_with_every_attempt_and_are_shown_nowhere(relay, receiver):
    token = "tok-5f1c9e7a"
    receiver.reply(Reply(410, f"unknown token {token}"), Reply(200, {"echo": token}))
    headers = {"Authorization": f"Bearer {token}"}
    ask = relay.cancel(relay.ask(callback_url=receiver.url, callback_headers=headers)["id"])
    event = finished(relay, ask["id"], attempts=1)
    relay.http.post(f"/v1/events/{event['id']}/redeliver").raise_for_status()
    assert finished(relay, ask["id"], attempts=2)["delivery"]["status"] == "delivered"
    finished(relay, ended(relay, receiver), attempts=1)

    sent = [request.headers.get("authorization") for request in receiver.received]
    assert sent == [f"Bearer {token}", f"Bearer {token}", None]
    paths = ["/v1/asks", "/v1/events", f"/v1/asks/{ask['id']}/events", f"/asks/{ask['id']}"]
    pages = [relay.http.get(path).raise_for_status().text for path in paths]
    assert token not in str([pages, receiver.events(), relay.log])
