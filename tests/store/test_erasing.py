"""What is left of an ask and its question once they are deleted, by a caller or with age."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import event, select

from askrelay.models import Reason
from tests.rules.builders import START, seen
from tests.store.actions import at, claim, delete, enqueue, poll, record, state, submit
from worker.asks.outcomes import Created, Failed, Refused
from worker.callers.keys import KEYLESS
from worker.db import tables
from worker.limits.limiter import Limits
from worker.steps import erasing, reads

ASK = {"prompt": "Name the giraffe", "options": None, "reuse_within_seconds": 3600}
ANSWERS = seen(*["Longneck"] * 5)
HASHED = "ask_terms", "precedents"
LATER = START + 40


def traces(db):
    """The tables in which the prompt or a response can be read."""
    with db.read() as connection:
        every = tables.metadata.tables.values()
        held = {it.name: repr(connection.execute(select(it)).all()).lower() for it in every}
    words = {name for name, rows in held.items() if "giraffe" in rows or "longneck" in rows}
    return words | {name for name in HASHED if held[name] != "[]"}


@pytest.mark.parametrize("by", ["its caller", "age"])
def test_a_questions_text_goes_with_its_last_ask(db, by):
    def remove(ask_id, settled_at):
        if by == "age":
            assert erasing.prune(db, settled_at + 1) == 1
        else:
            delete(db, ask_id, settled_at)

    (first,), _ = enqueue(db, **ASK), submit(db)
    poll(db, ANSWERS, LATER)
    (second,) = enqueue(db, now=LATER + 10, **ASK)
    remove(first, LATER)
    assert traces(db) == {"asks", "questions", "events", "ask_texts", *HASHED}
    assert len(state(db, second).responses) == 5
    remove(second, LATER + 10)
    assert traces(db) == set()
    assert enqueue(db, now=LATER + 20, **ASK) == submit(db, now=LATER + 20)


@pytest.mark.parametrize("gone", range(3))
def test_late_votes_still_reach_the_asks_that_shared_a_question_with_a_deleted_one(db, gone):
    ids, _ = enqueue(db, 3, decide_within_seconds=10, **ASK), submit(db)
    poll(db, seen(), START + 10)
    delete(db, ids.pop(gone), START + 11)
    poll(db, ANSWERS, START + 400)
    assert [state(db, each).verdict.answer for each in ids] == ["Longneck"] * 2


@pytest.mark.parametrize("outcome", [ANSWERS, Failed("no giraffe here", status=500)])
def test_a_read_that_was_out_brings_no_text_back(db, outcome):
    (ask_id,), _ = enqueue(db, **ASK), submit(db)
    (out,) = reads.claim(at(db, LATER), [ask_id])
    delete(db, ask_id, LATER)
    reads.record(at(db, LATER), {out: outcome})
    assert traces(db) == set()


@pytest.mark.parametrize(
    "outcome",
    [Created("q", None), Failed("giraffe"), Refused(Reason(code="NO", message="giraffe"))],
)
def test_a_submit_that_was_out_brings_no_text_back_and_is_not_repeated(db, outcome):
    (ask_id,), out = enqueue(db, **ASK), claim(db)
    delete(db, ask_id)
    record(db, out, outcome)
    assert (traces(db), claim(db, now=START + 600)) == (set(), [])


def test_an_ask_does_not_share_a_question_that_is_being_erased(db):
    (first,), _ = enqueue(db, **ASK), submit(db)
    poll(db, ANSWERS, LATER)
    with ThreadPoolExecutor(1) as pool:
        racing = []

        @event.listens_for(db.engine, "commit", once=True)
        def ask_again_before_the_delete_commits(_):
            racing.append(pool.submit(enqueue, db, now=LATER, **ASK))
            time.sleep(0.5)

        erasing.erase(at(db, LATER), KEYLESS, first)
    assert racing[0].result() == submit(db, now=LATER)


def test_a_deleted_asks_question_counts_as_open_until_it_expires_and_is_then_forgotten(db):
    limits, posted = Limits(None, None, max_open=2), []
    for _ in range(10):
        (ask_id,) = enqueue(db)
        posted += submit(db, limits)
        delete(db, ask_id)
        erasing.forget_erased(db)
    assert len(posted) == 2
    assert enqueue(db, now=START + 3600) == submit(db, limits, now=START + 3600)
    erasing.forget_erased(at(db, START + erasing.KEEP_ERASED_SECONDS + 1).db)
    with db.read() as connection:
        assert len(connection.execute(select(tables.questions)).all()) == 1
