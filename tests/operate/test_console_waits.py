"""What the console says while a relay's limits hold asks up."""

import re

import pytest
from playwright.sync_api import expect

from tests.harness import Relay

LIMITS = {"ASKRELAY_SUBMIT_LIMIT": "1/3600", "ASKRELAY_READ_LIMIT": "1/1800"}


@pytest.fixture(scope="module")
def relay(service):
    with Relay(service, args=["--sandbox"], **LIMITS) as running:
        yield running


@pytest.fixture(scope="module")
def unread(relay):
    """The ask that used the only submit and the only read."""
    ask_id = relay.ask(min_responses=50, stop="complete")["id"]
    return relay.until(ask_id, lambda ask: ask["last_read_at"] and ask["waiting_for"])


def test_an_open_ask_has_its_link_and_says_that_its_read_waits(relay, unread, page):
    reads_wait = re.compile(r"[Rr]eads wait; the next is in (2\d|30) min")
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(relay.url)
    expect(page.locator("#waiting-open")).to_contain_text(reads_wait)
    expect(page.locator(f"#row-{unread['id']}")).to_contain_text(reads_wait)

    page.get_by_role("link", name=unread["prompt"]).click()
    expect(page.locator("#result .figure")).to_have_text("Waiting for answers")
    expect(page.locator("#result")).to_contain_text(reads_wait)
    expect(page.locator("#answer-url a")).to_have_attribute("href", unread["answer_url"])
    expect(page.locator("#timeline")).to_contain_text("Last read")
    expect(page.locator("#timeline")).to_contain_text(re.compile(r"Next read\s*in (2\d|30) min"))
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_queued_asks_are_counted_and_timed_until_they_are_gone(relay, unread, page):
    first, second = relay.ask(), relay.ask()
    two_wait = re.compile(r"2 asks wait; the next goes in (5\d|60) min")
    page.goto(f"{relay.url}/asks/{first['id']}")
    expect(page.locator("#result")).to_contain_text(two_wait)
    expect(page.locator("#result")).to_contain_text("ASKRELAY_SUBMIT_LIMIT")
    page.goto(relay.url)
    expect(page.locator("#waiting-queued")).to_contain_text(two_wait)
    expect(page.locator(f"#row-{second['id']}")).to_contain_text(two_wait)
    for ask in (first, second):
        relay.cancel(ask["id"])
    expect(page.locator("#waiting-queued")).to_have_count(0)


def test_an_ask_that_never_got_out_says_so(relay, unread, page):
    ask = relay.ask(decide_within_seconds=1)
    page.goto(relay.url)
    expect(page.locator(f"#row-{ask['id']}")).to_contain_text("never posted")
    page.get_by_role("link", name=ask["prompt"]).click()
    expect(page.locator("#result .warning")).to_contain_text("a longer decide_within_seconds helps")
