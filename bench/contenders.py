"""The relay and its peers, started on a new database and seen through one interface."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from multiprocessing.connection import Client

from bench.lab import Lab
from bench.ledger import LONGEST_RUN, expect_not_degraded
from bench.peers.job import Enqueue
from bench.report import expect
from tests.harness import SECRET, Process


@dataclass(frozen=True)
class Contender:
    workers: list[Process]
    enqueuer: Process
    enqueue: Enqueue
    """Hands up to 1,000 asks to the enqueuer, and returns when they are stored."""
    database_url: str
    finished: str | None
    """SQL that counts the asks whose result is stored and whose webhook is known to be sent."""


@contextmanager
def askrelay(lab: Lab, **settings: object) -> Iterator[Contender]:
    def enqueue(asks: list[dict]) -> None:
        path, body = ("/v1/asks", asks[0]) if len(asks) == 1 else ("/v1/asks/batch", {"asks": asks})
        reply = relay.http.post(path, json=body)
        expect(
            reply.status_code == 202, f"the relay replied {reply.status_code}: {reply.text:.200}"
        )

    finished = (
        "SELECT count(*) FROM asks JOIN deliveries ON ask_id = asks.id"
        " WHERE settled_at IS NOT NULL AND deliveries.status = 'delivered'"
    )
    with lab.relay(lab.options.workers, **settings) as relay:
        yield Contender(relay.workers, relay.server, enqueue, relay.env["DATABASE_URL"], finished)
        expect_not_degraded(worker.log for worker in relay.workers)


@contextmanager
def peer(module: str, library: str, finished: str | None, lab: Lab) -> Iterator[Contender]:
    expect(find_spec(library), f"{library} is not installed: pip install -e '.[dev,bench]'")
    lab.redis.flush()
    database_url = lab.postgres.new_database()
    socket = str(lab.folder / "enqueuer.sock")
    process = partial(
        lab.python,
        "bench.peers",
        module,
        DATABASE_URL=database_url,
        REDIS_URL=lab.redis.url,
        SERVICE_URL=lab.fakes.url,
        CALLBACK_URL=lab.fakes.hook,
        WEBHOOK_SECRET=SECRET,
        ENQUEUER_SOCKET=socket,
    )

    def enqueue(asks: list[dict]) -> None:
        connection.send(asks)
        expect(connection.poll(LONGEST_RUN), f"{module} did not enqueue in {LONGEST_RUN} s")
        try:
            connection.recv()
        except (EOFError, ConnectionError):
            raise AssertionError(f"{module} could not enqueue\n{enqueuer.log}") from None

    with process("prepare") as step:
        assert step.wait(LONGEST_RUN) == 0, f"{module} could not prepare\n{step.log}"
    with ExitStack() as stack:
        workers = [stack.enter_context(process("work", n)) for n in range(lab.options.workers)]
        enqueuer = stack.enter_context(process("enqueue"))
        for worker in workers:
            worker.wait_until(partial(worker.logged, "worker ready"))
        enqueuer.wait_until(partial(enqueuer.logged, "listening"))
        connection = stack.enter_context(Client(socket))
        yield Contender(workers, enqueuer, enqueue, database_url, finished)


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
CONTENDERS = {"floor": partial(peer, "floor", "httpx", None), **PEERS, "askrelay": askrelay}
