import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.rules.builders import fields, opened, read, seeded, seen, votes
from worker.asks.verdict import Count


def judge(*answers, **given):
    ask = fields(**given)
    return Count.of(ask, votes(ask, *answers))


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
    count = judge(*answers, **given)
    assert (count.strength, count.verdict.answer, count.verdict.by) == (strength, answer, source)


@pytest.mark.parametrize(
    ("score", "replaces", "stops"),
    [
        ((3, 0), True, True),
        ((3, 1), True, True),
        ((4, 1), True, True),
        ((2, 0), True, False),
        ((2, 1), False, False),
        ((3, 2), False, False),
    ],
)
def test_a_thin_lead_confirms_a_fallback_but_does_not_replace_one(score, replaces, stops):
    answers, two = [0] * score[0] + [1] * score[1], {"options": ["A", "B"]}
    against = judge(*answers, fallback="B", **two)
    assert against.verdict.by == ("crowd" if replaces else "fallback")
    assert against.stops_early(5 - sum(score)) is stops
    assert judge(*answers, fallback="A", **two).verdict.by == "crowd"
    assert judge(*answers, **two).verdict.by == "crowd"


def test_every_response_that_was_asked_for_replaces_a_fallback():
    assert judge(0, fallback="B", min_responses=1).verdict.answer == "A"
    # An ask that shares a question can see more responses than it asked for.
    assert judge(0, 0, 0, 1, 1, fallback="B", min_responses=3).verdict.answer == "B"


@pytest.mark.parametrize("wanted", [1, 2, 5])
def test_a_strangers_words_never_replace_a_fallback(wanted):
    junk = ["asdfasdfasdf"] * wanted
    assert (
        judge(*junk, options=None, min_responses=wanted, fallback="Save").verdict.answer == "Save"
    )
    assert judge(*junk, options=None, min_responses=wanted).verdict.by == "crowd"


@seeded
@given(
    st.lists(st.integers(0, 2), max_size=4),
    st.sampled_from([None, "A", "B"]),
    st.sampled_from([{}, {"stop": "decisive"}, {"min_probability": 0.8}, {"quorum": 2}]),
)
def test_the_eager_read_expects_the_fewest_responses_that_the_rule_would_settle_on(
    answers, fallback, rule
):
    asked = opened(fallback=fallback, min_responses=7, **rule)
    assume(not (ask := read(asked, seen(*answers))).settled)
    more = ((new, option) for new in range(1, 8) for option in range(3))
    enough = (new for new, it in more if read(asked, seen(*answers, *[it] * new)).settled)
    assert ask.question.responses_needed == next(enough)


@pytest.mark.parametrize("option", [True, False, -1, 3, "1", 1.5, None, [1]])
def test_an_invalid_option_is_not_a_vote(option):
    assert votes(fields(), {"selected_option": option}) == []


def test_text_is_cleaned_and_a_blank_is_not_a_vote():
    found = votes(
        fields(options=None), " \n", "\u200b\u3164", {"answer": 7}, "a\x00b\ud800", "<b>📚</b>"
    )
    assert [vote.answer for vote in found] == ["a\ufffdb\ufffd", "<b>📚</b>"]


def test_text_agrees_across_case_form_spacing_and_closing_punctuation():
    spellings = ["CAFÉ  noir!", "cafe\u0301 noir.", "Café noir", " Café noir ", "café noir…"]
    result = judge("Tea", *spellings, options=None, fallback="café NOIR")
    assert result.votes == {"Café noir": 5, "Tea": 1}
    assert result.verdict.by == "crowd"


@pytest.mark.parametrize("mark", "\u200b\u200e\u2060\ufeff\u00ad\ufe0f\u034f\u3164\u2800\U000e0041")
def test_what_looks_alike_is_one_answer(mark):
    alike = "Buy", f"{mark}Buy", f"Buy.{mark}", f"B{mark}uy"
    assert list(judge(*alike, options=None).votes.values()) == [4]


@pytest.mark.parametrize("pair", [("C", "C#"), ("C", "C++"), ("1.5", "15"), ("?", "!")])
def test_other_differences_keep_text_apart(pair):
    assert len(judge(*pair, options=None).votes) == 2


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
    count = judge(*answers, **given)
    assert count.stops_early(count.ask.min_responses - len(answers)) is stops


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
    final = Count.of(ask, votes(ask, *responses))
    for count in range(len(responses)):
        early = Count.of(ask, votes(ask, *responses[:count]))
        if early.stops_early(len(responses) - count):
            assert early.verdict.answer == final.leader
