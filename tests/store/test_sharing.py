"""Asks that share a question."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from sqlalchemy import event, select

from askrelay.models import Reason
from askrelay.request import ResolveRequest
from tests.rules.builders import START, fields, seen
from tests.store.actions import (
    UNLIMITED,
    accept,
    at,
    cancel,
    claim,
    delete,
    enqueue,
    new_caller,
    poll,
    ready,
    record,
    settle,
    state,
    submit,
    sweep,
)
from worker.asks.outcomes import Created, Refused
from worker.callers.keys import KEYLESS
from worker.db import tables
from worker.errors import AlreadySettled, Invalid, LimitReached, NoSuchRecord, TooEarly
from worker.history import recall, totals
from worker.limits.limiter import Limits, Rate
from worker.steps import endings, erasing, intake, reads, submits, transitions
from worker.webhooks import events

USUAL = Limits(Rate(60, 3600), Rate(600, 3600), 100, max_undecided=7)
FEED_POSITION = select(tables.relay.c.feed_position)
PACED = Limits(None, Rate(600, 3600), 0)


def ask(db, now=START, **given):
    return enqueue(db, now=now, **{"reuse_within_seconds": 3600} | given)[0]


@pytest.mark.parametrize("limits", [UNLIMITED, PACED], ids=["unlimited", "paced"])
def test_equal_asks_at_once_cost_what_one_would(db, limits):
    ask(db, prompt="The caller's row and its agent's exist from here on.", decide_within_seconds=1)
    cancel(db, submit(db)[0])
    with ThreadPoolExecutor(8) as pool:
        ids = list(pool.map(lambda _: ask(db, decide_within_seconds=60), range(20)))
    ids.append(ask(db, START + 0.5, decide_within_seconds=60))
    (poster,) = submit(db, now=START + 1)
    assert {state(db, each).reused_from for each in ids} == {None, poster}
    moments = [START + 35, START + 36, START + 60, START + 60.5]
    assert sum(poll(db, seen(1, 1), now, limits) for now in moments) == 2
    settle(db, START + 61)
    assert {state(db, each).verdict.answer for each in ids} == {"B"}
    assert [poll(db, seen(1, 1), START + wait, limits) for wait in (500, 2000, 9000)] == [1, 1, 0]


def test_a_question_is_not_read_while_a_read_of_it_is_out(db):
    first, second = ask(db), ask(db)
    submit(db)
    assert len(reads.claim(at(db, START + 40), [first])) == 1
    assert reads.claim(at(db, START + 41), [second]) == []
    assert reads.ready(at(db, START + 41)) == []


def test_each_keeps_its_own_options_rule_and_event(db):
    first = ask(db, reuse_within_seconds=0)
    second = ask(db, prompt=" Which?\n", options=["C", "A ", "B"], stop="complete", min_responses=4)
    submit(db)
    poll(db, seen(0, 0, 0), START + 40)
    assert [state(db, each).status for each in (first, second)] == ["consensus", "open"]
    poll(db, seen(0, 0, 0, 1), START + 100)
    result = state(db, second).latest(False)
    assert (result.answer, result.selected_option) == ("A ", 1)
    assert [vote.selected_option for vote in state(db, second).responses] == [1, 1, 1, 2]
    assert [len(events.of_ask(db, KEYLESS, each)) for each in (first, second)] == [1, 1]
    assert state(db, first).question.late_reads == 0


@pytest.mark.parametrize("other", [{"prompt": "WHICH?"}, {"options": ["a", "B", "C"]}])
def test_letter_case_tells_one_question_from_another(db, other):
    ask(db)
    assert state(db, ask(db, **other)).reused_from is None


def test_an_answered_question_settles_a_new_ask_at_once_even_with_its_poster_gone(db):
    first, second = ask(db), ask(db, options=["C", "B", "A"])
    submit(db)
    poll(db, seen(0, 0, 0, 0, 0), START + 40)
    delete(db, first, START + 41)
    third = fields(options=["B", "A", "C"], reuse_within_seconds=60)
    (accepted,) = accept(db, intake.NewAsks([third]), now=START + 50)
    result = accepted.ask.latest(False)
    (event,) = events.of_ask(db, KEYLESS, accepted.ask.id)
    assert (event.type, result.answer, result.selected_option) == ("ask.consensus", "A", 1)
    assert (state(db, second).verdict.answer, submit(db, now=START + 60)) == ("A", [])


@pytest.mark.parametrize(
    "differs",
    [
        {"reuse_within_seconds": 0},
        {"reuse_within_seconds": 5},
        {"min_responses": 6},
        {"audience": ["ethics"]},
        {"options": ["A", "B"]},
        {"prompt": "Which"},
    ],
)
def test_what_is_not_the_same_question(db, differs):
    ask(db)
    assert state(db, ask(db, START + 10, **differs)).reused_from is None


def test_no_sharing_across_callers_or_with_other_words_in_public(db):
    card = "Is 4111 1111 1111 1111 a test card?"
    ask(db, prompt=card), ask(db, prompt=card, mask=False)
    ask(db), ask(db, mask=False), ask(db, caller=new_caller(db, "other"))
    assert len(submit(db)) == 4


@pytest.mark.parametrize(
    ("outcome", "status"),
    [
        (seen(0, 0, 1, 1, 2), "completed"),
        (seen(0, 1, expired=True), "queued"),
        (seen(0, 1), "queued"),
    ],
    ids=["2-2-1", "short, and expired", "short, and out of time"],
)
def test_a_question_with_no_verdict_is_shared_only_if_it_got_all_its_responses(db, outcome, status):
    ask(db, timeout_seconds=60)
    submit(db)
    poll(db, outcome, START + 60)
    again = state(db, ask(db, START + 70))
    assert (again.status, bool(again.reused_from)) == (status, status == "completed")


def test_equal_asks_in_one_batch(db):
    enqueue(db, 5, reuse_within_seconds=60, most=1)
    assert totals.by_status(db, KEYLESS)["queued"] == 5
    assert len(submit(db)) == 1
    assert totals.by_status(db, KEYLESS)["open"] == 5


def test_when_its_first_ask_is_cancelled_a_question_keeps_its_turn_and_asks_for_less(db):
    first, few, _ = ask(db), ask(db, min_responses=3), ask(db, min_responses=4)
    behind = ask(db, prompt="Another?")
    cancel(db, first)
    assert submit(db) == [first, behind]
    assert (state(db, few).status, state(db, few).question.body.min_responses) == ("open", 4)


@pytest.mark.parametrize("leave", [cancel, delete])
def test_an_ask_that_leaves_in_mid_submit_strands_nobody_and_misleads_nobody(db, leave):
    first, second, lone = ask(db), ask(db), ask(db, prompt="Another?")
    out = claim(db)
    leave(db, first), leave(db, lone)
    newest = ask(db, prompt="A third?")
    record(db, out, Created("q_1", None))
    poll(db, seen(0, 0, 0), START + 40)
    assert (state(db, second).status, submit(db, now=START + 40)) == ("consensus", [newest])


def test_a_question_that_the_service_refuses_is_posted_once(db):
    ids = [ask(db), ask(db)]
    record(db, claim(db), Refused(Reason(code="VALIDATION_ERROR", message="no")))
    assert [state(db, each).error.code for each in ids] == ["VALIDATION_ERROR"] * 2


def test_the_window_holds_them_together_and_counts_them_once(db):
    limits = Limits(None, None, 0, max_undecided=2)
    enqueue(db, 3, prompt="First?", reuse_within_seconds=60)
    assert len(submit(db, limits)) == 1
    ask(db, prompt="Second?")
    assert len(submit(db, limits)) == 1
    ids = enqueue(db, 3, reuse_within_seconds=60)
    assert sweep(db, limits) == []
    assert sweep(db, limits, START + 1200) == ids[:1]


@pytest.mark.parametrize("limits", [Limits(None, None, 2), Limits(None, None, 0, max_undecided=2)])
def test_a_question_keeps_its_place_and_its_count_when_its_first_ask_is_gone(db, limits):
    first, _, _ = ask(db), ask(db), ask(db)
    submit(db, limits)
    delete(db, first)
    assert enqueue(db, 2)[:1] == submit(db, limits)


@pytest.mark.parametrize("said", [True, False], ids=["the service says so", "it does not"])
@pytest.mark.parametrize("owner", [None, 3600])
def test_a_question_that_ran_out_is_not_shared_though_its_ask_waits_for_the_owner(db, said, owner):
    first = ask(db, timeout_seconds=60, ask_owner_seconds=3600)
    submit(db)
    poll(db, seen(expired=said), START + 60)
    again = ask(db, START + 70, ask_owner_seconds=owner)
    assert (state(db, first).state, submit(db, now=START + 70)) == ("with_owner", [again])


def test_an_ask_does_not_expire_on_votes_that_were_read_long_ago(db):
    ask(db, timeout_seconds=600)
    submit(db)
    poll(db, seen(0, 0, 0), START + 40)
    late = ask(db, START + 700, min_probability=0.95)
    assert submit(db, now=START + 700) == [late]


def test_recall_gives_the_ask_that_saw_the_verdict(db):
    first, second = ask(db, prompt="Giraffe poster?"), ask(db, prompt="Giraffe poster?")
    submit(db)
    poll(db, seen(0), START + 40)
    cancel(db, second, START + 41)
    poll(db, seen(0, 0, 0, 0, 0), START + 200)
    assert [each.id for each in recall.similar(db, KEYLESS, "giraffe poster", 5)] == [first]


def test_only_so_many_may_wait_on_one_question(db):
    enqueue(db, transitions.MOST_ASKS - 1, reuse_within_seconds=60)
    with pytest.raises(LimitReached, match="may wait on one question"):
        enqueue(db, 2, reuse_within_seconds=60)
    assert state(db, ask(db)).reused_from
    assert totals.by_status(db, KEYLESS)["queued"] == transitions.MOST_ASKS


def test_a_batch_takes_on_only_so_much_of_earlier_responses(db):
    text = {"options": None, "min_responses": 20, "reuse_within_seconds": 600}
    three = [fields(prompt=f"{n}?", **text) for n in range(3)]
    accept(db, intake.NewAsks(three))
    submit(db)
    poll(db, seen(*(f"{n:x<500}" for n in range(20))), START + 40)
    with pytest.raises(LimitReached, match="1,000,000 characters"):
        accept(db, intake.NewAsks(three * 34), now=START + 50)
    assert len(accept(db, intake.NewAsks(three * 33), now=START + 50)) == 99
    assert totals.by_status(db, KEYLESS)["completed"] == 3 + 99


@pytest.mark.parametrize("by", ["a read", "a late read", "their deadline"])
def test_full_questions_that_change_together_each_get_a_transaction(db, by):
    given = {"reuse_within_seconds": 60, "decide_within_seconds": 100}
    batch = [fields(prompt=f"{n % 3}?", **given) for n in range(3 * transitions.MOST_ASKS)]
    accept(db, intake.NewAsks(batch))
    submit(db)
    if by == "a late read":
        poll(db, seen(), START + 100)
    positions = [events.feed_position(db)]
    event.listen(db.engine, "commit", lambda it: positions.append(it.scalar(FEED_POSITION)))

    if by == "their deadline":
        while settle(db, START + 110):
            pass
    else:
        poll(db, seen(0, 0, 0), START + (40 if by == "a read" else 500))
    made = [after - before for before, after in pairwise(positions) if after > before]
    if by == "a late read":
        # The ask that watches a question is judged too, and may be one of those that are revised.
        most = transitions.MOST_REVISED
        assert len(made) == 3 and set(made) <= {most, most + 1}
    else:
        assert made == [transitions.MOST_ASKS] * 3


def test_an_ask_whose_last_read_was_kept_back_says_so(db):
    unread = ask(db, decide_within_seconds=300)
    submit(db)
    poll(db, seen(), START + 40)
    settle(db, START + 310)
    assert state(db, unread).question.read_error.code == "NOT_READ"


def test_an_urgent_ask_takes_the_question_that_it_shares_past_a_batch(db):
    batch = [fields(prompt=f"Number {number}?") for number in range(100)]
    ids = [each.ask.id for each in accept(db, intake.NewAsks(batch))]
    assert sweep(db, USUAL) == ids[:7]
    again = ask(db, START + 15, prompt="Number 90?", decide_within_seconds=10)
    (out,) = submits.claim(at(db, START + 15, USUAL), [again])
    assert out.ask_id == ids[90]


def test_a_question_is_ordinary_again_once_its_urgent_ask_is_cancelled(db):
    ahead, shared = ask(db, prompt="Another?"), ask(db)
    urgent = ask(db, decide_within_seconds=300)
    others = ask(db, caller=new_caller(db, "other"), decide_within_seconds=600)
    assert ready(db) == [min(shared, urgent), others, ahead]
    cancel(db, urgent)
    assert ready(db) == [others, ahead, shared]


def test_an_id_that_is_used_again_brings_none_of_the_old_questions_votes(db):
    def send(prompt):
        accept(db, intake.NewAsks([fields(prompt=prompt)], ask_id="t42"))

    send("Which?")
    sharer = ask(db)
    record(db, old := claim(db), Created("q_old", None))
    delete(db, "t42")
    send("Another?")
    poll(db, seen(0, 0, 0), START + 40)
    assert (state(db, sharer).status, state(db, "t42").responses) == ("consensus", [])
    (new,) = claim(db, now=START + 40)
    assert new.question.body.prompt == "Another?"
    assert new.question.idempotency_key != old[0].question.idempotency_key


def test_the_setting_fills_in_and_leaves_a_repeated_key_alone(db):
    def given(**more):
        return accept(db, intake.NewAsks([fields(**more)]), reuse_seconds=60)[0]

    (first,) = enqueue(db, idempotency_key="k")
    assert given().ask.reused_from == first
    assert given(reuse_within_seconds=0).ask.reused_from is None
    assert not given(idempotency_key="k").new


def test_resolving_and_deleting_refuse_what_they_must(db):
    ask_id = ask(db)
    with pytest.raises(TooEarly):
        erasing.erase(at(db), KEYLESS, ask_id)
    with pytest.raises(Invalid, match="one of the ask's options"):
        endings.resolve(at(db), KEYLESS, ask_id, ResolveRequest(answer="D"))
    endings.resolve(at(db), KEYLESS, ask_id, ResolveRequest(answer=" b"))
    with pytest.raises(AlreadySettled):
        endings.resolve(at(db), KEYLESS, ask_id, ResolveRequest(answer="A"))
    with pytest.raises(NoSuchRecord):
        erasing.erase(at(db), new_caller(db, "other"), ask_id)
    assert state(db, ask_id).verdict.answer == "B"
    delete(db, ask_id)
    assert events.feed(db, KEYLESS, 0, 10)[0] == []


def test_late_votes_do_not_flip_a_sharers_verdict_while_the_question_is_open(db):
    ask(db, min_responses=20)
    modest = ask(db, min_responses=3)
    submit(db)
    votes = [0, 0, 0, 1, 1, 1, 0, 1, 0, 1]
    for count in 3, 6, 7, 8, 9, 10:
        assert poll(db, seen(*votes[:count]), START + 200 * count)
    assert [event.type for event in events.of_ask(db, KEYLESS, modest)] == ["ask.consensus"]
