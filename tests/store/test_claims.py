from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import update

from tests.rules.builders import START, TIMING, fields, seen
from tests.store.actions import UNLIMITED, claim, enqueue, new_caller, order, state, submit
from worker.errors import KeyReused, LimitReached
from worker.rules.limits import Limits, Rate
from worker.rules.outcomes import Created, Throttled, Unavailable, Uncertain
from worker.store import agents, endings, intake, leases, reads, submits, tables
from worker.store.callers import KEYLESS
from worker.store.leases import LEASE_SECONDS

DUE = START + 40


def claim_reads(db, now=DUE, rate=None):
    return reads.claim(db, rate, TIMING, 100, now).jobs


def test_racing_claims_share_the_limit_and_no_row(db):
    enqueue(db, 30)
    limits = Limits(Rate(7, 60), None, 0)
    with ThreadPoolExecutor(6) as pool:
        taken = [
            i for ids in pool.map(lambda _: submit(db, limits, room=2), range(12)) for i in ids
        ]
    assert len(taken) == len(set(taken)) == 7
    assert submit(db, limits, now=START + 59) == []
    assert len(submit(db, limits, now=START + 60)) == 7


def test_a_call_counts_against_the_window_from_its_reply(db):
    limits = Limits(Rate(1, 3), None, 0)
    _, second = enqueue(db, 2)
    (slow,) = claim(db, limits)
    assert submit(db, limits, now=START + 4) == []
    submits.record(db, [(slow, Created("q_1", None))], TIMING, START + 5)
    assert submit(db, limits, now=START + 7.9) == []
    assert submit(db, limits, now=START + 8) == [second]


def test_deadlines_go_first_then_callers_take_turns(db):
    bulk, other = new_caller(db, "bulk"), new_caller(db, "other")
    batch = enqueue(db, 6, caller=bulk)
    assert submit(db, room=2) == batch[:2]
    pair = enqueue(db, 2, caller=other)
    later = enqueue(db, caller=bulk, decide_within_seconds=900)
    sooner = enqueue(db, caller=other, decide_within_seconds=60)
    assert submit(db) == [*sooner, *later, batch[2], pair[0], batch[3], pair[1], *batch[4:]]


def test_each_agent_id_has_its_own_allowance_however_many_keys_use_it(db):
    same, other = new_caller(db, "same", agent_id="agent"), new_caller(db, "other", agent_id="x")
    first, _, own = enqueue(db), enqueue(db, caller=same), enqueue(db, caller=other)
    assert submit(db, Limits(Rate(1, 60), None, 0)) == first + own


def test_a_cancelled_question_stays_open_until_it_expires(db):
    limits = Limits(None, None, max_open=1)
    first, second = enqueue(db, 2, timeout_seconds=60)
    assert submit(db, limits) == [first]
    endings.cancel(db, KEYLESS, first, START)
    assert submit(db, limits, now=START + 59) == []
    assert submit(db, limits, now=START + 60) == [second]


def test_a_post_that_never_left_costs_no_allowance(db):
    limits = Limits(Rate(1, 3600), None, 0)
    ids = enqueue(db)
    submits.record(db, [(*claim(db, limits), Unavailable("down", reached=False))], TIMING, START)
    assert submit(db, limits, now=START + 2) == ids


def test_an_outage_is_probed_with_the_least_tried_ask(db):
    ids = enqueue(db, 4)
    submits.record(db, [(job, Uncertain("502")) for job in claim(db, room=3)], TIMING, START)
    assert [job.ask_id for job in claim(db, now=START + 20)] == ids[3:]


def test_an_ask_past_its_deadline_is_never_submitted(db):
    enqueue(db, decide_within_seconds=1)
    assert claim(db, now=START + 1) == []


def test_a_changed_agent_id_takes_over_the_queued_asks(db):
    enqueue(db)
    agents.adopt_queued(db, agents.register(db, "corrected"))
    assert [job.agent_id for job in claim(db)] == ["corrected"]


def test_a_lease_holds_while_it_is_renewed(db):
    enqueue(db), submit(db)
    held = claim_reads(db)
    leases.renew(db, tables.asks, held, DUE + 5)
    assert claim_reads(db, DUE + LEASE_SECONDS + 4) == []
    assert len(claim_reads(db, DUE + LEASE_SECONDS + 20)) == 1


def test_a_lost_submit_is_counted_and_its_late_reply_still_kept(db):
    (ask_id,) = enqueue(db)
    (job,), later = claim(db), START + LEASE_SECONDS
    assert claim(db, now=later) == []
    endings.write_off_lost_submits(db, TIMING, later)
    submits.record(db, [(job, Created("q_late", None))], TIMING, later)
    ask = state(db, ask_id)
    assert (ask.status, ask.question_id, ask.uncertain_submits) == ("open", "q_late", 1)
    assert claim(db, now=later + 60) == []


def test_a_stale_read_adds_its_facts_and_leaves_the_new_lease(db):
    (ask_id,), _ = enqueue(db), submit(db)
    (stale,), (fresh,) = claim_reads(db), claim_reads(db, DUE + LEASE_SECONDS)
    reads.record(db, [(stale, seen(0))], TIMING, DUE + 9)
    assert (state(db, ask_id).received, state(db, ask_id).claimed_at) == (1, fresh.claimed_at)


def test_under_a_read_limit_the_likeliest_to_settle_is_read_first(db):
    (_, promising), _ = enqueue(db, 2), submit(db)
    jobs = claim_reads(db)
    results = [(job, seen(0, 0) if job.ask_id == promising else seen()) for job in jobs]
    reads.record(db, results, TIMING, DUE)
    rate = Rate(1, 3600)
    assert [job.ask_id for job in claim_reads(db, DUE + 60, rate)] == [promising]
    assert claim_reads(db, DUE + 120, rate) == []


def test_a_throttled_read_pauses_reads_but_not_submits(db):
    enqueue(db), submit(db)
    reads.record(db, [(*claim_reads(db), Throttled("429", 500))], TIMING, DUE)
    fresh = enqueue(db)
    assert (claim_reads(db, DUE + 499), submit(db, UNLIMITED, now=DUE)) == ([], fresh)
    assert len(claim_reads(db, DUE + 500)) == 2


def test_a_damaged_row_stalls_no_other(db):
    bad, good = enqueue(db, 2, decide_within_seconds=5)
    with db.write() as connection:
        connection.execute(update(tables.asks).where(tables.asks.c.id == bad).values(fields="{"))
    assert [change.ask.id for change in endings.settle_overdue(db, TIMING, START + 5)] == [good]


def test_a_damaged_row_holds_no_slot_and_spends_no_allowance(db):
    limits = Limits(Rate(1, 3600), None, max_open=1)
    bad, good = enqueue(db, 2)
    with db.write() as connection:
        connection.execute(update(tables.asks).where(tables.asks.c.id == bad).values(fields="{"))
    assert submit(db, limits) + submit(db, limits) == [good]


def test_orders_in_one_transaction_stand_or_fall_alone(db):
    orders = [
        order(idempotency_key="k"),
        intake.Order([fields(), fields(idempotency_key="k", prompt="Another?")]),
        order(3),
        order(2, idempotency_key="k"),
        order(2),
    ]
    first, reused, too_many, repeats, last = intake.enqueue(db, KEYLESS, 1, orders, 3, START)
    assert (type(reused), type(too_many)) == (KeyReused, LimitReached)
    assert [(each.ask.id, each.new) for each in repeats] == [(first[0].ask.id, False)] * 2
    agents.register(db, "agent")
    assert submit(db) == [each.ask.id for each in first + last]


def test_an_order_with_its_own_id_is_stored_once(db):
    twice = [intake.Order([fields()], ask_id="ask_mine")] * 2
    replies = [
        *intake.enqueue(db, KEYLESS, 1, twice, 0, START),
        *intake.enqueue(db, KEYLESS, 1, twice, 0, START),
    ]
    assert [accepted.new for (accepted,) in replies] == [True, False, False, False]


def test_an_ask_that_the_gateway_always_bars_lets_others_past(db):
    now = START
    enqueue(db)
    for _ in range(5):
        submits.record(db, [(*claim(db, now=now), Throttled("403"))], TIMING, now)
        now += 600
    healthy = enqueue(db, now=now)
    assert submit(db, now=now) == healthy
