from playwright.sync_api import expect

from tests.harness.browser import MARKUP


def test_a_person_answers_in_a_browser_and_markup_stays_text(sandbox, page):
    box = sandbox()
    choice = box.ask(prompt=MARKUP, options=["Plain", MARKUP], min_responses=1)
    text = box.ask(type="text", min_responses=1)
    page.goto(box.url)
    page.get_by_label("Your answer").fill(MARKUP)
    page.get_by_role("button", name="Send").click()
    expect(page.get_by_role("listitem")).to_have_text([MARKUP])
    expect(page.get_by_role("status")).to_contain_text("is recorded")
    page.get_by_role("button", name=MARKUP).click()
    expect(page.get_by_role("listitem")).to_have_text([MARKUP, "Plain: 0", f"{MARKUP}: 1"])
    assert page.locator("main img, main b").count() == 0
    assert box.read(text)["responses"] == [{"answer": MARKUP}]
    assert box.read(choice)["responses"] == [{"selected_option": 1}]


def test_an_answer_that_comes_too_late_is_shown_back(sandbox):
    box = sandbox()
    box.respond(question_id := box.ask(type="text", min_responses=1), answer="First")
    reply = box.http.post("/", data={"question_id": question_id, "answer": "<Second>"})
    assert reply.status_code == 410
    assert "takes no more answers. You wrote: &lt;Second&gt;" in reply.text


def test_any_question_has_a_page_that_confirms_a_vote(sandbox, page):
    box = sandbox()
    oldest = box.ask(prompt=MARKUP, options=["Plain", MARKUP], min_responses=2)
    for _ in range(25):
        box.ask()
    page.goto(f"{box.url}/questions/{oldest}")
    expect(page.get_by_role("heading", level=3)).to_have_text([MARKUP])
    expect(page.get_by_role("status")).to_have_count(0)
    page.get_by_role("button", name=MARKUP).click()
    expect(page.get_by_role("status")).to_contain_text("is recorded")
    page.reload()
    page.get_by_role("button", name="Plain").click()
    expect(page.get_by_role("listitem")).to_have_text(["Plain: 1", f"{MARKUP}: 1"])
    expect(page.get_by_text("Finished")).to_be_visible()
    assert page.locator("main img, main b, main button").count() == 0
    page.get_by_role("link", name="All questions").click()
    for votes in (1, 2):
        page.get_by_role("button", name="Swift").last.click()
        expect(page.get_by_role("article").nth(24)).to_contain_text(f"{votes} of 5 answers")
    expect(page.get_by_role("article").nth(24)).to_be_in_viewport()
    expect(page.get_by_role("status")).to_be_in_viewport()


def test_an_unknown_question_gets_a_page_that_says_why(sandbox):
    box = sandbox()
    opened = box.http.get("/questions/q_gone")
    answered = box.http.post("/questions/q_gone", data={"answer": "<Mine>"})
    for reply in (opened, answered):
        assert (reply.status_code, reply.headers["content-type"][:9]) == (404, "text/html")
        assert reply.text.count("forgets its questions when it stops") == 1
    assert "You wrote: &lt;Mine&gt;" in answered.text
