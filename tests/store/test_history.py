from concurrent.futures import ThreadPoolExecutor

from askrelay.models import Attempt
from tests.rules.builders import START, TIMING
from tests.store.actions import (
    UNLIMITED,
    cancel,
    enqueue,
    settle,
    submit,
)
from worker.asks.outcomes import Sent
from worker.callers.keys import KEYLESS
from worker.history import listing
from worker.steps import erasing
from worker.webhooks import deliveries, events
from worker.webhooks.attempts import Capacity


def test_the_feed_skips_nothing_while_writers_race(db):
    ids, followed, position = enqueue(db, 120), [], 0
    with ThreadPoolExecutor(6) as pool:
        writers = [pool.submit(cancel, db, each) for each in ids]
        while True:
            finished = all(writer.done() for writer in writers)
            page, position = events.feed(db, KEYLESS, position, 1000)
            followed += [event.data.id for event in page]
            if finished:
                break
    assert sorted(followed) == sorted(ids)


def test_pruning_spares_what_is_unsettled_watched_or_undelivered(db):
    def ended(url=None):
        (ask_id,) = enqueue(db, callback_url=url)
        cancel(db, ask_id)
        return ask_id

    (watched,), _ = enqueue(db, decide_within_seconds=1), submit(db)
    settle(db, START + 5)
    statuses = {ended("https://a.example"): 200, ended("https://b.example"): 410}
    claims = deliveries.claim(db, statuses, Capacity([]), TIMING.lease)
    attempt = {"at": 0, "error": None, "duration_ms": 1, "response": ""}
    replies = {c: Sent(Attempt(status_code=statuses[c.ask_id], **attempt)) for c in claims}
    deliveries.record(db, replies, (5,))
    (_, failed), _, pending, (unsettled,) = (
        statuses,
        ended(),
        ended("https://c.example"),
        enqueue(db),
    )

    assert erasing.prune(db, settled_before=START) == 0
    assert erasing.prune(db, settled_before=START + 10) == 2
    kept = {ask.id for ask in listing.page(db, KEYLESS, UNLIMITED, 10, listing.Filter()).asks}
    assert kept == {watched, failed, pending, unsettled}
    assert {event.data.id for event in events.feed(db, KEYLESS, 0, 10)[0]} == kept - {unsettled}


def test_a_search_goes_on_from_its_cursor(db):
    ids = [enqueue(db, prompt="needle" if n in (0, 4, 5) else "hay")[0] for n in range(8)]
    pages, cursor = [], None
    while cursor or not pages:
        which = listing.Filter(search="needle", cursor=cursor and int(cursor))
        page = listing.page(db, KEYLESS, UNLIMITED, 2, which)
        pages.append([ask.id for ask in page.asks])
        cursor = page.next_cursor
    assert pages == [[ids[5], ids[4]], [ids[0]]]
