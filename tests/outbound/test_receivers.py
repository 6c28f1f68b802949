"""Sending to our own loopback receivers. Names are resolved by the test, and only to loopback."""

import asyncio
from ipaddress import ip_address, ip_network

import pytest

from tests.harness import SECRET, Drip, Endless, Receiver, Reply
from worker.webhooks import receivers
from worker.webhooks.addresses import LOOPBACK, AllowList

BODY = '{"data": {"id": "ask_1", "prompt": "Größe? 📚"}}'


@pytest.fixture
def names(monkeypatch):
    """Maps a name to its addresses for each look-up in turn."""
    answers = {}

    async def look_up(_, host):
        return [ip_address(each) for each in answers[host].pop(0)]

    monkeypatch.setattr(receivers.Receivers, "_look_up", look_up)
    return answers


def send(url, allow=LOOPBACK, times=1, seconds=15, headers=None, local=True):
    async def attempts():
        sender = receivers.Receivers(allow, seconds)
        ask = {"own_headers": headers or {}, "local": local}
        sent = [await sender.send(url, "evt_1", BODY, [SECRET], **ask) for _ in range(times)]
        return [each.attempt for each in sent]

    found = asyncio.run(attempts())
    return found if times > 1 else found[0]


def test_an_address_that_is_not_allowed_is_never_connected_to(receiver):
    attempt = send(f"http://localhost:{receiver.port}", AllowList())
    assert "ASKRELAY_CALLBACK_ALLOW" in attempt.error
    assert receiver.connections == 0


def test_each_attempt_decides_on_its_own_look_up(receiver, names):
    names["hooks.test"] = [["127.0.0.1"], ["127.0.0.2"]]
    allow = AllowList((ip_network("127.0.0.1/32"),))
    first, second = send(f"http://hooks.test:{receiver.port}/in?x=1", allow, times=2)
    assert (first.status_code, second.status_code) == (200, None)
    (request,) = receiver.received
    assert (request.headers["host"], request.path) == (f"hooks.test:{receiver.port}", "/in?x=1")


def test_each_allowed_address_is_tried(receiver, names):
    names["hooks.test"] = [["127.0.0.2", "127.0.0.1"]]
    allow = AllowList(names=frozenset({"hooks.test"}))
    assert send(f"http://hooks.test:{receiver.port}", allow).status_code == 200
    assert receiver.events()[0]["data"]["prompt"] == "Größe? 📚"


def test_tls_is_verified_for_the_name_not_the_address(start, names, monkeypatch):
    receiver = start(Receiver(tls=["hooks.test"]))
    names.update({name: [["127.0.0.1"]] * 2 for name in ("hooks.test", "other.test")})
    assert "CERTIFICATE_VERIFY_FAILED" in send(f"https://hooks.test:{receiver.port}").error
    monkeypatch.setenv("SSL_CERT_FILE", str(receiver.ca_file))
    assert "mismatch" in send(f"https://other.test:{receiver.port}").error
    assert send(f"https://hooks.test:{receiver.port}").status_code == 200


def test_a_redirect_is_not_followed(receiver):
    receiver.reply(Reply(307, headers={"Location": f"{receiver.url}/elsewhere"}))
    assert send(receiver.url).status_code == 307
    assert len(receiver.received) == 1


def test_only_the_start_of_a_reply_is_read_and_it_is_made_storable(receiver):
    receiver.reply(Endless(500, chunk=b"\x00\xff" + b"x" * 8190))
    assert send(receiver.url).response == "\ufffd\ufffd" + "x" * 1022


def test_the_time_limit_covers_the_whole_call(receiver):
    receiver.reply(Drip(0.1))
    assert send(receiver.url, seconds=0.5).error == "timed out"


def test_credentials_in_the_url_are_sent_and_cookies_are_not_kept(receiver):
    receiver.reply(Reply(headers={"Set-Cookie": "a=b"}))
    send(f"http://user:p%40ss@127.0.0.1:{receiver.port}", times=2)
    assert receiver.received[1].headers["authorization"] == "Basic dXNlcjpwQHNz"
    assert "cookie" not in receiver.received[1].headers


def test_an_asks_own_authorization_comes_before_that_in_its_url(receiver):
    send(f"http://user:pass@127.0.0.1:{receiver.port}", headers={"Authorization": "Bearer t"})
    assert receiver.received[0].headers.get_list("authorization") == ["Bearer t"]


@pytest.mark.parametrize(("local", "status"), [(True, 200), (None, 200), (False, None)])
def test_the_loopback_default_is_not_for_remote_asks_under_any_name(receiver, names, local, status):
    names["hooks.test"] = [["127.0.0.1"]]
    assert send(f"http://hooks.test:{receiver.port}", local=local).status_code == status
    assert receiver.connections == bool(status)


def test_loopback_that_the_operator_has_listed_is_for_remote_asks_too(receiver):
    assert send(receiver.url, AllowList(LOOPBACK.networks), local=False).status_code == 200
