"""Answering as the owner, through the link and in the console."""

import re
import time

from tests.web.console_helpers import (
    correction,
    judge,
    newest_link,
    posted,
    read,
    set_on_ask,
    submit,
    text,
    waiting,
)
from worker.messages import outbox
from worker.messages.tries import Notified

CARD = "4242 4242 4242 4242"


def test_the_link_needs_no_key_and_answers_only_its_own_ask_once(api):
    ann = api.key("ann")
    (other, _), (ask_id, link) = waiting(api, ann), waiting(api, ann)
    page = api.get(f"{link}?option=1&answer=Drop")
    assert "it uses its fallback: Keep" in text(page)
    assert "Keep1 Drop1" in text(page, "votes")
    assert page.headers["referrer-policy"] == "no-referrer"
    assert "//" not in page.text
    assert api.get(f"/v1/asks/{ask_id}", headers=ann).json()["status"] == "open"

    first = api.post(link, data={"option": 1, "note": "Too <old>"}, follow_redirects=True)
    assert "Your answer is recorded" in text(first)
    second = api.post(link, data={"option": 0, "note": "On second thoughts"})
    assert second.status_code == 409
    assert "Your answer was not taken" in text(second)
    assert "On second thoughts</textarea>" in second.text
    result = api.get(f"/v1/asks/{ask_id}", headers=ann).json()["latest"]
    assert (result["answer"], result["note"]) == ("Drop", "Too <old>")
    assert api.get(f"/v1/asks/{other}", headers=ann).json()["status"] == "open"
    assert api.get(link[:-1]).status_code == 404


def test_a_link_is_too_late_only_when_it_can_correct_nothing(api):
    (timed_out, link), (cancelled, other) = waiting(api), waiting(api)
    judge(api, timed_out, in_seconds=700)
    page = api.get(link)
    assert text(page).count("You can still answer") == 1 and "Too late" not in page.text
    assert "Keep, taken from the fallback" in text(page, "verdict")

    set_on_ask(api, timed_out, settled_at=time.time() - 25 * 3600)
    api.post(f"/v1/asks/{cancelled}/cancel")
    for path, why in ((link, "Too late"), (other, "was cancelled")):
        refused = api.post(path, data={"option": 1} | correction(page))
        assert refused.status_code == 409
        for each in (api.get(path), refused):
            assert why in text(each) and "<button" not in each.text
    assert api.get(f"/v1/asks/{timed_out}").json()["latest"]["revision"] == 0


def test_an_answer_that_came_too_late_can_go_in_once_as_a_correction(api):
    ask_id, link = waiting(api)
    judge(api, ask_id, 700)
    form = {"option": 1, "note": "Mine"}
    late = api.post(link, data=form)
    assert (late.status_code, "Mine</textarea>" in late.text) == (409, True)
    assert "Send as a correction" in text(late)
    sent = [form, form, {"option": 0}]
    replies = [api.post(link, data=each | correction(late)) for each in sent]
    assert [reply.status_code for reply in replies] == [303, 303, 409]
    assert "Send as a correction" not in text(replies[2])
    assert api.get(f"/v1/asks/{ask_id}").json()["latest"]["answer"] == "Drop"


def test_the_reader_is_not_credited_with_an_admins_correction_and_keeps_their_note(api):
    ask_id, link = waiting(api)
    mine = api.post(link, data={"option": 1, "note": "It is stale"}).headers["location"]
    api.post(f"/v1/asks/{ask_id}/correct", json={"answer": "Keep", "note": "Legal needs it"})
    page = text(api.get(mine))
    assert "Your answer has since been changed" in page and "recorded" not in page
    assert (
        page.index("Note: Legal needs it") < page.index("Before that") < page.index("It is stale")
    )
    assert "Already answered" in text(api.get(link))


def test_the_reader_is_not_credited_with_an_answer_to_another_ask(api):
    first, link = waiting(api)
    fields = {"options": ["Keep", "Drop"], "min_responses": 2, "ask_owner_seconds": 600}
    second = api.ask(reuse_within_seconds=60, **fields)
    api.post(f"/v1/asks/{second}/resolve", json={"answer": "Drop"}).raise_for_status()
    assert api.get(f"/v1/asks/{first}").json()["latest"]["by"] == "owner"
    page = text(api.get(link))
    assert "Already answered" in page and "Your answer" not in page


def test_a_stale_form_is_refused_and_shown_what_changed(api):
    ask_id = posted(api, options=["Keep", "Drop"], fallback="Keep", ask_owner_seconds=600)
    judge(api, ask_id, in_seconds=4000)
    judge(api, ask_id, in_seconds=5000)
    link, console = newest_link(api), f"/asks/{ask_id}/resolve"
    stale = {"option": 0, "note": "Mine"} | correction(api.get(link))
    read(api, ask_id, 1, 1, 1)
    for reply in (api.post(link, data=stale), submit(api, console, **stale)):
        assert (reply.status_code, "Mine</textarea>" in reply.text) == (409, True)
        assert re.search("not taken.*Drop.*crowd.*Before that.*Keep", text(reply))
    assert api.post(link, data=stale | correction(reply)).status_code == 303


def test_a_message_that_reached_one_of_two_targets_is_not_called_undelivered(api):
    (partly, _), (never, _) = waiting(api), waiting(api)
    reached = {partly: {"chat"}, never: set()}
    claims = outbox.claim(api.db, list(reached), lease=8)
    outbox.record(api.db, {it: Notified(frozenset(reached[it.ask_id]), "down") for it in claims})
    rows = [text(api.get("/"), f"for-owner-{each}") for each in reached]
    assert ["not delivered" in row for row in rows] == [False, True]
    assert "was delivered, but not to every target" in text(api.get(f"/asks/{partly}"))


def test_the_page_says_what_part_the_crowd_had(api):
    _, link = waiting(api, votes=(1, 1, 1), owner_role="final")
    assert "The crowd's advice 3 of 3 wanted “Drop” led 3-0" in text(api.get(link))
    made = submit(api, "/asks", prompt="Pay?", ask_owner_seconds=60, owner_role="only")
    for path in (made.headers["location"], newest_link(api)):
        page = text(api.get(path))
        assert "so nobody else was asked" in page
        assert "no clear answer" not in page
        assert "Votes" not in page


def test_a_refused_answer_keeps_the_note(api):
    _, link = waiting(api)
    for form in ({"option": 7}, {"answer": "Neither"}, {}):
        reply = api.post(link, data={"note": "My <note>", **form})
        assert reply.status_code == 422
        assert "My &lt;note&gt;</textarea>" in reply.text


def test_the_page_is_masked_and_a_masked_option_can_be_chosen(api):
    options = ["No", f"Charge {CARD}"]
    ask_id, link = waiting(api, prompt=f"Use {CARD}?", options=options, fallback=options[1])
    for page in (api.get(link), api.post(link, data={"option": 1}, follow_redirects=True)):
        assert "Charge [removed]" in page.text
        assert CARD not in page.text
    assert api.get(f"/v1/asks/{ask_id}").json()["latest"]["answer"] == options[1]


def test_in_the_console_only_an_admin_answers_and_nobody_sees_the_link(api):
    ann, root = api.key("ann"), api.key("root", admin=True)
    ask_id, link = waiting(api, ann, votes=("Fern", "Moss"), options=None, prompt="A name?")
    path = f"/asks/{ask_id}"
    for who in (ann, root):
        home, page = api.get("/", headers=who), api.get(path, headers=who)
        assert "A name?" in text(home, "for-owner")
        assert "The owner's message is being sent" in text(page)
        assert ("Send answer" in page.text) == (who is root)
        assert link[-32:] not in home.text + page.text

    sent = [(ann, "Reed"), (root, "Reed"), (root, "Rush")]
    replies = [submit(api, f"{path}/resolve", who, answer=answer) for who, answer in sent]
    assert [reply.status_code for reply in replies] == [403, 303, 409]
    assert "Reed The owner gave the answer" in text(replies[2], "result")
    home = api.get("/", headers=root)
    assert 'id="for-owner"' not in home.text
    assert "Reed · The owner gave the answer" in text(home, f"row-{ask_id}")
