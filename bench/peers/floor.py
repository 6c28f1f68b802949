"""The five HTTP calls alone: a thread for each ask, nothing stored, nothing to recover from."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

from redis import Redis

from bench.peers import job

HANDFUL = 50
redis = Redis.from_url(os.environ["REDIS_URL"], socket_timeout=None)


def run(ask: dict) -> None:
    question_id = job.call(job.submit(ask))["question_id"]
    result = None
    while not result:
        time.sleep(job.INTERVAL)
        result = job.result(ask, job.call(job.read(question_id)))
    job.call(job.deliver(ask, result))


def prepare() -> None:
    redis.delete("asks")


def work(number: int) -> None:
    threads = ThreadPoolExecutor(1000)
    print("worker ready")
    while True:
        for ask in json.loads(redis.blpop("asks")[1]):
            threads.submit(run, ask)


def enqueue(asks: list[dict]) -> None:
    for at in range(0, len(asks), HANDFUL):
        redis.rpush("asks", json.dumps(asks[at : at + HANDFUL]))
