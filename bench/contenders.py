"""The relay and its peers, started on a new database and seen through one interface."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec

import uvloop

from bench import load
from bench.lab import Lab, cpu_seconds
from bench.ledger import LONGEST_RUN, expect_not_degraded
from bench.peers.job import AT_ONCE, asks
from bench.report import expect
from tests.harness import SECRET, Process


@dataclass(frozen=True)
class Contender:
    workers: list[Process]
    enqueue: Callable[[int], float]
    """Enqueues that many asks, and returns the CPU seconds of the process that did so."""
    database_url: str
    finished: str | None
    """SQL that counts the asks whose result is stored and whose webhook is known to be sent."""


@contextmanager
def askrelay(lab: Lab, **settings: object) -> Iterator[Contender]:
    def enqueue(count: int) -> float:
        batches, before = load.in_batches(asks(count, lab.fakes.hook)), cpu_seconds([relay.server])
        load.accepted(uvloop.run(load.send_all(relay.port, batches)))
        return cpu_seconds([relay.server]) - before

    finished = (
        "SELECT count(*) FROM asks JOIN deliveries ON ask_id = asks.id"
        " WHERE result IS NOT NULL AND deliveries.status = 'delivered'"
    )
    with lab.relay(lab.options.workers, **settings) as relay:
        yield Contender(relay.workers, enqueue, relay.env["DATABASE_URL"], finished)
        expect_not_degraded(worker.log for worker in relay.workers)


@contextmanager
def peer(module: str, library: str, finished: str | None, lab: Lab) -> Iterator[Contender]:
    expect(find_spec(library), f"{library} is not installed: pip install -e '.[dev,bench]'")
    lab.redis.flush()
    database_url = lab.postgres.new_database()
    process = partial(
        lab.python,
        "bench.peers",
        module,
        DATABASE_URL=database_url,
        REDIS_URL=lab.redis.url,
        SERVICE_URL=lab.fakes.url,
        CALLBACK_URL=lab.fakes.hook,
        WEBHOOK_SECRET=SECRET,
    )

    def output(*args: object) -> str:
        with process(*args) as step:
            assert step.wait(LONGEST_RUN) == 0, f"{module} could not {args[0]}\n{step.log}"
            return step.log

    def enqueue(count: int) -> float:
        return float(output("enqueue", count).split()[-1])

    output("prepare")
    with ExitStack() as stack:
        workers = [stack.enter_context(process("work", n)) for n in range(lab.options.workers)]
        for worker in workers:
            worker.wait_until(partial(worker.logged, "worker ready"))
        yield Contender(workers, enqueue, database_url, finished)


PEERS = {
    "celery": partial(
        peer,
        "with_celery",
        "celery",
        "SELECT count(*) FROM asks WHERE result IS NOT NULL AND delivered",
    ),
    "dbos": partial(
        peer,
        "with_dbos",
        "dbos",
        "SELECT count(*) FROM dbos.workflow_status WHERE status = 'SUCCESS'",
    ),
    "procrastinate": partial(
        peer,
        "with_procrastinate",
        "procrastinate",
        "SELECT least(count(*), (SELECT count(*) FROM results)) FROM procrastinate_jobs"
        " WHERE task_name LIKE '%deliver' AND status = 'succeeded'",
    ),
}
OURS = {
    "askrelay": askrelay,
    "askrelay-wide": partial(askrelay, ASKRELAY_SUBMITS_AT_ONCE=2 * AT_ONCE),
}
CONTENDERS = {"floor": partial(peer, "floor", "httpx", None), **PEERS, **OURS}
