"""The console of a private relay, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.harness import Receiver, Relay, Reply, eventually, free_port

PHONE = {"width": 390, "height": 700}
MARKUP = '<img src=x onerror="document.title=1"> & </textarea><b>co</b> {{ 7*7 }}'


@pytest.fixture(scope="module")
def sandbox_url():
    return f"http://127.0.0.1:{free_port()}"


@pytest.fixture(scope="module")
def owner():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def relay(sandbox_url, owner):
    """On a sandbox with no crowd, so that the only answers are the test's own."""
    relay = Relay(
        sandbox_url,
        ASKRELAY_SANDBOX="true",
        ASKRELAY_WEBHOOK_RETRY_SCHEDULE="0",
        ASKRELAY_OWNER_NOTIFY=owner.url.replace("http:", "json:"),
    )
    sandbox = relay.process("sandbox", "--no-crowd", "--port", sandbox_url.rpartition(":")[2])
    sandbox.start()
    with relay:
        sandbox.wait_until(lambda: sandbox.logged("The sandbox is at"))
        yield relay


def answer(relay, sandbox_url, ask, **response):
    question_id = relay.opened(ask["id"])["question_id"]
    body = {"question_id": question_id, **response}
    relay.http.post(f"{sandbox_url}/human/responses", json=body).raise_for_status()


def test_from_an_empty_console_to_a_redelivered_verdict(relay, page, receiver):
    receiver.reply(Reply(500, MARKUP))
    page.goto(relay.url)
    expect(page.get_by_text("No asks yet")).to_be_visible()
    page.get_by_label("Question", exact=True).fill("Which message is kinder?")
    page.get_by_label("Options").fill("Apologise \n\nJust state it\n")
    page.get_by_label("Fallback").fill("Apologise")
    page.get_by_text("More settings").click()
    page.get_by_label("Answers wanted").fill("3")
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
    bars = page.locator("#votes rect").evaluate_all("all => all.map(r => r.getBBox().width)")
    assert bars[0] == 0 < bars[1]
    expect(page.locator("#deliveries .pill")).to_have_text("failed")
    expect(page.locator("#deliveries")).to_contain_text(f"500 {MARKUP}")

    page.set_viewport_size(PHONE)
    page.get_by_role("link", name="Asks").click()
    expect(page.locator("#webhooks button")).to_have_text("Redeliver all failed")
    assert page.locator("#webhooks").evaluate("card => card.scrollWidth <= card.clientWidth")
    page.locator(".alert", has_text="1 delivery failed for good").get_by_role("link").click()
    page.get_by_role("button", name="Redeliver").click()
    expect(page.locator("#deliveries .pill")).to_have_text("delivered")
    first, second = receiver.events()
    assert first["id"] == second["id"]
    assert first["data"]["options"] == ["Apologise", "Just state it"]

    page.get_by_role("link", name="Asks").click()
    expect(page.locator("#health")).to_contain_text("Healthy")
    expect(page.locator("#guesses")).to_contain_text("0 of its last 1 verdict")
    expect(page.get_by_role("link", name="1 consensus")).to_be_visible()


def test_refreshing_keeps_what_is_typed_and_the_focus(relay, page):
    relay.ask(prompt="The older one")
    page.goto(relay.url)
    page.get_by_label("Question", exact=True).press_sequentially("Half a tho")
    relay.ask(prompt="The newer one")
    expect(page.get_by_role("link", name="The newer one")).to_be_visible()
    page.keyboard.type("ught/")
    expect(page.get_by_label("Question", exact=True)).to_have_value("Half a thought/")

    page.get_by_role("link", name="The older one").focus()
    relay.ask(prompt="The newest one")
    expect(page.get_by_role("link", name="The newest one")).to_be_visible()
    expect(page.get_by_role("link", name="The older one")).to_be_focused()

    page.keyboard.type("/OLDER one\n")
    expect(page.locator(".asks a")).to_have_text(["The older one"])


def test_strangers_text_stays_text_and_fits_a_phone(relay, sandbox_url, page):
    ask = relay.ask(prompt=MARKUP, min_responses=2, metadata={MARKUP: MARKUP}, fallback=MARKUP)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{relay.url}/asks/{ask['id']}")
    answer(relay, sandbox_url, ask, answer=MARKUP + "w" * 4000)
    expect(page.locator("#votes li").first).to_contain_text(MARKUP)
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    page.get_by_role("button", name="Cancel ask").click()
    assert relay.settled(ask["id"])["status"] == "cancelled"

    for path in (f"/asks/{ask['id']}", "/", f'/?search=">{MARKUP}', "/docs"):
        page.goto(relay.url + path)
        assert page.locator("main img, main b:text-is('co')").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_browser_runs_no_script_that_gets_into_a_page(relay, browser):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(relay.url)
        with page.expect_console_message(lambda said: "Content Security Policy" in said.text):
            page.evaluate("html => document.body.insertAdjacentHTML('beforeend', html)", MARKUP)
        assert page.title() != "1"


def row(page, ask):
    return page.locator(f"#row-{ask['id']}")


@pytest.fixture(scope="module")
def many(relay):
    batch = [{"prompt": f"Paged number {n}", "decide_within_seconds": 1} for n in range(55)]
    made = relay.http.post("/v1/asks/batch", json={"asks": batch}).json()["asks"]
    return [relay.settled(ask["id"]) for ask in made]


def test_the_list_keeps_its_place_on_a_phone_and_by_keyboard(relay, many, page):
    links = page.locator(".asks a")
    page.set_viewport_size(PHONE)
    page.goto(relay.url)
    page.get_by_label("Search asks").fill("paged")
    page.keyboard.press("Enter")
    expect(links.first).to_be_in_viewport()
    page.get_by_role("link", name="0 failed").click()
    expect(page.locator(".empty")).to_contain_text("No failed ask matches “paged”")
    expect(page.get_by_role("link", name="55 all")).to_be_visible()
    page.get_by_role("link", name="55 expired").click()
    expect(links.first).to_be_in_viewport()
    for first in (29, 4):
        page.get_by_role("link", name="Older").click()
        expect(links.first).to_have_text(f"Paged number {first}")

    links.nth(1).click()
    page.get_by_role("link", name="Asks").click()
    expect(links).to_have_count(5)
    expect(links.nth(1)).to_be_focused()
    page.get_by_role("link", name="Newer").click()
    expect(links.first).to_have_text("Paged number 29")

    links.nth(20).press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Paged number 9")
    page.go_back()
    expect(links.nth(20)).to_be_focused()
    page.keyboard.press("Tab")
    expect(links.nth(21)).to_be_focused()


def test_a_search_stays_fresh_unless_refreshing_is_off_which_lasts(relay, page):
    ask = relay.ask(prompt="背景 " + "字" * 220)
    page.goto(f"{relay.url}/?search=背景")
    expect(row(page, ask)).to_contain_text("背景 " + "字" * 190)
    relay.cancel(ask["id"])
    expect(row(page, ask).locator(".pill")).to_have_text("cancelled")

    page.get_by_role("button", name="Auto-refresh").click()
    row(page, ask).get_by_role("link").click()
    expect(page).to_have_title(re.compile("背景 字{50}"))
    expect(page.get_by_role("button", name="Auto-refresh", pressed=False)).to_be_visible()


def test_a_draft_lasts_until_it_is_asked_and_no_longer(relay, page, receiver):
    question, callback = page.get_by_label("Question", exact=True), page.get_by_label("Callback")
    page.goto(relay.url)
    question.fill("Drafted once?")
    page.get_by_text("More settings").click()
    callback.fill(receiver.url)
    with page.expect_navigation():
        page.get_by_role("button", name="Search").click()
    expect(question).to_have_value("Drafted once?")
    expect(callback).to_have_value(receiver.url)
    expect(callback).to_be_visible()

    page.get_by_role("button", name="Ask", exact=True).click()
    page.wait_for_url("**/asks/*")
    page.go_back()
    expect(question).to_have_value("")
    expect(callback).to_have_value("")


def test_a_cancel_that_comes_too_late_says_so_and_the_ask_can_be_deleted(relay, sandbox_url, page):
    ask = relay.ask(min_responses=1)
    page.goto(relay.url)
    page.get_by_role("button", name="Auto-refresh").click()
    page.goto(f"{relay.url}/asks/{ask['id']}")
    answer(relay, sandbox_url, ask, answer="Done")
    relay.settled(ask["id"])
    page.get_by_role("button", name="Cancel ask").click()
    expect(page.get_by_role("alert")).to_contain_text("It had already settled")

    page.get_by_text("Delete this ask").click()
    page.get_by_role("button", name="Delete for good").click()
    expect(page.locator("#listing")).to_be_visible()
    assert relay.http.get(f"/v1/asks/{ask['id']}").status_code == 404


def test_the_owner_answers_from_a_phone_and_the_console_shows_it(relay, owner, page):
    fields = {"options": ["Keep", MARKUP], "fallback": "Keep", "ask_owner_seconds": 600}
    ask = relay.ask(prompt="May we keep the logs?", decide_within_seconds=601, **fields)
    page.set_viewport_size(PHONE)
    page.goto(relay.url)
    page.locator("#for-owner").get_by_role("link", name=ask["prompt"]).click()
    expect(page.locator("#owners-message")).to_contain_text("was delivered")

    message = eventually(lambda: owner.received)[0].json["message"]
    page.goto(re.search(r"http://\S+/owner/\w+", message)[0])
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    page.get_by_label(MARKUP).check()
    page.get_by_label("Note").fill(MARKUP)
    page.get_by_role("button", name="Send answer").click()
    expect(page.get_by_role("heading", name="Your answer is recorded")).to_be_visible()

    page.goto(f"{relay.url}/asks/{ask['id']}")
    expect(page.locator("#result .figure")).to_have_text(MARKUP)
    expect(page.locator("#result")).to_contain_text(f"Their note: {MARKUP}")


def test_the_pictures_follow_the_votes_and_the_form_recalls_them(relay, sandbox_url, page):
    ask = relay.ask(prompt="Is teal a calm colour?", options=["Yes", "No"], min_probability=0.9)
    page.goto(f"{relay.url}/asks/{ask['id']}")
    for votes in (1, 2, 3):
        answer(relay, sandbox_url, ask, selected_option=1)
        relay.until(ask["id"], lambda now, votes=votes: len(now["responses"]) == votes)
    expect(page.locator("#arrivals .chance")).to_have_text(["75%", "88%", "94%"])
    expect(page.locator("#arrivals .marker")).to_have_text(["Verdict: No"])
    heights = page.locator("#arrivals rect").evaluate_all("a => a.map(r => r.getBBox().height)")
    assert 0 < heights[0] < heights[1] < heights[2]

    page.goto(relay.url)
    expect(page.locator("#last-day rect.consensus").last).to_be_visible()
    page.get_by_label("Question", exact=True).fill("Which colours are calm: teal?")
    page.get_by_role("button", name="See what people said before").click()
    expect(page.locator("#recalled li")).to_contain_text(["Is teal a calm colour?"])
    expect(page.get_by_label("Question", exact=True)).to_have_value("Which colours are calm: teal?")
