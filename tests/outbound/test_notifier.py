"""Apprise, sending to our own loopback receivers."""

import asyncio

import pytest

from tests.harness import Drip, Receiver, Reply, free_port
from worker.errors import SetupError
from worker.messages.notifier import Notifier
from worker.settings import Settings, load_settings

SECRET = "hunter2hunter2"
LINK = "https://relay.example.com/my_relay/owner/0f"


@pytest.fixture(autouse=True)
def nothing_leaves_this_machine(monkeypatch):
    """Some plugins have their service's address built in."""
    monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def url(receiver):
    return f"json://user:{SECRET}@127.0.0.1:{receiver.port}/{SECRET}?rto=60"


def send(*receivers, reached=frozenset(), seconds=15):
    notifier = Notifier("ASKRELAY_OWNER_NOTIFY", [url(each) for each in receivers], seconds)
    return asyncio.run(notifier.send(lambda room: f"up to {room} bytes", reached))


def send_to(target, reached=frozenset()):
    message = f"Answer at {LINK}\n\nSo far: 0 votes."
    return asyncio.run(
        Notifier("ASKRELAY_OWNER_NOTIFY", [target], 15).send(lambda _: message, reached)
    )


def test_only_the_target_that_failed_is_sent_to_again(start, receiver):
    failing = start(Receiver())
    failing.reply(Reply(500, SECRET))
    first = send(receiver, failing)
    assert first.error == "target 2 (JSON) answered 500"
    assert send(failing, receiver, reached=first.reached).error is None
    assert (len(receiver.received), len(failing.received)) == (1, 2)
    assert receiver.received[0].json["message"] == "up to 32738 bytes"


def test_a_target_that_is_down_is_named_without_its_url(receiver):
    receiver.stop()
    assert send(receiver).error == "target 1 (JSON) could not be reached, or refused the message"


def test_the_time_limit_covers_the_whole_call(receiver):
    receiver.reply(Drip(5))
    assert send(receiver, seconds=0.3).error == "target 1 (JSON) timed out"


@pytest.mark.parametrize(
    ("plugin", "target"),
    [
        ("dingtalk.NotifyDingTalk", "dingtalk://abcdef12"),
        ("wecombot.NotifyWeComBot", "wecombot://abcdef12"),
    ],
)
def test_an_errcode_under_http_200_is_a_refusal(plugin, target, receiver, monkeypatch):
    monkeypatch.setattr(f"apprise.plugins.{plugin}.notify_url", receiver.url)
    receiver.reply(Reply(200, {"errcode": 310000, "errmsg": SECRET}), Reply(200, {"errcode": 0}))
    refused = send_to(target)
    assert refused.error.endswith(") refused the message, with errcode 310000")
    assert not refused.reached
    assert send_to(target).error is None
    assert len(receiver.received) == 2


def test_a_slack_bots_refusal_is_called_one(receiver, monkeypatch):
    monkeypatch.setattr("apprise.plugins.slack.NotifySlack.api_url", receiver.url + "/{}")
    receiver.reply(Reply(200, {"ok": False, "error": "channel_not_found"}))
    assert send_to("slack://xoxb-1234-1234-abc124/#ops").error.endswith(") refused the message")
    assert len(receiver.received) == 1


def test_teams_is_trusted_by_ssl_cert_file_and_gets_a_link_that_works(start, monkeypatch, tmp_path):
    teams = start(Receiver(tls=True))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.environ", {"SSL_CERT_FILE": str(teams.ca_file)})
    load_settings()
    assert send_to(f"workflows://127.0.0.1:{teams.port}/flow/signature").error is None
    card = teams.received[0].json["attachments"][0]["content"]
    assert card["body"][-1]["text"] == f"Answer at [this page]({LINK})\n\nSo far: 0 votes."


def test_only_the_chat_that_failed_is_sent_to_again(receiver, monkeypatch):
    monkeypatch.setattr("apprise.plugins.telegram.NotifyTelegram.notify_url", f"{receiver.url}/")
    target, sent = "tgram://123456789:abcdefg_hijklmnop/111/222", Reply(200, {"ok": True})
    receiver.reply(sent, Reply(500), Reply(500), sent)
    tries = [send_to(target)]
    for _ in range(3):
        tries.append(send_to(target, tries[-1].reached))
    assert [bool(each.error) for each in tries] == [True, True, False, False]
    assert [each.json["chat_id"] for each in receiver.received] == [111, 222, 222, 222]


@pytest.mark.parametrize("bad", [f"slak://{SECRET}", f"tgram://{SECRET}", SECRET, "json://"])
def test_a_bad_url_is_refused_in_a_line_that_does_not_repeat_it(bad, capfd):
    with pytest.raises(SetupError, match="ASKRELAY_OWNER_NOTIFY: URL 2 ") as refusal:
        Notifier("ASKRELAY_OWNER_NOTIFY", ["json://127.0.0.1", bad], 15)
    assert SECRET not in str(refusal.value) + "".join(capfd.readouterr())


def test_the_setting_is_split_only_where_a_url_begins():
    urls = ("mailto://u:p@example.com?to=a@example.com,b@example.com", "json://a", "json://b")
    given = f" {urls[0]}, json://a\njson://b,json://a,"
    assert Settings(_env_file=None, ASKRELAY_OWNER_NOTIFY=given).owner_notify == urls
