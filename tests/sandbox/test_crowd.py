from collections import Counter
from statistics import mean

import pytest

from worker.sandbox.crowd import Crowd
from worker.sandbox.protocol import NewQuestion


def question(prompt="Which?"):
    return NewQuestion(prompt=prompt, type="multiple_choice", options=[*"abcd"], min_responses=50)


def test_the_seed_and_the_prompt_decide_the_answers():
    assert Crowd(seed=1)(question()) == Crowd(seed=1)(question())
    assert Crowd(seed=1)(question()) != Crowd(seed=2)(question())
    assert Crowd(seed=1)(question()) != Crowd(seed=1)(question("Another?"))


@pytest.mark.parametrize(("agreement", "pace"), [(1, 0), (0.9, 0.5), (0.6, 240)])
def test_agreement_and_pace_are_as_set(agreement, pace):
    crowd = Crowd(pace=pace, agreement=agreement)
    plans = [crowd(question(f"Question {n}")) for n in range(100)]
    tallies = [Counter(each.response["selected_option"] for each in plan) for plan in plans]
    assert mean(max(t.values()) / 50 for t in tallies) == pytest.approx(agreement, abs=0.03)
    assert mean(plan[-1].after / 50 for plan in plans) == pytest.approx(pace, rel=0.05)
    assert {tally.most_common(1)[0][0] for tally in tallies} == {0, 1, 2, 3}


def test_answers_arrive_over_time_and_a_person_takes_one_of_the_places(sandbox):
    box = sandbox(crowd=Crowd(pace=10, agreement=1))
    question_id = box.ask(type="text", min_responses=20)
    box.respond(question_id, answer="Mine")
    counts = []
    for seconds in (0, 100, 10_000):
        box.now += seconds
        counts.append(len(box.read(question_id)["responses"]))
    assert 1 == counts[0] < counts[1] < counts[2] == 20
    answers = Counter(response["answer"] for response in box.read(question_id)["responses"])
    assert sorted(answers.values()) == [1, 19]


@pytest.mark.parametrize(("behaviour", "end"), [("observed", "CLOSED"), ("documented", "EXPIRED")])
def test_a_slow_crowd_answers_late_only_as_observed(sandbox, behaviour, end):
    box = sandbox(behaviour, Crowd(pace=600))
    question_id = box.ask(timeout_seconds=60)
    box.now += 100_000
    assert box.read(question_id)["status"] == end
