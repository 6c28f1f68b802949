from playwright.sync_api import expect, sync_playwright

from tests.harness import require

MARKUP = '<img src=x onerror="document.title=1"> & <b>co</b>'


def test_a_person_answers_in_a_browser_and_markup_stays_text(sandbox):
    chromium = require("chromium")
    box = sandbox()
    choice = box.ask(prompt=MARKUP, options=["Plain", MARKUP], min_responses=1)
    text = box.ask(type="text", min_responses=1)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.goto(box.url)
        page.get_by_label("Your answer").fill(MARKUP)
        page.get_by_role("button", name="Send").click()
        expect(page.get_by_role("listitem")).to_have_text([MARKUP], timeout=30_000)
        page.get_by_label("Confidence").select_option("4")
        page.get_by_role("button", name=MARKUP).click()
        expect(page.get_by_role("listitem")).to_have_text(
            [MARKUP, "Plain: 0", f"{MARKUP}: 1"], timeout=30_000
        )
        assert page.locator("main img, main b").count() == 0
    assert box.read(text)["responses"] == [{"answer": MARKUP}]
    assert box.read(choice)["responses"] == [{"selected_option": 1, "confidence": 4}]


def test_an_answer_that_comes_too_late_is_shown_back(sandbox):
    box = sandbox()
    box.respond(question_id := box.ask(type="text", min_responses=1), answer="First")
    reply = box.http.post("/", data={"question_id": question_id, "answer": "<Second>"})
    assert reply.status_code == 410
    assert "takes no more answers. You wrote: &lt;Second&gt;" in reply.text
