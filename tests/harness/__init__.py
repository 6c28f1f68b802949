"""Real servers, real relay processes and scriptable peers, all on loopback.

Nothing here needs pytest. Each server is a context manager that starts on entry and cleans up on
exit; in between, `stop()` and `start()` bring it down and back on the same port.
"""

from tests.harness.faults import After, Drip, Drop, Endless, Hold, Reply
from tests.harness.ports import free_port
from tests.harness.postgres import Postgres
from tests.harness.process import Process
from tests.harness.programs import ASKRELAY, ROOT, MissingProgram, require
from tests.harness.receiver import Receiver
from tests.harness.redis import Redis
from tests.harness.relay import AGENT_ID, SECRET, Relay, clean_env
from tests.harness.service import Service
from tests.harness.tls import Authority
from tests.harness.waiting import eventually

__all__ = [
    "AGENT_ID",
    "ASKRELAY",
    "ROOT",
    "SECRET",
    "After",
    "Authority",
    "Drip",
    "Drop",
    "Endless",
    "Hold",
    "MissingProgram",
    "Postgres",
    "Process",
    "Receiver",
    "Redis",
    "Relay",
    "Reply",
    "Service",
    "clean_env",
    "eventually",
    "free_port",
    "require",
]
