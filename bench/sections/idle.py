"""What a relay costs while it has nothing to do, on the default settings.

Only the relay's own processes are counted, and not Postgres or Redis.
"""

import time
from collections.abc import Iterator
from pathlib import Path

from bench.lab import LIMITS_ON, Lab
from bench.report import Row

SETTLING = 3


def run(lab: Lab) -> Iterator[Row]:
    seconds = lab.size(15, 4)
    with lab.relay(**LIMITS_ON) as split, lab.relay(None, **LIMITS_ON) as embedded:
        parts = split.workers[0], split.server, embedded.server
        time.sleep(SETTLING)
        before = [_run_time(part.pid) for part in parts]
        time.sleep(seconds)
        worker, web, up = (
            (_run_time(it.pid) - was) / seconds for it, was in zip(parts, before, strict=True)
        )
    yield Row(
        "idle, worker and web", f"{worker + web:.2%} of a core (worker {worker:.2%}, web {web:.2%})"
    )
    yield Row("idle, `askrelay up`", f"{up:.2%} of a core")


def _run_time(pid: int) -> float:
    """By Linux's scheduler. The usual count is in ticks of 10 ms, and an idle process uses few."""
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(each.read_text().split()[0]) for each in threads) / 1e9
