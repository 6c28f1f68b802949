"""Topics, and words as people type them, on both databases."""

import uuid

import pytest

from tests.store.actions import UNLIMITED, enqueue, new_caller, state
from tests.store.test_finding import answer, answered, found, recalled
from worker.callers.keys import KEYLESS
from worker.errors import KeyReused
from worker.history import listing, recall


def on_topic(db, topic, query="", limit=5):
    return [ask.id for ask in recall.similar(db, KEYLESS, query, limit, topic)]


def test_a_topic_gives_all_that_was_said_under_it(db):
    card = answered(db, "Apologise for a declined card?", topic="Error messages")
    upload = answered(db, "Blame the network for a failed upload?", topic=" error\tMESSAGES")
    answered(db, "A declined card: offer PayPal?", topic="checkout")
    answered(db, "Theirs?", topic="error messages", caller=new_caller(db, "other"))
    (queued,) = enqueue(db, topic="error messages")

    assert on_topic(db, "ERROR  messages") == [upload, card]
    assert on_topic(db, "error messages", limit=1) == [upload]
    assert on_topic(db, "error messages", "declined card") == [card]
    assert on_topic(db, "error") == []
    assert set(recalled(db, "What tone should our many error messages take?")) == {card, upload}
    listed = listing.page(db, KEYLESS, UNLIMITED, 9, listing.Filter(topic="Error Messages")).asks
    assert [ask.id for ask in listed] == found(db, "messages") == [queued, upload, card]
    assert listed[2].topic == "Error messages"


def test_asks_share_a_question_across_topics_and_each_topic_has_it_once(db):
    (first,) = enqueue(db, topic="tone", reuse_within_seconds=60)
    _, last = enqueue(db, 2, topic="copy", reuse_within_seconds=60)
    answer(db, 0, 0, 0, 0, 0)
    assert state(db, last).reused_from == first
    assert (on_topic(db, "tone"), on_topic(db, "copy")) == ([first], [last])


def test_a_key_is_refused_for_another_topic_unless_it_is_a_rows(db):
    rows = f"file-{'0' * 32}-1"
    first = enqueue(db, idempotency_key=rows, topic="tone")
    assert enqueue(db, idempotency_key=rows, topic="copy") == first
    enqueue(db, idempotency_key="mine", topic="tone")
    with pytest.raises(KeyReused, match="a different topic"):
        enqueue(db, idempotency_key="mine", topic="copy")


def test_words_are_found_as_people_type_them(db):
    ask_id = answered(db, "Don\u2019t open in Łódź?")
    for typed in ("lodz", "ŁÓDŹ", "don't lodz"):
        assert found(db, typed) == recalled(db, typed) == [ask_id]


def test_a_key_that_we_made_up_is_matched_only_whole(db):
    random = str(uuid.UUID("42" * 16))
    for key in (random, f"celery:{random}", f"file-{'42' * 16}-1", f"console-{'42' * 12}"):
        made = enqueue(db, prompt="Number 7?", idempotency_key=key)
        assert found(db, key) == found(db, f"number {key.upper()}") == made
    own = enqueue(db, prompt="Number 7?", idempotency_key="ticket-42")
    assert found(db, "number 42") == own
