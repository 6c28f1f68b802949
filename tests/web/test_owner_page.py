"""Answering as the owner, through the link and in the console."""

import time

from tests.web.console_helpers import judge, newest_link, set_on_ask, submit, text, waiting

CARD = "4242 4242 4242 4242"


def test_the_link_needs_no_key_and_answers_only_its_own_ask_once(api):
    ann = api.key("ann")
    (other, _), (ask_id, link) = waiting(api, ann), waiting(api, ann)
    page = api.get(f"{link}?option=1&answer=Drop")
    assert "Its own guess, which it will use otherwise: Keep" in text(page)
    assert "Keep1 Drop1" in text(page, "votes")
    assert page.headers["referrer-policy"] == "no-referrer"
    assert "//" not in page.text
    assert api.get(f"/v1/asks/{ask_id}", headers=ann).json()["status"] == "open"

    first = api.post(link, data={"option": 1, "note": "Too <old>"}, follow_redirects=True)
    assert "Your answer is recorded" in text(first)
    second = api.post(link, data={"option": 0, "note": "On second thoughts"})
    assert second.status_code == 409
    assert "What you just sent was not taken" in text(second)
    assert "On second thoughts</textarea>" in second.text
    result = api.get(f"/v1/asks/{ask_id}", headers=ann).json()["latest"]
    assert (result["answer"], result["owner"]["note"]) == ("Drop", "Too <old>")
    assert api.get(f"/v1/asks/{other}", headers=ann).json()["status"] == "open"
    assert api.get(link[:-1]).status_code == 404


def test_a_link_says_when_it_is_too_late(api):
    (timed_out, first), (cancelled, second) = waiting(api), waiting(api)
    judge(api, timed_out, in_seconds=700)
    api.post(f"/v1/asks/{cancelled}/cancel")
    for link, why in ((first, "the caller's own guess: Keep"), (second, "was cancelled")):
        for page in (api.get(link), api.post(link, data={"option": 1})):
            assert "Too late" in text(page)
            assert why in text(page)
            assert "Send answer" not in page.text


def test_an_answer_that_came_too_late_can_go_in_once_as_a_correction(api):
    ask_id, link = waiting(api)
    judge(api, ask_id, 700)
    form = {"option": 1, "note": "Mine"}
    late = api.post(link, data=form)
    assert (late.status_code, "Mine</textarea>" in late.text) == (409, True)
    assert "Send as a correction" in text(late)
    sent = [form, form, {"option": 0}]
    replies = [api.post(link, data=each | {"correct": "yes"}) for each in sent]
    assert [reply.status_code for reply in replies] == [303, 303, 409]
    assert "Send as a correction" not in text(replies[2])
    assert api.get(f"/v1/asks/{ask_id}").json()["latest"]["answer"] == "Drop"


def test_an_old_link_can_correct_nothing(api):
    ask_id, link = waiting(api)
    judge(api, ask_id, 700)
    set_on_ask(api, ask_id, settled_at=time.time() - 25 * 3600)
    assert api.post(link, data={"option": 1, "correct": "yes"}).status_code == 409
    assert api.get(f"/v1/asks/{ask_id}").json()["latest"]["revision"] == 0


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
