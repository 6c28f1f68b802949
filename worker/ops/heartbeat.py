"""A worker's heartbeat: it tells others that the worker lives, and the worker whom to trust."""

import logging
import math
import os
import socket
import time

from sqlalchemy import bindparam, delete, insert, update

from worker.asks.timing import LAST_READ_GRACE, Timing
from worker.db.database import Database
from worker.db.tables import workers
from worker.ops import clock

log = logging.getLogger(__name__)

FORGET_WORKERS_AFTER = 3600

_UPDATE_WORKER = update(workers).where(workers.c.name == bindparam("which"))


class Heartbeat:
    def __init__(self, db: Database, timing: Timing) -> None:
        self._db, self._timing = db, timing
        self._host = socket.gethostname()
        self._name = f"{self._host}:{os.getpid()}"
        self._beat_at = math.inf  # The clock may have been set back before this start.
        self._uninterrupted_from = math.inf

    @property
    def uninterrupted(self) -> bool:
        """No beat was missed lately, so a lease that has run out is that of a worker that is lost.

        A beat is missed if the database is away, this process is frozen, or the clock jumps.
        """
        return not self._missed_a_beat() and time.monotonic() >= self._uninterrupted_from

    def beat(self, broker_fault: str | None) -> None:
        went_back = self._db.clock() < self._beat_at
        if went_back and (step := clock.follow_step_back(self._db, self._host, self._timing.lease)):
            log.warning("the clock was set back by about %.0f s, and the schedule with it", step)
        self._write(broker_fault=broker_fault, stopped=False)
        if went_back or self._missed_a_beat():
            self._uninterrupted_from = time.monotonic() + LAST_READ_GRACE
            if not went_back:
                log.warning("a heartbeat came late, so deadlines wait %g s", LAST_READ_GRACE)
        self._beat_at = self._db.clock()

    def stop(self) -> None:
        self._write(stopped=True)

    def _missed_a_beat(self) -> bool:
        return abs(self._db.clock() - self._beat_at) > 2 * self._timing.beat_every

    def _write(self, **columns: object) -> None:
        with self._db.write() as connection:
            now = self._db.clock()
            own = {"which": self._name, "seen_at": now, **columns}
            if not connection.execute(_UPDATE_WORKER, own).rowcount:
                gone = workers.c.seen_at < now - FORGET_WORKERS_AFTER
                connection.execute(delete(workers).where(gone))
                connection.execute(insert(workers), {"name": self._name, "seen_at": now, **columns})
