"""The owner answers the question: what their word does to the asks that share it, or come later."""

import pytest

from askrelay.request import ResolveRequest
from tests.rules.builders import START, seen
from tests.store.actions import (
    at,
    cancel,
    delete,
    enqueue,
    new_caller,
    poll,
    ready,
    settle,
    state,
    submit,
)
from worker.callers.keys import KEYLESS
from worker.errors import LimitReached
from worker.history import recall, report
from worker.steps import endings, transitions
from worker.webhooks import events

PROMPT = {"prompt": "Should giraffes be on the poster?"}
ASK = PROMPT | {"reuse_within_seconds": 3600}
OWNER = {"ask_owner_seconds": 600, "now": START + 60}
VETO = ("B", "owner", "Too tall.")


def decided(db, count, **given):
    ids = enqueue(db, count, **ASK | given)
    submit(db)
    poll(db, seen(0, 0, 0, 0, 0), START + 40)
    return ids


def answer(db, ask_id, now=START + 50, answer="b"):
    give = endings.correct if state(db, ask_id).settled else endings.resolve
    give(at(db, now), KEYLESS, ask_id, ResolveRequest(answer=answer, note="Too tall."))


def verdict(db, ask_id):
    latest = db.view(state(db, ask_id)).latest
    return latest and (latest.answer, latest.by, latest.note)


def history(db, ask_id):
    found = events.of_ask(db, KEYLESS, ask_id)
    return [(each.type, each.data.latest.answer, each.data.latest.revision) for each in found]


def test_a_correction_revises_every_ask_that_shares_the_question(db):
    ids = decided(db, 2) + enqueue(db, now=START + 45, options=["C", "B ", "A"], **ASK)
    answer(db, ids[1])
    assert [verdict(db, each) for each in ids] == [VETO, VETO, ("B ", *VETO[1:])]
    assert history(db, ids[0]) == [("ask.consensus", "A", 0), ("ask.revised", "B", 1)]


def test_an_answer_settles_those_that_wait_but_leaves_a_cancelled_one(db):
    first, second, cancelled = enqueue(db, 3, **ASK)
    cancel(db, cancelled)
    answer(db, first)
    assert (history(db, second), ready(db, now=START + 50)) == ([("ask.completed", "B", 0)], [])
    assert verdict(db, cancelled) == (None, "none", None)


def test_asking_again_gets_the_owners_answer_for_as_long_as_that_is_recent(db):
    (first,) = decided(db, 1)
    answer(db, first, now=START + 90_000)
    (again,) = enqueue(db, now=START + 93_600, min_responses=9, **ASK)
    assert (verdict(db, again), state(db, again).reused_from) == (VETO, first)
    assert ready(db, now=START + 93_600) == []
    (later,) = enqueue(db, now=START + 93_601, **ASK)
    assert ready(db, now=START + 93_601) == [later]


def test_the_owners_answer_comes_before_newer_votes_whatever_the_audience(db):
    (first,) = decided(db, 1)
    answer(db, first)
    enqueue(db, 30, now=START + 55, **PROMPT)
    submit(db, now=START + 55)
    poll(db, seen(0, 0, 0, 0, 0), START + 100)
    assert verdict(db, *enqueue(db, now=START + 110, audience=["ethics"], **ASK)) == VETO


def test_a_final_owner_overrules_the_votes_for_all_but_those_that_need_their_own_approval(db):
    (first,) = decided(db, 1, topic="posters", fallback="C")
    final, other = enqueue(db, 2, owner_role="final", **ASK, **OWNER)
    answer(db, final, now=START + 70)
    assert [verdict(db, each) for each in (first, final, other)] == [VETO, VETO, None]
    assert verdict(db, *enqueue(db, now=START + 80, **ASK)) == VETO
    (lesson,) = report.report(db, KEYLESS, 1, "posters").lessons
    assert lesson.latest.answer == "B"


@pytest.mark.parametrize("role", ["final", "only"])
def test_only_the_request_itself_can_reuse_an_approval(db, role):
    asked = PROMPT | OWNER | {"owner_role": role}
    (first,) = enqueue(db, **asked)
    answer(db, first, now=START + 60)
    (by_default,) = enqueue(db, relay_reuses=3600, **asked)
    (again,) = enqueue(db, reuse_within_seconds=60, **asked)
    assert (verdict(db, by_default), verdict(db, again)) == (None, VETO)

    answer(db, first, now=START + 70, answer="C")
    assert (verdict(db, by_default), verdict(db, again)[0]) == (None, "C")


def test_an_answer_about_one_customer_is_not_taken_for_another(db):
    asked = {"reuse_within_seconds": 3600}
    (first,) = enqueue(db, prompt="Refund card 4111 1111 1111 1111?", **asked)
    answer(db, first)
    (other,) = enqueue(db, prompt="Refund card 5555 5555 5555 4444?", now=START + 60, **asked)
    assert state(db, other).question.body.prompt == state(db, first).question.body.prompt
    assert verdict(db, other) is None


def test_however_many_share_a_question_they_are_revised_a_few_at_a_time(db):
    most = transitions.MOST_ASKS
    ids = enqueue(db, most, decide_within_seconds=10, **ASK)
    with pytest.raises(LimitReached, match=f"at most {most} asks"):
        enqueue(db, **ASK)
    submit(db)
    poll(db, seen(), START + 10)
    ids += enqueue(db, now=START + 11, **ASK | {"prompt": "Unrelated?"}, decide_within_seconds=400)
    poll(db, seen(0, 0, 0), START + 400)
    ids += enqueue(db, 60, now=START + 401, **ASK)
    unrelated = ids.pop(most)

    answer(db, ids[0], now=START + 410)
    assert transitions.MOST_REVISED <= sum(verdict(db, each) == VETO for each in ids) < most
    assert unrelated in settle(db, START + 411)
    for _ in range(len(ids) // transitions.MOST_REVISED):
        settle(db, START + 411)
    assert {verdict(db, each) for each in ids} == {VETO}
    assert settle(db, START + 412) == []
    assert [kind for kind, *_ in history(db, ids[5])] == ["ask.expired", *["ask.revised"] * 2]


def test_recall_leads_with_the_owners_newest_word(db):
    first, second = enqueue(db, 2, **PROMPT)
    for now, ask_id, said in ((50, first, "A"), (51, second, "A"), (52, first, "C")):
        answer(db, ask_id, START + now, said)
    assert recall.similar(db, KEYLESS, "giraffes", 5)[0].latest.answer == "C"


def test_shared_recall_gives_away_no_key(db):
    admin, key = new_caller(db, "root", admin=True), f"ark_{'3f' * 24}"
    (ask_id,) = enqueue(db, caller=admin, prompt=f"Should giraffes get {key}?")
    endings.resolve(at(db), admin, ask_id, ResolveRequest(answer="A"))
    (found,) = recall.similar(db, KEYLESS, "giraffes", 5, shared=True)
    assert found.prompt == "Should giraffes get [removed]?"


def test_a_correction_makes_an_unanswered_ask_worth_recalling(db):
    (ask_id,) = enqueue(db, **ASK)
    cancel(db, ask_id)
    answer(db, ask_id)
    (found,) = recall.similar(db, KEYLESS, "giraffes", 5)
    assert (found.id, found.latest.answer, ready(db)) == (ask_id, "B", [])


def test_asks_for_the_owner_only_share_no_votes_and_take_no_place_in_the_queue(db):
    (queued,) = enqueue(db, most=1, **ASK)
    own = enqueue(db, 3, most=1, owner_role="only", **ASK, **OWNER)
    assert {(state(db, it).state, state(db, it).reused_from) for it in own} == {
        ("with_owner", None)
    }
    delete(db, own[0], START + 70)
    assert ready(db, now=START + 70) == [queued]
