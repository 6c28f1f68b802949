"""A sweep that is slow is not taken for a stall, after which deadlines would wait."""

import sys

from tests.durability.helpers import fields
from tests.harness import Relay

WITH_SLOW_STATEMENTS = """
import threading, time
from sqlalchemy import Engine, event
from worker.cli.main import main

@event.listens_for(Engine, "before_cursor_execute")
def slowly(*_):
    thread = threading.current_thread()
    if "Sweeper." in repr(thread._target):
        print("slowed:", thread.name)
        time.sleep(0.3)

main()
"""


def test_a_queued_ask_still_expires(start, service, postgres, redis):
    settings = {"ASKRELAY_SUBMIT_LIMIT": "1/3600", "ASKRELAY_POLL_SCHEDULE": None}
    relay = Relay.split(service, postgres, redis, **settings)
    (worker,) = relay.workers
    worker.command[:1] = [sys.executable, "-c", WITH_SLOW_STATEMENTS]
    start(relay).opened(relay.ask(**fields(service))["id"])

    ask = relay.settled(relay.ask(**fields(service, decide_within_seconds=5))["id"], timeout=25)
    assert (ask["status"], [each["code"] for each in ask["warnings"]]) == (
        "expired",
        ["NOT_POSTED"],
    )
    assert worker.logged("slowed: sweep") and worker.logged("slowed: beat")
    assert not worker.logged("a heartbeat came late")
