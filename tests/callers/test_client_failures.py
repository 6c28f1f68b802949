"""The client against things that are not a working relay."""

import time
from datetime import UTC, datetime, timedelta

import pytest
from standardwebhooks import Webhook

import askrelay
from askrelay import Client, verify_webhook
from tests.harness import SECRET, Drop, Reply, free_port

NO_EVENTS = Reply(200, {"events": [], "next_cursor": "7", "added_later": True})
OTHER_SECRET = "whsec_" + "QUJD" * 8


@pytest.fixture
def nowhere():
    return f"127.0.0.1:{free_port()}"


def test_passing_faults_are_retried(receiver):
    receiver.reply(Drop(), Reply(502, "<html>"), NO_EVENTS)
    assert Client(receiver.url).events().next_cursor == "7"


def test_retry_after_is_obeyed_or_else_reported(receiver):
    def busy(seconds):
        return Reply.error(429, "TOO_MANY", headers={"Retry-After": seconds})

    receiver.reply(busy(1), busy(3600))
    began = time.monotonic()
    with pytest.raises(askrelay.TooMany):
        Client(receiver.url).events()
    assert len(receiver.received) == 2
    assert time.monotonic() - began >= 1


@pytest.mark.parametrize("reply", [Reply(200, "<html>"), Reply(404, "<html>"), Reply(302)])
def test_another_programs_reply_is_named_as_such(receiver, reply):
    receiver.reply(reply)
    with pytest.raises(askrelay.AskRelayError, match="as a relay does") as error:
        Client(receiver.url).get("ask_1")
    assert error.type is askrelay.AskRelayError


def test_an_absent_relay_is_named_without_its_password(nowhere):
    with pytest.raises(askrelay.Unavailable, match=nowhere) as error:
        Client(f"http://me:hunter2@{nowhere}", retry_for=0).ask("Anyone there?")
    assert "hunter2" not in str(error.value)


def test_bad_asks_are_refused_before_anything_is_sent(receiver):
    client = Client(receiver.url)
    with pytest.raises(askrelay.InvalidRequest, match="fallbak: is not a known field"):
        client.ask("Which?", fallbak="A")
    with pytest.raises(askrelay.InvalidRequest, match="options"):
        client.ask("Which?", "AB")
    with pytest.raises(askrelay.InvalidRequest, match=r"asks\[1500\].prompt: must not be blank"):
        client.ask_many([{"prompt": "Fine?"}] * 1500 + [{"prompt": " "}])
    with pytest.raises(askrelay.InvalidRequest):
        client.get("")
    for search in ("\udcff", "long" * 20_000):
        with pytest.raises(askrelay.InvalidRequest, match="cannot be sent"):
            next(client.list(search=search))
    assert client.ask_many([]) == receiver.received == []


def test_the_url_and_the_key_come_from_the_environment(receiver, monkeypatch):
    monkeypatch.setenv("ASKRELAY_URL", f"{receiver.url}/behind/a/proxy")
    monkeypatch.setenv("ASKRELAY_API_KEY", "key-1\n")
    receiver.reply(NO_EVENTS)
    Client().events()
    [request] = receiver.received
    assert request.path.endswith("/behind/a/proxy/v1/events")
    assert request.headers["Authorization"] == "Bearer key-1"


@pytest.mark.parametrize("given", [{"url": "localhost:8750"}, {"api_key": "two words"}])
def test_a_bad_url_or_key_names_its_variable(given):
    with pytest.raises(askrelay.InvalidRequest, match="ASKRELAY_"):
        Client(**given)


@pytest.mark.parametrize(
    ("secret", "age", "body", "reason"),
    [
        (OTHER_SECRET, 0, "{}", "No matching signature"),
        (SECRET, 0, "{ }", "No matching signature"),
        (SECRET, 600, "{}", "too old"),
        (SECRET, 0, "{}", "not an askrelay event"),
    ],
)
def test_a_bad_webhook_is_refused_with_the_reason(secret, age, body, reason):
    sent = datetime.now(UTC) - timedelta(seconds=age)
    headers = {
        "Webhook-Id": "evt_1",
        "Webhook-Timestamp": str(int(sent.timestamp())),
        "Webhook-Signature": Webhook(secret).sign("evt_1", sent, "{}"),
    }
    with pytest.raises(askrelay.InvalidWebhook, match=reason):
        verify_webhook(body, headers, SECRET)


def test_an_empty_secret_is_not_mistaken_for_a_bad_request():
    with pytest.raises(askrelay.AskRelayError, match="secret") as error:
        verify_webhook(b"{}", {}, "")
    assert error.type is not askrelay.InvalidWebhook
