"""How many asks of a batch the same simulated volunteers decide, and how soon.

The relay is the real `worker/asks` and `worker/limits`, on the default limits and schedules. Calls
take no time. A question has three options, five responses and the `consensus` rule, and 40% to 95%
of people prefer one option.

The feed is as in the service's source: 20 cards, unanswered ones first, newest first, without those
that the person has answered. It starts empty, and nothing expires from it. People arrive at random
and answer one to eight cards, 20 s apart. Half go from the top, and half pick at random.
"""

import math
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from statistics import fmean, median, stdev

from askrelay.request import AskRequest
from bench.lab import Lab
from bench.report import Row
from bench.simulation.crowd import HOUR
from bench.simulation.feed import SimulatedFeed, Volunteers
from bench.simulation.poster import Batch, Poster
from bench.simulation.ways import ASKRELAY, GUIDE, WINDOW_OFF, Way
from worker.asks.timing import LAST_READ_GRACE

WAYS = (GUIDE, WINDOW_OFF, ASKRELAY)


@dataclass(frozen=True)
class FeedCase:
    crowd: Volunteers
    seeds: int
    """Counted from 1. The rules' constants were tuned on seeds from 100 up."""
    asks: int = 60
    timeout_hours: int = 1

    def __str__(self) -> str:
        crowd = self.crowd
        parts = [
            f"{self.asks} asks, {self.timeout_hours} h, {crowd.people_per_hour} people/h",
            crowd.others_per_hour and f"{crowd.others_per_hour} others' questions/h",
            crowd.skipped and f"{crowd.skipped:.0%} skipped",
        ]
        return ", ".join(filter(None, parts))


CASES = [
    FeedCase(Volunteers(15), seeds=16),
    FeedCase(Volunteers(5), seeds=6),
    FeedCase(Volunteers(60), seeds=6),
    FeedCase(Volunteers(5), seeds=3, timeout_hours=6),
    FeedCase(Volunteers(15), seeds=2, asks=500),
    FeedCase(Volunteers(60), seeds=2, asks=500),
    FeedCase(Volunteers(15, others_per_hour=10), seeds=6),
    FeedCase(Volunteers(60, skipped=0.2), seeds=6),
]


def run(lab: Lab) -> Iterator[Row]:
    with ProcessPoolExecutor() as pool:
        runs = {
            (case, way): [
                pool.submit(simulate, case, way, seed)
                for seed in range(1, lab.size(case.seeds, 2) + 1)
            ]
            for case in CASES
            for way in WAYS
        }
        for case in CASES:
            yield from _rows(case, {way: [r.result() for r in runs[case, way]] for way in WAYS})


def simulate(case: FeedCase, way: Way, seed: int) -> list[float]:
    """How long each verdict took, of the asks that settled as `consensus` or `completed`."""
    fields = AskRequest(
        prompt="Which is better?",
        options=["this", "that", "neither"],
        timeout_seconds=case.timeout_hours * HOUR,
    )
    poster = Poster(SimulatedFeed(case.crowd, seed), way.limits, way.timing, way.policy)
    asks = poster.run([Batch(fields, case.asks)]).asks.values()
    return [ask.settled_at - ask.created_at for ask in asks if ask.status != "expired"]


def _rows(case: FeedCase, runs: dict[Way, list[list[float]]]) -> Iterator[Row]:
    for way in WAYS:
        yield Row(f"{case}: {way.name}", _summary(runs[way]))
    pairs = zip(runs[ASKRELAY], runs[WINDOW_OFF], strict=True)
    gains = [len(ours) - len(off) for ours, off in pairs]
    noise = 2 * stdev(gains) / math.sqrt(len(gains))
    yield Row(f"{case}: the window's gain", f"{fmean(gains):+.1f} ± {noise:.1f} decided in the end")


def _summary(runs: list[list[float]]) -> str:
    times = [seconds for each in runs for seconds in each]
    # The last read of a question that was posted at once comes a moment after the hour.
    soon = sum(seconds <= HOUR + LAST_READ_GRACE for seconds in times) / len(runs)
    after = f", median {median(times) / 60:.0f} min" if times else ""
    return f"{soon:.1f} decided in the first hour, {len(times) / len(runs):.1f} in the end{after}"
