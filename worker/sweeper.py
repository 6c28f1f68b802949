"""The sweeper: what keeps the promises when messages, or whole workers, are lost."""

import logging
import math
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from worker.asks.ask import Step
from worker.asks.changes import Change
from worker.asks.timing import LEAST_CLOCK_STEP, Timing
from worker.broker.sender import in_tasks
from worker.broker.watch import BrokerWatch
from worker.calls import SLOTS, Calls
from worker.db import claims, tables
from worker.db.database import Database, clock_ahead
from worker.db.faults import FROZEN_SECONDS, Unsuitable
from worker.errors import DatabaseDown, SetupError
from worker.limits import queues
from worker.limits.queues import Queue
from worker.ops import clock, upkeep
from worker.owner import outbox
from worker.relay import Relay
from worker.steps import endings, holds, reads, submits
from worker.webhooks import deliveries
from worker.webhooks.attempts import Room

log = logging.getLogger(__name__)

RECOVERY_SECONDS = 2.5
"""After a start or an outage, last reads and stalled write-backs get this long to come in."""
DAY = 24 * 3600
_OUTBOXES = {"deliver": tables.deliveries, "notify": tables.owner_messages}


class Sweeper:
    def __init__(
        self, relay: Relay, calls: Calls, run_task: Callable[[Step, list[str]], object]
    ) -> None:
        self._relay, self._calls, self._run_task = relay, calls, run_task
        self._db, self._timing = relay.db, relay.timing
        self.broker = BrokerWatch(math.ceil(self._timing.deaf_after / self._timing.sweep_every))
        self._host = socket.gethostname()
        self._worker_name = f"{self._host}:{os.getpid()}"
        self._stopping = threading.Event()
        self._healthy_since = self._looked_at = time.monotonic()
        self._clock_ahead = clock_ahead()

    def start(self) -> None:
        self._every(self._timing.sweep_every, self.sweep)
        self._every(self._timing.renew_every, self._renew_leases)
        self._every(FROZEN_SECONDS / 2, self._db.evict_frozen)
        self._every(self._timing.beat_every, self._heartbeat)
        if self._relay.settings.retention_days:
            self._every(min(2 * self._timing.poll[0], 60), self._prune)

    def stop(self) -> None:
        """Leases are renewed, and deadlines kept, until the running tasks have ended."""
        self._calls.close()
        self._calls.wait_until_idle()
        self._stopping.set()
        with suppress(SetupError):
            upkeep.sign_off(self._db, self._worker_name, time.time())

    def sweep(self) -> None:
        overdue = self._look()
        recovered = self._looked_at - self._healthy_since >= RECOVERY_SECONDS
        if recovered and "lost_submit" in overdue and self._others_could_renew():
            self._end(endings.write_off_lost_submits)
        if recovered and "deadline" in overdue:
            self._end(endings.settle_overdue)
        limits = self._relay.limits
        waiting = queues.waiting(self._db, limits, time.time()) if "submit" in overdue else []
        if waiting and limits.max_undecided:
            holds.hold(self._db, waiting, limits, time.time())

        # Until a step is this late, its own message is probably on its way.
        late_by = 0 if self.broker.fault else self._timing.resend_after
        late = [step for step in SLOTS if overdue.get(step, 0) > late_by]
        ready = {s: self._ready(s, waiting, late_by) for s in late if self._calls.has_room(s)}
        self._check_broker(ready)
        for step, ask_ids in ready.items():
            if self.broker.fault:
                self._run_here(step, ask_ids)
            else:
                self._relay.sender.send(step, ask_ids)

    def _look(self) -> dict[str, float]:
        """What is overdue. This also notes any time in which leases may not have been renewed."""
        overdue = upkeep.overdue(self._db, time.time())
        # A gap between looks means that the database, or this process, was frozen.
        before, self._looked_at = self._looked_at, time.monotonic()
        frozen = self._looked_at - before > self._timing.frozen_after
        ahead, self._clock_ahead = self._clock_ahead, clock_ahead()
        jumped = abs(self._clock_ahead - ahead) > LEAST_CLOCK_STEP
        if frozen or jumped:
            self._healthy_since = self._looked_at
        if jumped:
            self._heartbeat()
        return overdue

    def _others_could_renew(self) -> bool:
        """Reads go on while SQLite's write lock is held, so only a write shows such a stall."""
        self._renew_leases()
        self._heartbeat()
        return time.monotonic() - self._db.stalled_at >= RECOVERY_SECONDS

    def _end(self, ending: Callable[[Database, Timing, float], list[Change]]) -> None:
        while True:
            changes = ending(self._db, self._timing, time.time())
            self._relay.follow_up(changes)
            if len(changes) < endings.BATCH:
                return

    def _ready(self, step: Step, waiting: list[Queue], late_by: float) -> list[str]:
        """The asks that a task could claim now: their message was lost, or their turn has come."""
        limits, now = self._relay.limits, time.time()
        match step:
            case "submit":
                return submits.late(self._db, waiting, now - late_by)
            case "poll":
                return reads.ready(self._db, limits, self._timing, now, late_by=late_by)
            case "deliver":
                return deliveries.ready(self._db, Room(self._calls.held(step)), now - late_by)
            case "notify":
                return outbox.ready(self._db, now - late_by)

    def _check_broker(self, ready: dict[Step, list[str]]) -> None:
        before, sender = self.broker.fault, self._relay.sender
        work = [(step, ask_id) for step, ask_ids in ready.items() for ask_id in ask_ids]
        self.broker.check(work, sends_fail=sender.failing)
        if self.broker.fault:
            sender.probe()
        if self.broker.fault != before:
            self._heartbeat()

    def _run_here(self, step: Step, ask_ids: list[str]) -> None:
        """The degraded mode: the same tasks, on threads of this process, with no message."""
        for ids in in_tasks(ask_ids):
            threading.Thread(target=self._run_task, args=(step, ids), daemon=True).start()

    def _renew_leases(self) -> None:
        for step in SLOTS:
            if held := [claim for claims in self._calls.held(step) for claim in claims]:
                table = _OUTBOXES.get(step, tables.asks)
                claims.renew(self._db, table, held, self._timing, time.time())

    def _heartbeat(self) -> None:
        if step := clock.follow_step_back(self._db, self._host, self._timing, time.time):
            log.warning("the clock was set back by about %.0f s, and the schedule with it", step)
        upkeep.heartbeat(self._db, self._worker_name, self.broker.fault, time.time())

    def _prune(self) -> None:
        now = time.time()
        cutoff = now - self._relay.settings.retention_days * DAY
        while upkeep.prune(self._db, cutoff, now) and not self._stopping.wait(0.1):
            pass

    def _every(self, seconds: float, chore: Callable[[], None]) -> None:
        """Each chore has a thread, so that a long sweep cannot let a lease run out."""

        def repeat() -> None:
            while not self._stopping.is_set():
                try:
                    chore()
                except (DatabaseDown, Unsuitable) as fault:
                    # The database has logged it.
                    if isinstance(fault, DatabaseDown):
                        self._healthy_since = time.monotonic()
                except Exception:
                    log.exception("the sweeper's %s raised", chore.__name__)
                self._stopping.wait(seconds)

        threading.Thread(target=repeat, name=chore.__name__, daemon=True).start()
