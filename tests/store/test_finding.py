"""Search and recall, on both databases."""

from askrelay.request import ResolveRequest
from tests.rules.builders import START, fields, seen
from tests.store.actions import (
    UNLIMITED,
    accept,
    at,
    cancel,
    delete,
    enqueue,
    new_caller,
    poll,
    state,
    submit,
)
from worker.callers.keys import KEYLESS
from worker.history import listing, recall
from worker.steps import endings, intake

LATER = START + 40


def answer(db, *answers):
    """Post what is queued, and read these answers for every question."""
    while submit(db):
        pass
    while poll(db, seen(*answers), LATER):
        pass


def answered(db, prompt, count=1, **given):
    ids = enqueue(db, count, prompt=prompt, min_responses=3, **given)
    answer(db, 0, 0, 0)
    return ids[-1]


def runoff(db, first, **given):
    """Only the id of the text ask makes it one."""
    asked = fields(**given).model_copy(update={"runoff_of": first})
    return accept(db, intake.NewAsks([asked]))[0].ask.id


def correct(db, ask_id, answer="B", note=None):
    endings.correct(at(db, LATER), KEYLESS, ask_id, ResolveRequest(answer=answer, note=note))


def found(db, search, caller=KEYLESS):
    page = listing.page(db, caller, UNLIMITED, 50, listing.Filter(search=search))
    return [ask.id for ask in page.asks]


def recalled(db, query, caller=KEYLESS, limit=5):
    return [ask.id for ask in recall.similar(db, caller, query, limit)]


def test_a_search_finds_what_people_wrote_and_not_the_names_of_fields(db):
    (choice,) = enqueue(
        db,
        prompt='Hang the giraffe poster at the École, "100%" 长颈鹿海报?',
        options=["Straße", "Corridor"],
        metadata={"ticket": "T-77", "tags": [{"floor": 3141}]},
        idempotency_key="run/alpha_1",
        callback_url="https://hooks.example/inbox",
        callback_headers={"X-Token": "made-up-token"},
        audience=["ethics"],
    )
    answer(db)
    (text,) = enqueue(db, prompt="Name it", options=None, fallback="Spotty", min_responses=1)
    answer(db, "Call her Longneck")
    for search in (
        *("école", "ECOLE", "poster giraffe", "iraff", "颈鹿", "STRASSE", '"100%"', "ethics"),
        *("t-77", '"floor":3141', "ticket", "alpha_1", "hooks.example/inbox", choice, choice[9:19]),
    ):
        assert found(db, search) == [choice], search
    for search in ("spotty", "longneck", f"{text} name"):
        assert found(db, search) == [text], search
    for search in ("threshold", "time", "data", "null", "general", "ask", "g_raffe", "g%e"):
        assert found(db, search) == [], search
    assert found(db, "made-up") == found(db, "x-token") == found(db, "giraffe spotty") == []


def test_a_search_finds_the_question_id_and_the_owners_note_for_their_caller_alone(db):
    other, admin = new_caller(db, "other"), new_caller(db, "admin", admin=True)
    enqueue(db, 10, caller=other)
    (ask_id,) = enqueue(db)
    submit(db)
    endings.resolve(at(db), KEYLESS, ask_id, ResolveRequest(answer="A", note="Legal agreed"))
    for search in (state(db, ask_id).question_id, "legal"):
        assert found(db, search) == found(db, search, admin) == [ask_id]
        assert found(db, search, other) == []


def test_recall_ranks_by_similarity_and_then_by_date(db):
    exact = answered(db, "Refund the late delivery?")
    again = answered(db, "Refund the late delivery?")
    longer = answered(db, "Refund the late delivery of a damaged piano to Lisbon?")
    partly = answered(db, "Apologise for the late delivery?")
    answered(db, "Should we refund the conference tickets?")
    assert recalled(db, "deliveries that are late: refunding") == [again, exact, longer, partly]
    assert recalled(db, "late delivery refund", limit=1) == [again]
    assert recalled(db, "Should we rename the cluster?") == recalled(db, "\x00?") == []


def test_recall_has_only_the_callers_own_asks_that_somebody_answered(db):
    other, admin = new_caller(db, "other"), new_caller(db, "admin", admin=True)
    theirs = answered(db, "Giraffe poster?", caller=other)
    (split,) = enqueue(db, prompt="Giraffe poster?", min_responses=2)
    enqueue(db, prompt="Giraffe poster, still open?")
    answer(db, 0, 1)
    by_owner, cancelled, _queued = enqueue(db, 3, prompt="Giraffe poster?")
    endings.resolve(at(db, LATER), KEYLESS, by_owner, ResolveRequest(answer="A"))
    cancel(db, cancelled, LATER)
    assert recalled(db, "giraffe") == [by_owner, split]
    assert recalled(db, "giraffe", other) == [theirs]
    assert recalled(db, "giraffe", admin) == []
    everybodys = recall.similar(db, other, "giraffe", 5, shared=True)
    assert [ask.id for ask in everybodys] == [by_owner, theirs, split]


def test_asks_that_share_a_question_are_recalled_once_while_any_is_left(db):
    older = answered(db, "Giraffe poster in the hall?")
    *_, previous, latest = enqueue(db, 80, prompt="Giraffe poster?", reuse_within_seconds=60)
    answer(db, 0, 0, 0, 0, 0)
    assert recalled(db, "giraffe poster") == [latest, older]
    delete(db, latest, LATER)
    assert recalled(db, "giraffe poster") == [previous, older]


def test_the_owners_correction_comes_before_the_crowds_verdicts_and_is_found_by_its_note(db):
    corrected = answered(db, "Refund the late delivery?", topic="refunds")
    latest = answered(db, "Refund the late delivery?", count=60, options=["C", "B", "A"])
    other = answered(db, "Refund the late delivery of a piano?")
    correct(db, corrected, note="Only perishable goods")
    for query in ("Refund the late delivery?", "late refunds"):
        assert recalled(db, query, limit=2) == [corrected, latest]
    assert recalled(db, "late piano refund")[0] == other
    assert recalled(db, "perishables") == [corrected]

    correct(db, corrected, note="Only flowers")
    assert (recalled(db, "perishables"), recalled(db, "flower")) == ([], [corrected])


def test_a_runoff_stands_for_its_text_ask_once_answered_and_until_the_owner_speaks(db):
    (first,) = enqueue(db, prompt="Name the giraffe", options=None, min_responses=3)
    answer(db, "Spotty", "Spotty", "Longneck")
    second = runoff(db, first, prompt="Best of these?", options=["Spotty", "Longneck"])
    assert (recalled(db, "giraffe"), state(db, first).runoff) == ([first], second)

    answer(db, *[1] * 5)
    assert recalled(db, "giraffe") == recalled(db, "longneck") == [second]
    correct(db, first, "Gerald")
    assert recalled(db, "giraffe") == recalled(db, "longneck") == [first]
    delete(db, second, LATER)
    assert state(db, first).runoff is None


def test_an_old_ask_is_recalled_by_its_rare_words_when_the_rest_are_too_common(db, monkeypatch):
    monkeypatch.setattr("worker.history.ranking.TOO_MANY", 10)
    monkeypatch.setattr("worker.history.ranking.NEWEST", 5)
    old = answered(db, "Refund the customer for the piano?")
    latest = answered(db, "Refund the customer?", count=60)
    assert recalled(db, "customer piano refund")[0] == old
    assert recalled(db, "customer refund")[0] == latest
