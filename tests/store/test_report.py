"""What the report counts, on both databases."""

from dataclasses import replace

from askrelay.models import Recent
from askrelay.request import ResolveRequest
from tests.rules.builders import START, seen
from tests.store.actions import at, cancel, enqueue, new_caller, poll, settle, submit
from worker.callers.keys import KEYLESS
from worker.memory.recall import similar
from worker.memory.report import report
from worker.steps import endings

DAY = 86400


def asked(db, *votes, after=40, **given):
    """An ask that has these votes by the end of its 60 seconds."""
    (ask_id,) = enqueue(db, **{"fallback": "A", "timeout_seconds": 60} | given)
    submit(db)
    poll(db, seen(*votes), START + after, only=ask_id)
    settle(db, START + 100)
    return ask_id


def reported(db, topic=None, days=30, now=START + 200, caller=KEYLESS):
    at(db, now)
    return report(db, caller, days, topic)


def counts(of):
    return of.asks, of.answered, of.decided, of.overruled


def lessons(of):
    return [ask.id for ask in of.lessons]


def correct(db, ask_id, answer):
    endings.correct(at(db, START + 150), KEYLESS, ask_id, ResolveRequest(answer=answer))


def test_it_counts_each_ending_by_topic_and_gives_the_lessons(db):
    asked(db, 0, 0, 0, 0, 0, topic="Tone")
    overruled = asked(db, 1, 1, 1, 1, 0, topic=" TONE", after=50)
    led = asked(db, 1, topic="tone")
    asked(db, 1, 1, 1, 1, 1, fallback=None, topic="names", after=45)
    asked(db, *["keep it."] * 5, options=None, fallback="Keep it", after=55)
    asked(db)
    cancel(db, *enqueue(db))
    enqueue(db)

    found = reported(db)
    assert (counts(found), found.median_seconds) == ((7, 5, 4, 1), 47.5)
    topics = [(each.topic, counts(each)) for each in found.topics]
    assert topics == [("tone", (3, 3, 2, 1)), ("names", (1, 1, 1, 0))]
    assert lessons(found) == [led, overruled]
    assert found.recent == Recent(questions=6, answered=5, decided=4, median_seconds=47.5)

    names = reported(db, "Names ")
    assert (counts(names), lessons(names), names.recent) == ((1, 1, 1, 0), [], found.recent)
    for empty in (reported(db, days=0), reported(db, days=1, now=START + 2 * DAY)):
        assert (counts(empty), empty.median_seconds) == ((0, 0, 0, 0), None)
        assert empty.recent == found.recent


def test_a_shared_question_counts_once_and_a_correction_stands_for_it(db):
    first = asked(db, 1, 1, 1, 1, 1, topic="tone", reuse_within_seconds=DAY)
    _, last = enqueue(db, 2, fallback="A", topic="copy", reuse_within_seconds=DAY, now=START + 110)
    found = reported(db)
    assert (counts(found), lessons(found), found.median_seconds) == ((1, 1, 1, 1), [last], 40)
    assert [counts(each) for each in found.topics] == [(1, 1, 1, 1)] * 2
    assert found.recent.questions == 1

    correct(db, first, "A")
    found = reported(db)
    assert (counts(found), found.median_seconds) == ((1, 1, 1, 0), None)
    assert [(ask.id, ask.latest.by, ask.latest.leader) for ask in found.lessons] == [
        (last, "owner", "B")
    ]


def test_late_votes_count(db):
    ask_id = asked(db)
    assert (counts(reported(db)), lessons(reported(db))) == ((1, 0, 0, 0), [])
    poll(db, seen(1), START + 1000)
    assert (counts(reported(db)), lessons(reported(db))) == ((1, 1, 0, 0), [ask_id])
    poll(db, seen(1, 1, 1, 1, 1), START + 3000)
    assert counts(reported(db)) == (1, 1, 1, 1)


def test_the_owners_own_ask_is_a_lesson_but_no_sign_of_who_is_there(db):
    (ask_id,) = enqueue(db, fallback="A", owner_role="only", ask_owner_seconds=600)
    endings.resolve(at(db, START + 9), KEYLESS, ask_id, ResolveRequest(answer="C"))
    found = reported(db)
    assert (counts(found), lessons(found), found.recent.questions) == ((1, 1, 1, 1), [ask_id], 0)


def test_a_caller_sees_its_own_newest_twenty_and_an_admin_everybodys(db):
    other = new_caller(db, "other")
    ids = enqueue(db, 21, fallback="A", caller=other)
    submit(db)
    poll(db, seen(1, 1, 1, 1, 1), START + 40)
    assert (reported(db).asks, reported(db).recent.questions, reported(db).lessons) == (0, 0, [])
    for caller in (other, replace(KEYLESS, admin=True)):
        found = reported(db, caller=caller)
        assert (found.asks, found.recent.questions, lessons(found)) == (21, 20, ids[:0:-1])


def test_the_owners_answers_do_not_hide_an_empty_crowd(db):
    correct(db, asked(db), "B")
    found = reported(db)
    assert (found.answered, found.recent.questions, found.recent.answered) == (1, 1, 0)


def test_recall_under_a_topic_gives_a_correction_that_was_made_under_none(db):
    first = asked(db, 1, 1, 1, reuse_within_seconds=999)
    enqueue(db, fallback="A", reuse_within_seconds=999, topic="mascots", now=START + 110)
    correct(db, first, "A")
    assert [ask.latest.by for ask in similar(db, KEYLESS, "", 5, "mascots")] == ["owner"]
