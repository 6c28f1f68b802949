"""The console in a real browser, with a real relay, the sandbox and receivers behind it."""

import re

import pytest
from playwright.sync_api import expect

from tests.harness import Receiver, Relay, Reply, eventually
from tests.harness.browser import MARKUP, PHONE, fits, hurry
from worker.ops.server import listen_on, serve_in_thread
from worker.sandbox.app import create_app


@pytest.fixture(scope="module")
def owner():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def relay(owner):
    """On a sandbox with no crowd, so that the only answers are the test's own."""
    settings = {
        "ASKRELAY_SANDBOX": "true",
        "ASKRELAY_WEBHOOK_RETRY_SCHEDULE": "0",
        "ASKRELAY_OWNER_NOTIFY": owner.url.replace("http:", "json:"),
    }
    with (
        serve_in_thread(create_app(crowd=None), listen_on("127.0.0.1", 0)) as sandbox_url,
        Relay(sandbox_url, **settings) as running,
    ):
        yield running


def test_from_the_form_to_a_redelivered_verdict(relay, page, receiver):
    receiver.reply(*[Reply(500, MARKUP + " and more" * 100)] * 2)
    hurry(page)
    page.goto(relay.url)
    page.get_by_label("Question", exact=True).fill("Which message is kinder?")
    page.get_by_label("Options").fill("Apologise \n\nJust state it\n")
    page.get_by_label("Fallback").fill("Apologise")
    page.get_by_text("More settings").click()
    page.get_by_label("Votes wanted").fill("3")
    page.get_by_label("Callback URL").fill(receiver.url)
    page.get_by_role("button", name="Ask", exact=True).click()

    with page.expect_popup() as opened:
        page.locator("#answer-url a").click()
    for given in range(3):
        expect(opened.value.get_by_text(f"{given} of 3 answers")).to_be_visible()
        opened.value.get_by_role("button", name="Just state it").click()
    page.bring_to_front()

    expect(page.locator("#result")).to_contain_text("overruled your fallback, “Apologise”")
    expect(page.locator("#result .figure")).to_have_text("Just state it")
    expect(page.locator("#deliveries .pill")).to_have_text("failed")
    expect(page.locator("#deliveries")).to_contain_text(f"500 {MARKUP}")

    page.set_viewport_size(PHONE)
    assert fits(page)
    assert page.locator("#deliveries").bounding_box()["height"] < PHONE["height"] / 2
    page.get_by_role("link", name="Asks").click()
    expect(page.locator("#webhooks button")).to_have_text("Redeliver all failed")
    assert page.locator("#webhooks").evaluate("card => card.scrollWidth <= card.clientWidth")
    with page.expect_event("load"):
        page.locator("#webhooks button").click()
    expect(page.locator("#webhooks")).to_be_in_viewport()
    eventually(lambda: len(receiver.received) == 2)
    page.locator(".alert", has_text="1 delivery failed for good").get_by_role("link").click()
    page.get_by_role("button", name="Redeliver", exact=True).click()
    expect(page.locator("#deliveries .pill")).to_have_text("delivered")
    expect(page.locator("#deliveries")).to_be_in_viewport()
    first, _, second = receiver.events()
    assert first["id"] == second["id"]
    assert first["data"]["options"] == ["Apologise", "Just state it"]

    page.get_by_role("link", name="Asks").click()
    expect(page.locator("#health")).to_contain_text("Healthy")
    expect(page.locator("#recent")).to_contain_text("1 of 1 answered")
    expect(page.get_by_role("link", name="1 consensus")).to_be_visible()
    page.get_by_role("link", name="See the report").click()
    expect(page.locator("#topics")).to_contain_text("1 decided, 1 of 1 against your")
    expect(page.locator("#lessons")).to_contain_text("Apologise")
    assert fits(page)


def test_the_owner_answers_from_a_phone_and_the_console_shows_it(relay, owner, page):
    fields = {"options": ["Keep", MARKUP], "fallback": "Keep", "ask_owner_seconds": 600}
    prompt = "May we keep the logs of deleted accounts for 90 days, to fight fraud?"
    ask = relay.ask(prompt=prompt, decide_within_seconds=601, **fields)
    message = eventually(lambda: owner.received)[0].json["message"]
    hurry(page)
    page.set_viewport_size(PHONE)
    page.goto(relay.url)
    listed = page.locator("#for-owner").get_by_role("link", name=prompt)
    assert listed.evaluate("link => link.scrollWidth <= link.clientWidth")
    listed.click()
    expect(page.locator("#owners-message")).to_contain_text("was delivered")

    page.goto(re.search(r"http://\S+/owner/\w+", message)[0])
    assert fits(page)
    page.get_by_label(MARKUP).check()
    page.get_by_label("Note").fill(MARKUP)
    page.get_by_role("button", name="Send answer").click()
    expect(page.get_by_role("heading", name="Your answer is recorded")).to_be_visible()

    page.goto(f"{relay.url}/asks/{ask['id']}")
    expect(page.locator("#standing")).to_contain_text("owner decided")
    expect(page.locator("#result .figure")).to_have_text(MARKUP)
    expect(page.locator("#result")).to_contain_text(f"Their note: {MARKUP}")
