"""Apprise, sending to our own loopback receivers."""

import asyncio

import pytest

from tests.harness import Drip, Receiver, Reply
from worker.errors import SetupError
from worker.owner.notifier import Notifier
from worker.settings import Settings

SECRET = "hunter2hunter2"


def url(receiver):
    return f"json://user:{SECRET}@127.0.0.1:{receiver.port}/{SECRET}?rto=60"


def send(*receivers, reached=frozenset(), seconds=15):
    notifier = Notifier([url(each) for each in receivers], seconds)
    return asyncio.run(notifier.send(lambda room: f"up to {room} bytes", reached))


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


@pytest.mark.parametrize("bad", [f"slak://{SECRET}", f"tgram://{SECRET}", SECRET, "json://"])
def test_a_bad_url_is_refused_in_a_line_that_does_not_repeat_it(bad, capfd):
    with pytest.raises(SetupError, match="ASKRELAY_OWNER_NOTIFY: URL 2 ") as refusal:
        Notifier(["json://127.0.0.1", bad], 15)
    assert SECRET not in str(refusal.value) + "".join(capfd.readouterr())


def test_the_setting_is_split_only_where_a_url_begins():
    urls = ("mailto://u:p@example.com?to=a@example.com,b@example.com", "json://a", "json://b")
    given = f" {urls[0]}, json://a\njson://b,json://a,"
    assert Settings(_env_file=None, ASKRELAY_OWNER_NOTIFY=given).owner_notify == urls
