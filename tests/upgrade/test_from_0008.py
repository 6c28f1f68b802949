"""The work in a database of release 0.2.0 carries on, from each situation of `situations.py`."""

import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.durability.helpers import delivered, event_types
from tests.harness import AGENT_ID, Receiver, Relay, Service, eventually
from tests.harness.service import Question
from tests.upgrade.releases import fill_as_0_2
from tests.upgrade.restoring import new_database

UNPOSTED = "queued", "held", "retrying", "handed over", "in mid-submit", "secret [removed]"


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def upgraded(request, tmp_path_factory):
    """Everybody votes for green, wherever it is among the options."""
    url = new_database(request, tmp_path_factory)
    with ExitStack() as stack:
        service, receiver = stack.enter_context(Service()), stack.enter_context(Receiver())
        folder = tmp_path_factory.mktemp("release")
        stored = fill_as_0_2(url.replace("ql:", "ql+psycopg:"), receiver.url, folder)
        for id in filter(None, {ask["question_id"] for ask in stored["asks"].values()}):
            body = {"prompt": id, "min_responses": 3}
            service.questions[id] = Question(id, AGENT_ID, body, 0, time.time() + 3600)
            service.answer(id, 1, 1, 1)
        service.crowd = lambda it: it.add(*[0 if it.body["options"][0] == "green" else 1] * 3)
        relay = stack.enter_context(Relay(service, DATABASE_URL=url))
        yield SimpleNamespace(relay=relay, service=service, receiver=receiver, **stored)


def test_waiting_asks_are_decided_and_only_unposted_questions_are_posted(upgraded):
    waiting = [
        ask
        for ask in upgraded.asks.values()
        if not ask["result"]
        and (ask["question_id"] == "unanswered" or not ask["ask_owner_seconds"])
    ]
    assert len(waiting) == 17
    for then in waiting:
        ask = upgraded.relay.settled(then["id"])
        assert ask["latest"]["answer"] in ("Green", "green"), ask
        assert event_types(upgraded.relay, ask) == ["ask.consensus"]
        assert ask["uncertain_submits"] == (ask["prompt"] == "in mid-submit")
    posted = [post.prompt for post in upgraded.service.posts() if post.prompt != "new"]
    assert sorted(posted) == sorted(UNPOSTED)
    assert len(upgraded.service.reads("first_deleted")) == 1


@pytest.mark.parametrize("name", ["watched", "shares watched"])
def test_a_watched_ask_is_revised(upgraded, name):
    ask = upgraded.asks[name]
    eventually(lambda: event_types(upgraded.relay, ask) == ["ask.expired", "ask.revised"])
    assert upgraded.relay.get(ask["id"])["latest"]["answer"].lower() == "green"


def test_a_claimed_delivery_is_made(upgraded):
    ask = upgraded.asks["being delivered"]
    delivered(upgraded.relay, ask)
    assert upgraded.receiver.event(ask["id"])["type"] == "ask.consensus"


@pytest.mark.parametrize("name", ["split", "never posted", "refused for the owner"])
def test_the_owners_link_still_works(upgraded, name):
    relay, ask = upgraded.relay, upgraded.asks[name]
    assert relay.get(ask["id"])["waiting_for"]["code"] == "OWNER"
    relay.http.post(f"/owner/{upgraded.tokens[name]}", data={"option": "2"})
    latest = relay.get(ask["id"])["latest"]
    assert (latest["answer"], latest["by"]) == ("Blue", "owner")


def test_a_new_ask_shares_a_stored_question_or_gets_its_own(upgraded):
    relay, first = upgraded.relay, upgraded.asks["decided"]
    given = {"options": ["Blue", "Red", "Green"], "min_responses": 3, "reuse_within_seconds": 3600}
    again = relay.ask(prompt="decided", **given)
    assert (again["reused_from"], again["latest"]["answer"]) == (first["id"], "Green")
    assert relay.cancel(relay.ask(prompt="new", **given)["id"])["reused_from"] is None
