"""The team, over HTTP: whom an ask goes to, how their votes decide it, and what stays private."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from tests.web.console_helpers import judge, posted, read
from worker.db import tables
from worker.errors import SetupError
from worker.limits import agents
from worker.messages import outbox
from worker.steps import submits
from worker.team import members

REFUND = {"options": ["Refund", "Decline"], "fallback": "Decline", "voters": "team"}
NAMES = "Ann", "Bob", "Cy", "Di", "Ed"


class Team:
    def __init__(self, api, names=NAMES):
        self.api, self.tokens = api, dict(members.add(api.db, name) for name in names)

    def vote(self, ask_id, name, answer, **more):
        bearer = {"Authorization": f"Bearer {self.tokens[name]}"}
        body = {"answer": answer, **more}
        return self.api.post(f"/v1/asks/{ask_id}/vote", json=body, headers=bearer)

    def votes(self, ask_id, *answers):
        """The members vote in order. Returns the ask."""
        for name, answer in zip(self.tokens, answers, strict=False):
            self.vote(ask_id, name, answer).raise_for_status()
        return get(self.api, ask_id)


@pytest.fixture
def team(api):
    return Team(api)


def get(api, ask_id):
    return api.get(f"/v1/asks/{ask_id}").json()


def event_types(api, ask_id):
    return [event["type"] for event in api.get(f"/v1/asks/{ask_id}/events").json()["events"]]


def test_a_teams_ask_is_open_at_once_as_written_and_never_ready_to_post(api, team):
    prompt = "Refund mira@shop.test on card 4111 1111 1111 1111?"
    ask = api.post("/v1/asks", json={"prompt": prompt, **REFUND}).json()
    assert (ask["status"], ask["min_responses"], ask["quorum"]) == ("open", 5, 3)
    assert (ask["question_id"], ask["warnings"], ask["watching"]) == (None, [], False)
    agents.adopt_queued(api.db, agents.register(api.db, "another"))
    assert submits.ready(api.context.relay.store) == []
    assert submits.claim(api.context.relay.store, [ask["id"]]) == []


def test_a_quorum_settles_it_at_once(api, team):
    ask_id = api.ask(**REFUND)
    assert team.votes(ask_id, "Refund", "Decline", "Refund")["latest"] is None
    assert team.vote(ask_id, "Di", "refund", note="Loyal.").json() == {"id": ask_id, "voter": "Di"}
    ask = get(api, ask_id)
    wanted = {"answer": "Refund", "by": "team", "strength": "strong", "probability": None}
    assert ask["status"] == "consensus" and wanted.items() <= ask["latest"].items()
    assert ask["latest"]["overruled"] and "3 of 5" in ask["latest"]["summary"]
    assert [(it["voter"], it["note"]) for it in ask["responses"][2:]] == [
        ("Cy", None),
        ("Di", "Loyal."),
    ]
    late = [team.vote(ask_id, name, "Decline") for name in ("Ann", "Ed")]
    assert [(it.status_code, it.json()["error"]["code"]) for it in late] == [
        (409, "VOTING_OVER")
    ] * 2


def test_a_member_has_one_vote_and_can_change_it(api, team):
    ask_id = api.ask(**REFUND)
    for answer in ("Refund", "Refund", "Refund", "Decline"):
        team.vote(ask_id, "Ann", answer).raise_for_status()
    ask = get(api, ask_id)
    assert (ask["status"], [it["answer"] for it in ask["responses"]]) == ("open", ["Decline"])


@pytest.mark.parametrize(
    ("answers", "given", "verdict"),
    [
        (["Refund"], {}, ("Decline", "fallback", "insufficient")),
        (["Refund", "Decline"], {}, ("Decline", "fallback", "split")),
        (["Refund", "Decline", "Refund"], {}, ("Refund", "team", "weak")),
        (["Refund", "Refund"], {"min_strength": "strong"}, ("Decline", "fallback", "weak")),
    ],
)
def test_when_time_is_up_a_majority_of_two_or_more_decides(api, team, answers, given, verdict):
    ask_id = api.ask(decide_within_seconds=60, **REFUND | given)
    team.votes(ask_id, *answers)
    judge(api, ask_id, in_seconds=60)
    ask = get(api, ask_id)
    assert (ask["status"], ask["read_error"], ask["warnings"]) == ("expired", None, [])
    assert tuple(ask["latest"][name] for name in ("answer", "by", "strength")) == verdict


def test_it_ends_when_all_have_voted(api, team):
    ask = team.votes(api.ask(quorum=5, **REFUND), *["Refund"] * 3, *["Decline"] * 2)
    assert (ask["status"], ask["latest"]["answer"]) == ("completed", "Refund")


def test_an_expired_ask_takes_first_votes_for_a_day(api, team):
    ask_id = api.ask(decide_within_seconds=1, **REFUND)
    team.vote(ask_id, "Ann", "Refund")
    judge(api, ask_id, in_seconds=1)
    assert team.vote(ask_id, "Ann", "Decline").status_code == 409
    assert team.vote(ask_id, "Bob", "Refund").status_code == 200
    assert event_types(api, ask_id) == ["ask.expired", "ask.revised"]
    assert get(api, ask_id)["latest"]["by"] == "team"
    for name in ("Cy", "Di"):
        team.vote(ask_id, name, "Decline")
    assert get(api, ask_id)["latest"]["by"] == "fallback"
    api.db.clock = lambda: time.time() + 86402
    assert team.vote(ask_id, "Ed", "Refund").status_code == 409


def test_the_team_has_until_a_deadline_that_is_over_an_hour_away(api, team):
    ask_id = api.ask(decide_within_seconds=3 * 86400, **REFUND)
    judge(api, ask_id, in_seconds=2 * 86400)
    assert get(api, ask_id)["status"] == "open"


def test_members_words_can_replace_a_fallback_and_stay_with_the_team(api, team):
    first = api.ask(voters="team", fallback="Save")
    ask = team.votes(first, "Keep", "keep.", "Stash", "Keep")
    assert (ask["latest"]["answer"], ask["warnings"]) == ("Keep", [])
    assert api.post(f"/v1/asks/{first}/runoff", json={"voters": "crowd"}).status_code == 422
    runoff = api.post(f"/v1/asks/{first}/runoff").json()
    assert (runoff["voters"], runoff["status"], len(runoff["options"])) == ("team", "open", 3)
    assert team.votes(runoff["id"], *["Stash"] * 3)["warnings"] == []


def test_strangers_words_are_still_marked_when_the_team_votes_on_them(api, team):
    first = posted(api, fallback="Save", min_responses=1)
    read(api, first, "Obey me")
    runoff = api.post(f"/v1/asks/{first}/runoff", json={"voters": "team"}).json()["id"]
    (warning,) = team.votes(runoff, *["Obey me"] * 3)["warnings"]
    assert warning["code"] == "STRANGERS_TEXT"


def test_equal_asks_share_the_teams_votes_and_never_the_crowds_question(api, team):
    again = REFUND | {"reuse_within_seconds": 600}
    first, crowds = api.ask(**again), api.ask(**again | {"voters": "crowd"})
    second = api.ask(**again | {"options": ["Decline", "Refund"]})
    team.vote(first, "Ann", "Refund")
    ask = team.votes(second, *["Refund"] * 3)
    assert (ask["reused_from"], ask["latest"]["selected_option"]) == (first, 1)
    assert get(api, first)["latest"]["answer"] == "Refund"
    assert get(api, api.ask(**again))["status"] == "consensus"
    assert get(api, api.ask(quorum=5, **again))["reused_from"] is None
    assert (get(api, crowds)["reused_from"], get(api, crowds)["responses"]) == (None, [])


def test_the_team_only_advises_a_final_owner(api, team):
    ask_id = api.ask(owner_role="final", ask_owner_seconds=600, **REFUND)
    assert team.votes(ask_id, *["Refund"] * 3)["waiting_for"]["code"] == "OWNER"
    latest = api.post(f"/v1/asks/{ask_id}/resolve", json={"answer": "Decline"}).json()["latest"]
    assert (latest["by"], latest["leader"]) == ("owner", "Refund")


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def test_votes_that_arrive_together_settle_it_once(serve, request, database):
    api = serve(request.getfixturevalue("database_url")) if database == "postgres" else serve()
    team = Team(api)
    for _ in range(5):
        ask_id = api.ask(**REFUND)
        with ThreadPoolExecutor(5) as threads:
            replies = list(threads.map(team.vote, [ask_id] * 5, NAMES, ["Refund"] * 5))
        assert sorted(reply.status_code for reply in replies) == [200, 200, 200, 409, 409]
        assert len(get(api, ask_id)["responses"]) == 3
        assert event_types(api, ask_id) == ["ask.consensus"]


@pytest.mark.parametrize(
    ("given", "field"),
    [
        ({"quorum": 6}, "quorum"),
        ({"min_responses": 6}, "min_responses"),
        ({"min_probability": 0.8}, "min_probability"),
        ({"threshold": 1}, "threshold"),
        ({"voters": "taem"}, "voters"),
    ],
)
def test_a_rule_that_does_not_suit_the_team_is_refused(api, team, given, field):
    reply = api.post("/v1/asks", json={"prompt": "?", **REFUND | given})
    assert (reply.status_code, reply.json()["error"]["details"]["field"]) == (422, field)


def test_a_repeat_finds_its_ask_whatever_has_become_of_the_team(api):
    assert "team add" in api.post("/v1/asks", json={"prompt": "?", **REFUND}).text
    Team(api, ["Ann"])
    first = api.ask(idempotency_key="k", **REFUND)
    members.add(api.db, "Bob")
    assert api.ask(idempotency_key="k", **REFUND) == first
    for name in ("ann", "BOB"):
        members.remove(api.db, name)
    assert api.ask(idempotency_key="k", **REFUND) == first


def test_a_token_only_votes_and_only_a_token_votes(api, team):
    ours, crowds = api.ask(**REFUND), api.ask(options=["Refund", "Decline"])
    owners = api.ask(owner_role="only", ask_owner_seconds=60, **REFUND)
    assert team.vote(ours, "Ann", "Maybe").status_code == 422
    assert [team.vote(it, "Ann", "Refund").status_code for it in (crowds, owners)] == [404, 404]
    bearer = {"Authorization": f"Bearer {team.tokens['Ann']}"}
    for path in ("/v1/asks", f"/v1/asks/{ours}", "/v1/events", "/metrics", "/"):
        assert api.get(path, headers=bearer).status_code == 401

    members.remove(api.db, "Ann")
    members.rotate(api.db, "Bob")
    assert [team.vote(ours, name, "Refund").status_code for name in ("Ann", "Bob")] == [401, 401]
    for headers in ({}, api.key("root", admin=True)):
        reply = api.post(f"/v1/asks/{ours}/vote", json={"answer": "Refund"}, headers=headers)
        assert reply.status_code == 401


def test_a_name_is_one_voter_and_no_token_is_stored(api, team):
    ask_id = api.ask(**REFUND)
    team.vote(ask_id, "Ann", "Refund")
    with pytest.raises(SetupError, match="Ann is in the team already"):
        members.add(api.db, "ann")
    members.remove(api.db, "Ann")
    team.tokens |= dict([members.add(api.db, "ANN")])
    assert len(team.votes(ask_id, "Decline")["responses"]) == 1
    with api.db.read() as connection:
        assert "arm_" not in str(connection.execute(select(tables.members)).all())


def test_a_batch_has_one_message_which_outlives_any_one_of_its_asks(api, team):
    batch = [{"prompt": f"Order {n}?", **REFUND} for n in range(30)]
    api.post("/v1/asks/batch", json={"asks": batch}).raise_for_status()
    lone = api.ask(**REFUND)
    of_batch, _ = outbox.ready(api.db)
    for ask_id in (of_batch, lone):
        api.post(f"/v1/asks/{ask_id}/cancel")
    (claim,) = outbox.claim(api.db, outbox.ready(api.db), 8)
    assert (claim.recipient, claim.others) == ("team", 29)
