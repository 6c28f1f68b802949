import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.rules.builders import fields, seeded, votes
from worker.asks.verdict import may_stop_early, verdict


def judge(*answers, **given):
    ask = fields(**given)
    return verdict(ask, votes(ask, *answers))


@pytest.mark.parametrize(
    ("answers", "given", "strength", "answer", "source"),
    [
        ((1, 1, 0), {}, "strong", "B", "crowd"),
        ((1, 1, 1, 0, 2), {"threshold": 0.6}, "strong", "B", "crowd"),
        ((1, 1, 1, 0, 2), {}, "weak", "B", "crowd"),
        ((1, 1), {}, "weak", "B", "crowd"),
        ((1, 1), {"min_strength": "strong", "fallback": "C"}, "weak", "C", "fallback"),
        ((1,), {"min_responses": 1}, "weak", "B", "crowd"),
        ((1, 1, 0, 2), {"fallback": "C"}, "split", "C", "fallback"),
        ((0, 1), {}, "split", None, "none"),
        ((1,), {"fallback": "A"}, "insufficient", "A", "fallback"),
        ((), {}, "insufficient", None, "none"),
    ],
)
def test_strength_decides_whose_answer_stands(answers, given, strength, answer, source):
    result = judge(*answers, **given)
    assert (result.strength, result.answer, result.source) == (strength, answer, source)
    assert result.selected_option == (answer and "ABC".index(answer))


def test_a_result_reports_the_tally_and_the_leaders_confidence():
    sure = [{"selected_option": 1, "confidence": c} for c in (4, 5, True)]
    result = judge({"selected_option": 0, "confidence": 1}, *sure, fallback="A")
    assert [(row.answer, row.votes) for row in result.tally] == [("A", 1), ("B", 3), ("C", 0)]
    assert (result.agreement, result.confidence, result.matches_fallback) == (0.75, 4.5, False)


def test_a_tie_has_no_confidence_and_no_votes_no_agreement():
    assert judge(*({"selected_option": n, "confidence": 5} for n in (0, 1))).confidence is None
    assert judge().agreement is None


@pytest.mark.parametrize("option", [True, False, -1, 3, "1", 1.5, None, [1]])
def test_an_invalid_option_is_not_a_vote(option):
    assert votes(fields(), {"selected_option": option}) == []


def test_text_is_cleaned_and_a_blank_is_not_a_vote():
    found = votes(fields(options=None), " \n", {"answer": 7}, "a\x00b\ud800", "<b>📚</b>")
    assert [vote.answer for vote in found] == ["a\ufffdb\ufffd", "<b>📚</b>"]


def test_text_agrees_across_case_form_spacing_and_closing_punctuation():
    spellings = ["CAFÉ  noir!", "cafe\u0301 noir.", "Café noir", " Café noir ", "café noir…"]
    result = judge("Tea", *spellings, options=None, fallback="café NOIR")
    assert [(row.answer, row.votes) for row in result.tally] == [("Café noir", 5), ("Tea", 1)]
    assert result.matches_fallback is True


@pytest.mark.parametrize("pair", [("C", "C#"), ("C", "C++"), ("1.5", "15"), ("?", "!")])
def test_other_differences_keep_text_apart(pair):
    assert len(judge(*pair, options=None).tally) == 2


@pytest.mark.parametrize(
    ("answers", "given", "stops"),
    [
        ((0, 0, 1), {}, True),
        ((0, 0, 0), {"min_responses": 9}, False),
        ((0, 0, 0), {"min_responses": 9, "quorum": 3}, True),
        ((0, 0, 1), {"stop": "decisive"}, False),
        ((0, 0, 0), {"stop": "decisive"}, True),
        ((0, 0, 0), {"stop": "decisive", "min_responses": 6}, False),
        ((0, 0, 0, True), {"stop": "decisive", "min_responses": 6}, True),
        ((0, 0, 0, 0), {"stop": "complete"}, False),
    ],
)
def test_stop_rules(answers, given, stops):
    assert may_stop_early(fields(**given), judge(*answers, **given), len(answers)) is stops


confidence = st.none() | st.integers(0, 6)
choices = st.fixed_dictionaries(
    {"selected_option": st.sampled_from([0, 0, 0, 1, 2, 7, True]), "confidence": confidence}
)
texts = st.fixed_dictionaries(
    {
        "answer": st.sampled_from(["yes", "Yes", "YES.", " yes", "no", "No!", " "]),
        "confidence": confidence,
    }
)


@seeded
@given(st.data(), st.sampled_from([(choices, ["A", "B", "C"]), (texts, None)]))
def test_the_order_of_responses_never_matters(data, kind):
    responses = data.draw(st.lists(kind[0], max_size=9))
    shuffled = data.draw(st.permutations(responses))
    assert judge(*responses, options=kind[1]) == judge(*shuffled, options=kind[1])


@seeded
@given(st.lists(choices, min_size=3, max_size=12), st.floats(0.51, 1))
def test_decisive_never_disagrees_with_the_complete_set(responses, threshold):
    ask = fields(stop="decisive", min_responses=len(responses), threshold=threshold)
    final = verdict(ask, votes(ask, *responses))
    leader, runner_up, _ = sorted(final.tally, key=lambda row: -row.votes)
    for count in range(len(responses)):
        early = verdict(ask, votes(ask, *responses[:count]))
        if may_stop_early(ask, early, count):
            assert early.answer == leader.answer
            assert leader.votes > runner_up.votes
