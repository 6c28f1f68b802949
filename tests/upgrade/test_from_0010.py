"""Release 0.3.0 itself fills a database and is killed. This release then carries on with it."""

import re
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from askrelay import Client
from tests.durability.helpers import delivered, event_types
from tests.harness import Receiver, Relay, Reply, Service, eventually
from tests.upgrade.releases import released_relay
from tests.upgrade.restoring import holds, new_database, with_one_verdict

CHOICE = {"options": ["Refund", "Decline"], "fallback": "Decline", "min_responses": 3}
OWNER = {"ask_owner_seconds": 3600, "owner_role": "only"}


def fill(old, service, hook):
    """An ask's prompt names its situation. Returns each request, and the ask's id."""
    service.answer("corrected", 0, 0, 0)
    service.answer("thin lead", 0, 0, 1)
    service.answer("undelivered", 0, 0, 0)
    service.on_post("Mail mira@shop.test?", Reply(503), forever=True)
    requests = {
        "corrected": {},
        "thin lead": {},
        "undelivered": {"callback_url": hook},
        "open": {},
        "answered": OWNER,
        "with the owner": OWNER,
        "Card 4111 1111 1111 1111?": {},
        "Card 5555 5555 5555 4444?": {"reuse_within_seconds": 3600},
        "Mail mira@shop.test?": {},
    }
    ids = {}
    for prompt, more in requests.items():
        requests[prompt] = {"prompt": prompt, "idempotency_key": prompt, **CHOICE, **more}
        ids[prompt] = old.ask(**requests[prompt])["id"]
        if prompt in ("corrected", "thin lead", "undelivered", "open") or "Card" in prompt:
            old.opened(ids[prompt])
    for prompt in ("corrected", "thin lead", "undelivered"):
        old.settled(ids[prompt])
    for prompt, verb, answer, note in [
        ("Card 4111 1111 1111 1111?", "resolve", "Decline", "Stolen."),
        ("answered", "resolve", "Refund", "Once only."),
        ("corrected", "correct", "Refund", "Fine."),
        ("corrected", "correct", "Decline", "No: it was fraud."),
    ]:
        given = {"answer": answer, "note": note}
        old.http.post(f"/v1/asks/{ids[prompt]}/{verb}", json=given).raise_for_status()
    return requests, ids


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def upgraded(request, tmp_path_factory):
    with ExitStack() as stack:
        service, receiver, chat = map(stack.enter_context, (Service(), Receiver(), Receiver()))
        receiver.reply(Reply(500), forever=True)
        settings = {
            "DATABASE_URL": new_database(request, tmp_path_factory),
            "ASKRELAY_OWNER_NOTIFY": f"json://127.0.0.1:{chat.port}",
            "ASKRELAY_WEBHOOK_RETRY_SCHEDULE": ",".join(["1"] * 60),
        }
        with released_relay("0.3.0", service, tmp_path_factory.mktemp("old"), **settings) as old:
            requests, ids = fill(old, service, receiver.url.replace("//", "//ann:s3cr3t@"))
            token = eventually(
                lambda: re.search(r"/owner/(\w+)[^}]*with the owner", repr_of(chat.received))
            )[1]
            shown = {prompt: (old.get(it), old.events(it)) for prompt, it in ids.items()}
            with Client(old.url) as client:
                read_by_todays_client = client.get(ids["corrected"]).latest
        receiver.reply()
        service.on_post("Mail mira@shop.test?")
        relay = stack.enter_context(Relay(service, **settings))
        yield SimpleNamespace(**locals())


def repr_of(received):
    return repr([each.json for each in received])


@pytest.mark.parametrize("prompt", ["corrected", "thin lead", "answered"])
def test_a_settled_ask_keeps_its_key_its_verdict_and_every_earlier_one(upgraded, prompt):
    relay, (ask, events) = upgraded.relay, upgraded.shown[prompt]
    again = relay.http.post("/v1/asks", json=upgraded.requests[prompt])
    assert again.status_code == 200 and holds(again.json(), with_one_verdict(ask))
    assert again.json()["latest"]["revision"] == len(events) - 1
    for revision, (now, then) in enumerate(zip(relay.events(ask["id"]), events, strict=True)):
        assert holds(now, then | {"data": with_one_verdict(then["data"])})
        assert holds(now["data"]["latest"], then["data"]["latest"] | {"revision": revision})
        assert "result" not in now["data"]


def test_each_note_is_in_the_event_that_brought_it(upgraded):
    told = [each["data"]["latest"] for each in upgraded.relay.events(upgraded.ids["corrected"])]
    assert [(it["by"], it["note"], it["overruled"]) for it in told] == [
        ("crowd", None, True),
        ("owner", "Fine.", True),
        ("owner", "No: it was fraud.", False),
    ]


def test_todays_client_reads_that_relay_so_that_clients_can_be_upgraded_first(upgraded):
    latest = upgraded.read_by_todays_client
    assert (latest.answer, latest.by, latest.note) == ("Decline", "owner", "No: it was fraud.")


@pytest.mark.parametrize(("prompt", "answer"), [("corrected", "Decline"), ("answered", "Refund")])
def test_the_owners_earlier_word_holds_for_an_equal_ask(upgraded, prompt, answer):
    again = upgraded.requests[prompt] | {"idempotency_key": None, "reuse_within_seconds": 3600}
    latest = upgraded.relay.ask(**again)["latest"]
    assert (latest["answer"], latest["by"]) == (answer, "owner")


def test_a_pending_webhook_keeps_its_id_and_its_password_which_is_shown_no_more(upgraded):
    relay, (ask, (then,)) = upgraded.relay, upgraded.shown["undelivered"]
    delivered(relay, ask)
    last = upgraded.receiver.received[-1]
    assert (last.json["id"], last.json["data"]["latest"]["answer"]) == (then["id"], "Refund")
    assert last.headers["authorization"] == "Basic YW5uOnMzY3IzdA=="
    assert "s3cr3t" not in relay.http.get("/v1/events").text + last.body.decode()
    assert relay.http.get("/v1/asks", params={"search": "s3cr3t"}).json()["asks"] == []


def test_asks_in_flight_carry_on(upgraded):
    relay, ids = upgraded.relay, upgraded.ids
    upgraded.service.answer("open", 1, 1, 1)
    assert event_types(relay, relay.settled(ids["open"])) == ["ask.consensus"]
    assert len(upgraded.service.posts("open")) == 1
    relay.http.post(f"/owner/{upgraded.token}", data={"option": "0"})
    assert relay.get(ids["with the owner"])["latest"]["by"] == "owner"


def test_the_owners_answer_does_not_reach_an_ask_that_was_alike_only_once_masked(upgraded):
    upgraded.service.answer("Card [removed]?", 0, 0, 0)
    ask = upgraded.relay.settled(upgraded.ids["Card 5555 5555 5555 4444?"])
    assert ask["reused_from"] and ask["latest"]["by"] == "crowd"


def test_a_queued_ask_is_masked_by_the_new_default(upgraded):
    upgraded.relay.opened(upgraded.ids["Mail mira@shop.test?"], timeout=60)
    assert len(upgraded.service.asked("Mail [removed]?")) == 1
    assert not upgraded.service.asked("Mail mira@shop.test?")
