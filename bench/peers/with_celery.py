"""Plain Celery: one task a step, `countdown` between reads, the state in an ORM row."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from celery import Celery, signals
from sqlalchemy import JSON, create_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, sessionmaker

from bench.peers import job

app = Celery(broker=os.environ["REDIS_URL"])
app.conf.update(
    task_ignore_result=True,
    task_acks_late=True,
    worker_prefetch_multiplier=64,
    worker_disable_rate_limits=True,
    broker_pool_limit=job.AT_ONCE,
)
engine = create_engine(
    os.environ["DATABASE_URL"].replace("postgresql:", "postgresql+psycopg:"),
    pool_size=20,
    max_overflow=0,
    # Every transaction here is one statement, so BEGIN and COMMIT would be wasted round trips.
    isolation_level="AUTOCOMMIT",
)
Session = sessionmaker(engine, expire_on_commit=False)


class Base(DeclarativeBase):
    pass


class Ask(Base):
    __tablename__ = "asks"

    id: Mapped[int] = mapped_column(primary_key=True)
    fields: Mapped[dict] = mapped_column(JSON)
    question_id: Mapped[str | None]
    responses: Mapped[list | None] = mapped_column(JSON)
    result: Mapped[dict | None] = mapped_column(JSON(none_as_null=True))
    delivered: Mapped[bool] = mapped_column(default=False)


@app.task
def submit(ask_id: int) -> None:
    ask = _load(ask_id)
    ask.question_id = job.call(job.submit(ask.fields))["question_id"]
    _save(ask)
    poll.apply_async([ask_id], countdown=job.INTERVAL)


@app.task
def poll(ask_id: int) -> None:
    ask = _load(ask_id)
    question = job.call(job.read(ask.question_id))
    ask.responses, ask.result = question["responses"], job.result(ask.fields, question)
    _save(ask)
    if ask.result:
        deliver.delay(ask_id)
    else:
        poll.apply_async([ask_id], countdown=job.INTERVAL)


@app.task
def deliver(ask_id: int) -> None:
    ask = _load(ask_id)
    job.call(job.deliver(ask.fields, ask.result))
    ask.delivered = True
    _save(ask)


def _load(ask_id: int) -> Ask:
    with Session() as session:
        return session.get_one(Ask, ask_id)


def _save(*asks: Ask) -> None:
    with Session.begin() as session:
        session.add_all(asks)


def prepare() -> None:
    Base.metadata.create_all(engine)


def work(number: int) -> None:
    signals.worker_ready.connect(lambda **_: print("worker ready"), weak=False)
    pool = ["--pool=threads", f"--concurrency={job.AT_ONCE}", f"--hostname=peer{number}"]
    app.worker_main(
        ["worker", *pool, "--without-gossip", "--without-mingle", "--without-heartbeat"]
    )


def enqueue(asks: list[dict]) -> None:
    rows = [Ask(fields=fields) for fields in asks]
    _save(*rows)
    with app.producer_or_acquire() as producer:
        for row in rows:
            submit.apply_async([row.id], producer=producer)


@contextmanager
def enqueuer() -> Iterator[job.Enqueue]:
    yield enqueue
