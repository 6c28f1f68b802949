"""The console's scripts and layout in a real browser, served from this process with no worker."""

import re
from itertools import combinations

from playwright.sync_api import expect

from tests.harness.browser import MARKUP, PHONE, fits, hurry
from tests.web.console_helpers import next_page, posted, press, question, read, visit
from worker.callers import keys

LAPTOP = {"width": 1366, "height": 600}


def boxes(page, selector):
    return page.locator(selector).evaluate_all(
        "all => all.map(e => e.getBBox()).map(({x, y, width, height}) => ({x, y, width, height}))"
    )


def overlap(one, other):
    """By more than the blank margin of a line of text."""
    return all(
        min(one[at] + one[size], other[at] + other[size]) - max(one[at], other[at]) > 3
        for at, size in (("x", "width"), ("y", "height"))
    )


def test_refreshing_keeps_what_is_typed_and_the_focus(api, page):
    hurry(page)
    visit(page, api)
    expect(page.get_by_text("No asks yet")).to_be_visible()
    question(page).fill("Half a tho")
    older = api.ask(prompt="The older one")
    expect(page.get_by_role("link", name="The older one")).to_be_visible()
    page.keyboard.type("ught/")
    expect(question(page)).to_have_value("Half a thought/")

    page.get_by_role("link", name="The older one").focus()
    api.ask(prompt="The newer one")
    expect(page.get_by_role("link", name="The newer one")).to_be_visible()
    expect(page.get_by_role("link", name="The older one")).to_be_focused()

    with next_page(page):
        page.keyboard.type("/OLDER one\n")
    expect(page.locator(".asks a")).to_have_text(["The older one"])
    api.post(f"/v1/asks/{older}/cancel")
    expect(page.locator(".asks .pill")).to_have_text(["cancelled"])

    ask_id = posted(api)
    visit(page, api, f"/asks/{ask_id}")
    page.get_by_text("Answer as the owner").click()
    page.get_by_label("Your answer").fill("  ")
    page.get_by_label("Note").fill("Sent back with a refusal")
    press(page, "Send answer")
    read(api, ask_id, "Fern")
    expect(page.locator("#votes")).to_contain_text("Fern")
    expect(page.get_by_label("Note")).to_have_value("Sent back with a refusal")


def test_refreshing_stays_off_and_a_cancel_that_comes_too_late_says_so(api, page):
    ask_id = posted(api, prompt="背景 " + "字" * 220, min_responses=1)
    hurry(page)
    visit(page, api)
    page.get_by_role("button", name="Auto-refresh").click()
    page.get_by_role("link", name="背景 " + "字" * 190).click()
    expect(page).to_have_title(re.compile("背景 字{50}"))
    expect(page.get_by_role("button", name="Auto-refresh", pressed=False)).to_be_visible()
    read(api, ask_id, "Done")
    refreshes_in_two_turns = """async () => {
        let fetches = 0;
        fetch = async () => fetches++;
        for (const turn of [1, 2]) await new Promise((over) => setTimeout(over, 2000));
        return fetches;
    }"""
    assert page.evaluate(refreshes_in_two_turns) == 0

    press(page, "Cancel ask")
    expect(page.get_by_role("alert")).to_contain_text("It had already ended")
    page.get_by_text("Delete this ask").click()
    press(page, "Delete for good")
    expect(page.get_by_text("No asks yet")).to_be_visible()


def test_the_list_keeps_its_place_on_any_screen_and_by_keyboard(api, page):
    batch = [{"prompt": f"Paged number {n}"} for n in range(55)]
    api.post("/v1/asks/batch", json={"asks": [{"prompt": "Other"}, *batch]}).raise_for_status()
    links = page.locator(".asks a")
    page.set_viewport_size(LAPTOP)
    visit(page, api)
    tabs = page.get_by_role("navigation", name="Asks by status").get_by_role("link")
    expect(tabs.first).to_have_text("56 all")
    page.get_by_label("Search asks").fill("paged")
    press(page, "Search")
    expect(tabs.first).to_have_text("all")
    expect(links.nth(4)).to_be_in_viewport()

    page.set_viewport_size(PHONE)
    page.get_by_role("link", name="failed", exact=True).click()
    expect(page.locator(".empty")).to_contain_text("No failed ask matches “paged”")
    page.get_by_role("link", name="queued", exact=True).click()
    expect(links.first).to_be_in_viewport()
    for first in (29, 4):
        page.get_by_role("link", name="Older").click()
        expect(links.first).to_have_text(f"Paged number {first}")

    links.nth(1).click()
    page.get_by_role("link", name="Asks", exact=True).click()
    expect(links).to_have_count(5)
    expect(links.nth(1)).to_be_focused()
    page.get_by_role("link", name="Newest").click()
    expect(links.first).to_have_text("Paged number 54")
    page.get_by_role("link", name="Older").click()
    expect(links.first).to_have_text("Paged number 29")

    with next_page(page):
        links.nth(20).press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Paged number 9")
    page.go_back()
    expect(links.nth(20)).to_be_focused()
    page.keyboard.press("Tab")
    expect(links.nth(21)).to_be_focused()

    with next_page(page):
        page.keyboard.press("Enter")
    press(page, "Cancel ask")
    page.get_by_role("link", name="Asks", exact=True).click()
    expect(page.get_by_role("link", name="Paged number 8")).to_have_count(0)
    expect(links.first).to_be_in_viewport()


def test_a_draft_lasts_through_a_search_a_recall_and_a_refusal_until_it_is_asked(api, page):
    read(api, posted(api, prompt="Is teal a calm colour?", min_responses=1), "Very")
    draft, callback = "Which colours are calm: teal?", page.get_by_label("Callback")
    page.set_viewport_size(LAPTOP)
    visit(page, api)
    question(page).fill(draft)
    page.get_by_text("More settings").click()
    callback.fill("nowhere")
    page.get_by_label("Search asks").fill("teal")
    press(page, "Search")
    expect(question(page)).to_have_value(draft)
    expect(callback).to_have_value("nowhere")
    expect(callback).to_be_visible()

    press(page, "See what people said before")
    expect(page.locator("#recalled li")).to_contain_text(["Is teal a calm colour?"])
    expect(page.locator("#recalled li")).to_be_in_viewport()
    expect(question(page)).to_have_value(draft)

    press(page, "Ask")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    expect(callback).to_be_focused()
    expect(page).to_have_url(re.compile(r"\d/\?search=teal"))
    expect(page.get_by_label("Search asks")).to_have_value("teal")

    callback.clear()
    press(page, "Ask")
    expect(page.get_by_role("heading", level=1)).to_have_text(draft)
    page.go_back()
    expect(page.locator(".asks a")).to_have_text([draft, "Is teal a calm colour?"])
    expect(question(page)).to_have_value("")
    expect(callback).to_be_hidden()


def test_a_topic_alone_is_looked_up_and_enter_never_posts_the_question(api, page):
    read(api, posted(api, prompt="Is teal calm?", topic="colours", min_responses=1), "Very")
    visit(page, api)
    page.get_by_label("Topic").fill("colours")
    press(page, "See what people said before")
    expect(page.locator("#recalled li")).to_contain_text(["Is teal calm?"])
    for field in ("Topic", "Fallback"):
        visit(page, api)
        question(page).fill("Is red calm?")
        with next_page(page):
            page.get_by_label(field).press("Enter")
        expect(page.locator("#recalled")).to_be_visible()
    assert len(api.get("/v1/asks").json()["asks"]) == 1


def test_strangers_text_stays_text_and_every_page_fits_a_phone(api, page):
    ask_id = posted(api, prompt=MARKUP, min_responses=1, metadata={MARKUP: MARKUP}, fallback=MARKUP)
    read(api, ask_id, MARKUP + "w" * 4000)
    page.set_viewport_size({"width": 360, "height": 700})
    for path in ("/", f'/?search=">{MARKUP}', "/docs", "/nope", f"/asks/{ask_id}"):
        visit(page, api, path)
        assert page.locator("main img, main b:text-is('co')").count() == 0
        assert fits(page), path
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(page.locator("#votes li").first).to_contain_text(MARKUP)

    # On a page of its own, since the fixture's fails the test when the policy stops something.
    spoiled = page.context.new_page()
    visit(spoiled, api)
    with spoiled.expect_console_message(lambda said: "Content Security Policy" in said.text):
        spoiled.evaluate("html => document.body.insertAdjacentHTML('beforeend', html)", MARKUP)
    assert spoiled.title() != "1"


def test_the_pictures_follow_the_votes_and_no_label_covers_another(serve, page):
    api = serve(ASKRELAY_LATE_SCHEDULE=",".join(["60"] * 10))
    options = ["Yes, it is a calm colour", "No, it is a loud colour"]
    ask_id = posted(api, options=options, min_responses=20, quorum=3)
    hurry(page)
    page.set_viewport_size(PHONE)
    visit(page, api, f"/asks/{ask_id}")
    tallies = [(1, 0), (2, 0), (3, 0), (3, 4), (5, 4), (6, 4), (7, 4), (8, 4), (9, 4), (9, 10)]
    for yes, no in tallies:
        read(api, ask_id, *[0] * yes, *[1] * no)
    expect(page.locator(".chance")).to_have_text(["88%", "64%", "73%", "87%", "59%"])
    expect(page.locator(".verdicts li")).to_contain_text(options * 2)

    yes_votes = [box["height"] for box in boxes(page, ".read rect.colour-0")]
    assert [round(height / yes_votes[0]) for height in yes_votes] == [yes for yes, _ in tallies]
    labels = boxes(page, "#arrivals text")
    assert len(labels) == 19
    assert [pair for pair in combinations(labels, 2) if overlap(*pair)] == []
    assert page.locator("#arrivals").evaluate("card => card.scrollWidth <= card.clientWidth")

    visit(page, api)
    expect(page.locator("#last-day rect.crowd")).to_be_visible()


def test_signing_in_under_a_sub_path_and_being_revoked(serve, page):
    api = serve(ASKRELAY_PUBLIC_URL="http://127.0.0.1/in/here")
    key = keys.create(api.db, "ann", agent_id=None, admin=False).key
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    hurry(page)
    visit(page, api, "/in/here/docs")
    page.get_by_label("Key").fill("ark_wrong")
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("not known")
    page.get_by_label("Key").fill(f" {key} ")
    press(page, "Sign in")
    expect(page.locator("#AskRequest")).to_contain_text("at least 60, at most 86400")
    document = page.get_by_role("link", name="OpenAPI document").evaluate("link => link.href")
    assert "/v1/asks" in page.request.get(document).json()["paths"]
    cookies = page.context.cookies()
    assert {(each["httpOnly"], each["sameSite"]) for each in cookies} == {(True, "Lax")}
    assert key not in str(cookies) + page.content()

    page.get_by_role("link", name="New ask").click()
    question(page).fill("Under a sub-path?")
    press(page, "Ask")
    expect(page.get_by_role("heading", level=1)).to_have_text("Under a sub-path?")
    keys.revoke(api.db, "ann")
    expect(page.get_by_role("status")).to_contain_text("signed out")
    assert [url for url in requested if "/in/here/" not in url] == []
