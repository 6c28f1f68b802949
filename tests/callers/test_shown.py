"""How the commands show each kind of verdict. `receiver` stands in for the relay."""

import codecs
import csv
import io
import json
import sys
from pathlib import Path

import pytest

from askrelay import verdicts
from askrelay.cli.exporting import COLUMNS
from askrelay.mcp import lists
from askrelay.models import AskFields
from tests.callers.asks import a_result, an_ask
from tests.harness import Reply

RELEASED_COLUMNS = (
    "id,status,prompt,options,type,audience,min_responses,timeout_seconds,fallback,"
    "decide_within_seconds,stop,threshold,quorum,min_strength,callback_url,metadata,"
    "idempotency_key,answer,source,strength,agreement,confidence,matches_fallback,tally,"
    "revised_answer,responses,error,simulated,created_at,submitted_at,settled_at"
)


def voted(votes, **given):
    return a_result(tally=[{"answer": a, "votes": n} for a, n in votes.items()], **given)


def settled(result, **given):
    tally = given.get("revised_result", result).tally
    responses = [{"answer": row.answer} for row in tally for _ in range(row.votes)]
    return an_ask(status="completed", result=result, responses=responses, **given)


SURE = {"probability": 0.9375, "confidence": 4.0}
FALLBACK = {"answer": "A", "source": "fallback"}
CROWD = voted(
    {"A": 0, "B": 3},
    answer="B",
    source="crowd",
    strength="strong",
    agreement=1,
    matches_fallback=False,
    **SURE,
)
OUTVOTED = settled(voted({"A": 1, "B": 2}, strength="weak", **FALLBACK, **SURE), options=["A", "B"])
DIFFERING = settled(voted({"优惠": 1, "b": 1, "c": 1}, strength="split"))
REVISED = settled(a_result(**FALLBACK), revised_result=CROWD, options=["A", "B"], fallback="A")
OWNERS = settled(a_result(**FALLBACK, owner={"note": "Safer.", "answered_at": "2026-01-01T00:00Z"}))
WAITING = an_ask(
    status="open",
    waiting_for={"code": "OWNER", "message": "it waits", "until": "2026-01-01T00:00Z"},
    reused_from="ask_0",
    read_error={"code": "DOWN", "message": "HTTP 503"},
    warnings=[{"code": "MASKED", "message": "a key was removed"}],
)
UNPOSTED = settled(a_result(), warnings=[{"code": "NOT_POSTED", "message": "never posted"}])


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
        (DIFFERING, ["  1  优惠", "There is no verdict: 3 answers, no agreement"]),
        (OUTVOTED, ["Answer: A", "Your fallback stands: B led 2-1, at 69%"]),
        (
            OWNERS,
            ["Answer: A", "The owner's note: Safer."],
        ),
        (
            REVISED,
            ["At first: A (your fallback)", "Answer: B", REVISED.latest.summary],
        ),
        (
            WAITING,
            [
                "The owner can answer with: askrelay resolve ask_1 ANSWER",
                "Shares the question of ask_0",
                "The latest read failed: HTTP 503 (DOWN)",
                "Warning: a key was removed",
            ],
        ),
    ],
)
def test_show(shown, ask, lines):
    assert set(lines) <= set(shown(ask, "show", ask.id).out.splitlines())


@pytest.mark.parametrize(
    ("ask", "cell", "remark"),
    [
        (
            DIFFERING,
            "-",
            "There is no verdict: 3 answers, no agreement; strangers wrote: b | c | 优惠",
        ),
        (REVISED, "A", f"B - {REVISED.latest.summary}"),
        (OWNERS, "A", f"A - {OWNERS.latest.summary}"),
        (UNPOSTED, "-", "never posted"),
        (
            WAITING,
            "-",
            "waits for the owner; shares the question of ask_0; the latest read failed;"
            " warning MASKED",
        ),
    ],
)
def test_a_list_keeps_its_five_cells_in_a_pipe_and_says_the_rest_on_a_screen(
    shown, monkeypatch, ask, cell, remark
):
    piped = shown(ask, "list")
    assert piped.out.split("\t")[3:] == [cell, "Which?\n"]
    assert piped.err == f"ask_1: {remark}\n"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "250")
    assert remark in shown(ask, "list").out


def test_recall_gives_the_latest_verdict_and_the_guess_that_it_overruled(shown):
    *_, verdict, guess = shown(REVISED, "recall", "which").out.splitlines()
    assert verdict.endswith("it led 3-0, at 94% (revised by late answers)")
    assert guess == "It overruled your guess: A"


@pytest.mark.parametrize(
    ("fields", "overruled"),
    [
        ({"options": ["A", "a"], "fallback": "a"}, True),
        ({"options": ["A", "a"], "fallback": "A"}, False),
        ({"fallback": "B"}, True),
        ({"fallback": "a."}, False),
        ({}, False),
    ],
)
def test_recall_says_whether_the_owner_overruled_the_guess(shown, fields, overruled):
    ask = settled(OWNERS.result, **fields)
    assert ("It overruled your guess" in shown(ask, "recall", "which").out) is overruled
    [found] = shown(ask, "recall", "which", "--json").json["asks"]
    assert found["verdict"].startswith("The owner ")
    assert found["overruled_your_guess"] is lists.recalled(ask).overruled_your_guess is overruled


def test_votes_that_came_after_the_verdict_are_pointed_out(shown):
    ask = settled(CROWD, options=["A", "B"])
    late = an_ask(**dict(ask, responses=[*ask.responses, {"answer": "A"}]))
    for command in ("show", "recall"):
        assert "late vote" not in shown(ask, command, ask.id).out
        assert "led 3-1, at 81%, counting 1 late vote" in shown(late, command, ask.id).out


def test_spellings_of_one_answer_are_counted_together_before_there_is_a_verdict(shown):
    responses = [{"answer": text} for text in ("Blue", "red.", "Red ", "Red")]
    lines = shown(an_ask(status="open", responses=responses), "show", "ask_1").out.splitlines()
    assert lines[3:] == ["  3  Red", "  1  Blue"]


def test_figures_stand_only_beside_the_answer_that_they_are_about(shown):
    [row] = csv.DictReader(io.StringIO(shown(OUTVOTED, "export").out))
    assert (row["answer"], row["confidence"], row["probability"]) == ("A", "", "")
    assert verdicts.shown(OUTVOTED.result.model_copy(update={"answer": "B"})).confidence == 4


def test_export_keeps_the_released_columns_first_and_has_every_field():
    assert ",".join(COLUMNS).startswith(f"{RELEASED_COLUMNS},")
    assert AskFields.model_fields.keys() <= set(COLUMNS)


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
    assert row["verdict"] == "There is no verdict: 3 answers, no agreement"


def test_a_narrow_screen_gets_the_answer_without_the_summary(shown, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "80")
    _, row = shown(REVISED, "list").out.splitlines()
    assert "B (revised)" in row
