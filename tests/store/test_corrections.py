"""What the owner's last word does to sharing, recall and the limits."""

from askrelay.request import ResolveRequest
from tests.rules.builders import START, seen
from tests.store.actions import at, cancel, delete, enqueue, poll, ready, state, submit
from worker.callers.keys import KEYLESS
from worker.memory import recall
from worker.steps import endings

ASK = {"prompt": "Should giraffes be on the poster?", "reuse_within_seconds": 3600}
OWNER = {"ask_owner_seconds": 600, "now": START + 60}


def decided(db, count):
    ids = enqueue(db, count, **ASK)
    submit(db)
    poll(db, seen(0, 0, 0, 0, 0), START + 40)
    return ids


def correct(db, ask_id):
    endings.correct(at(db, START + 50), KEYLESS, ask_id, ResolveRequest(answer="b"))


def recalled(db):
    return [(ask.id, ask.latest.answer) for ask in recall.similar(db, KEYLESS, "giraffes", 5)]


def test_a_correction_is_recalled_and_its_question_is_shared_no_more(db):
    first, second, third = decided(db, 3)
    correct(db, second)
    assert recalled(db) == [(second, "B")]
    assert [state(db, each).revised_result for each in (first, third)] == [None, None]
    (new,) = enqueue(db, now=START + 60, **ASK)
    assert (state(db, new).reused_from, state(db, new).status) == (None, "queued")


def test_a_correction_makes_an_unanswered_ask_worth_recalling(db):
    (ask_id,) = enqueue(db, **ASK)
    cancel(db, ask_id)
    correct(db, ask_id)
    assert (recalled(db), ready(db)) == ([(ask_id, "B")], [])


def test_shared_votes_are_advice_and_the_owners_answer_is_not_shared(db):
    (first,) = decided(db, 1)
    (final,) = enqueue(db, owner_role="final", **ASK, **OWNER)
    assert (state(db, final).reused_from, state(db, final).state) == (first, "with_owner")
    endings.resolve(at(db, START + 70), KEYLESS, final, ResolveRequest(answer="B"))
    (again,) = enqueue(db, owner_role="final", **ASK, **OWNER)
    assert state(db, again).state == "with_owner"


def test_asks_for_the_owner_only_share_nothing_and_take_no_place_in_line(db):
    (queued,) = enqueue(db, most=1, **ASK)
    own = enqueue(db, 3, most=1, owner_role="only", **ASK, **OWNER)
    assert {(state(db, it).state, state(db, it).reused_from) for it in own} == {
        ("with_owner", None)
    }
    delete(db, own[0], START + 70)
    assert ready(db, now=START + 70) == [queued]
