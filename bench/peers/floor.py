"""The five HTTP calls alone: a coroutine for each ask, nothing stored, nothing to recover from."""

import asyncio
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager

import httpx
import uvloop
from redis import Redis

from bench.peers import job

HANDFUL = 50
redis = Redis.from_url(os.environ["REDIS_URL"], socket_timeout=None)
slots = asyncio.Semaphore(job.AT_ONCE)


async def call(request: httpx.Request) -> dict:
    async with slots:
        return await job.call_async(request)


async def run(ask: dict) -> None:
    question_id = (await call(job.submit(ask)))["question_id"]
    result = None
    while not result:
        await asyncio.sleep(job.INTERVAL)
        result = job.result(ask, await call(job.read(question_id)))
    await call(job.deliver(ask, result))


async def serve() -> None:
    async with asyncio.TaskGroup() as running:
        print("worker ready")
        while True:
            _, handful = await asyncio.to_thread(redis.blpop, "asks")
            for ask in json.loads(handful):
                running.create_task(run(ask))


def prepare() -> None:
    redis.delete("asks")


def work(number: int) -> None:
    uvloop.run(serve())


def enqueue(asks: list[dict]) -> None:
    for at in range(0, len(asks), HANDFUL):
        redis.rpush("asks", json.dumps(asks[at : at + HANDFUL]))


@contextmanager
def enqueuer() -> Iterator[job.Enqueue]:
    yield enqueue
