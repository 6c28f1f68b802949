"""How long after the deciding answer an ask settles, under each way of spending the reads."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import product
from statistics import fmean

from bench.lab import Lab
from bench.report import Row, expect, percentile
from bench.simulation.crowd import HOUR, Scenario, questions
from bench.simulation.world import World, first_come
from worker.rules.allocation import best_reads
from worker.rules.limits import Rate
from worker.rules.timing import Timing

TIMING = Timing(poll=(30, 45, 67, 100, 150), late=(300, 900, 3600, 10800, 28800, 43200))
LIMIT = Rate(600, HOUR)
POLICIES = {
    "no limit": (None, best_reads),
    "first come": (LIMIT, first_come),
    "askrelay": (LIMIT, best_reads),
}
HEADLINE = Scenario("60/h, 6 h timeouts", asks_per_hour=60, timeout_hours=6)
SCENARIOS = [
    HEADLINE,
    Scenario("60/h, 1 h timeouts", asks_per_hour=60, timeout_hours=1),
    Scenario("10/h, 1 h timeouts", asks_per_hour=10, timeout_hours=1),
    Scenario("30 at once each hour, 6 h timeouts", asks_per_hour=30, timeout_hours=6, at_once=30),
    Scenario("60 at once each hour, 1 h timeouts", asks_per_hour=60, timeout_hours=1, at_once=60),
]
SEEDS = (1, 2)


@dataclass(frozen=True)
class Outcome:
    lags: list[float]
    busiest_hour: int


def run(lab: Lab) -> Iterator[Row]:
    with ProcessPoolExecutor() as pool:
        for scenario in SCENARIOS:
            hours = lab.size(48 if scenario is HEADLINE else 12, 1)
            runs = {
                (policy, seed): pool.submit(simulate, scenario, policy, hours, seed)
                for policy, seed in product(POLICIES, SEEDS)
            }
            means = {}
            for policy in POLICIES:
                outcomes = [runs[policy, seed].result() for seed in SEEDS]
                lags = [lag for outcome in outcomes for lag in outcome.lags]
                means[policy], most = fmean(lags), max(each.busiest_hour for each in outcomes)
                figure = f"mean {means[policy]:.0f} s, p95 {percentile(lags, 0.95):.0f} s"
                yield Row(
                    f"lag at {scenario.name}: {policy}", f"{figure}; {most:,} reads/h at most"
                )
            if scenario is HEADLINE:
                yield from _compare(means)


def simulate(scenario: Scenario, policy: str, hours: int, seed: int) -> Outcome:
    """Measure `hours` of asks in the steady state.

    One timeout comes before them, for unanswered questions to pile up, and an hour of further
    asks comes after, so that the last ones do not have the reads to themselves.
    """
    begin, end = scenario.timeout_hours, scenario.timeout_hours + hours
    rate, choose = POLICIES[policy]
    world = World(questions(scenario, end + 1, seed), TIMING, rate, choose).run()
    lags = [
        world.asks[ask_id].settled_at - decided_at
        for ask_id, question in world.questions.items()
        if begin <= question.asked_at / HOUR < end and (decided_at := question.decided_at)
    ]
    busiest = world.most_reads_in(HOUR)
    expect(not rate or busiest <= rate.count, f"{policy} made {busiest} reads in an hour")
    return Outcome(lags, busiest)


def _compare(means: dict[str, float]) -> Iterator[Row]:
    worse, better = means["askrelay"] / means["no limit"], means["first come"] / means["askrelay"]
    yield Row("mean lag against no limit", f"{worse:.2f}x", "1.1x at most", worse <= 1.1)
    yield Row("mean lag against first come", f"{better:.2f}x better", "3x better", better >= 3)
