"""In a real browser, the pages stay true through double clicks, lost sessions and other people."""

import re
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.harness.browser import PHONE, fits, hurry
from tests.web.console_helpers import (
    judge,
    next_page,
    posted,
    press,
    question,
    read,
    submit,
    visit,
    waiting,
)
from worker.callers import keys, sessions
from worker.messages import outbox
from worker.messages.tries import Notified

DESKTOP = {"width": 1280, "height": 720}
NOT_TAKEN = re.compile("not taken|did not take")


@pytest.fixture(params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def screen(request, page):
    page.set_viewport_size(request.param)


def send_forms_twice(page):
    """As a second tap on a slow line does: the browser drops the first reply."""

    def twice(route):
        if route.request.method == "POST":
            assert route.fetch(max_redirects=0).status == 303
        route.continue_()

    page.route("**/*", twice)


def sign_in(page, header):
    page.get_by_label("Key").fill(header["Authorization"].removeprefix("Bearer "))
    press(page, "Sign in")


def shown(page):
    return page.locator("main").inner_text()


def arrive(api, name, count):
    batch = [{"prompt": f"{name} {number}"} for number in range(count)]
    api.post("/v1/asks/batch", json={"asks": batch}).raise_for_status()


def test_a_form_that_is_sent_twice_counts_once_and_is_not_refused(api, page):
    (_, link), (ask_id, _) = waiting(api), waiting(api)
    send_forms_twice(page)
    for path, said in ((link, "Your answer is recorded"), (f"/asks/{ask_id}", "owner answered")):
        visit(page, api, path)
        page.get_by_label("Drop").check()
        page.get_by_label("Note").fill("Two\nlines ")
        press(page, "Send answer")
        assert said in shown(page)
        assert not NOT_TAKEN.search(shown(page))

    page.get_by_text("Delete this ask").click()
    press(page, "Delete for good")
    expect(page.locator(".asks li")).to_have_count(1)
    assert api.get(f"/v1/asks/{ask_id}").status_code == 404


def test_the_owners_page_says_who_was_first_and_keeps_what_came_second(api, page, screen):
    ask_id, link = waiting(api, options=None, votes=("Fern", "Moss"))
    visit(page, api, link)
    page.get_by_label("Your answer").fill("Rush")
    submit(api, f"/asks/{ask_id}/resolve", answer="Reed")
    press(page, "Send answer")
    expect(page.get_by_role("alert")).to_contain_text("not taken")
    expect(page.get_by_label("Your answer")).to_have_value("Rush")
    assert fits(page)

    visit(page, api, link)
    expect(page.get_by_role("heading", name="Already answered")).to_be_visible()
    expect(page.locator("form")).to_have_count(0)


def test_an_answer_being_typed_outlasts_the_session_and_the_crowds_verdict(api, page, monkeypatch):
    root = api.key("root", admin=True)
    ask_id = posted(api, root, min_responses=1)
    answer = page.get_by_label("Your answer")
    hurry(page)
    visit(page, api, f"/asks/{ask_id}")
    sign_in(page, root)
    page.get_by_text("Answer as the owner").click()
    answer.fill("Reed")
    with monkeypatch.context() as patch:
        patch.setattr(sessions, "holder", lambda *_: None)
        press(page, "Send answer")
    expect(page.get_by_role("alert")).to_contain_text("what you just sent was not taken")
    sign_in(page, root)
    expect(answer).to_be_visible()
    expect(answer).to_have_value("Reed")

    read(api, ask_id, "Fern")
    expect(page.locator("#resolve")).to_contain_text("This ask has ended")
    expect(answer).to_have_value("Reed")
    press(page, "Send as a correction")
    expect(page.locator("#result")).to_contain_text("corrected by the owner")
    assert api.get(f"/v1/asks/{ask_id}", headers=root).json()["latest"]["answer"] == "Reed"


def test_the_next_person_to_sign_in_gets_no_draft_and_no_page_under_the_old_name(api, page):
    ann, bob = api.key("ann"), api.key("bob")
    api.ask(bob, prompt="Bob's own")
    visit(page, api)
    sign_in(page, ann)
    question(page).fill("Ann's draft")
    second = page.context.new_page()
    hurry(second)
    visit(second, api)
    question(second).fill("Ann's other draft")

    keys.revoke(api.db, "ann")
    page.reload()
    sign_in(page, bob)
    for tab in (page, second):
        expect(tab.locator(".asks a")).to_have_text(["Bob's own"])
        tab.wait_for_load_state()
        assert "bob" in tab.locator("#sign-out").inner_text()
        assert question(tab).input_value() == ""


def test_with_no_worker_a_deadline_that_has_passed_is_said_to_have(api, page, monkeypatch):
    ask_id, link = waiting(api)
    ahead = 600 + 75
    monkeypatch.setattr(time, "time", lambda real=time.time: real() + ahead)
    for path in (link, "/", f"/asks/{ask_id}"):
        visit(page, api, path)
        assert re.search("time ran out .* ago", shown(page)), path
        assert "any moment" not in shown(page)


def test_going_back_finds_the_row_though_asks_have_arrived(api, page, screen):
    links = page.locator(".asks a")
    arrive(api, "Early", 30)
    for number, back in enumerate((page.go_back, page.get_by_role("link", name="Asks").click)):
        visit(page, api)
        opened = links.nth(20).inner_text()
        with next_page(page):
            links.nth(20).click()
        arrive(api, f"Between {number}", 3)
        back()
        row = page.get_by_role("link", name=opened, exact=True)
        expect(row).to_be_focused()
        expect(row).to_be_in_viewport()


def test_an_admin_finds_all_that_wait_for_the_owner_and_whose_they_are(api, page, screen):
    ann, root = api.key("ann"), api.key("root", admin=True)
    for number in range(12):
        waiting(api, ann, prompt=f"For the owner {number}")
    posted(api, root)
    visit(page, api)
    sign_in(page, root)
    expect(page.locator("#for-owner")).to_contain_text("the 10 most urgent of 12")
    expect(page.locator("#for-owner li").first).to_contain_text("asked by ann")
    assert fits(page)
    page.locator("#for-owner").get_by_role("link", name="Show all").click()
    expect(page.locator(".asks li")).to_have_text([re.compile("by ann")] * 12)
    expect(page.locator(".asks li").first).to_be_in_viewport()
    page.locator(".asks a").first.click()
    expect(page.locator("#standing")).to_contain_text("by ann")
    assert "by ann" not in api.get("/", headers=ann).text


def test_the_banner_for_a_failed_message_stays_only_for_an_unanswered_ask(api, page):
    (answered, link), (missed, _) = waiting(api), waiting(api)
    claims = outbox.claim(api.db, [answered, missed], lease=8)
    outbox.record(api.db, dict.fromkeys(claims, Notified(frozenset(), "it is down")))
    hurry(page)
    visit(page, api)
    banner = page.locator("[id^=trouble-owner]")
    expect(banner).to_contain_text("2 messages to the owner are being retried")
    api.post(link, data={"option": 1})
    judge(api, missed, in_seconds=700)
    expect(banner).to_contain_text("1 message to the owner failed for good")
    api.delete(f"/v1/asks/{missed}").raise_for_status()
    expect(banner).to_have_count(0)


def test_how_sure_is_taken_and_refused_in_per_cent(api, page):
    visit(page, api)
    question(page).fill("Which?")
    page.get_by_label("Options").fill("This\nThat")
    page.get_by_text("More settings").click()
    page.get_by_label("How sure").fill("100")
    press(page, "Ask")
    expect(page.get_by_text("“How sure” must be at most 99%").first).to_be_visible()
    page.get_by_label("How sure").fill("90")
    press(page, "Ask")
    expect(page.locator("#settings")).to_contain_text("once we are 90% sure")


def test_times_are_in_the_browsers_zone_after_a_refresh_too(api, browser):
    ask_id, zone = posted(api, min_responses=1), "Asia/Kathmandu"
    with browser.new_context(timezone_id=zone) as context:
        page = context.new_page()
        hurry(page)
        visit(page, api, f"/asks/{ask_id}")
        read(api, ask_id, "Fern")
        settled = datetime.fromisoformat(api.get(f"/v1/asks/{ask_id}").json()["settled_at"])
        expect(page.locator("#result")).to_contain_text("Fern")
        assert f"{settled.astimezone(ZoneInfo(zone)):%H:%M:%S}" in shown(page)
        assert "UTC" not in shown(page)
        visit(page, api)
        expect(page.locator("#last-day text[data-hour]")).to_contain_text([":45"] * 4)
