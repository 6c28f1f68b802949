"""Enqueue from any Celery producer, with nothing of askrelay's installed."""

import os

from celery import Celery

task = Celery(broker=os.environ["REDIS_URL"]).send_task(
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
