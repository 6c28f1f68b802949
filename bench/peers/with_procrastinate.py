"""Procrastinate: one async job a step, `schedule_in` between reads, the state in job arguments."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import uvloop
from procrastinate import App, PsycopgConnector

from bench.peers import job

app = App(connector=PsycopgConnector(conninfo=os.environ["DATABASE_URL"], min_size=10))


@app.task
async def submit(ask: dict) -> None:
    created = await job.call_async(job.submit(ask))
    await _poll_later(ask, created["question_id"])


@app.task
async def poll(ask: dict, question_id: str) -> None:
    result = job.result(ask, await job.call_async(job.read(question_id)))
    if not result:
        await _poll_later(ask, question_id)
        return
    await app.connector.execute_query_async(
        "INSERT INTO results VALUES (%(id)s, %(result)s)", id=question_id, result=result
    )
    await deliver.defer_async(ask=ask, result=result)


@app.task
async def deliver(ask: dict, result: dict) -> None:
    await job.call_async(job.deliver(ask, result))


async def _poll_later(ask: dict, question_id: str) -> None:
    later = poll.configure(schedule_in={"seconds": job.INTERVAL})
    await later.defer_async(ask=ask, question_id=question_id)


def prepare() -> None:
    with app.open():
        app.schema_manager.apply_schema()
        app.connector.get_sync_connector().execute_query(
            "CREATE TABLE results (question_id text PRIMARY KEY, result jsonb NOT NULL)"
        )


def work(number: int) -> None:
    async def run() -> None:
        async with app.open_async():
            print("worker ready")
            # Only polling finds a scheduled job, and by default that is every five seconds.
            await app.run_worker_async(
                name=f"peer{number}", concurrency=job.AT_ONCE, fetch_job_polling_interval=0.2
            )

    uvloop.run(run())


@contextmanager
def enqueuer() -> Iterator[job.Enqueue]:
    with app.open():
        yield lambda asks: submit.batch_defer(*({"ask": ask} for ask in asks))
