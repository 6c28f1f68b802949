"""The runoff, over HTTP and in the console."""

import json

import pytest
from sqlalchemy import select

from tests.web.console_helpers import judge, posted, press, read, submit, text, visit
from worker.db.tables import asks, deliveries

SAID = "Save for later", "save for later!", "Keep it", "add to list.", "You <b>idiot</b>"
HOOK = {"callback_url": "https://example.com/hook", "callback_headers": {"X-Token": "t"}}


def suggested(api, *said, headers=None, **fields):
    fields = {"fallback": "Add to list", "min_responses": len(said), "stop": "complete"} | fields
    ask_id = posted(api, headers, **fields)
    read(api, ask_id, *said)
    return ask_id


def runoff(api, ask_id, headers=None, **body):
    return api.post(f"/v1/asks/{ask_id}/runoff", content=json.dumps(body), headers=headers)


def stored_headers(api, reply):
    with api.db.read() as connection:
        return connection.scalar(
            select(asks.c.callback_headers).where(asks.c.id == reply.json()["id"])
        )


def test_it_is_a_choice_among_the_distinct_responses_and_the_fallback(api):
    kept = {"audience": ["product"], "topic": "labels", "metadata": {"n": 1}, "mask": False}
    first = suggested(api, *SAID, idempotency_key="k", timeout_seconds=60, **kept)
    reply = runoff(api, first, without=["you <b>IDIOT</b>"], min_probability=0.8)
    made = reply.json()
    assert reply.status_code == 202
    assert sorted(made["options"]) == ["Add to list", "Keep it", "Save for later"]
    wanted = {"runoff_of": first, "prompt": "Which?", "fallback": "Add to list", **kept}
    wanted |= {"min_probability": 0.8, "timeout_seconds": 3600, "idempotency_key": None}
    assert {name: made[name] for name in wanted} == wanted
    assert api.get(f"/v1/asks/{made['id']}").json()["runoff_of"] == first


def test_the_nine_commonest_are_kept_and_the_fallback_has_no_fixed_place(api):
    said = [*"abcdefghijk", "z", "z"]
    found = [runoff(api, suggested(api, *said)).json()["options"] for _ in range(12)]
    assert all(len(options) == 10 and "z" in options for options in found)
    assert len({options.index("Add to list") for options in found}) > 1
    assert {"i", "j", "k"} & {option for options in found for option in options}


def test_a_repeat_gives_the_same_ask_though_a_late_response_has_come(api):
    first = posted(api, fallback="Mine")
    read(api, first, "Early")
    judge(api, first, in_seconds=4000)
    made = api.post(f"/v1/asks/{first}/runoff")
    read(api, first, "Early", "Late")
    again = runoff(api, first, without=[], topic=None)
    assert (made.status_code, again.status_code) == (202, 200)
    assert again.json()["id"] == made.json()["id"]

    keyed = runoff(api, first, {"Idempotency-Key": "two"})
    assert (keyed.status_code, len(keyed.json()["options"])) == (202, 2)
    assert runoff(api, first, idempotency_key="two").json()["id"] == keyed.json()["id"]
    assert runoff(api, first, idempotency_key="two", only=["Late"]).status_code == 409


def test_a_late_response_is_an_option_only_if_it_is_named(api):
    first = posted(api, fallback="Same", min_responses=9, quorum=3)
    read(api, first, "Same", "Same", "Same")
    read(api, first, "Same", "Same", "Same", "Late", "Unseen")
    assert runoff(api, first).status_code == 409
    assert sorted(runoff(api, first, only=["late"]).json()["options"]) == ["Late", "Same"]


def test_a_cancelled_runoff_can_be_started_again(api):
    first, made = suggested(api, *SAID), set()
    for _ in range(3):
        new, again = runoff(api, first), runoff(api, first)
        assert (new.status_code, again.status_code) == (202, 200)
        made.add(api.post(f"/v1/asks/{again.json()['id']}/cancel").json()["id"])
    assert len(made) == 3


def test_the_owner_keeps_the_last_word(api):
    first = suggested(api, *SAID, owner_role="final", ask_owner_seconds=600)
    api.post(f"/v1/asks/{first}/cancel")
    made = runoff(api, first).json()
    assert (made["owner_role"], made["ask_owner_seconds"]) == ("final", 600)


def test_what_was_for_the_owner_only_is_not_posted_by_a_runoff(api):
    first = suggested(api, *SAID)
    api.post(f"/v1/asks/{first}/correct", json={"answer": "Keep it"})
    only = {"owner_role": "only", "ask_owner_seconds": 60, "reuse_within_seconds": 60}
    reply = runoff(api, api.ask(fallback="Private", **only), owner_role="backup")
    assert (reply.status_code, reply.json()["error"]["details"]["field"]) == (422, "voters")


def test_a_callbacks_password_is_inherited_and_shown_nowhere(api):
    first = suggested(api, *SAID, callback_url="https://ann:p%40ss-w0rd@example.com/hook")
    second = runoff(api, first).json()["id"]
    api.post(f"/v1/asks/{second}/cancel")
    for path in ("/v1/asks", "/v1/events", f"/v1/asks/{second}/events", f"/asks/{first}"):
        assert "example.com/hook" in api.get(path).text and "w0rd" not in api.get(path).text
    assert api.get("/v1/asks?search=w0rd").json()["asks"] == []
    with api.db.read() as connection:
        assert all("p%40ss-w0rd" in url for url in connection.scalars(select(deliveries.c.url)))


def test_a_value_that_is_an_asks_default_still_differs_from_what_is_inherited(api):
    first = suggested(api, *SAID, mask=False)
    assert [runoff(api, first, **body).json()["mask"] for body in ({}, {"mask": True})] == [
        False,
        True,
    ]


def test_a_response_that_could_not_be_posted_is_left_out(serve):
    api = serve(ASKRELAY_PERSONAL_DATA="refuse")
    first = suggested(api, "Fine", "x" * 2001, "\u200b", "Mail ann.lee@gmail.com")
    made = runoff(api, first).json()
    assert sorted(made["options"]) == ["Add to list", "Fine"]
    assert made["warnings"][0]["message"].startswith("2 responses cannot be voted on")
    assert runoff(api, first, only=["Fine", "x" * 2001]).status_code == 422


def test_responses_that_masking_makes_alike_are_one_option(api):
    first = suggested(api, "Use 4111 1111 1111 1111", "Use 5555 5555 5555 4444")
    assert len(runoff(api, first).json()["options"]) == 2


@pytest.mark.parametrize(
    ("first", "body", "field"),
    [
        ({"options": ["Add to list", "B"]}, {}, "type"),
        ({"fallback": None}, {}, "fallback"),
        ({"fallback": "x" * 2001}, {}, "fallback"),
        ({}, {"options": ["A", "B"]}, "options"),
        ({}, {"type": "text"}, "type"),
        ({}, {"runoff_of": "ask_1"}, "runoff_of"),
        ({}, {"without": "Keep it"}, "without"),
        ({}, {"without": ["Keep it", "You idiot"]}, "without[1]"),
        ({}, {"only": ["Nobody said this"]}, "only[0]"),
        ({}, {"only": []}, "only"),
        ({}, {"min_probability": 0.99, "min_responses": 3}, "min_probability"),
        ({}, {"withuot": []}, "withuot"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_stored(api, first, body, field):
    reply = runoff(api, suggested(api, *SAID, **first), **body)
    assert (reply.status_code, reply.json()["error"]["details"]["field"]) == (422, field)
    assert len(api.get("/v1/asks").json()["asks"]) == 1


def test_it_needs_a_settled_ask_with_a_response_left(api):
    early, spent = posted(api, fallback="Mine"), suggested(api, "add to list", "Junk")
    replies = runoff(api, early), runoff(api, spent, without=["Junk"])
    assert [(reply.status_code, reply.json()["error"]["code"]) for reply in replies] == [
        (409, "NOT_SETTLED"),
        (409, "NOTHING_TO_VOTE_ON"),
    ]
    assert api.post("/v1/asks", json={"prompt": "?", "runoff_of": early}).status_code == 422


def test_it_is_the_first_callers_and_their_headers_go_to_no_other_url(api):
    ann, bob, root = api.key("ann"), api.key("bob"), api.key("root", admin=True)
    first = suggested(api, *SAID, headers=ann, **HOOK)
    assert runoff(api, first, bob).status_code == 404
    made = runoff(api, first, root)
    assert api.get(f"/v1/asks/{made.json()['id']}", headers=ann).status_code == 200
    assert made.json()["callback_url"] == HOOK["callback_url"]
    assert json.loads(stored_headers(api, made)) == HOOK["callback_headers"]
    elsewhere = runoff(api, first, ann, callback_url="https://example.org/")
    assert stored_headers(api, elsewhere) is None


def test_in_the_console_only_ticked_responses_are_voted_on_and_a_tick_stays_put(api, page):
    first = posted(api, min_responses=9)
    read(api, first, "Keep it", "You <b>idiot</b>", "Save for later")
    judge(api, first, in_seconds=4000)
    visit(page, api, f"/asks/{first}")
    page.get_by_text("Put the answers to a vote").click()
    page.get_by_label("Keep it").check()
    page.get_by_label("Save for later").check()
    page.get_by_label("Your fallback").fill("Add to list")
    read(api, first, "Keep it", "You <b>idiot</b>", "Save for later", "A newcomer")
    press(page, "Start a runoff")
    assert first in page.locator("#runoff-of").inner_text()
    made = api.get("/v1/asks").json()["asks"][0]
    assert sorted(made["options"]) == ["Add to list", "Keep it", "Save for later"]

    assert made["id"] in api.get(f"/asks/{first}").text.partition('id="its-runoff"')[2]

    page.go_back()
    ticked = "boxes => boxes.filter(box => box.checked).map(box => box.value)"
    boxes = page.locator("#runoff [type=checkbox]")
    assert (boxes.count(), boxes.evaluate_all(ticked)) == (4, ["Keep it", "Save for later"])


def test_the_console_starts_none_until_a_response_is_ticked(api):
    reply = submit(api, f"/asks/{suggested(api, 'Junk')}/runoff", fallback="Mine")
    assert (reply.status_code, len(api.get("/v1/asks").json()["asks"])) == (409, 1)
    assert "Tick at least one answer" in text(reply)


def test_deleting_an_ask_deletes_its_runoffs_and_no_others(api):
    first, other = suggested(api, *SAID), suggested(api, *SAID)
    made = [runoff(api, first), runoff(api, first, without=["Keep it"]), runoff(api, other)]
    assert api.delete(f"/v1/asks/{first}").status_code == 204
    left = [api.get(f"/v1/asks/{each.json()['id']}").status_code for each in made]
    assert left == [404, 404, 200]
