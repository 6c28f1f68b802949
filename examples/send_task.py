"""Enqueue from any Celery producer, with nothing of askrelay's installed."""

import os
import sys

from celery import Celery

if not (broker := os.environ.get("REDIS_URL")):
    sys.exit("Set REDIS_URL to the Redis that the relay uses.")

task = Celery(broker=broker).send_task(
    "askrelay.ask",
    kwargs={
        "prompt": "A recipe app has no results for your search. Which message is more helpful?",
        "options": ["Nothing found", "Try fewer ingredients"],
        "fallback": "Nothing found",
    },
    queue="askrelay",
    kwargsrepr="(hidden)",  # Flower and the worker's log show this in place of the prompt.
)
print(f"ask_{task.id}")
