"""All that a worker runs beside Celery's pool: the event loop, the lanes and the sweeper."""

import os
import socket
import threading
import time
from contextlib import suppress

import uvloop

from worker.engine.lane import Lane
from worker.engine.steps import Deliver, Poll, Submit
from worker.engine.sweeper import Sweeper
from worker.errors import DatabaseDown
from worker.outbound.service import CALL_SECONDS, Service
from worker.relay import Relay
from worker.store import upkeep


class Crew:
    def __init__(self, relay: Relay) -> None:
        self.relay = relay
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._loop = uvloop.new_event_loop()
        service = Service(relay.settings.service_url, simulated=relay.db.simulated)
        self.submits = Lane(Submit(relay, service), self._loop, relay.waker)
        self.reads = Lane(Poll(relay, service), self._loop, relay.waker)
        self.deliveries = Lane(Deliver(relay), self._loop, relay.waker)
        self._lanes = self.submits, self.reads, self.deliveries
        self._sweeper = Sweeper(relay, self._lanes, self._name)

    def start(self) -> None:
        threading.Thread(target=self._loop.run_forever, name="calls", daemon=True).start()
        self._sweeper.start()

    def close(self) -> None:
        """Claim nothing more. Safe to call from a signal handler."""
        for lane in self._lanes:
            lane.close()

    def stop(self) -> None:
        """Finish the calls in flight. Leases are renewed, and deadlines kept, until they end."""
        self.close()
        until = time.time() + CALL_SECONDS + 1
        for lane in self._lanes:
            lane.drain(until)
        self._sweeper.stop()
        with suppress(DatabaseDown):
            upkeep.sign_off(self.relay.db, self._name)
