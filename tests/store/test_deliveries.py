"""Finding and claiming the webhooks that are due."""

from tests.rules.builders import START, TIMING, fields
from tests.store.actions import (
    accept,
    cancel,
    enqueue,
    new_caller,
    settle,
)
from worker.callers.keys import KEYLESS
from worker.steps.intake import NewAsks
from worker.webhooks import deliveries
from worker.webhooks.attempts import CALLS_PER_RECEIVER, Capacity


def test_one_callers_backlog_at_a_host_does_not_hide_anothers_webhook(db):
    def ended(count, caller, now):
        given = {"callback_url": "https://hooks.example.com", "decide_within_seconds": 1}
        ask_ids = enqueue(db, count, caller=caller, **given)
        while settle(db, now):
            pass
        return ask_ids

    hung = ended(CALLS_PER_RECEIVER + deliveries.READY_AT_ONCE, KEYLESS, START + 10)
    other = ended(1, new_caller(db, "other"), START + 11)
    assert set(deliveries.ready(db, Capacity([]))) < set(hung)
    out = deliveries.claim(db, hung, Capacity([]), TIMING.lease)
    assert len(out) == CALLS_PER_RECEIVER
    assert deliveries.ready(db, Capacity([out])) == other


def test_a_claim_says_whether_its_ask_came_from_this_machine(db):
    given = fields(callback_url="https://hooks.example.com")
    made = [accept(db, NewAsks([given], local=local))[0].ask.id for local in (True, False)]
    for ask_id in made:
        cancel(db, ask_id)
    claims = deliveries.claim(db, made, Capacity([]), TIMING.lease)
    assert [claim.local for claim in claims] == [True, False]
