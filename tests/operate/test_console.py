"""The console of a private relay, mostly in a real browser."""

import html
import re

import pytest
from playwright.sync_api import expect

from tests.harness import Relay, Reply, eventually, free_port
from tests.operate.helpers import Visitor, database_of
from worker.ops.server import listen_on, serve_in_thread
from worker.relay import Relay as InProcess
from worker.settings import Settings
from worker.web.app import create_app
from worker.web.context import Context

MARKUP = '<img src=x onerror="document.title=1"> & </textarea><b>co</b> {{ 7*7 }}'


@pytest.fixture(scope="module")
def sandbox_url():
    return f"http://127.0.0.1:{free_port()}"


@pytest.fixture(scope="module")
def relay(sandbox_url):
    """On a sandbox with no crowd, so that the only answers are the test's own."""
    relay = Relay(sandbox_url, ASKRELAY_SANDBOX="true", ASKRELAY_WEBHOOK_RETRY_SCHEDULE="0")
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
    page.get_by_label("Question").fill("Which message is kinder?")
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
    assert "1 delivery failed for good" in relay.http.get("/").text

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
    page.get_by_label("Question").press_sequentially("Half a tho")
    relay.ask(prompt="The newer one")
    expect(page.get_by_role("link", name="The newer one")).to_be_visible()
    page.keyboard.type("ught/")
    expect(page.get_by_label("Question")).to_have_value("Half a thought/")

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


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"options": "Only one"}, "Options must have 2 or more items."),
        ({"options": "A\r\nB", "fallback": "C"}, "Fallback must be one of the options"),
        ({"min_responses": "five"}, "Answers wanted should be a valid integer"),
        ({"min_responses": "0"}, "Answers wanted should be greater than or equal to 1."),
        ({"min_responses": "51"}, "Answers wanted should be less than or equal to 50."),
        ({"fallback": "x" * 5001}, "Fallback should have at most 5000 characters."),
        ({"audience": "nobody"}, "Audience should be &#39;technical&#39;"),
        ({"callback_url": "ftp://127.0.0.1/"}, "Callback URL must be an http"),
    ],
)
def test_a_refused_ask_says_why_and_keeps_what_was_typed(relay, fields, problem):
    with Visitor(relay.url) as visitor:
        reply = visitor.submit("/asks", prompt="Kept <as typed>", **fields)
    assert reply.status_code == 422
    assert problem in reply.text
    assert "Kept &lt;as typed&gt;</textarea>" in reply.text


def test_a_form_sent_twice_is_one_ask_unless_it_was_changed(relay):
    with Visitor(relay.url) as visitor:
        sent = [visitor.submit("/asks", nonce="n", prompt=prompt) for prompt in ("A?", "A?", "B?")]
    first, again, changed = (reply.headers["location"] for reply in sent)
    assert first == again != changed


def test_the_list_pages_and_a_refresh_does_not_search_again(relay):
    batch = [{"prompt": f"Paged <{n:02}>", "decide_within_seconds": 1} for n in range(30)]
    relay.http.post("/v1/asks/batch", json={"asks": batch}).raise_for_status()
    first = relay.http.get("/?search=paged").text
    older = first.partition('rel="next" href="')[2].partition('"')[0].replace("&amp;", "&")
    second = relay.http.get(older).text
    assert (first.count("Paged &lt;"), second.count("Paged &lt;")) == (25, 5)
    assert "Paged &lt;" not in relay.http.get(older, headers={"X-Refresh": "1"}).text
    eventually(lambda: "Paged &lt;29" in relay.http.get("/?status=Expired").text)
    assert "Paged &lt;" not in relay.http.get("/?status=cancelled").text


@pytest.mark.parametrize(
    ("path", "status"),
    [("/asks/ask_none", 404), ("/asks/%00", 422), ("/?status=odd", 422), ("/?cursor=-1", 422)],
)
def test_a_bad_address_gets_a_page(relay, path, status):
    reply = relay.http.get(path)
    assert reply.status_code == status
    assert "Go to the overview" in reply.text


@pytest.mark.parametrize("path", ["/", "/asks/ask_none", "/docs", "/docs/openapi.json", "/metrics"])
def test_without_a_key_only_this_machine_is_let_in(relay, path):
    strangers = {"Host": "relay.test", "X-Forwarded-For": "192.0.2.1", "Origin": "http://site.test"}
    for name, value in strangers.items():
        assert relay.http.get(path, headers={name: value}).status_code == 403
    assert relay.http.get(path, headers={"Authorization": "Bearer wrong"}).status_code == 401


def test_even_without_a_key_a_form_needs_its_token(relay):
    assert relay.http.post("/asks", data={"prompt": "Forged?"}).status_code == 403
    assert relay.http.get("/v1/asks?search=Forged").json()["asks"] == []


def test_a_callbacks_login_is_left_off_the_page_whatever_it_holds(relay, receiver):
    ask = relay.ask(callback_url=receiver.url.replace("//", "//me:hunter[2@"))
    shown = relay.http.get(f"/asks/{ask['id']}").raise_for_status().text
    assert receiver.url in shown
    assert "hunter" not in shown


def test_a_search_that_stops_short_offers_to_go_on(relay, monkeypatch):
    for prompt in ("The needle?", "Hay?", "More hay?"):
        relay.ask(prompt=prompt)
    monkeypatch.setattr("worker.store.asks.SEARCHED_PER_PAGE", 2)
    # The same relay, served from this process, where that patch applies.
    monkeypatch.setattr("os.environ", dict(relay.env))
    with database_of(relay) as db:
        in_process = InProcess(Settings(_env_file=None), db, default_agent=1, sender=None)
        app = create_app(Context(in_process, on_loopback=True))
        with serve_in_thread(app, listen_on("127.0.0.1", 0)) as url, Visitor(url) as visitor:
            first = visitor.get("/?search=needle").raise_for_status().text
            onward = re.search(r'href="([^"]+)">Search older asks', first)[1]
            assert "Nothing" not in first
            assert "The needle?" in visitor.get(html.unescape(onward)).text
            assert "Nothing older matches" in visitor.get("/?search=needle&cursor=1").text
