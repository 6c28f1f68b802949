"""A webhook receiver that records what it is sent, and replies as scripted."""

import tempfile

from standardwebhooks import Webhook

from tests.harness.faults import Reply, Script
from tests.harness.peer import Peer
from tests.harness.relay import SECRET
from tests.harness.tls import Authority
from tests.harness.waiting import eventually


class Receiver(Peer):
    """`received` holds every request: its `time`, `path`, `headers`, raw `body` and `json`.

    `tls` is `True`, or the names for the certificate; clients must then trust `ca_file`.
    `fault`, if set, is called with each request and may return a step to play.
    """

    def __init__(self, *, tls=False):
        self.received = []
        self.fault = None
        self._script = Script()
        self._folder = tempfile.TemporaryDirectory(prefix="askrelay-receiver-")
        authority = tls and Authority(self._folder.name, *([] if tls is True else [tls]))
        self.ca_file = authority.ca_file if tls else None
        super().__init__(authority.server_context() if tls else None)

    def reply(self, *steps, forever=False):
        """Script the next replies; with `forever`, the last repeats. After them, it sends 200."""
        self._script = Script(steps, forever)

    def events(self, ask_id=None, secret=SECRET):
        """The bodies received, repeats included, each checked by the official verifier."""
        return [
            Webhook(secret).verify(request.body, dict(request.headers))
            for request in list(self.received)
            if ask_id in (None, request.json["data"]["id"])
        ]

    def event(self, ask_id, type=None, secret=SECRET, timeout=30):
        """Wait for the ask's first event, or its first of that type."""

        def arrived():
            return [e for e in self.events(ask_id, secret) if type in (None, e["type"])]

        return eventually(arrived, timeout)[0]

    def handle(self, request, wire):
        step = self._script.next() or (self.fault and self.fault(request)) or Reply()
        self.received.append(request)
        step.play(wire, Reply)

    def close(self):
        super().close()
        self._folder.cleanup()
