"""What the console's pages say, served from this process with no worker and no browser."""

import json
import re
import time

import pytest

from askrelay.models import Reason
from tests.web.console_helpers import (
    judge,
    posted,
    read,
    result_and_row,
    set_on_ask,
    set_on_question,
    submit,
    text,
    waiting,
)
from worker.callers import keys
from worker.history import totals

CHOICE = {"options": ["A", "B"], "fallback": "A"}
BROWSER = {"Accept": "text/html,*/*"}


def test_a_refused_ask_says_why_by_label_and_keeps_what_was_typed(api):
    for fields, problem in [
        ({"options": "Only one"}, "“Options” must have 2 or more items."),
        ({"options": "A\r\nB", "fallback": "C"}, "“Fallback” must be one of the options"),
        ({"timeout_seconds": "1h"}, "“Keep it open for” must be a whole number."),
        ({"min_responses": "2.5"}, "“Votes wanted” must be a whole number."),
        ({"min_responses": "0"}, "“Votes wanted” must be at least 1."),
        ({"min_responses": "100%"}, "“Votes wanted” must be a whole number."),
        ({"min_probability": "very"}, "“How sure” must be a number, such as 90%."),
        ({"options": "A\nB", "min_probability": "99"}, "it takes “Votes wanted” 6."),
        ({"ask_owner_seconds": "9", "decide_within_seconds": "9"}, "less than “Decide within”"),
        ({"fallback": "x" * 5001}, "“Fallback” must have at most 5000 characters."),
        ({"voters": "team"}, "“Who votes”: the team has no members"),
        ({"stop": "never"}, "“Voting ends” must be 'consensus'"),
        ({"callback_url": "ftp://127.0.0.1/"}, "“Callback URL” must be an http"),
        ({"callback_url": "http://127.0.0.1:1/"}, "“Callback URL”: 127.0.0.1 is not"),
    ]:
        reply = submit(api, "/asks", prompt="Kept <as typed>", **fields)
        assert reply.status_code == 422
        assert problem in text(reply)
        assert "Kept &lt;as typed&gt;</textarea>" in reply.text


def test_a_topic_is_typed_shown_and_followed_to_its_asks(api):
    other = api.ask(topic="another")
    sent = submit(api, "/asks", prompt="Filed?", topic="<b>Tone & voice")
    assert "<b>Tone & voice" in text(api.get(sent.headers["location"]), "settings")
    link = re.search(r'href="([^"]*topic=%3C[^"]*)"', api.get("/").text)[1]
    listed = api.get(link)
    assert "Filed?" in listed.text and f"row-{other}" not in listed.text
    assert "<b>Tone" not in listed.text


def test_the_forms_settings_reach_the_ask_and_are_shown_exactly(api):
    numbers = {"timeout_seconds": 150, "ask_owner_seconds": 3661, "reuse_within_seconds": 86400}
    sent = submit(
        api, "/asks", prompt="?", options="A\nB", min_probability="92.5 %", mask="off", **numbers
    )
    shown = text(api.get(sent.headers["location"]), "settings")
    assert all(each in shown for each in ("92.5%", "2 min 30 s", "1 h 1 min 1 s", "1 d", "off"))


def test_a_form_sent_twice_is_one_ask_unless_it_was_changed(api):
    sent = [submit(api, "/asks", nonce="n", prompt=prompt) for prompt in ("A?", "A?", "B?")]
    first, again, changed = (reply.headers["location"] for reply in sent)
    assert first == again != changed


def test_a_browser_gets_a_page_at_any_address_and_a_program_gets_json(api):
    for path, status in {
        "/nope": 404,
        "/static/nope": 404,
        "/events/redeliver": 405,
        "/asks/ask_none": 404,
        "/asks/ask_none/cancel": 404,
        "/asks/%00": 422,
        "/?status=odd": 422,
        "/?cursor=-1": 422,
        "/sign-in": 405,
    }.items():
        reply = api.get(path, headers=BROWSER, follow_redirects=True)
        assert (reply.status_code, reply.text[:15]) == (status, "<!doctype html>"), path
    for reply in (api.get("/nope"), api.get("/v1/nope", headers=BROWSER)):
        assert reply.json()["error"]["code"] == "NOT_FOUND"


@pytest.mark.parametrize("path", ["/", "/asks/ask_none", "/docs", "/openapi.json", "/metrics"])
def test_without_a_key_only_this_machine_is_let_in(api, path):
    strangers = {"Host": "relay.test", "X-Forwarded-For": "192.0.2.1", "Origin": "http://site.test"}
    for name, value in strangers.items():
        assert api.get(path, headers={name: value}).status_code == 403
    assert api.get(path, headers={"Authorization": "Bearer wrong"}).status_code == 401


def test_even_without_a_key_a_form_needs_its_token(api):
    assert api.post("/asks", data={"prompt": "Forged?"}).status_code == 403
    assert api.get("/v1/asks").json()["asks"] == []


def test_a_callbacks_password_and_headers_are_left_off_the_page(serve):
    api = serve(ASKRELAY_CALLBACK_ALLOW="127.0.0.0/8")
    url = "http://me:hunter[2@127.0.0.1:1/hook"
    ask_id = api.ask(callback_url=url, callback_headers={"X-Token": "hunter3"})
    shown = api.get(f"/asks/{ask_id}").text
    assert "127.0.0.1:1/hook" in shown
    assert "hunter" not in shown


def test_under_a_sub_path_behind_tls_everything_stays_under_it(serve):
    api = serve(
        ASKRELAY_PUBLIC_URL="https://relay.test/in/here", ASKRELAY_CALLBACK_ALLOW="127.0.0.1"
    )
    ask_id = posted(api, callback_url="http://127.0.0.1:1/", **CHOICE)
    read(api, ask_id, 1, 1, 1)
    key = keys.create(api.db, "root", agent_id=None, admin=True).key
    pages = [api.get("/in/here/docs")]
    form = {"csrf": api.cookies["askrelay_live_csrf"], "key": key, "next": "/docs"}
    signed_in = api.post("/in/here/sign-in", data=form, headers={"Origin": "https://relay.test"})
    assert signed_in.headers["location"] == "/in/here/docs"
    assert "Secure" in signed_in.headers["set-cookie"]
    assert {cookie.path for cookie in api.cookies.jar} == {"/in/here"}

    headers = BROWSER | {"Cookie": "; ".join(f"{n}={v}" for n, v in api.cookies.items())}
    waiting = api.ask({"Authorization": f"Bearer {key}"})
    paths = [
        "",
        "/?cursor=9&cursor=8",
        "/?search=x",
        "/docs",
        "/nope",
        f"/asks/{ask_id}",
        f"/asks/{waiting}",
    ]
    pages += [api.get(f"/in/here{path}", headers=headers) for path in paths]
    assert [page.status_code for page in pages] == [401, 200, 200, 200, 200, 404, 200, 200]
    links = re.findall(r'(?:href|src|action|refresh)="(/[^"]*)', "".join(p.text for p in pages))
    assert len(links) > 80
    assert [link for link in links if not link.startswith("/in/here/")] == []
    assert api.get(links[0]).status_code == 200
    for action in (f"/asks/{waiting}/cancel", f"/asks/{ask_id}/delete", "/sign-out"):
        reply = api.post(f"/in/here{action}", data=form, headers=headers)
        assert reply.headers["location"].startswith("/in/here/")
    assert "Path=/in/here" in reply.headers["set-cookie"]


def test_differing_text_answers_are_shown_and_not_called_no_answer(api):
    ask_id = posted(api, min_responses=3)
    read(api, ask_id, "Fern", "Moss", "Reed")
    result, row = result_and_row(api, ask_id)
    assert "There is no verdict. The 3 answers differ." in result
    assert "no answer" not in (result + row).lower()
    assert "The 3 answers differ. · “Fern”, “Moss”, “Reed”" in row
    page = api.get(f"/asks/{ask_id}")
    assert "1 No verdict" in text(page, "arrivals")
    assert "Ended: all the votes came with no consensus" in text(page, "timeline")


def test_a_fallback_never_stands_beside_the_figures_of_another_answer(api):
    ask_id = posted(api, min_responses=5, min_strength="strong", **CHOICE)
    read(api, ask_id, 0, 0, 1, 1, 1)
    for shown in result_and_row(api, ask_id):
        assert (
            "Your fallback stands. B led 3-2, so we are 66% sure of that lead. That is short of"
            in shown
        )
        assert shown.count("%") == 1


def test_a_cancelled_ask_with_votes_is_no_verdict(api):
    ask_id = posted(api, **CHOICE)
    read(api, ask_id, 1)
    assert submit(api, f"/asks/{ask_id}/cancel").status_code == 303
    result, row = result_and_row(api, ask_id)
    assert "The ask was cancelled." in result
    assert "cancelled" in row and "decided" not in row
    assert "overruled" not in result + row


def test_an_overdue_ask_says_why_it_waits(api):
    ask_id = api.ask(decide_within_seconds=5)
    set_on_ask(api, ask_id, created_at=time.time() - 50)
    result, _ = result_and_row(api, ask_id)
    assert "Its time ran out" in result
    assert "No worker is running" in result
    assert "`" not in result + text(api.get("/"))


def test_a_failed_read_a_warning_and_a_shared_question_are_shown(api):
    fields = {"prompt": "Is 4242 4242 4242 4242 a fine number?", "reuse_within_seconds": 60}
    first = posted(api, **fields)
    result, row = result_and_row(api, api.ask(**fields))
    assert f"shares the question of {first}" in result
    assert "shares a question" in row
    failure = Reason(code="SERVICE_UNAVAILABLE", message="the service answered 500")
    set_on_question(api, first, read_error=failure)
    result, row = result_and_row(api, first)
    assert "some may be missing. The service answered 500." in result
    assert "[removed]" in result
    assert "the last check for votes failed · masked" in row


def test_a_webhook_that_is_being_retried_is_linked(serve):
    api = serve(ASKRELAY_CALLBACK_ALLOW="127.0.0.0/8")
    ask_id = api.ask(callback_url="http://127.0.0.1:1/")
    api.post(f"/v1/asks/{ask_id}/cancel")
    with api.db.write() as connection:
        connection.exec_driver_sql("UPDATE deliveries SET tries = 1")
    assert f'href="/asks/{ask_id}">Open the ask' in api.get("/").text


def tallies_drawn(api, ask_id):
    page = api.get(f"/asks/{ask_id}").text
    drawn = re.findall('<g class="(?:read|marker)">(.*?)</g>', page, re.DOTALL)
    return [re.findall(r">([AB]: \d|\d)<", each) for each in drawn]


def test_votes_are_drawn_as_they_arrived_wherever_they_land_in_the_list(api):
    ask_id = posted(api, min_responses=9, quorum=3, **CHOICE)
    for answers in ([0], [0], [1, 0, 0], [1, 1, 0, 1, 0, 1, 1]):
        read(api, ask_id, *answers)
    since_the_verdict = [["A: 2", "B: 1"], ["1"], ["A: 2", "B: 5"], ["2"]]
    assert tallies_drawn(api, ask_id) == [["A: 1"], *since_the_verdict]
    assert "1 A, chosen by the crowd 2 B, chosen" in text(api.get(f"/asks/{ask_id}"), "arrivals")


def test_lists_and_pages_lead_with_the_verdict_that_stands_and_who_gave_it(api):
    ask_id = posted(api, min_responses=9, quorum=3, **CHOICE)
    path = f"/asks/{ask_id}"

    def leads_with(outcome, answer):
        page, row = api.get(path), text(api.get("/"), f"row-{ask_id}")
        assert text(page, "standing").startswith(outcome)
        assert f"<title>{outcome}" in page.text
        assert row.startswith(f"Which? {outcome} {answer} ·")
        assert "consensus" not in row + text(page)
        return text(page, "result")

    read(api, ask_id, 0, 0, 0)
    leads_with("crowd decided", "A")
    read(api, ask_id, 0, 0, 0, *[1] * 6)
    result = leads_with("crowd decided", "B")
    assert result.startswith("Verdict, changed by late votes B")
    assert "overruled your fallback" in result
    for answer, note in (("A", "It is <b>law"), ("B", None)):
        api.post(f"/v1{path}/correct", json={"answer": answer, "note": note}).raise_for_status()
        result = leads_with("owner decided", answer)
    assert "A, given as the owner's answer. Note: It is <b>law" in result


def test_a_consensus_that_late_votes_undid_is_not_shown_as_decided(api):
    ask_id = posted(api, min_responses=6, quorum=3, **CHOICE)
    read(api, ask_id, 1, 1, 1)
    read(api, ask_id, 1, 1, 1, 0, 0, 0)
    set_on_question(api, ask_id, closed_at=time.time())
    assert result_and_row(api, ask_id)[1].startswith("Which? fallback stands A")


def test_an_answer_that_the_owner_gave_to_an_earlier_ask_is_said_to_be(api):
    first = posted(api, **CHOICE)
    api.post(f"/v1/asks/{first}/resolve", json={"answer": "B"}).raise_for_status()
    later = api.ask(reuse_within_seconds=60, **CHOICE)
    said = ["when an earlier ask put" in result_and_row(api, each)[0] for each in (first, later)]
    assert said == [False, True]


def test_long_options_that_differ_at_their_ends_are_told_apart(api):
    options = [f"{'Refund the order in full. ' * 12}Then {end}" for end in ("close", "keep")]
    ask_id = posted(api, options=options, fallback=options[0])
    read(api, ask_id, 1, 1, 1)
    page, row = api.get(f"/asks/{ask_id}"), text(api.get("/"), f"row-{ask_id}")
    assert row.partition(" · ")[0].endswith("Then keep")
    assert "Then close”." in text(page, "result")
    assert "Then keep, chosen by the crowd" in text(page, "arrivals")


def test_simulated_votes_are_marked_wherever_a_verdict_is_read(serve):
    api = serve(ASKRELAY_SANDBOX="true")
    _, link = waiting(api)
    read(api, ask_id := posted(api, **CHOICE), 1, 1, 1)
    page = api.get(f"/asks/{ask_id}")
    places = [text(page, each) for each in ("standing", "result", "votes", "arrivals")]
    places += [text(api.get("/"), f"row-{ask_id}")[:40], text(api.get(link), "votes")]
    places += [text(api.get("/report")), text(submit(api, "/recall", prompt="Which?"), "recalled")]
    assert [each for each in places if "simulated" not in each.lower()] == []


def test_no_screen_uses_the_relays_own_jargon(api):
    (_, open_link), (missed, late_link) = waiting(api), waiting(api, min_strength="strong")
    judge(api, missed, in_seconds=700)
    asks = [f"/asks/{each}" for each in (missed, posted(api), api.ask())]
    jargon = r"allowance|agent 1|submits|\breads\b|settle|caller|strength|stop rule|at \d+%|guess"
    for path in ("/", open_link, late_link, *asks):
        assert re.findall(jargon, text(api.get(path)).lower()) == [], path


def test_the_last_day_counts_a_callers_own_asks_by_hour(api, monkeypatch):
    ann, bob, now = api.key("ann"), api.key("bob"), time.time()
    for who, hours_ago in [(ann, 0), (ann, 0), (ann, 3), (ann, 25), (bob, 0)]:
        ask_id, at = api.ask(who), now - hours_ago * 3600
        api.post(f"/v1/asks/{ask_id}/cancel", headers=who)
        set_on_ask(api, ask_id, settled_at=at)
    page = api.get("/", headers=ann)
    assert re.findall(r"UTC: (\d cancelled)", page.text) == ["1 cancelled", "2 cancelled"]
    assert "The last day 3 asks ended" in text(page)
    monkeypatch.setattr(totals, "MOST_IN_A_DAY", 2)
    assert "its latest 2 asks ended" in text(api.get("/", headers=ann))


def test_the_references_request_can_be_sent_and_brings_a_body_like_the_one_shown(api):
    page = api.get("/docs")
    asked = json.loads(re.search("-d '(.*?)'", text(page, "first-request"))[1])
    read(api, ask_id := posted(api, **asked), 1, 1, 1)
    (real,) = api.get("/v1/events").json()["events"]
    shown = json.loads(text(page, "event-body"))
    assert (real["data"]["id"], real["type"]) == (ask_id, shown["type"])
    assert (shown.keys(), shown["data"].keys()) == (real.keys(), real["data"].keys())
    assert shown["data"]["latest"] == real["data"]["latest"]


def test_the_reference_tells_how_to_verify_a_webhook(api):
    shown = text(api.get("/docs"), "receiving-webhooks")
    needs = "webhook-signature", "HMAC-SHA256", "verify_webhook(", "ASKRELAY_CALLBACK_ALLOW"
    assert all(each in shown for each in needs)
