"""Asks that share a question."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from askrelay.models import Reason
from askrelay.request import ResolveRequest
from tests.rules.builders import START, TIMING, fields, seen
from tests.store.actions import UNLIMITED, claim, enqueue, new_caller, record, state, store, submit
from worker.asks.outcomes import Created, Failed, Refused
from worker.callers.keys import KEYLESS
from worker.errors import AlreadySettled, Invalid, LimitReached, NoSuchRecord, NotSettled
from worker.limits import agents, places, queues
from worker.limits.allowance import Limits, Rate
from worker.memory import recall, totals
from worker.steps import endings, holds, intake, reads, sharing
from worker.webhooks import events

PACED = Limits(None, Rate(600, 3600), 0)


def ask(db, now=START, **given):
    return enqueue(db, now=now, **{"reuse_within_seconds": 3600} | given)[0]


def poll(db, outcome, now, limits=UNLIMITED):
    """Make every read that is due, and return how many that took."""
    claims = reads.claim(db, reads.ready(db, limits, TIMING, now), limits, TIMING, now)
    reads.record(db, dict.fromkeys(claims, outcome), limits, TIMING, now)
    return len(claims)


@pytest.mark.parametrize("limits", [UNLIMITED, PACED], ids=["unlimited", "paced"])
def test_equal_asks_at_once_cost_what_one_would(db, limits):
    ask(db, prompt="The caller's row and its agent's exist from here on.", decide_within_seconds=1)
    endings.cancel(db, KEYLESS, submit(db)[0], START)
    with ThreadPoolExecutor(8) as pool:
        times = [START + n / 100 for n in range(20)]
        ids = list(pool.map(lambda now: ask(db, now, decide_within_seconds=60), times))
    (poster,) = submit(db, now=START + 1)
    assert {state(db, each).reused_from for each in ids} == {None, poster}
    moments = [START + 35, START + 36, *(now + 60 for now in times)]
    assert sum(poll(db, seen(1, 1), now, limits) for now in moments) == 2
    endings.settle_overdue(db, TIMING, START + 61)
    assert {state(db, each).result.answer for each in ids} == {"B"}
    assert [poll(db, seen(1, 1), START + wait, limits) for wait in (500, 2000, 9000)] == [1, 1, 0]


def test_a_question_is_not_read_while_a_read_of_it_is_out(db):
    first, second = ask(db), ask(db)
    submit(db)
    assert len(reads.claim(db, [first], UNLIMITED, TIMING, START + 40)) == 1
    assert reads.claim(db, [second], UNLIMITED, TIMING, START + 41) == []
    assert reads.ready(db, UNLIMITED, TIMING, START + 41) == []


def test_each_keeps_its_own_options_rule_and_event(db):
    first = ask(db, reuse_within_seconds=0)
    second = ask(db, prompt=" WHICH?\n", options=["c", "a", "b"], stop="complete", min_responses=4)
    submit(db)
    poll(db, seen(0, 0, 0), START + 40)
    assert [state(db, each).status for each in (first, second)] == ["consensus", "open"]
    poll(db, seen(0, 0, 0, 1), START + 100)
    result = state(db, second).result
    assert (result.answer, result.selected_option) == ("a", 1)
    assert [vote.selected_option for vote in state(db, second).responses] == [1, 1, 1, 2]
    assert [len(events.of_ask(db, KEYLESS, each)) for each in (first, second)] == [1, 1]
    assert state(db, first).late_reads == 0


def test_an_answered_question_settles_a_new_ask_at_once_even_with_its_poster_gone(db):
    first, second = ask(db), ask(db, options=["C", "B", "A"])
    submit(db)
    poll(db, seen(0, 0, 0, 0, 0), START + 40)
    endings.erase(db, KEYLESS, first, TIMING, START + 41)
    third = fields(options=["B", "A", "C"], reuse_within_seconds=60)
    (accepted,) = store(db, intake.NewAsks([third]), now=START + 50)
    result = accepted.ask.result
    assert (accepted.change.event, result.answer, result.selected_option) == (
        "ask.consensus",
        "A",
        1,
    )
    assert (state(db, second).result.answer, submit(db, now=START + 60)) == ("A", [])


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


def test_a_question_that_ended_with_no_answer_is_asked_again(db):
    ask(db)
    submit(db)
    poll(db, seen(0, 0, 1, 1, 2), START + 40)
    assert state(db, ask(db, START + 50)).reused_from is None


def test_equal_asks_in_one_batch(db):
    enqueue(db, 5, reuse_within_seconds=60, most=1)
    assert totals.by_status(db, KEYLESS)["queued"] == 5
    assert len(submit(db)) == 1
    assert totals.by_status(db, KEYLESS)["open"] == 5


def test_when_the_poster_is_cancelled_the_one_that_wants_most_takes_its_place(db):
    first, few, more = ask(db), ask(db, min_responses=3), ask(db, min_responses=4)
    behind = ask(db, prompt="Another?")
    endings.cancel(db, KEYLESS, first, START)
    assert submit(db) == [more, behind]
    assert (state(db, few).reused_from, state(db, few).status) == (more, "open")


def test_a_poster_cancelled_in_mid_submit_still_leaves_its_question(db):
    first, second = ask(db), ask(db)
    out = claim(db)
    endings.cancel(db, KEYLESS, first, START)
    assert claim(db) == []
    record(db, out, Created("q_1", None))
    poll(db, seen(0, 0, 0), START + 40)
    assert [state(db, each).status for each in (first, second)] == ["cancelled", "consensus"]


def test_a_poster_deleted_in_mid_submit_strands_nobody_and_its_reply_misleads_nobody(db):
    first, second = ask(db), ask(db)
    lone = ask(db, prompt="Another?")
    out = claim(db)
    for each in (first, lone):
        endings.cancel(db, KEYLESS, each, START)
        endings.erase(db, KEYLESS, each, TIMING, START)
    newest = ask(db, prompt="A third?")
    assert record(db, out, Created("q_1", None)) == []
    assert (submit(db), state(db, second).uncertain_submits) == ([second, newest], 1)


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
    ids = enqueue(db, 3, timeout_seconds=60, reuse_within_seconds=60)
    holds.hold(db, queues.waiting(db, limits, START), limits, START)
    endings.settle_overdue(db, TIMING, START + 60)
    assert [state(db, each).warnings[0].code for each in ids] == ["NOT_POSTED"] * 3


def test_the_question_keeps_its_place_and_its_count_when_its_poster_is_gone(db):
    limits = Limits(None, None, 5, max_undecided=2)
    first, _, _ = ask(db), ask(db), ask(db)
    submit(db, limits)
    endings.cancel(db, KEYLESS, first, START)
    endings.erase(db, KEYLESS, first, TIMING, START)
    with db.read() as connection:
        assert len(places.window_use(connection, 1, limits, START).window.places) == 1
        assert agents.usage(connection, 1, limits, START).open_questions == 1


def test_in_an_outage_each_fails_at_its_own_timeout(db):
    ids = [ask(db, timeout_seconds=seconds) for seconds in (60, 60, 60, 120)]
    for now in range(int(START), int(START) + 130, 5):
        record(db, claim(db, now=now), Failed("down"), now=now)
        endings.settle_overdue(db, TIMING, now)
    ended = [(state(db, each).error.code, state(db, each).settled_at - START) for each in ids]
    assert ended == [("SERVICE_UNAVAILABLE", seconds) for seconds in (60, 60, 60, 120)]


def test_a_dead_question_that_waits_for_the_owner_is_shared_only_with_asks_that_would(db):
    first = ask(db, ask_owner_seconds=3600)
    submit(db)
    poll(db, seen(expired=True), START + 40)
    again, plain = ask(db, START + 50, ask_owner_seconds=3600), ask(db, START + 50)
    assert (state(db, again).reused_from, submit(db, now=START + 50)) == (first, [plain])


def test_an_ask_does_not_expire_on_votes_that_were_read_long_ago(db):
    ask(db, timeout_seconds=600)
    submit(db)
    poll(db, seen(0, 0, 0), START + 40)
    late = ask(db, START + 700, min_probability=0.95)
    assert state(db, late).status == "open"
    poll(db, seen(0, 0, 0, 0, 0), START + 701)
    assert state(db, late).status == "consensus"


def test_a_corrected_agent_id_is_taken_up_by_followers_too(db):
    _, follower = ask(db), ask(db)
    agents.adopt_queued(db, agents.register(db, "corrected"))
    submit(db)
    (read,) = reads.claim(db, [follower], UNLIMITED, TIMING, START + 40)
    assert read.agent_id == "corrected"


def test_recall_gives_the_ask_that_saw_the_verdict(db):
    first, second = ask(db, prompt="Giraffe poster?"), ask(db, prompt="Giraffe poster?")
    submit(db)
    poll(db, seen(0), START + 40)
    endings.cancel(db, KEYLESS, second, START + 41)
    poll(db, seen(0, 0, 0, 0, 0), START + 200)
    assert [each.id for each in recall.similar(db, KEYLESS, "giraffe poster", 5)] == [first]


def test_only_so_many_may_wait_on_one_question(db):
    enqueue(db, sharing.MOST_SHARING, reuse_within_seconds=60)
    with pytest.raises(LimitReached, match="one shared question"):
        enqueue(db, 2, reuse_within_seconds=60)
    assert state(db, ask(db)).reused_from
    assert totals.by_status(db, KEYLESS)["queued"] == sharing.MOST_SHARING + 1


def test_an_ask_whose_last_read_was_kept_back_says_so(db):
    unread = ask(db, decide_within_seconds=300)
    submit(db)
    poll(db, seen(), START + 40)
    endings.settle_overdue(db, TIMING, START + 310)
    assert state(db, unread).read_error.code == "NOT_READ"


def test_an_urgent_follower_hurries_its_poster(db):
    ask(db, prompt="Another?")
    poster = ask(db)
    ask(db, decide_within_seconds=600)
    assert submit(db, room=1) == [poster]


def test_the_setting_fills_in_and_leaves_a_repeated_key_alone(db):
    def accept(reuse_seconds, **given):
        new, terms = intake.NewAsks([fields(**given)]), intake.Terms(TIMING, 0, reuse_seconds)
        return intake.enqueue(db, KEYLESS, 1, new, terms, START)[0]

    (first,) = enqueue(db, idempotency_key="k")
    assert accept(60).ask.reused_from == first
    assert accept(60, reuse_within_seconds=0).ask.reused_from is None
    assert not accept(60, idempotency_key="k").new


def test_resolving_and_deleting_refuse_what_they_must(db):
    ask_id = ask(db)
    with pytest.raises(NotSettled):
        endings.erase(db, KEYLESS, ask_id, TIMING, START)
    with pytest.raises(Invalid, match="one of the ask's options"):
        endings.resolve(db, KEYLESS, ask_id, ResolveRequest(answer="D"), START)
    endings.resolve(db, KEYLESS, ask_id, ResolveRequest(answer=" b"), START)
    with pytest.raises(AlreadySettled):
        endings.resolve(db, KEYLESS, ask_id, ResolveRequest(answer="A"), START)
    with pytest.raises(NoSuchRecord):
        endings.erase(db, new_caller(db, "other"), ask_id, TIMING, START)
    assert state(db, ask_id).result.answer == "B"
    endings.erase(db, KEYLESS, ask_id, TIMING, START)
    assert events.feed(db, KEYLESS, 0, 10)[0] == []
