"""CPU per ask and asks per second: the same job, by the relay and by each peer."""

from collections.abc import Iterator
from dataclasses import dataclass

import psycopg

from bench.contenders import CONTENDERS, OURS, PEERS, Contender
from bench.lab import Lab, cpu_seconds
from bench.report import Row, expect
from tests.harness import eventually

LATENCIES = (0, 0.2)
WARM_UP = 20


@dataclass(frozen=True)
class Cost:
    asks_per_second: float
    milliseconds: dict[str, float]
    """CPU per ask, by who spent it."""
    enqueuer: float

    @property
    def cpu(self) -> float:
        return sum(self.milliseconds.values())


def run(lab: Lab) -> Iterator[Row]:
    names = lab.options.only or list(CONTENDERS)
    expect(set(names) <= set(CONTENDERS), f"--only takes {', '.join(CONTENDERS)}")
    count = lab.options.asks or lab.size(2000, 150)
    costs: dict[str, dict[float, Cost]] = {}
    for name in names:
        with CONTENDERS[name](lab) as contender:
            _measure(lab, contender, WARM_UP, 0)
            costs[name] = {each: _measure(lab, contender, count, each) for each in LATENCIES}
        _drop(contender.database_url)
        yield from _describe(name, costs[name])
    if peers := {name: costs[name] for name in costs.keys() & PEERS}:
        for name in sorted(costs.keys() & OURS):
            yield from _compare(name, costs[name], peers)


def _measure(lab: Lab, contender: Contender, count: int, latency: float) -> Cost:
    spenders = {"workers": contender.workers, "Postgres": [lab.postgres], "Redis": [lab.redis]}
    lab.fakes.begin(latency=latency)
    with psycopg.connect(contender.database_url, autocommit=True) as db:

        def finished() -> int:
            return db.execute(contender.finished).fetchone()[0]

        earlier = contender.finished and finished()
        before = {name: cpu_seconds(processes) for name, processes in spenders.items()}
        enqueuer = contender.enqueue(count)
        lab.fakes.wait_for(count, "webhooks")
        if contender.finished:
            eventually(lambda: finished() == earlier + count)
        spent = {name: cpu_seconds(each) - before[name] for name, each in spenders.items()}
    jobs = lab.fakes.jobs(count)
    seconds = max(job.delivered_at for job in jobs) - min(job.submitted_at for job in jobs)
    milliseconds = {name: 1000 * each / count for name, each in spent.items()}
    return Cost(count / seconds, milliseconds, 1000 * enqueuer / count)


def _drop(database_url: str) -> None:
    """So that the next contender is not charged for vacuuming this one's tables."""
    server, _, name = database_url.rpartition("/")
    with psycopg.connect(f"{server}/postgres", autocommit=True) as db:
        db.execute(f"DROP DATABASE {name} WITH (FORCE)")


def _describe(name: str, costs: dict[float, Cost]) -> Iterator[Row]:
    cost = costs[0]
    parts = ", ".join(f"{who} {spent:.1f}" for who, spent in cost.milliseconds.items())
    yield Row(f"{name}: CPU per ask", f"{cost.cpu:.1f} ms ({parts}); enqueuer {cost.enqueuer:.2f}")
    rates = (f"{c.asks_per_second:.0f} at {1000 * latency:.0f} ms" for latency, c in costs.items())
    yield Row(f"{name}: asks per second", ", ".join(rates))


def _compare(
    who: str, ours: dict[float, Cost], peers: dict[str, dict[float, Cost]]
) -> Iterator[Row]:
    least, name = min((costs[0].cpu, name) for name, costs in peers.items())
    share = ours[0].cpu / least
    yield Row(
        f"{who}: CPU per ask",
        f"{share:.2f}x {name}'s",
        "a third of the best peer's",
        share <= 1 / 3,
    )
    for latency in LATENCIES:
        most, name = max((costs[latency].asks_per_second, name) for name, costs in peers.items())
        times = ours[latency].asks_per_second / most
        measure = f"{who}: asks per second, service latency {1000 * latency:.0f} ms"
        yield Row(measure, f"{times:.2f}x {name}'s", "2.5x the best peer's", times >= 2.5)
