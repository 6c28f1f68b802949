"""What is kept from strangers, as callers and the service see it."""

import json

import pytest

from tests.durability.helpers import new_prompt
from tests.harness import Relay

EMAIL, PHONE = "ann@example.com", "+44 20 7946 0958"


@pytest.fixture(scope="module")
def refusing(service):
    with Relay(service, ASKRELAY_PERSONAL_DATA="refuse") as relay:
        yield relay


def test_the_service_gets_the_masked_text_that_a_dry_run_shows(service, start):
    relay = start(Relay(service, ASKRELAY_PERSONAL_DATA="mask"))
    prompt = f"{new_prompt()} Write to {EMAIL}?"
    ask = relay.ask(prompt=prompt, options=[f"Ring {PHONE}", "Yes"], mask=False)
    posted = service.questions[relay.opened(ask["id"])["question_id"]]
    assert posted.prompt == prompt.replace(EMAIL, "[removed]")
    assert posted.body["options"] == ["Ring [removed]", "Yes"]
    assert (ask["prompt"], [each["code"] for each in ask["warnings"]]) == (prompt, ["MASKED"])

    ran = relay.run("ask", prompt, "-o", f"Ring {PHONE}", "-o", "Yes", "--no-mask", "--dry-run")
    assert json.loads(ran.stdout)["public"] == [
        {"prompt": posted.prompt, "options": posted.body["options"], "warnings": ask["warnings"]}
    ]


def test_a_refusal_names_the_field_and_the_kind_and_not_the_text(refusing):
    asks = [{"prompt": "Tea?"}, {"prompt": EMAIL, "options": ["No", PHONE], "mask": False}]
    reply = refusing.http.post("/v1/asks/batch", json={"asks": asks})
    assert reply.status_code == 422
    email, phone = reply.json()["error"]["details"]["problems"]
    assert email["field"] == "asks[1].prompt" and "an email address" in email["message"]
    assert phone["field"] == "asks[1].options[1]" and "a phone number" in phone["message"]
    assert "ann@" not in reply.text and "7946" not in reply.text
    assert refusing.http.get("/v1/asks").json()["asks"] == []


def test_a_dry_run_is_refused_too(refusing):
    ran = refusing.run("ask", f"Write to {EMAIL}?", "--dry-run")
    assert (ran.returncode, ran.stdout) == (1, "")
    assert "prompt" in ran.stderr and "an email address" in ran.stderr


def test_an_ask_that_was_queued_under_laxer_rules_is_masked_before_it_is_posted(service, start):
    relay = start(Relay(service, ASKRELAY_PERSONAL_DATA="warn", ASKRELAY_SUBMIT_LIMIT="1/3600"))
    relay.opened(relay.ask(prompt=new_prompt())["id"])
    prompt, options = f"{new_prompt()} Ring {PHONE}?", [EMAIL, "bob@example.com"]
    service.answer(prompt.replace(PHONE, "[removed]"), 1, 1, 1)
    masked = relay.ask(prompt=prompt, options=options)
    unmasked = relay.ask(prompt=prompt, options=options, mask=False)
    relay.stop()
    del relay.env["ASKRELAY_PERSONAL_DATA"]
    relay.env["ASKRELAY_SUBMIT_LIMIT"] = "0"
    relay.start()

    ask = relay.settled(masked["id"])
    assert ask["latest"]["answer"] == "bob@example.com"
    assert [each["code"] for each in ask["warnings"]] == ["MASKED"]
    posted = service.questions[ask["question_id"]].body
    assert posted["options"] == ["[removed] (option 1)", "[removed] (option 2)"]
    assert service.questions[relay.opened(unmasked["id"])["question_id"]].prompt == prompt


def with_a_key(relay, *args):
    made = json.loads(relay.run("keys", "create", *args, "--json").stdout)
    relay.http.headers["Authorization"] = f"Bearer {made['key']}"
    return made["webhook_secret"]


def test_neither_the_relays_agent_id_nor_the_callers_is_posted(service, start):
    relay = start(Relay(service, ASK_A_HUMAN_AGENT_ID="shop-relay-7"))
    with_a_key(relay, "ann", "--agent-id", "anns-own-bot")
    ask = relay.ask(prompt="Is shop-relay-7 or anns-own-bot the better name?", mask=False)
    assert [each["code"] for each in ask["warnings"]] == ["MASKED"]
    posted = service.questions[relay.opened(ask["id"])["question_id"]]
    assert posted.prompt == "Is [removed] or [removed] the better name?"


def test_a_revoked_callers_queued_asks_are_cancelled_and_its_posted_ones_settle(
    service, receiver, start
):
    relay = start(Relay(service, ASKRELAY_SUBMIT_LIMIT="1/3600"))
    secret = with_a_key(relay, "ann")
    posted = relay.opened(relay.ask(prompt=new_prompt(), options=["A", "B"])["id"])
    queued = relay.ask(prompt=new_prompt(), fallback="Our own guess", callback_url=receiver.url)
    with_a_key(relay, "admin", "--admin")
    others = relay.ask(prompt=new_prompt())

    assert "1 queued ask cancelled" in relay.run("keys", "revoke", "ann").stdout
    ended = relay.get(queued["id"])
    assert (ended["status"], ended["latest"]["answer"]) == ("cancelled", "Our own guess")
    assert receiver.event(queued["id"], secret=secret)["type"] == "ask.cancelled"
    assert relay.get(others["id"])["status"] == "queued"
    service.answer(posted["prompt"], 0, 0, 0)
    assert relay.settled(posted["id"])["latest"]["answer"] == "A"


def test_a_deleted_asks_text_is_in_none_of_sqlites_files(service, start):
    relay = start(Relay(service, ASKRELAY_POLL_SCHEDULE="30"))

    def files_that_hold_it():
        return [it for it in relay.folder.rglob("*.db*") if b"okapi" in it.read_bytes().lower()]

    ask = relay.opened(relay.ask(prompt="Is Okapi a good name?")["id"])
    relay.cancel(ask["id"])
    assert files_that_hold_it()
    assert relay.http.delete(f"/v1/asks/{ask['id']}").status_code == 204
    assert files_that_hold_it() == []
