"""The sweeper: what keeps the promises when messages, or whole workers, are lost."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from worker.engine.lane import Lane
from worker.errors import DatabaseDown
from worker.relay import Relay
from worker.store import endings, upkeep
from worker.store.database import FROZEN_SECONDS
from worker.store.leases import LEASE_SECONDS

log = logging.getLogger(__name__)

SETTLING_IN = 2.5
"""After a start or an outage, last reads and stalled write-backs get this long to come in."""
RENEW_SECONDS = 1
"""Two renewals fit in `SETTLING_IN`: one that an outage held up writes a time long past."""
UNHEARD = 0.9
"""A wake-up that has brought no task for this long is taken to be lost."""
DAY = 24 * 3600


class Sweeper:
    def __init__(self, relay: Relay, lanes: Sequence[Lane[Any, Any]], worker_name: str) -> None:
        self._relay, self._lanes, self._worker_name = relay, lanes, worker_name
        self._stopping = threading.Event()
        self._healthy_since: float | None = time.time()
        self._looked_at = time.time()
        self._nudged_at: dict[str, float] = {}

    def start(self) -> None:
        self._every(self._relay.timing.sweep_every, self.sweep)
        self._every(RENEW_SECONDS, self._renew_leases)
        self._every(FROZEN_SECONDS / 2, self._relay.db.evict_frozen)
        self._every(upkeep.HEARTBEAT_SECONDS, self._heartbeat)
        if self._relay.settings.retention_days:
            self._every(60 * self._relay.timing.sweep_every, self._prune)

    def stop(self) -> None:
        self._stopping.set()

    def sweep(self) -> None:
        overdue = self._look()
        settled_in = self._looked_at - (self._healthy_since or 0) >= SETTLING_IN
        if settled_in and "lost_submit" in overdue and self._others_could_renew():
            self._end(endings.write_off_lost_submits)
        if settled_in and "deadline" in overdue:
            self._end(endings.settle_overdue)
        for lane in self._lanes:
            # Until it is this late, the row's own countdown is probably about to fire.
            if overdue.get(lane.name, 0) > self._relay.timing.sweep_every / 4:
                self._nudge(lane)
            else:
                self._nudged_at.pop(lane.name, None)

    def _look(self) -> dict[str, float]:
        try:
            overdue = upkeep.overdue(self._relay.db, time.time())
        except DatabaseDown as error:
            if self._healthy_since:
                log.error("%s; work resumes when it is back", error)
            self._healthy_since = None
            raise
        if not self._healthy_since:
            log.info("the database is back")
        # A gap between looks means that the database, or this process, was frozen.
        before, self._looked_at = self._looked_at, time.time()
        if not self._healthy_since or self._looked_at - before > LEASE_SECONDS / 2:
            self._healthy_since = self._looked_at
        return overdue

    def _others_could_renew(self) -> bool:
        """Reads go on while SQLite's write lock is held, so only a write shows such a stall."""
        self._renew_leases()
        self._heartbeat()
        return time.time() - self._relay.db.stalled_at >= SETTLING_IN

    def _nudge(self, lane: Lane[Any, Any]) -> None:
        """Wake the lane through the broker and, while that brings no task, start it from here."""
        now = time.time()
        nudged_at = self._nudged_at.pop(lane.name, 0)
        if lane.wake():
            self._nudged_at[lane.name] = nudged_at if nudged_at > lane.last_woken_at else now
            if now - self._nudged_at[lane.name] >= UNHEARD:
                lane.start()

    def _end(self, ending: Callable[..., list[Any]]) -> None:
        while True:
            changes = ending(self._relay.db, self._relay.timing, time.time())
            self._relay.follow_up(changes)
            if len(changes) < endings.BATCH:
                return

    def _renew_leases(self) -> None:
        for lane in self._lanes:
            lane.renew()

    def _heartbeat(self) -> None:
        upkeep.heartbeat(self._relay.db, self._worker_name, time.time())

    def _prune(self) -> None:
        now = time.time()
        cutoff = now - self._relay.settings.retention_days * DAY
        while upkeep.prune(self._relay.db, cutoff, now) and not self._stopping.wait(0.1):
            pass

    def _every(self, seconds: float, chore: Callable[[], None]) -> None:
        """Each chore has a thread, so that a long sweep cannot let a lease run out."""

        def repeat() -> None:
            while not self._stopping.is_set():
                try:
                    chore()
                except DatabaseDown as error:
                    log.debug("%s", error)
                except Exception:
                    log.exception("the sweeper's %s raised", chore.__name__)
                self._stopping.wait(seconds)

        threading.Thread(target=repeat, name=chore.__name__, daemon=True).start()
