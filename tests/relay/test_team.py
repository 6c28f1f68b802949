"""A relay with no agent id, whose team is named on the command line and told in a channel."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.harness import Receiver, Relay, Reply, eventually
from tests.harness.browser import MARKUP, PHONE, browser, fits

__all__ = ["browser"]

REFUND = {"options": ["Refund", "Decline"], "fallback": "Decline"}


@pytest.fixture(scope="module")
def channel():
    with Receiver() as chat:
        yield chat


@pytest.fixture(scope="module")
def relay(service, channel):
    """Its members are added before its first start."""
    notify = f"json://127.0.0.1:{channel.port}"
    made = Relay(service, ASK_A_HUMAN_AGENT_ID=None, ASKRELAY_TEAM_NOTIFY=notify)
    added = [made.run("team", "add", name, "--json") for name in ("Ann", "Bob", "Cy")]
    made.members = {it["name"]: it for it in (json.loads(each.stdout) for each in added)}
    with made:
        yield made
    assert not service.posts()


def vote(relay, ask, name, answer):
    bearer = {"Authorization": f"Bearer {relay.members[name]['token']}"}
    path = f"/v1/asks/{ask['id']}/vote"
    relay.http.post(path, json={"answer": answer}, headers=bearer).raise_for_status()


def told(channel, words):
    return [each.json["message"] for each in channel.received if words in each.json["message"]]


def test_the_crowd_cannot_be_asked_and_a_name_cannot_be_taken_twice(relay):
    refused = relay.http.post("/v1/asks", json={"prompt": "Public?", "voters": "crowd"})
    assert refused.status_code == 422 and "ASK_A_HUMAN_AGENT_ID" in refused.text
    again = relay.run("team", "add", "ann")
    assert (again.returncode, again.stdout) == (1, "") and "already" in again.stderr
    assert relay.run("team", "list").stdout.split() == ["Ann", "Bob", "Cy"]


def test_the_channels_message_is_masked_holds_no_token_and_is_retried_and_reported(relay, channel):
    channel.reply(Reply(500), forever=True)
    ask = relay.ask(prompt="Charge 4111 1111 1111 1111 for mira@shop.test, @everyone?", **REFUND)
    eventually(lambda: 'team_messages{status="retrying"} 1' in relay.http.get("/metrics").text)
    assert "message to the team is being retried" in relay.run("doctor").stdout
    channel.reply()
    eventually(lambda: f"{ask['id']}: the team's message: delivered" in relay.log)
    message = told(channel, "Charge")[-1]
    assert re.findall(r"http\S+", message) == [f"{relay.url}/vote"] == [ask["answer_url"]]
    assert not re.search("4111|mira|@|Decline", message)


def test_a_vote_outlives_a_kill_and_a_restart_with_an_agent_id_posts_nothing(relay, receiver):
    ask = relay.ask(callback_url=receiver.url, **REFUND)
    vote(relay, ask, "Ann", "Refund")
    relay.kill()
    relay.env["ASK_A_HUMAN_AGENT_ID"] = "set-by-now"
    relay.start()
    vote(relay, ask, "Bob", "Refund")
    event = receiver.event(ask["id"])
    assert (event["type"], event["data"]["latest"]["by"]) == ("ask.consensus", "team")
    assert "2 of 3" in event["data"]["latest"]["summary"]


@pytest.fixture
def phone(relay, browser, start):
    def signed_in(name):
        context = start(browser.new_context(viewport=PHONE, java_script_enabled=False))
        context.new_page().goto(relay.members[name]["link"])
        return context.new_page()

    return signed_in


def test_three_phones_decide_a_question_with_no_script(relay, phone):
    ann, bob, cy = map(phone, ("Ann", "Bob", "Cy"))
    ask = relay.ask(prompt=f"Refund order 4471?\n{MARKUP}", voters="team", **REFUND)
    for page, answer in ((ann, "Refund"), (bob, "Decline"), (cy, "Refund")):
        page.goto(ask["answer_url"])
        assert page.locator("h1").inner_text() == ask["prompt"]
        assert "Loyal" not in page.content() and "fallback" not in page.content() and fits(page)
        if page is ann:
            page.get_by_text("Add a note").click()
            page.get_by_label("Note").fill("Loyal customer.")
        page.get_by_role("button", name=answer).click()
        expect(page.get_by_role("heading", name="Nothing waits for you")).to_be_visible()
    expect(cy.get_by_role("status")).to_contain_text("The team chose Refund")
    bob.reload()
    bob.get_by_role("link", name="See the votes").click()
    expect(bob.locator("#votes")).to_contain_text("Loyal customer.")
    assert relay.get(ask["id"])["latest"]["answer"] == "Refund"


def test_a_double_tap_does_not_answer_the_next_question(relay, phone):
    ann = phone("Ann")
    first, second = (relay.ask(voters="team", **REFUND) for _ in range(2))
    ann.goto(first["answer_url"])
    ann.get_by_role("button", name="Refund").click()
    expect(ann.locator("h1")).to_have_text(second["prompt"])
    # As it is when the page has just come, however slow this machine may be.
    ann.evaluate("""() => {
        const form = document.querySelector("form");
        form.style.animationPlayState = "paused";
        form.replaceWith(form.cloneNode(true));
    }""")
    ann.get_by_role("button", name="Refund").click(force=True)
    assert [len(relay.get(ask["id"])["responses"]) for ask in (first, second)] == [1, 0]
