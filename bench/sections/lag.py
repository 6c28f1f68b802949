"""How long after the deciding answer an ask settles, under each way of spending the reads.

The deciding answer is the first after which a read would have settled the ask. If a later answer
undoes the consensus before it is seen, the further wait counts as lag.

The relay is the real `worker/asks` and `worker/limits` on the default schedules, late reads
included, swept once a second. Calls take no time. The submit and open limits and the window are
off, so every way faces the same questions. The guide's way keeps the poll schedule and, under the
limit, makes the longest overdue read first. All else is the relay's own: the pacing, the reserve,
last reads first and late reads last. At one read in 6.3 s, a round of 60 takes over six minutes.

A question has three options, five responses and the `consensus` rule. A fifth are never answered.
The others get answers at random, with a mean gap that varies by question (log-normal, with a median
of 4 minutes), and 40% to 95% of people prefer one option.
"""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from statistics import fmean

from bench.lab import Lab
from bench.report import Row, expect, percentile
from bench.simulation.crowd import HOUR, Scenario, questions
from bench.simulation.ways import ASKRELAY, EAGER_OFF, GUIDE, READ_LIMIT, Way
from bench.simulation.world import World

WAYS = (GUIDE, EAGER_OFF, ASKRELAY)
SEED = 1
"""The rules' constants were tuned on seeds from 100 up."""


@dataclass(frozen=True)
class LagCase:
    scenario: Scenario
    hours: int


CASES = [
    LagCase(Scenario("1/h, 1 h timeouts", 1, timeout_hours=1), 400),
    LagCase(Scenario("10/h, 1 h timeouts", 10, timeout_hours=1), 40),
    LagCase(Scenario("60/h, 1 h timeouts", 60, timeout_hours=1), 24),
    LagCase(Scenario("60/h, 6 h timeouts", 60, timeout_hours=6), 18),
    LagCase(Scenario("60 at once each hour, 1 h timeouts", 60, timeout_hours=1, at_once=60), 4),
]


@dataclass(frozen=True)
class Lags:
    lags: list[float]
    reads_an_ask: float

    def __str__(self) -> str:
        mean, p95 = fmean(self.lags), percentile(self.lags, 0.95)
        return f"mean {mean:.0f} s, p95 {p95:.0f} s; {self.reads_an_ask:.1f} reads an ask"


def run(lab: Lab) -> Iterator[Row]:
    with ProcessPoolExecutor() as pool:
        runs = {
            (case, way): pool.submit(
                simulate, case.scenario, way, lab.size(case.hours, 1 + case.hours // 20), SEED
            )
            for case in CASES
            for way in WAYS
        }
        for case in CASES:
            yield from _rows(case, {way: runs[case, way].result() for way in WAYS})


def simulate(scenario: Scenario, way: Way, hours: int, seed: int) -> Lags:
    """Measure `hours` of asks in the steady state.

    One timeout comes before them, for unanswered questions to pile up, and an hour of further
    asks comes after, so that the last ones do not have the reads to themselves.
    """
    begin, end = scenario.timeout_hours, scenario.timeout_hours + hours
    world = World(questions(scenario, end + 1, seed), way.timing, READ_LIMIT, way.policy).run()
    lags = [
        world.asks[ask_id].settled_at - decided_at
        for ask_id, question in world.questions.items()
        if begin <= question.asked_at / HOUR < end and (decided_at := question.decided_at)
    ]
    busiest = world.most_reads_in(HOUR)
    expect(busiest <= READ_LIMIT.count, f"{way.name} made {busiest} reads in an hour")
    return Lags(lags, len(world.reads) / len(world.asks))


def _rows(case: LagCase, outcomes: dict[Way, Lags]) -> Iterator[Row]:
    for way, outcome in outcomes.items():
        yield Row(f"lag at {case.scenario.name}: {way.name}", str(outcome))
    reads = outcomes[ASKRELAY].reads_an_ask / outcomes[EAGER_OFF].reads_an_ask
    yield Row(f"eager reads at {case.scenario.name}", f"{reads:.2f}x the reads")
