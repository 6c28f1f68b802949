"""A team's ask, at each of a caller's doors."""

import asyncio
import csv
import json
from pathlib import Path

import pytest
from celery import Celery

import askrelay.celery  # noqa: F401
from askrelay import AsyncClient
from tests.callers.test_mcp import over_http
from tests.callers.test_report import over_mcp

CHOICE = {"options": ["Refund", "Decline"], "fallback": "Decline", "voters": "team"}
FLAGS = ("-o", "Refund", "-o", "Decline", "--fallback=Decline", "--voters=team")


@pytest.fixture(scope="module")
def vote(relay):
    """Three members, so that the crowd's defaults of 5 and 3 would be refused."""
    names = "Ann", "Bob", "Cy"
    tokens = {n: json.loads(relay.run("team", "add", n, "--json").stdout)["token"] for n in names}

    def vote(ask_id, name, answer, note=None):
        bearer, body = {"Authorization": f"Bearer {tokens[name]}"}, {"answer": answer, "note": note}
        relay.http.post(f"/v1/asks/{ask_id}/vote", json=body, headers=bearer).raise_for_status()

    return vote


@pytest.fixture(autouse=True)
def nothing_is_posted(vote, service):
    yield
    assert service.posts() == []


def test_the_clients_and_the_celery_task(client, relay, vote, prompt, monkeypatch):
    ask = client.ask(prompt, **CHOICE, decide_within_seconds=60, idempotency_key=prompt)
    assert (ask.voters, ask.min_responses, ask.quorum) == ("team", 3, 2)
    vote(ask.id, "Ann", "Refund")
    vote(ask.id, "Bob", "Refund")
    deciding = AsyncClient(relay.url).decide(prompt, **CHOICE, within=60, idempotency_key=prompt)
    assert asyncio.run(deciding).source == "team"

    monkeypatch.setenv("ASKRELAY_URL", relay.url)
    task = Celery(broker="memory://", set_as_current=False).tasks["askrelay.celery.ask"]
    settled = task(prompt, **CHOICE, decide_within_seconds=60, idempotency_key=prompt)
    assert settled["latest"]["by"] == "team"


def test_the_commands_speak_of_the_team_and_not_of_strangers(cli, vote, prompt):
    asked = cli("ask", prompt, *FLAGS, "--topic=Refunds").out
    ask_id = asked.split()[0]
    assert "0 of 3 responses from the team" in asked
    assert "The team can vote at " in asked and "Anyone" not in asked

    vote(ask_id, "Ann", "Refund", "A loyal customer.")
    vote(ask_id, "Bob", "Refund")
    for command in (("show", ask_id), ("recall", "--topic=Refunds")):
        shown = cli(*command).out
        assert "Ann voted for Refund, and wrote: A loyal customer.\nBob voted for Refund" in shown
        assert "The team chose Refund" in shown and "can vote" not in shown
    lesson = "the team chose `Refund`. It had 2 of 3 possible votes. `Ann` wrote: `A loyal"
    assert lesson in cli("report").out


def test_members_text_is_not_called_strangers_and_their_runoff_is_the_teams(cli, vote, prompt):
    ask_id = cli("ask", prompt, "--voters=team", "--fallback=Moss", "--json").json["id"]
    for name, text in (("Ann", "Fern"), ("Bob", "Ivy"), ("Cy", "Oak")):
        vote(ask_id, name, text)
    for command in (("show", ask_id), ("runoff", ask_id, "--only=Ivy")):
        ran = cli(*command)
        assert "Ivy" in ran.out + ran.err and "stranger" not in (ran.out + ran.err).lower()
    assert "0 of 3 responses from the team" in ran.out


def test_a_dry_run_shows_nothing_public_and_leaves_the_size_to_the_relay(offline):
    ran = offline("ask", "Refund mira@shop.test?", *FLAGS, "--quorum=2", "--dry-run")
    [ask] = ran.json["asks"]
    assert (ask["min_responses"], ask["quorum"], ran.json["public"]) == (None, 2, [None])
    assert "Nothing would be posted" in ran.err


def test_a_sheets_row_is_asked_once(cli, vote, prompt):
    def run():
        ran = cli("ask", "--file=sheet.csv", "--out=sheet.csv", "--within=86400")
        assert ran.code == 0 and "no longer" not in ran.err, ran.err
        return next(csv.DictReader(Path("sheet.csv").read_text("utf-8-sig").splitlines()))

    Path("sheet.csv").write_text(f"prompt,options,Voters\n{prompt},Refund|Decline,Team\n")
    ask_id = run()["askrelay_id"]
    vote(ask_id, "Ann", "Refund")
    vote(ask_id, "Bob", "Refund")
    row = run()
    assert (row["askrelay_id"], row["answer"], row["source"]) == (ask_id, "Refund", "team")


def test_the_team_is_not_left_with_a_mended_rows_old_text(cli, client, prompt):
    sheet = Path("sheet.csv")
    sheet.write_text(f"prompt,voters\n{prompt} typo,team\n")
    for _ in range(2):
        cli("ask", "--file", sheet, "--out", sheet)
        sheet.write_bytes(sheet.read_bytes().replace(b"typo", b"mended"))
    assert [ask.status for ask in client.list(search=prompt)] == ["open", "cancelled"]


def test_over_mcp(relay, vote, prompt):
    def call(tool, **arguments):
        return over_mcp(over_http(relay), tool, **arguments)

    asked, again = (call("ask_human", question=prompt, voters="Team") for _ in range(2))
    ask_id = asked["question_id"]
    assert again["question_id"] == ask_id
    assert asked["next_step"].startswith("It waits for the team: 0 of 3 have voted.")
    vote(ask_id, "Ann", "Wait a week", "Legal is away.")
    vote(ask_id, "Bob", "Wait a week")
    seen = call("check_human_responses", question_id=ask_id)
    assert (seen["latest"]["answer"], seen["latest"]["by"]) == ("Wait a week", "team")
    assert seen["team_responses"][0]["note"] == "Legal is away."
    assert "stranger" not in json.dumps(seen)
