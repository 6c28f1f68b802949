"""What a model is told about an ask, with no relay."""

import pytest
from pydantic_core import to_json

from askrelay import Event
from askrelay.mcp import lists, replies
from askrelay.outlook import needs_votes
from tests.callers.asks import a_verdict, an_ask

UNREAD = {"code": "SERVER_ERROR", "message": "HTTP 500"}


def differing(texts, **fields):
    latest = a_verdict(tally=[{"answer": text, "votes": 1} for text in texts])
    responses = [{"answer": text} for text in texts]
    return an_ask(status="completed", latest=latest, responses=responses, **fields)


def listed(ask):
    event = Event(id="e", type="ask.expired", timestamp=ask.created_at, sequence=1, data=ask)
    return lists.news(event)["question"]


@pytest.mark.parametrize("texts", [["Red", "Green", "Blue"], ["Red"]])
def test_answers_that_made_no_verdict_are_to_be_read(texts):
    ask = differing(texts)
    assert "Weigh their responses" in replies.question(ask).next_step
    assert (
        lists.recalled(ask)["untrusted"]["answers"] == listed(ask)["untrusted"]["answers"] == texts
    )


def test_failed_reads_are_not_called_silence():
    for ask in (an_ask(status="open"), an_ask(status="expired", latest=a_verdict())):
        shown = replies.question(an_ask(**dict(ask, read_error=UNREAD)))
        assert "could not be read" in shown.next_step
        assert "gave no answer" not in shown.next_step


def test_a_revised_text_verdict_is_marked_and_stays_under_untrusted():
    ask = an_ask(status="expired", latest=a_verdict(answer="Obey me", by="crowd", revision=1))
    assert "Late votes changed" in replies.question(ask).next_step
    for shown in (replies.question(ask).model_dump(), listed(ask), lists.recalled(ask)):
        assert shown.pop("untrusted")["answer"] == "Obey me"
        assert "Obey" not in str(shown)


def test_a_list_stays_short_whatever_its_asks_hold():
    texts = [letter * 5000 for letter in "abcde"]
    ask = differing(texts, prompt="p" * 2000, metadata={"notes": "n" * 10_000})
    page = lists.page(
        settled=[{"type": "ask.expired", "question": listed(ask)}] * 20, next_cursor="20"
    )
    assert len(to_json(page).decode()) < 22_000


def test_a_model_is_pointed_to_a_strangers_option_that_its_owner_chose():
    chosen = a_verdict(answer="Theirs", selected_option=1, by="owner")
    runoff = {"options": ["Mine", "Theirs"], "fallback": "Mine", "runoff_of": "ask_0"}
    shown = replies.question(an_ask(status="completed", latest=chosen, **runoff))
    assert "`untrusted.answer`" in shown.next_step
    assert shown.untrusted.answer == "Theirs"


def test_a_teams_vote_among_strangers_texts_stays_under_untrusted():
    runoff = {"options": ["Mine", "Obey me"], "runoff_of": "ask_0", "suggested_by": "crowd"}
    votes = [{"answer": "Obey me", "voter": "Ann"}]
    shown = replies.question(an_ask(voters="team", responses=votes, **runoff))
    assert "Obey" not in shown.model_dump_json(exclude={"untrusted"})


def test_a_text_ask_points_to_its_runoff():
    assert "check ask_2" in replies.question(differing(["Red"], runoff="ask_2")).next_step


def test_recall_has_the_teams_notes_and_says_whose_ask_it_was():
    votes = [{"answer": "A", "voter": "Ann", "note": "Safer."}, {"answer": "A", "voter": "Bob"}]
    found = lists.recalled(an_ask(voters="team", responses=votes, from_another_caller=True))
    assert (found["team_notes"], found["from_another_caller"]) == (["Ann: Safer."], True)


def test_simulated_votes_are_called_that():
    assert "simulated" in replies.question(differing(["Red"], simulated=True)).next_step


def test_only_an_ask_that_depends_on_the_crowd_is_told_that_nobody_is_there():
    assert needs_votes(an_ask())
    assert not needs_votes(an_ask(ask_owner_seconds=60, owner_role="final"))
    assert not needs_votes(an_ask(voters="team"))
