"""The owner's message, from a real worker through Apprise."""

import re

import pytest

from tests.harness import Hold, Receiver, Relay, Reply, eventually
from worker.messages.outbox import PER_TASK

SECRET = "hunter2hunter2"
PUBLIC_URL = "https://relay.example.com/relay"


@pytest.fixture(scope="module")
def targets():
    with Receiver() as chat, Receiver() as mail:
        yield chat, mail


@pytest.fixture(scope="module")
def relay(service, targets):
    urls = ",".join(f"json://127.0.0.1:{each.port}/{SECRET}?rto=60" for each in targets)
    settings = {"ASKRELAY_PUBLIC_URL": PUBLIC_URL, "ASKRELAY_LEASE_SECONDS": 4}
    with Relay(service, ASKRELAY_OWNER_NOTIFY=urls, **settings) as running:
        yield running


def unanswered(relay, service, prompt):
    service.expire(prompt)
    return relay.ask(prompt=prompt, options=["Yes", "No"], fallback="No", ask_owner_seconds=600)


def told(target, prompt):
    return [each.json["message"] for each in target.received if prompt in each.json["message"]]


def test_a_failing_target_is_seen_and_retried_alone(relay, service, targets):
    chat, mail = targets
    mail.reply(Reply(500, SECRET), forever=True)
    ask = unanswered(relay, service, "Retried?")
    eventually(lambda: 'owner_messages{status="retrying"} 1' in relay.http.get("/metrics").text)
    assert "target 2 (JSON) answered 500" in relay.http.get("/").text
    mail.reply()
    eventually(lambda: f"{ask['id']}: the owner's message: delivered" in relay.log)
    assert "reached only some targets (target 2 (JSON) answered 500)" in relay.log

    (message,) = told(chat, "Retried?")
    assert set(told(mail, "Retried?")) == {message}
    (token,) = re.findall(rf"{PUBLIC_URL}/owner/(\w+)", message)
    assert "Retried?" in relay.http.get(f"/owner/{token}").text
    relay.cancel(ask["id"])
    paths = ["/v1/asks", "/v1/events", "/", f"/asks/{ask['id']}"]
    shown = str([relay.http.get(path).raise_for_status().text for path in paths]) + relay.log
    assert token not in shown
    assert SECRET not in shown


def test_more_asks_than_one_task_takes_are_each_told_once(relay, service, targets):
    service.expire("Many?")
    asks = [{"prompt": "Many?", "ask_owner_seconds": 600}] * (PER_TASK + 4)
    made = relay.http.post("/v1/asks/batch", json={"asks": asks}).json()["asks"]
    eventually(lambda: all(f"{a['id']}: the owner's message: delivered" in relay.log for a in made))
    messages = told(targets[0], "Many?")
    assert len(messages) == len(set(messages)) == len(asks)


def test_a_message_outlives_the_worker_that_was_sending_it(relay, service, targets):
    chat, _ = targets
    chat.reply(hold := Hold())
    ask = unanswered(relay, service, "Killed?")
    eventually(lambda: hold.held)
    relay.kill()
    relay.start()
    eventually(lambda: f"{ask['id']}: the owner's message: delivered" in relay.log)
    first, *again = told(chat, "Killed?")
    assert set(again) == {first}
