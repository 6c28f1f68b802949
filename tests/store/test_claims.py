import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import update

from tests.rules.builders import START, TIMING, fields, seen
from tests.store.actions import (
    UNLIMITED,
    accept,
    at,
    cancel,
    claim,
    enqueue,
    new_caller,
    poll,
    ready,
    record,
    settle,
    state,
    submit,
)
from worker.asks.outcomes import Created, Failed, Throttled, Uncertain
from worker.db import claims, tables
from worker.errors import KeyReused, LimitReached
from worker.limits import agents
from worker.limits.limiter import Limits, Rate
from worker.ops import upkeep
from worker.steps import endings, intake, reads, submits

DUE = START + 40


def claim_reads(db, now=DUE, rate=None):
    store = at(db, now, Limits(None, rate, 0))
    return reads.claim(store, reads.ready(store))


def record_reads(db, replies, now=DUE):
    return reads.record(at(db, now), replies)


def test_racing_claims_share_the_limit_and_no_row(db):
    ids = enqueue(db, 30)
    limits = Limits(Rate(7, 60), None, 0)
    with ThreadPoolExecutor(6) as pool:
        claims = pool.map(lambda _: submits.claim(at(db, START, limits), ids), range(12))
        claims = [each for own in claims for each in own]
    record(db, claims, Created("q", None), limits)
    taken = [each.ask_id for each in claims]
    assert len(taken) == len(set(taken)) == 7
    assert submit(db, limits, now=START + 59) == []
    assert len(submit(db, limits, now=START + 60)) == 7


def test_a_claim_takes_only_the_asks_that_it_names(db):
    _, second, _ = enqueue(db, 3)
    assert [c.ask_id for c in submits.claim(at(db), [second])] == [second]
    first, _ = submit(db)
    assert [c.ask_id for c in reads.claim(at(db, DUE), [first])] == [first]


def test_naming_an_ask_does_not_move_it_up_the_queue(db):
    first, second = enqueue(db, 2)
    limits = Limits(Rate(1, 3600), Rate(1, 3600), 0)
    assert submits.claim(at(db, START, limits), [second]) == []
    assert ready(db, limits, START) == [first]

    submit(db)
    record_reads(db, {c: seen(0, 0) if c.ask_id == first else seen() for c in claim_reads(db)})
    assert reads.claim(at(db, DUE + 60, limits), [second]) == []
    assert reads.ready(at(db, DUE + 60, limits)) == [first]


def test_a_step_whose_own_message_may_still_come_is_left_alone(db):
    early, _ = enqueue(db), enqueue(db, now=START + 1)
    assert ready(db, now=START + 1.2, late_by=0.5) == early


def test_a_rule_that_raises_is_logged_with_its_traceback(db, caplog, monkeypatch):
    (ask_id,) = enqueue(db, decide_within_seconds=5)
    monkeypatch.setattr("worker.asks.lifecycle._end", lambda *_: 1 / 0)
    assert settle(db, START + 5) == []
    assert f"{ask_id}: postponed" in caplog.text and "in judged" in caplog.text


def test_a_call_counts_against_the_window_from_its_reply(db):
    limits = Limits(Rate(1, 3), None, 0)
    _, second = enqueue(db, 2)
    (slow,) = claim(db, limits)
    assert submit(db, limits, now=START + 4) == []
    record(db, [slow], Created("q_1", None), limits, START + 5)
    assert submit(db, limits, now=START + 7.9) == []
    assert submit(db, limits, now=START + 8) == [second]


def test_slow_reads_count_against_the_limit_after_their_pacing_is_paid_off(db):
    limits = Limits(None, Rate(2, 2), 0)
    ids, _ = enqueue(db, 3), submit(db)
    slow = [it for later in (0, 2) for it in reads.claim(at(db, DUE + later, limits), ids)]
    assert (len(slow), reads.claim(at(db, DUE + 4, limits), ids)) == (2, [])
    reads.record(at(db, DUE + 5, limits), dict.fromkeys(slow, seen()))
    assert [len(reads.claim(at(db, DUE + later, limits), ids)) for later in (6.9, 7)] == [0, 1]


def test_deadlines_go_first_then_callers_take_turns(db):
    bulk, other = new_caller(db, "bulk"), new_caller(db, "other")
    batch = enqueue(db, 6, caller=bulk)
    assert submit(db, room=2) == batch[:2]
    pair = enqueue(db, 2, caller=other)
    later = enqueue(db, caller=bulk, decide_within_seconds=900)
    sooner = enqueue(db, caller=other, decide_within_seconds=60)
    assert submit(db) == [*sooner, *later, batch[2], pair[0], batch[3], pair[1], *batch[4:]]


def test_each_agent_id_has_its_own_limits_however_many_keys_use_it(db):
    same, other = new_caller(db, "same", agent_id="agent"), new_caller(db, "other", agent_id="x")
    first, _, own = enqueue(db), enqueue(db, caller=same), enqueue(db, caller=other)
    assert submit(db, Limits(Rate(1, 60), None, 0)) == first + own


def test_a_cancelled_question_stays_open_until_it_expires(db):
    limits = Limits(None, None, max_open=1)
    first, second = enqueue(db, 2, timeout_seconds=60)
    assert submit(db, limits) == [first]
    cancel(db, first)
    assert submit(db, limits, now=START + 59) == []
    assert submit(db, limits, now=START + 60) == [second]


def test_a_post_that_never_left_is_not_counted(db):
    limits = Limits(Rate(1, 3600), None, 0)
    ids = enqueue(db)
    record(db, claim(db, limits), Failed("down", reached=False), limits)
    assert submit(db, limits, now=START + 2) == ids


def test_an_outage_is_probed_with_the_least_tried_ask(db):
    ids = enqueue(db, 4)
    record(db, claim(db, room=3), Uncertain("502"))
    assert [job.ask_id for job in claim(db, now=START + 20)] == ids[3:]


def test_an_ask_past_its_deadline_is_never_submitted(db):
    enqueue(db, decide_within_seconds=1)
    assert claim(db, now=START + 1) == []


def test_a_changed_agent_id_takes_over_what_is_queued_or_was_claimed_at_a_crash(db):
    enqueue(db, 2), claim(db, room=1)
    agents.adopt_queued(db, agents.register(db, "corrected"))
    endings.write_off_lost_submits(at(db, START + TIMING.lease))
    assert [job.agent.agent_id for job in claim(db, now=DUE)] == ["corrected"] * 2


def test_a_question_is_read_under_the_agent_id_that_posted_it(db):
    _, out = enqueue(db), claim(db)
    agents.adopt_queued(db, agents.register(db, "corrected"))
    record(db, out, Created("q_1", None))
    assert [job.agent.agent_id for job in claim_reads(db)] == ["agent"]


def test_a_lease_holds_while_it_is_renewed(db):
    enqueue(db), submit(db)
    held = claim_reads(db)
    claims.renew(at(db, DUE + 5).db, held, TIMING.lease)
    assert claim_reads(db, DUE + TIMING.lease + 4) == []
    assert len(claim_reads(db, DUE + TIMING.lease + 20)) == 1


def test_a_lost_submit_is_counted_and_its_late_reply_still_kept(db):
    (ask_id,) = enqueue(db)
    (job,), later = claim(db), START + TIMING.lease
    assert claim(db, now=later) == []
    endings.write_off_lost_submits(at(db, later))
    record(db, [job], Created("q_late", None), now=later)
    ask = state(db, ask_id)
    assert (ask.status, ask.question_id, ask.question.uncertain_submits) == ("open", "q_late", 1)
    assert claim(db, now=later + 60) == []


def test_a_stale_read_adds_its_facts_and_leaves_the_new_lease(db):
    (ask_id,), _ = enqueue(db), submit(db)
    (stale,), (fresh,) = claim_reads(db), claim_reads(db, DUE + TIMING.lease)
    record_reads(db, {stale: seen(0)}, DUE + 9)
    question = state(db, ask_id).question
    assert question.received == 1 and fresh.holds(question)


def test_under_a_read_limit_the_likeliest_to_settle_is_read_first(db):
    (_, promising), _ = enqueue(db, 2), submit(db)
    jobs = claim_reads(db)
    record_reads(db, {job: seen(0, 0) if job.ask_id == promising else seen() for job in jobs})
    rate = Rate(1, 3600)
    assert [job.ask_id for job in claim_reads(db, DUE + 60, rate)] == [promising]
    assert claim_reads(db, DUE + 120, rate) == []


def test_a_throttled_read_pauses_reads_but_not_submits(db):
    enqueue(db), submit(db)
    poll(db, Throttled("429", 500), DUE)
    fresh = enqueue(db)
    assert (claim_reads(db, DUE + 499), submit(db, UNLIMITED, now=DUE)) == ([], fresh)
    assert len(claim_reads(db, DUE + 500)) == 2


def overwrite(db, column, value):
    """Set a column of the first row of its table."""
    with db.write() as connection:
        connection.execute(update(column.table).filter_by(number=1).values({column: value}))


@pytest.mark.parametrize("column", [tables.asks.c.fields, tables.questions.c.body], ids=str)
def test_a_damaged_row_stalls_no_other(db, column):
    _, good = enqueue(db, 2, decide_within_seconds=5)
    overwrite(db, column, "{")
    assert settle(db, START + 5) == [good]
    assert "deadline" not in upkeep.overdue(db)


def test_an_ask_goes_on_within_a_minute_of_its_repair(db):
    (ask_id,) = enqueue(db)
    overwrite(db, tables.asks.c.fields, "{")
    submit(db)
    overwrite(db, tables.asks.c.fields, fields().model_dump_json())
    settle(db, START + 60)
    poll(db, seen(0, 0, 0), START + 60)
    assert state(db, ask_id).status == "consensus"


def test_a_damaged_question_holds_no_slot_and_is_not_counted(db):
    limits = Limits(Rate(1, 3600), None, max_open=1)
    _, good = enqueue(db, 2)
    overwrite(db, tables.questions.c.body, "{")
    assert submit(db, limits) + submit(db, limits) == [good]


def test_asks_are_stored_all_or_none(db):
    first = enqueue(db, idempotency_key="k")
    with pytest.raises(KeyReused):
        accept(db, intake.NewAsks([fields(), fields(idempotency_key="k", prompt="Another?")]))
    with pytest.raises(LimitReached):
        enqueue(db, 3, most=3)
    assert enqueue(db, 2, idempotency_key="k", most=1) == first * 2
    last = enqueue(db, 2, most=3)
    assert submit(db) == first + last


def test_an_ask_with_its_own_id_is_stored_once(db):
    given = intake.NewAsks([fields()], ask_id="ask_mine")
    assert [each.new for _ in range(2) for each in accept(db, given)] == [True, False]


def test_an_ask_that_the_gateway_always_bars_lets_others_past(db):
    now = START
    enqueue(db)
    for _ in range(5):
        record(db, claim(db, now=now), Throttled("403"), now=now)
        now += 600
    healthy = enqueue(db, now=now)
    assert submit(db, now=now) == healthy


def test_a_lease_counts_from_when_its_claim_got_the_lock(db):
    (ask_id,) = enqueue(db)
    with ThreadPoolExecutor(1) as pool, db.write() as connection:
        agents.lock(connection, [1])
        pool.submit(submits.claim, at(db), [ask_id])
        time.sleep(0.2)
        at(db, DUE)
    assert state(db, ask_id).question.leased_until == DUE + TIMING.lease


def test_processes_that_start_together_skip_no_agent_number(db):
    names = [f"agent-{number}" for number in range(1, 6)]
    with ThreadPoolExecutor(6) as pool:
        found = [set(pool.map(agents.register, [db] * 6, [name] * 6)) for name in names]
    assert found == [{1}, {2}, {3}, {4}, {5}]
