"""The sweeper: what keeps the promises when messages, or whole workers, are lost."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from worker.asks.ask import Step
from worker.asks.changes import Change
from worker.broker.sender import in_tasks
from worker.broker.watch import BrokerWatch
from worker.calls import SLOTS, Calls
from worker.db import claims
from worker.db.faults import FROZEN_SECONDS, Unsuitable
from worker.errors import DatabaseDown, SetupError
from worker.limits import agents
from worker.messages import outbox
from worker.ops import upkeep
from worker.ops.heartbeat import Heartbeat
from worker.ops.logs import log_changes
from worker.relay import Relay
from worker.steps import endings, erasing, reads, submits
from worker.steps.store import Store
from worker.webhooks import deliveries
from worker.webhooks.attempts import Capacity

log = logging.getLogger(__name__)

DAY = 24 * 3600


class Sweeper:
    def __init__(
        self, relay: Relay, calls: Calls, run_task: Callable[[Step, list[str]], object]
    ) -> None:
        self._relay, self._calls, self._run_task = relay, calls, run_task
        self._store, self._db, self._timing = relay.store, relay.db, relay.timing
        self.broker = BrokerWatch(math.ceil(self._timing.stalled_after / self._timing.sweep_every))
        self._heartbeat = Heartbeat(self._db, self._timing)
        self._stopping = threading.Event()

    def start(self) -> None:
        self._every(self._timing.beat_every, self.beat)
        self._every(self._timing.sweep_every, self.sweep)
        self._every(self._timing.renew_every, self._renew_leases)
        self._every(FROZEN_SECONDS / 2, self._db.evict_frozen)
        self._every(min(2 * self._timing.poll[0], 60), self._forget)

    def stop(self) -> None:
        """Leases are renewed, and deadlines kept, until the running tasks have ended."""
        self._calls.close()
        self._calls.wait_until_idle()
        self._stopping.set()
        with suppress(SetupError):
            self._heartbeat.stop()

    def beat(self) -> None:
        self._heartbeat.beat(self.broker.fault)

    def sweep(self) -> None:
        overdue = upkeep.overdue(self._db)
        if "lost_submit" in overdue:
            self._end(endings.write_off_lost_submits)
        if "deadline" in overdue:
            self._end(endings.settle_overdue)

        # Until a step is this late, its own message is probably on its way.
        late_by = 0 if self.broker.fault else self._timing.resend_after
        late = [step for step in SLOTS if overdue.get(step, 0) > late_by]
        ready = {s: self._ready(s, late_by) for s in late if self._calls.has_room(s)}
        self._check_broker(ready)
        for step, ask_ids in ready.items():
            if self.broker.fault:
                self._run_here(step, ask_ids)
            else:
                self._relay.sender.send(step, ask_ids)

    def _end(self, ending: Callable[[Store], list[Change]]) -> None:
        """After a start or a stall, replies that were held up get their chance first."""
        while self._heartbeat.uninterrupted:
            self._relay.follow_up(changes := log_changes(ending(self._store)))
            # Settled sharers are revised a batch to a sweep, so that the rest of it goes on.
            if sum(not each.before.settled for each in changes) < endings.BATCH:
                return

    def _ready(self, step: Step, late_by: float) -> list[str]:
        """The asks that a task could claim now: their message was lost, or a limit has let up."""
        match step:
            case "submit":
                return submits.ready(self._store, late_by)
            case "poll":
                return reads.ready(self._store, late_by)
            case "deliver":
                return deliveries.ready(self._db, Capacity(self._calls.held(step)), late_by)
            case "notify":
                return outbox.ready(self._db, late_by)

    def _check_broker(self, ready: dict[Step, list[str]]) -> None:
        before, sender = self.broker.fault, self._relay.sender
        work = [(step, ask_id) for step, ask_ids in ready.items() for ask_id in ask_ids]
        self.broker.check(work, sends_fail=sender.failing)
        if self.broker.fault:
            sender.probe()
        if self.broker.fault != before:
            self.beat()

    def _run_here(self, step: Step, ask_ids: list[str]) -> None:
        """The degraded mode: the same tasks, on threads of this process, with no message."""
        for ids in in_tasks(ask_ids):
            threading.Thread(target=self._run_task, args=(step, ids), daemon=True).start()

    def _renew_leases(self) -> None:
        held = [claim for step in SLOTS for task in self._calls.held(step) for claim in task]
        claims.renew(self._db, held, self._timing.lease)

    def _forget(self) -> None:
        agents.forget_calls(self._db, self._store.limits)
        erasing.forget_erased(self._db)
        if days := self._relay.settings.retention_days:
            cutoff = time.time() - days * DAY
            while erasing.prune(self._db, cutoff) and not self._stopping.wait(0.1):
                pass
        self._db.wipe_deleted()

    def _every(self, seconds: float, chore: Callable[[], None]) -> None:
        """Each chore has a thread, so that a long sweep cannot let a lease run out."""

        def repeat() -> None:
            while not self._stopping.is_set():
                began = time.monotonic()
                try:
                    chore()
                except (DatabaseDown, Unsuitable):
                    pass  # The database has logged it.
                except Exception:
                    log.exception("the sweeper's %s raised", chore.__name__)
                self._stopping.wait(max(began + seconds - time.monotonic(), seconds / 4))

        threading.Thread(target=repeat, name=chore.__name__, daemon=True).start()
