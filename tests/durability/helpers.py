import contextlib
import sqlite3
import time
import uuid
from datetime import datetime

import psycopg
from celery import Celery

from tests.harness import After, Hold, eventually

OPTIONS = ["Apologise", "Just state it"]
AGREED = (1, 1, 1)
LEASE = 3
"""Shorter than the default, for tests that have to outlast one."""
DEFAULTS = dict.fromkeys(
    f"ASKRELAY_{name}" for name in ("POLL_SCHEDULE", "LATE_SCHEDULE", "SUBMIT_LIMIT", "READ_LIMIT")
)


def new_prompt():
    return f"Which message is better? ({uuid.uuid4().hex[:8]})"


def fields(service, *votes, post=(), get=(), **more):
    """An ask for three answers. `post` and `get` script the service; the last step repeats."""
    prompt = new_prompt()
    service.answer(prompt, *votes)
    service.on_post(prompt, *post, forever=True)
    service.on_get(prompt, *get, forever=True)
    return {"prompt": prompt, "options": OPTIONS, "min_responses": 3, **more}


def in_mid_submit(relay, service, *votes, seconds=None, **more):
    """An ask whose question exists, and the `Hold` that keeps the reply from the worker."""
    hold = Hold(seconds=seconds)
    ask = relay.ask(**fields(service, *votes, post=[After(hold), None], **more))
    eventually(lambda: hold.held)
    return ask, hold


def in_mid_read(relay, service, *votes, seconds=None, **more):
    hold = Hold(seconds=seconds)
    ask = relay.ask(**fields(service, *votes, get=[After(hold), None], **more))
    eventually(lambda: hold.held)
    return ask, hold


def in_mid_delivery(relay, service, receiver, seconds=None):
    hold = Hold(seconds=seconds)
    receiver.reply(hold)
    ask = relay.ask(**fields(service, *AGREED, callback_url=receiver.url))
    eventually(lambda: hold.held)
    return ask, hold


def send_task(redis_url, kwargs, **options):
    """Enqueue as a stranger's Celery app would, and return the ask's id."""
    with Celery(broker=redis_url, set_as_current=False) as app, app.connection() as connection:
        sent = app.send_task(
            "askrelay.ask", kwargs=kwargs, queue="askrelay", connection=connection, **options
        )
    return f"ask_{sent.id}"


def is_unacknowledged(redis, ask_id):
    with redis.client() as client:
        held = client.hvals("askrelay.unacked")
    return any(f'"id": "{ask_id.removeprefix("ask_")}"'.encode() in each for each in held)


@contextlib.contextmanager
def database(relay):
    """A transaction on the relay's own database."""
    if url := relay.env.get("DATABASE_URL"):
        connection = psycopg.connect(url)
    else:
        connection = sqlite3.connect(relay.folder / "data" / "askrelay.db", timeout=30)
    with contextlib.closing(connection), connection:
        yield connection


def event_types(relay, ask):
    return [event["type"] for event in relay.events(ask["id"])]


def delivered(relay, ask):
    """Wait until the relay knows that the ask's webhook got through, and return the delivery."""

    def done():
        return [e for e in relay.events(ask["id"]) if e["delivery"]["status"] == "delivered"]

    return eventually(done)[0]["delivery"]


def when(ask, name):
    return datetime.fromisoformat(ask[name]).timestamp()


def lateness(ask):
    """How long after its deadline the ask settled."""
    return when(ask, "settled_at") - when(ask, "created_at") - ask["decide_within_seconds"]


def outlast(seconds, since):
    """Keep a fault going for a set time. This is the fault's length, not a wait for the relay."""
    time.sleep(max(since + seconds - time.time(), 0))
