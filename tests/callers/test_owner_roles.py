"""The owner's roles and corrections, from the client, a shell and a sheet."""

import csv
from pathlib import Path

import pytest

from askrelay import Conflict, InvalidRequest
from tests.harness import eventually

CHOICE = ["-o", "Admit", "-o", "Deny", "--fallback", "Deny", "--ask-owner", "600"]


def test_the_crowd_advises_and_the_owner_decides(cli, client, relay, service, prompt):
    service.crowd = lambda question: question.add(1, 1, 1)
    ask_id = cli("ask", prompt, *CHOICE, "--owner-role", "final", "--json").json["id"]
    waiting = relay.until(ask_id, lambda ask: (ask["waiting_for"] or {}).get("code") == "OWNER")
    assert [warning["code"] for warning in waiting["warnings"]] == ["OWNER_NOT_TOLD"]
    with pytest.raises(Conflict) as early:
        client.correct(ask_id, "Admit")
    assert early.value.code == "NOT_SETTLED"
    ran = cli("resolve", ask_id, "Admit")
    assert "The owner chose Admit. Deny led 3-0" in ran.out
    assert "Warning" not in ran.out


def test_a_correction_fires_one_revision(cli, client, service, receiver, prompt):
    service.crowd = lambda question: question.add(1, 1, 1)
    first = client.wait(client.ask(prompt, ["Admit", "Deny"], callback_url=receiver.url), 30)
    with pytest.raises(InvalidRequest, match="one of the ask's options"):
        client.correct(first, "Neither")
    ran = cli("correct", first.id, "admit", "--note", "It was ours.")
    assert "The owner chose Admit. Deny led 3-0" in ran.out
    again = client.correct(first, "Admit", note="It was ours.")
    assert (again.status, again.latest.revision, again.latest.by) == ("consensus", 1, "owner")
    assert [event.type for event in client.events_of(first)] == ["ask.consensus", "ask.revised"]
    eventually(lambda: len(receiver.received) == 2)


def test_a_sheets_row_can_be_for_the_owner_only(cli, service, prompt):
    heading = "prompt,owner,owner role,ask_owner_seconds,fallback"
    Path("asks.csv").write_text(f"{heading}\n{prompt},Ann,Only,1,No\n")
    assert cli("ask", "-f", "asks.csv", "--out", "out.csv", "--wait").code == 0
    (row,) = csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines())
    assert (row["owner"], row["status"], row["warnings"]) == ("Ann", "expired", "OWNER_NOT_TOLD")
    assert row["verdict"] == "The owner did not answer. Your fallback stands."
    (exported,) = csv.DictReader(cli("export", "--search", row["askrelay_id"]).out.splitlines())
    assert (exported["owner_role"], service.posts(prompt)) == ("only", [])


def test_a_dry_run_shows_that_nothing_would_be_posted(offline, monkeypatch):
    monkeypatch.setenv("ASKRELAY_PERSONAL_DATA", "refuse")
    rows = ["prompt,owner_role", "Which?,", *["Mail ann@example.com?,only"] * 200]
    Path("asks.csv").write_text("\n".join(rows))
    shown = offline("ask", "-f", "asks.csv", "--ask-owner", "60", "--dry-run").json
    assert (shown["public"][0]["prompt"], shown["public"][1:]) == ("Which?", [None] * 200)
    assert shown["estimate"]["at_most_seconds"] == 0
