"""Which webhooks the sweeper is told of."""

from tests.rules.builders import START, TIMING
from tests.store.actions import enqueue, new_caller
from worker.rules.delivery import CALLS_PER_RECEIVER, Room
from worker.store import deliveries, endings
from worker.store.callers import KEYLESS


def test_one_callers_backlog_at_a_host_does_not_hide_anothers_webhook(db, monkeypatch):
    monkeypatch.setattr(deliveries, "READY_AT_ONCE", 3)

    def ended(count, caller, now):
        given = {"callback_url": "https://hooks.example.com", "decide_within_seconds": 1}
        ask_ids = enqueue(db, count, caller=caller, **given)
        endings.settle_overdue(db, TIMING, now)
        return ask_ids

    hung = ended(CALLS_PER_RECEIVER + 3, KEYLESS, START + 10)
    other = ended(1, new_caller(db, "other"), START + 11)
    assert set(deliveries.ready(db, Room([]), START + 12)) < set(hung)
    out = deliveries.claim(db, hung, Room([]), TIMING, START + 12)
    assert len(out) == CALLS_PER_RECEIVER
    assert deliveries.ready(db, Room([out]), START + 12) == other
