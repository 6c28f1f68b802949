"""What a relay costs while it has nothing to do, on the default settings.

Only the relay's own processes are counted, and not Postgres or Redis.
"""

import time
from collections.abc import Iterator

from bench.lab import LIMITS_ON, Lab, cpu_seconds
from bench.report import Row

SETTLING = 3


def run(lab: Lab) -> Iterator[Row]:
    seconds = lab.size(20, 4)
    with lab.relay(**LIMITS_ON) as split, lab.relay(None, **LIMITS_ON) as embedded:
        parts = {
            "worker": split.workers[0],
            "web": split.server,
            "Postgres": lab.postgres,
            "Redis": lab.redis,
            "up": embedded.server,
        }
        time.sleep(SETTLING)
        before = {name: cpu_seconds([process]) for name, process in parts.items()}
        time.sleep(seconds)
        used = {name: (cpu_seconds([parts[name]]) - before[name]) / seconds for name in parts}
    up, ours = used.pop("up"), used["worker"] + used["web"]
    shares = ", ".join(f"{name} {share:.2%}" for name, share in used.items())
    yield Row("idle, worker and web", f"{ours:.2%} of a core ({shares})")
    yield Row("idle, `askrelay up`", f"{up:.2%} of a core")
