"""DBOS: one queued workflow an ask, a step for each call, durable sleeps between reads."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from dbos import DBOS, DBOSClient
from sqlalchemy import create_engine

from bench.peers import job

URL = os.environ["DATABASE_URL"].replace("postgresql:", "postgresql+psycopg:")
QUEUE = "asks"


@DBOS.step()
def submit(ask: dict) -> str:
    return job.call(job.submit(ask))["question_id"]


@DBOS.step()
def read(ask: dict, question_id: str) -> dict | None:
    return job.result(ask, job.call(job.read(question_id)))


@DBOS.step()
def deliver(ask: dict, result: dict) -> None:
    job.call(job.deliver(ask, result))


@DBOS.workflow(name="ask")
def run(ask: dict) -> dict:
    question_id, result = submit(ask), None
    while not result:
        DBOS.sleep(job.INTERVAL)
        result = read(ask, question_id)
    deliver(ask, result)
    return result


def _launch(executor_id: str) -> None:
    config = {"name": "bench", "system_database_url": URL, "log_level": "WARNING"}
    DBOS(config={**config, "executor_id": executor_id})
    DBOS.launch()


def prepare() -> None:
    _launch("prepare")
    # A sleeping workflow keeps its place, so this is several times the calls in flight.
    DBOS.register_queue(QUEUE, worker_concurrency=4 * job.AT_ONCE, polling_interval_sec=0.2)
    DBOS.destroy()


def work(number: int) -> None:
    _launch(f"peer{number}")
    print("worker ready")
    threading.Event().wait()


@contextmanager
def enqueuer() -> Iterator[job.Enqueue]:
    engine = create_engine(URL)
    client = DBOSClient(system_database_engine=engine, application_name="bench")

    def enqueue(asks: list[dict]) -> None:
        for at in range(0, len(asks), 100):
            with engine.begin() as connection:
                for ask in asks[at : at + 100]:
                    options = {"queue_name": QUEUE, "workflow_name": "ask"}
                    client.enqueue_in_transaction(connection, options, ask)

    yield enqueue
