"""What the console says of the team's asks."""

import re

from tests.web.console_helpers import judge, newest_link, submit, text
from tests.web.test_team import REFUND, Team
from worker.asks.question import NO_AGENT


def asked_in_the_console(api, **form):
    submit(api, "/asks", prompt="Refund?", options="Refund\nDecline", **form)
    return api.get("/v1/asks").json()["asks"][0]


def chosen_voters(page):
    return re.findall(r'name="voters" value="(\w+)" checked', page.text)


def test_the_form_asks_the_team_and_keeps_that_choice_through_a_refusal(api):
    Team(api)
    assert chosen_voters(api.get("/")) == ["crowd"]
    ask = asked_in_the_console(api, voters="team")
    assert (ask["voters"], ask["min_responses"], ask["quorum"]) == ("team", 5, 3)
    refused = submit(api, "/asks", prompt="Refund?", voters="team", min_responses=6)
    assert "“Votes wanted” must be at most the team's size (5)." in text(refused)
    assert chosen_voters(refused) == ["team"]


def test_with_no_agent_id_the_overview_offers_only_the_team(api):
    api.context.relay.default_agent = NO_AGENT
    Team(api)
    page = api.get("/")
    assert chosen_voters(page) == ["team"]
    assert 'value="crowd" disabled' in page.text
    assert "5 members" in text(page, "team")
    assert "How sure" not in page.text and 'id="recent"' not in page.text


def test_a_teams_ask_shows_who_voted_and_nothing_of_the_crowd(api):
    team, ask_id = Team(api), api.ask(**REFUND)
    team.vote(ask_id, "Ann", "Refund", note="It came <b>broken")
    page = api.get(f"/asks/{ask_id}")
    voted = "Ann voted for Refund“It came <b>broken” Yet to vote: Bob, Cy, Di, Ed"
    assert voted in text(page, "votes")
    assert text(page, "answer-url").endswith("/vote")
    assert "1 of 5 team votes" in text(api.get("/"), f"row-{ask_id}")

    team.votes(ask_id, "Refund", "Decline", "Refund", "Refund")
    page, row = api.get(f"/asks/{ask_id}"), text(api.get("/"), f"row-{ask_id}")
    assert "Did not vote: Ed" in text(page, "votes")
    assert "team decided Refund" in row
    assert "1 decided by the team" in text(api.get("/"), "last-day")
    assert re.findall(r"post|\bread|check|stranger|sure|crowd|public", text(page).lower()) == []


def test_the_owner_sees_the_teams_advice(api):
    team, ask_id = Team(api), api.ask(owner_role="final", ask_owner_seconds=600, **REFUND)
    team.votes(ask_id, "Refund", "Refund")
    judge(api, ask_id, in_seconds=3700)
    page = api.get(newest_link(api))
    assert "The team's advice 2 of 5 wanted “Refund” had 2 of 5" in text(page, "votes")
    assert "crowd" not in text(page)
