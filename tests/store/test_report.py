"""What the report counts, on both databases."""

from dataclasses import replace

from askrelay.models import Recent
from askrelay.request import ResolveRequest
from tests.rules.builders import START, seen
from tests.store.actions import at, cancel, enqueue, new_caller, poll, settle, submit
from tests.store.test_finding import found as searched
from tests.store.test_finding import recalled, runoff
from worker.callers.keys import KEYLESS
from worker.history.recall import similar
from worker.history.report import report
from worker.steps import endings
from worker.steps.voting import vote
from worker.team import members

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


def test_late_votes_count_and_so_does_the_time_that_they_took(db):
    ask_id = asked(db)
    assert (counts(reported(db)), lessons(reported(db))) == ((1, 0, 0, 0), [])
    poll(db, seen(1), START + 1000)
    assert (counts(reported(db)), lessons(reported(db))) == ((1, 1, 0, 0), [ask_id])
    poll(db, seen(1, 1, 1, 1, 1), START + 3000)
    found = reported(db)
    assert counts(found) == (1, 1, 1, 1)
    assert found.median_seconds == found.recent.median_seconds == 3000


def test_the_topic_whose_guesses_are_most_often_overruled_is_first(db):
    for option in (0, 0, 1, 1):
        asked(db, *[option] * 5, topic="half")
    for fallback in ("A", None, None):
        asked(db, *[1] * 5, topic="always", fallback=fallback)
    asked(db, topic="always")
    asked(db, *[1] * 5, topic="no guess", fallback=None)
    assert [(each.topic, each.in_words) for each in reported(db).topics] == [
        ("always", "4 asked, 3 answered, 3 decided, 1 of 1 against your fallback"),
        ("half", "4 asked, 4 answered, 4 decided, 2 of 4 against your fallback"),
        ("no guess", "1 asked, 1 answered, 1 decided"),
    ]


def test_a_text_ask_and_its_runoffs_are_one_lesson(db):
    named = {"fallback": "Spotty", "topic": "names"}
    first = asked(db, *["Longneck"] * 3, "Gerald", "Spotty", options=None, **named)
    options = ["Spotty", "Longneck", "Gerald"]
    cancel(db, runoff(db, first, options=options, **named))
    assert (counts(reported(db)), lessons(reported(db))) == ((1, 1, 0, 0), [first])

    second = runoff(db, first, options=options, **named)
    submit(db)
    poll(db, seen(*[2] * 5), START + 40, only=second)
    found = reported(db)
    assert (counts(found), counts(found.topics[0])) == ((1, 1, 1, 1),) * 2
    assert (lessons(found), found.recent.questions) == ([second], 2)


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


def test_the_team_teaches_as_the_crowd_does_but_is_no_sign_of_the_crowd(db):
    team = [members.holder(db, members.add(db, name)[1]) for name in ("Ann", "Bob")]
    (ask_id,) = enqueue(db, prompt="Giraffe poster?", fallback="A", voters="team")
    for member, note in zip(team, ("Too tall for the hall", None), strict=True):
        vote(at(db, START + 25), member, ask_id, ResolveRequest(answer="B", note=note))
    found = reported(db)
    assert (counts(found), found.median_seconds, found.recent.questions) == ((1, 1, 1, 1), 25, 0)
    assert [ask.latest.by for ask in found.lessons] == ["team"]
    assert recalled(db, "giraffe") == recalled(db, "tall hall") == searched(db, "hall") == [ask_id]

    correct(db, ask_id, "A")
    assert counts(reported(db)) == (1, 1, 1, 0)
