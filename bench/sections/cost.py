"""CPU per ask and asks per second: the same job, by the relay and by each peer.

The job for each ask is an enqueue, one submit, three reads 1 s apart, a stored result and a signed
webhook. A contender has two worker processes, one long-lived enqueuer, and a new database on the
same Postgres, with `fsync` on. It gets its figures only if the fakes' notes show that whole job for
every ask, its database shows every ask finished, and no worker of ours was degraded.

The relay runs as shipped, logging included, with the window off. One at a time, its other limits
are on but too high to be reached. In batches they are off. It reports to Flower, opens a connection
for each call, and prepares no statements. The peers, in `bench/peers`, reuse their connections and
log nothing per job. They keep no deadlines, limits, event feed or record of attempts.

A peer has 200 calls in flight. The relay has 32 submits, since a crash can post that many twice.
That is what it waits for with a slow service, so it is also measured with as many as the peers.

CPU is the user and system time of the workers, Postgres and Redis, from before the enqueue until
the last ask is finished. The enqueuer, which for the relay is `askrelay web`, is reported apart. So
is what idling would have cost, which is not subtracted. Asks per second are counted from the first
submit to the last webhook, which includes the job's own 3 s.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import psycopg

from bench.contenders import CONTENDERS, PEERS, Contender
from bench.lab import HIGH_LIMITS, Lab, cpu_seconds
from bench.load import GAP
from bench.peers.job import AT_ONCE, asks
from bench.report import Row, expect
from tests.harness import eventually

WARM_UP = 20
BATCH = 1000
SLOW = 0.2
"""The latency of a slow service, in seconds."""


@dataclass(frozen=True)
class Cost:
    asks_per_second: float
    milliseconds: dict[str, float]
    """CPU per ask, by who spent it."""
    enqueuer: float

    @property
    def cpu(self) -> float:
        return sum(self.milliseconds.values())

    def __str__(self) -> str:
        parts = ", ".join(f"{who} {spent:.1f}" for who, spent in self.milliseconds.items())
        return f"{self.cpu:.1f} ms ({parts}); enqueuer {self.enqueuer:.2f}"


def run(lab: Lab) -> Iterator[Row]:
    names = lab.options.only or list(CONTENDERS)
    expect(set(names) <= set(CONTENDERS), f"--only takes {', '.join(CONTENDERS)}")
    if lab.options.arrival != "batch":
        yield from _singly(lab, names)
    if lab.options.arrival != "single":
        yield from _in_batches(lab, names)


def _singly(lab: Lab, names: list[str]) -> Iterator[Row]:
    count = lab.options.asks or lab.size(100, 20)
    costs: dict[str, Cost] = {}
    for name in names:
        settings, label = (HIGH_LIMITS, f"{name}, limits on") if name == "askrelay" else ({}, name)
        with _started(lab, name, **settings) as contender:
            _measure(lab, contender, WARM_UP, singly=True)
            costs[name] = cost = _measure(lab, contender, count, singly=True)
            idle = _idle_share(lab, contender)
        figure = f"{cost}; idling would cost {1000 * idle / cost.asks_per_second:.1f}"
        yield Row(f"one at a time: {label}: CPU per ask", figure)
    if {"askrelay", "celery"} <= costs.keys():
        yield compare_singly(costs)


def _in_batches(lab: Lab, names: list[str]) -> Iterator[Row]:
    count = lab.options.asks or lab.size(1000, 100)
    slow_count = lab.options.asks or lab.size(400, 100)
    fast: dict[str, Cost] = {}
    slow: dict[str, Cost] = {}
    for name in names:
        with _started(lab, name) as contender:
            _measure(lab, contender, WARM_UP)
            fast[name] = _measure(lab, contender, count)
            slow[name] = _measure(lab, contender, slow_count, latency=SLOW)
        label = f"{name}, limits off" if name == "askrelay" else name
        yield Row(f"in batches: {label}: CPU per ask", str(fast[name]))
        rates = f"{fast[name].asks_per_second:.0f} at 0 ms, {slow[name].asks_per_second:.0f}"
        yield Row(f"in batches: {label}: asks per second", f"{rates} at {1000 * SLOW:.0f} ms")
    if "askrelay" in names:
        at_once = AT_ONCE * lab.options.workers
        with _started(lab, "askrelay", ASKRELAY_SUBMITS_AT_ONCE=at_once) as contender:
            _measure(lab, contender, WARM_UP)
            rate = _measure(lab, contender, slow_count, latency=SLOW).asks_per_second
        measure = f"in batches: askrelay, {at_once} submits at once: asks per second"
        yield Row(measure, f"{rate:.0f} at {1000 * SLOW:.0f} ms")
    if "askrelay" in fast and fast.keys() & PEERS:
        yield from compare_batches(fast, slow)


def compare_singly(costs: dict[str, Cost]) -> Row:
    share = costs["askrelay"].cpu / costs["celery"].cpu
    measure = "one at a time: askrelay, limits on: CPU per ask"
    return Row(measure, f"{share:.2f}x celery's")


def compare_batches(fast: dict[str, Cost], slow: dict[str, Cost]) -> Iterator[Row]:
    who, peers = "in batches: askrelay, limits off", fast.keys() & PEERS
    least, name = min((fast[name].cpu, name) for name in peers)
    share = fast["askrelay"].cpu / least
    yield Row(f"{who}: CPU per ask", f"{share:.2f}x {name}'s")

    most, name = max((fast[name].asks_per_second, name) for name in peers)
    times = fast["askrelay"].asks_per_second / most
    yield Row(f"{who}: asks per second at 0 ms", f"{times:.2f}x {name}'s")

    most, name = max((slow[name].asks_per_second, name) for name in peers)
    times = slow["askrelay"].asks_per_second / most
    yield Row(f"{who}: asks per second at {1000 * SLOW:.0f} ms", f"{times:.2f}x {name}'s")


@contextmanager
def _started(lab: Lab, name: str, **settings: object) -> Iterator[Contender]:
    with CONTENDERS[name](lab, **settings) as contender:
        yield contender
    # Dropped so that the next contender is not charged for vacuuming this one's tables.
    server, _, database = contender.database_url.rpartition("/")
    with psycopg.connect(f"{server}/postgres", autocommit=True) as db:
        db.execute(f"DROP DATABASE {database} WITH (FORCE)")


def _measure(
    lab: Lab, contender: Contender, count: int, *, singly: bool = False, latency: float = 0
) -> Cost:
    spenders = {
        "workers": contender.workers,
        "Postgres": [lab.postgres],
        "Redis": [lab.redis],
        "enqueuer": [contender.enqueuer],
    }
    lab.fakes.begin(latency=latency)
    with psycopg.connect(contender.database_url, autocommit=True) as db:

        def finished() -> int:
            return db.execute(contender.finished).fetchone()[0]

        earlier = contender.finished and finished()
        before = {name: cpu_seconds(processes) for name, processes in spenders.items()}
        _enqueue(contender, asks(count, lab.fakes.hook), singly)
        lab.fakes.wait_for(count, "webhooks")
        if contender.finished:
            eventually(lambda: finished() == earlier + count)
        spent = {name: cpu_seconds(each) - before[name] for name, each in spenders.items()}
    jobs = lab.fakes.jobs(count)
    seconds = max(job.delivered_at for job in jobs) - min(job.submitted_at for job in jobs)
    milliseconds = {name: 1000 * each / count for name, each in spent.items()}
    enqueuer = milliseconds.pop("enqueuer")
    return Cost(count / seconds, milliseconds, enqueuer)


def _enqueue(contender: Contender, unsent: list[dict], singly: bool) -> None:
    size, gap = (1, GAP) if singly else (BATCH, 0)
    for at in range(0, len(unsent), size):
        # The gap runs from start to start, so that a slower enqueuer does not get a slower pace.
        next_at = time.monotonic() + gap
        contender.enqueue(unsent[at : at + size])
        time.sleep(max(next_at - time.monotonic(), 0))


def _idle_share(lab: Lab, contender: Contender) -> float:
    """The share of a core that polling and other upkeep take while there are no asks."""
    spenders, seconds = [*contender.workers, lab.postgres, lab.redis], lab.size(3, 1)
    before = cpu_seconds(spenders)
    time.sleep(seconds)
    return (cpu_seconds(spenders) - before) / seconds
