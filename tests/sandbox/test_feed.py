from statistics import mean

import pytest

from worker.sandbox.board import Board
from worker.sandbox.crowd import Crowd
from worker.sandbox.feed import Feed, page
from worker.sandbox.protocol import NewQuestion


class Scene:
    def __init__(self, people_per_hour=60, seed=0, behaviour="observed"):
        self.now = 0.0
        self.board = Board(Feed(Crowd(seed), people_per_hour), behaviour, lambda: self.now)

    def post(self, count, **fields):
        asked = (NewQuestion(prompt=f"Name {n}?", type="text", **fields) for n in range(count))
        return [self.board.create("agent", each) for each in asked]

    def votes_after(self, seconds):
        self.now += seconds
        return [len(question.responses) for question in self.board.newest_first()]


def test_a_page_has_the_newest_unanswered_and_then_the_partly_answered():
    questions = Scene().post(24, min_responses=2)
    assert page(questions, 0) == questions[:3:-1]
    for question in [*questions[17:], questions[23]]:
        question.add({"answer": "Mine"}, 0)
    assert page(questions, 0) == questions[16::-1] + questions[22:19:-1]


def test_among_many_unanswered_questions_none_gets_a_second_vote():
    scene = Scene()
    scene.post(200)
    votes = scene.votes_after(1200)
    assert sum(votes) > 40
    assert max(votes) == 1


def test_people_come_at_the_rate_and_answer_one_to_eight_cards():
    scene, visits = Scene(people_per_hour=360), []
    scene.post(60, min_responses=50)
    before = scene.votes_after(0)
    for _ in range(7200):
        if (votes := scene.votes_after(0.5)) != before:
            visits.append(sum(votes) - sum(before))
            before = votes
    assert len(visits) == pytest.approx(360, rel=0.15)
    assert mean(visits) == pytest.approx(4.5, rel=0.1)
    assert set(visits) >= set(range(1, 9))


def test_the_seed_decides_the_votes_however_often_they_are_read():
    def votes(seed, reads):
        scene = Scene(seed=seed)
        scene.post(30)
        return [scene.votes_after(1200 / reads) for _ in range(reads)][-1]

    assert votes(seed=1, reads=1) == votes(seed=1, reads=100) != votes(seed=2, reads=1)


@pytest.mark.parametrize(("behaviour", "end"), [("observed", "CLOSED"), ("documented", "EXPIRED")])
def test_only_a_documented_question_expires_from_the_feed(behaviour, end):
    scene = Scene(people_per_hour=1, behaviour=behaviour)
    [question] = scene.post(1, timeout_seconds=60)
    scene.votes_after(10**6)
    assert question.status == end


def test_people_come_back_after_a_long_quiet_and_state_no_confidence():
    scene = Scene()
    scene.post(1)
    scene.votes_after(10**12)
    [question] = scene.post(1)
    assert scene.votes_after(0) == [0, 5]
    assert scene.votes_after(3600) == [5, 5]
    assert all(response.keys() == {"answer"} for response in question.responses)
