from statistics import fmean

from askrelay.request import AskRequest
from bench.sections.lag import simulate
from bench.simulation.crowd import Scenario, ScriptedQuestion, questions
from bench.simulation.reader import first_come
from bench.simulation.ways import EAGER_OFF, GUIDE, READ_LIMIT, SCHEDULE
from bench.simulation.world import World

FIELDS = AskRequest(prompt="Which?", options=["a", "b", "c"])
BUSY = Scenario("busy", asks_per_hour=90, timeout_hours=1)


def question(votes, times):
    return ScriptedQuestion(FIELDS, 0, times, [{"selected_option": vote} for vote in votes])


def test_the_deciding_answer_is_the_first_that_would_settle_the_ask():
    times = [10, 20, 30, 40, 50]
    assert question([0, 1, 0, 1, 2], times).decided_at == 30
    assert question([0, 1, 2, 0, 1], times).decided_at == 50
    assert question([0, 0, 0], [10, 20, 3601]).decided_at is None


def test_a_seed_gives_the_same_questions_and_another_seed_others():
    assert questions(BUSY, 1, seed=1) == questions(BUSY, 1, seed=1)
    assert questions(BUSY, 1, seed=1) != questions(BUSY, 1, seed=2)


def test_an_ask_settles_at_the_next_scheduled_read_and_is_then_read_late():
    world = World([question([0] * 5, [10, 20, 40, 200, 300])], SCHEDULE, READ_LIMIT, first_come)
    world.run(until=1000)
    assert [read.at for read in world.reads] == [30, 77, 390]
    assert world.asks["ask_0"].settled_at == 77
    assert world.most_reads_in(47) == 2
    assert world.most_reads_in(46) == 1


def test_under_a_binding_limit_best_first_beats_first_come():
    best, fifo = (simulate(BUSY, way, 1, seed=1) for way in (EAGER_OFF, GUIDE))
    assert len(best.lags) == len(fifo.lags) > 30
    assert fmean(best.lags) < 0.8 * fmean(fifo.lags)
