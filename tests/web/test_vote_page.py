"""What the member's page says in each situation."""

import re

import pytest

from tests.web.console_helpers import judge, text
from tests.web.test_team import REFUND, Team, get
from worker.messages import outbox
from worker.team import members


@pytest.fixture
def team(api):
    """Ann is signed in."""
    made = Team(api, ["Ann", "Bob", "Cy"])
    assert api.get(f"/join/{made.tokens['Ann']}").headers["location"] == "/vote"
    return made


def tap(api, ask_id, headers=None, **form):
    csrf = api.get("/vote").cookies.get("askrelay_live_csrf") or api.cookies["askrelay_live_csrf"]
    return api.post(f"/vote/{ask_id}", data={"csrf": csrf, **form}, headers=headers)


def after(api, reply):
    assert reply.status_code == 303
    return api.get(reply.headers["location"])


def test_the_link_signs_in_for_a_year_however_often_it_is_opened(api, team):
    cookie = api.get(f"/join/{team.tokens['Ann']}").headers["set-cookie"]
    assert all(part in cookie for part in ("Max-Age=31536000", "HttpOnly", "SameSite=lax"))
    assert "Nothing waits for you" in text(api.get("/vote"))


def test_the_most_urgent_comes_first_and_the_next_follows_a_vote(api, team):
    api.ask(prompt="For the crowd?")
    api.ask(prompt="Later?", **REFUND)
    urgent = api.ask(prompt="Now?", decide_within_seconds=600, **REFUND)
    page = api.get("/vote")
    assert text(page, "question").startswith("10 min left to vote. Now?")
    assert "Later?" in text(page, "waiting") and "crowd" not in page.text
    page = after(api, tap(api, urgent, option=0))
    assert "Your vote for “Refund” is in. 1 of 3 has voted. Change it" in text(page)
    assert "Later?" in text(page, "question")


def test_the_fallback_and_the_others_are_hidden_until_a_vote_which_can_be_changed(api, team):
    ask_id = api.ask(voters="team", fallback="Save")
    team.vote(ask_id, "Bob", "Stash", note="<b>Shorter</b>")
    assert not re.search("Save|Stash|Bob|Shorter", api.get(f"/vote/{ask_id}").text)
    tap(api, ask_id, answer="Keep", note="Plain")
    shown = text(api.get(f"/vote/{ask_id}"), "question")
    assert all(words in shown for words in ("“Save”", "Bob: Stash<b>Shorter</b>", "Ann: KeepPlain"))
    assert "The team chose Stash" in text(after(api, tap(api, ask_id, answer="Stash")), "voted")


def test_a_double_tap_is_one_vote_even_when_it_decides(api, team):
    ask_id = api.ask(**REFUND)
    team.vote(ask_id, "Bob", "Refund")
    assert [tap(api, ask_id, option=0).status_code for _ in range(2)] == [303, 303]
    too_late = tap(api, ask_id, option=1)
    assert too_late.status_code == 409 and "was not counted" in text(too_late)
    assert "Voting is over" in text(too_late, "question") and "<form" not in too_late.text
    assert [vote["answer"] for vote in get(api, ask_id)["responses"]] == ["Refund", "Refund"]


def test_it_says_when_a_late_vote_still_counts(api, team):
    ask_id = api.ask(decide_within_seconds=5, **REFUND)
    team.vote(ask_id, "Bob", "Refund")
    judge(api, ask_id, in_seconds=5)
    assert "a late vote still counts" in text(api.get("/vote"), "question")
    assert "The team chose Refund" in text(after(api, tap(api, ask_id, option=0)))


def test_a_question_goes_on_for_an_ask_that_shares_it_when_the_first_is_cancelled(api, team):
    first, second = (api.ask(reuse_within_seconds=60, **REFUND) for _ in range(2))
    api.post(f"/v1/asks/{first}/cancel")
    assert len(outbox.ready(api.db)) == 1
    assert "Your vote for “Refund” is in" in text(after(api, tap(api, first, option=0)))
    assert len(get(api, second)["responses"]) == 1


def test_a_blank_answer_is_refused_and_the_note_is_kept(api, team):
    reply = tap(api, api.ask(voters="team"), answer=" ", note="Typed with care")
    assert reply.status_code == 422 and "Typed with care" in reply.text


def test_another_site_cannot_vote(api, team):
    ask_id = api.ask(**REFUND)
    assert tap(api, ask_id, {"Sec-Fetch-Site": "cross-site"}, option=0).status_code == 403
    assert api.post(f"/vote/{ask_id}", data={"option": 0}).status_code == 403
    assert get(api, ask_id)["responses"] == []


@pytest.mark.parametrize(
    ("change", "said", "by_link"),
    [
        (members.remove, "You were removed from the team", "You were removed from the team"),
        (members.rotate, "You are not signed in", "This link does not work"),
    ],
)
def test_one_who_is_shut_out_is_told_why_and_sees_no_question(api, team, change, said, by_link):
    ask_id = api.ask(prompt="Secret?", **REFUND)
    change(api.db, "Ann")
    for reply in (api.get("/vote"), api.get(f"/vote/{ask_id}"), tap(api, ask_id, option=0)):
        assert reply.status_code == 403 and said in text(reply) and "Secret" not in reply.text
    assert by_link in text(api.get(f"/join/{team.tokens['Ann']}"))
    assert get(api, ask_id)["responses"] == []


def test_a_member_sees_no_ask_that_is_not_the_teams(api, team):
    assert api.get(f"/vote/{api.ask()}").status_code == 404
    assert api.get("/vote/%00").status_code == 404
