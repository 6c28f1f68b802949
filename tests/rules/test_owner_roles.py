"""An owner who has the last word: the roles `final` and `only`, and corrections."""

from dataclasses import replace

import pytest
from pydantic import ValidationError

from askrelay.mcp.advice import next_step
from askrelay.models import Reason
from tests.rules.builders import START, answered, fields, judged, opened, queued, read, seen, submit
from worker.asks import lifecycle
from worker.asks.outcomes import Refused
from worker.messages.text import message

FINAL = {"fallback": "C", "ask_owner_seconds": 600, "owner_role": "final"}
ONLY = FINAL | {"owner_role": "only"}
REFUSAL = Reason(code="VALIDATION_ERROR", message="no")


def shown(ask):
    return ask.view(simulated=False)


def codes(ask):
    return [warning.code for warning in ask.warnings()]


def unanswered(ask):
    return judged(replace(ask, owner_told=True), ask.settle_by)


@pytest.mark.parametrize(
    ("ask", "votes"),
    [
        (read(opened(**FINAL), seen(0, 0, 0)), " A led 3-0, so we are 92% sure of that lead."),
        (read(opened(**FINAL), seen(0, 0, 1, 1, 2)), " The votes were tied, 2-2-1."),
        (
            read(opened(**FINAL), seen(0, expired=True)),
            " A led 1-0, so we are 66% sure of that lead.",
        ),
        (judged(queued(**FINAL, decide_within_seconds=900), START + 300), " No votes are in."),
        (submit(queued(**FINAL), Refused(REFUSAL)), " No votes are in."),
        (queued(**ONLY), ""),
    ],
)
def test_whatever_the_crowd_does_only_the_owner_decides(ask, votes):
    assert (ask.status, shown(ask).waiting_for.code) == ("open", "OWNER")
    given = shown(answered(ask, "B", None, START + 400))
    assert (given.status, given.latest.answer) == ("completed", "B")

    ended = shown(unanswered(ask))
    assert (ended.status, ended.latest.by, ended.latest.answer) == ("expired", "fallback", "C")
    assert ended.latest.summary == f"The owner did not answer. Your fallback stands.{votes}"
    assert ended.error == ask.error
    assert next_step(ended).startswith("Your owner did not answer")


def test_advice_neither_settles_nor_revises_nor_outlives_a_cancel():
    waiting = read(opened(**FINAL), seen(0, 0, 0))
    assert not read(waiting, seen(0, 0, 0, 0, 0)).settled
    assert lifecycle.cancelled(waiting, START + 40).verdict.answer == "C"
    late = shown(read(unanswered(waiting), seen(0, 0, 0, 0, 0)))
    assert (late.latest.revision, late.latest.answer, late.latest.tally[0].votes) == (0, "C", 5)


def test_an_ask_for_the_owner_only_leaves_no_text_to_post():
    ask = queued(**ONLY, prompt="Mail ann@example.com the card 4111 1111 1111 1111?")
    assert (ask.question.state, ask.question.body.prompt) == ("dropped", "")
    assert (ask.owner_until, ask.warnings(), unanswered(ask).warnings()) == (START + 600, [], [])
    assert shown(answered(ask, "B", None, START)).latest.summary == "The owner chose B."


def test_the_warning_is_for_an_owner_whom_nothing_reached():
    ask = queued(**ONLY)
    untold = replace(ask, owner_told=False)
    never_tried = judged(ask, ask.settle_by)
    assert codes(untold) == codes(never_tried) == ["OWNER_NOT_TOLD"]
    assert "tell your user" in next_step(shown(untold))
    assert codes(answered(untold, "A", None, START)) == []


@pytest.mark.parametrize("role", ["final", "only"])
def test_a_role_needs_time_for_the_owner(role):
    with pytest.raises(ValidationError, match="needs ask_owner_seconds"):
        fields(owner_role=role)


def test_no_late_vote_undoes_a_correction():
    settled = read(opened(min_responses=9, quorum=3), seen(0, 0, 0))
    ask = read(answered(settled, "B", "no", START + 40), seen(0, 0, 0, *[2] * 6))
    assert (len(ask.responses), ask.verdict.answer) == (9, "B")
    assert lifecycle.event_between(ask, answered(ask, "B", "no", START + 900)) is None


@pytest.mark.parametrize(
    ("ask", "said"),
    [
        (read(opened(**FINAL), seen(0, 0, 0)), "only advice. So far: 3 votes\n3 for “A”"),
        (queued(**ONLY), "so nobody else was asked.\nThe fallback"),
        (
            submit(queued(ask_owner_seconds=600), Refused(REFUSAL)),
            "could not be posted, so nobody else was asked.\nThere is no fallback",
        ),
    ],
)
def test_the_message_says_why_the_owner_is_asked(ask, said):
    assert said in message(ask, "link", 4000, simulated=False)
