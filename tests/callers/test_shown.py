"""How the commands show each kind of verdict. `receiver` stands in for the relay."""

import codecs
import csv
import io
import json
import sys
from pathlib import Path

import pytest

from askrelay.cli.exporting import COLUMNS
from askrelay.models import Ask
from tests.callers.asks import a_verdict, an_ask
from tests.harness import Reply


def settled(votes, fields=(), **verdict):
    latest = a_verdict(tally=[{"answer": a, "votes": n} for a, n in votes.items()], **verdict)
    responses = [{"answer": answer} for answer, count in votes.items() for _ in range(count)]
    return an_ask(status="completed", latest=latest, responses=responses, **dict(fields))


CHOICE = {"options": ["A", "B"], "fallback": "A"}
CHOSEN = {"answer": "B", "by": "crowd", "leader": "B", "overruled": True}
DIFFERING = settled({"优惠": 1, "b": 1, "c": 1})
REVISED = settled({"A": 0, "B": 3}, CHOICE, **CHOSEN, revision=1)
SIMULATED = settled({"A": 0, "B": 3}, CHOICE | {"simulated": True}, **CHOSEN)
OWNERS = settled({}, answer="A", by="owner", note="Safer.")
WAITING = an_ask(
    status="open",
    waiting_for={"code": "OWNER", "message": "it waits", "until": "2026-01-01T00:00Z"},
    reused_from="ask_0",
    read_error={"code": "DOWN", "message": "HTTP 503"},
    warnings=[{"code": "MASKED", "message": "a key was removed"}],
)


@pytest.fixture
def shown(offline, receiver, monkeypatch):
    def run(ask, *args):
        sent = ask.model_dump(mode="json")
        any_reply = sent | {"asks": [sent], "events": [], "next_cursor": None}
        receiver.reply(Reply(200, any_reply), forever=True)
        monkeypatch.setenv("ASKRELAY_URL", receiver.url)
        return offline(*args)

    return run


@pytest.mark.parametrize(
    ("ask", "lines"),
    [
        (DIFFERING, ["  1  优惠", "Answer: none", "It ended."]),
        (an_ask(runoff="ask_2"), ["Its responses were put to a runoff: askrelay show ask_2"]),
        (OWNERS, ["Answer: A", "The owner's note: Safer."]),
        (
            WAITING,
            [
                "Shares the question of ask_0",
                "Could not fetch responses: HTTP 503 (DOWN)",
                "Warning: a key was removed",
            ],
        ),
    ],
)
def test_show(shown, ask, lines):
    assert set(lines) <= set(shown(ask, "show", ask.id).out.splitlines())


def test_show_does_not_tell_its_reader_to_answer_for_the_owner(shown):
    ran = shown(WAITING, "show", WAITING.id)
    assert "it waits" in ran.out and "resolve" not in ran.out + ran.err


@pytest.mark.parametrize(
    ("ask", "cell", "remark", "on_a_screen"),
    [
        (DIFFERING, "-", "", " - "),
        (REVISED, "B", "ask_1 was revised. It ended.\n", "B (crowd, revised)"),
        (OWNERS, "A", "", "A (owner)"),
        (WAITING, "-", "", "waits for the owner"),
    ],
)
def test_a_list_keeps_its_five_cells_in_a_pipe_and_says_who_decided_on_a_screen(
    shown, monkeypatch, ask, cell, remark, on_a_screen
):
    piped = shown(ask, "list")
    assert (piped.out.split("\t")[3:], piped.err) == ([cell, "Which?\n"], remark)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "80")
    _, row = shown(ask, "list").out.splitlines()
    assert on_a_screen in row


def test_recall_gives_the_verdict_and_the_fallback_that_it_overruled(shown):
    lines = shown(REVISED, "recall", "which").out.splitlines()
    assert lines[-3:] == ["Answer: B", "It ended.", "It overruled your guess: A"]


def test_a_list_says_that_votes_are_simulated(shown):
    assert shown(SIMULATED, "list").err == "The crowd's votes are simulated.\n"


def test_recall_marks_another_callers_ask(shown):
    assert " by another caller" in shown(an_ask(from_another_caller=True), "recall", "which").out


def test_spellings_of_one_answer_are_counted_together_before_there_is_a_verdict(shown):
    responses = [{"answer": text} for text in ("Blue", "red.", "Red ", "Red")]
    lines = shown(an_ask(status="open", responses=responses), "show", "ask_1").out.splitlines()
    assert lines[3:] == ["  3  Red", "  1  Blue"]


def test_export_has_every_field_of_an_ask():
    assert Ask.model_fields.keys() - set(COLUMNS) == {"latest"}


def test_a_saved_export_is_for_a_spreadsheet_and_a_piped_one_for_a_program(shown, monkeypatch):
    piped = shown(DIFFERING, "export").out
    assert piped.startswith('"id"')
    assert "\\u4f18" in piped

    assert shown(DIFFERING, "export", "--out", "named.csv").out == ""
    for _ in range(2):
        with Path("redirected.csv").open("a") as out, monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", out)
            shown(DIFFERING, "export")
    saved = Path("named.csv").read_bytes()
    assert saved.startswith(codecs.BOM_UTF8)
    assert Path("redirected.csv").read_bytes() == saved + piped.encode()
    [row] = csv.DictReader(io.StringIO(saved.decode()))
    assert json.loads(row["tally"])[0]["answer"] == "优惠"
    assert "优惠" in row["tally"]
    assert row["verdict"] == "It ended."
