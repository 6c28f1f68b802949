"""A relay with everything around it, each part open to faults."""

import json
import random
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime

from standardwebhooks import Webhook

from tests.chaos.orders import MEMBERS
from tests.harness import SECRET, After, Hold, Postgres, Receiver, Redis, Relay, Reply, Service
from tests.harness.clock import Clock
from tests.harness.proxy import Proxy

SETTINGS = {
    "ASKRELAY_POLL_SCHEDULE": "0.5,1,2",
    "ASKRELAY_LATE_SCHEDULE": "1,2",
    "ASKRELAY_WEBHOOK_RETRY_SCHEDULE": ",".join(["1"] * 100),
    # On, as they are by default, but far enough off that the run takes minutes and not days.
    "ASKRELAY_SUBMIT_LIMIT": "6000/60",
    "ASKRELAY_READ_LIMIT": "60000/60",
    "ASKRELAY_MAX_OPEN": "5000",
}
WINDOW = 20
"""Asks come faster than this lets them out. The short runs have the default, which is slower."""


class World:
    """Each of `service_errors` and `receiver_errors` lists what half of its calls meet just now.

    `taken` holds the webhooks that were answered 200, and `forged` those with a bad signature.
    `surprises` says what went wrong on the way, such as a process that exited by itself.
    `outages` has the start and the end of each fault, and the part that it struck.
    `chat` gets the messages to the owner and to the team, and `tokens` has the members'.
    """

    def __init__(self, seed, window):
        self.window = window
        self.relay = self.postgres = self.proxy = self.redis = None
        self.service, self.receiver, self.chat = Service(), Receiver(), Receiver()
        self.clock = Clock()
        self.service_errors, self.receiver_errors = [], []
        self.taken, self.forged, self.surprises = [], [], []
        self.orders, self.outages, self.tokens = [], [], {}
        self._random = random.Random(seed)
        self.service.fault, self.receiver.fault = self._serve, self._receive

    def _serve(self, call):
        # Replies take a while, so that a fault is likely to find calls in flight.
        slowly = After(Hold(seconds=self._random.uniform(0.05, 0.3)))
        return self._sometimes(self.service_errors) or slowly

    def _receive(self, request):
        # Not `verify`, which would refuse the time of a relay whose clock is set back.
        sent_at = datetime.fromtimestamp(int(request.headers["webhook-timestamp"]), UTC)
        signature = Webhook(SECRET).sign(
            request.headers["webhook-id"], sent_at, request.body.decode()
        )
        if signature not in request.headers["webhook-signature"].split():
            self.forged.append(request)
        if error := self._sometimes(self.receiver_errors):
            return error
        self.taken.append(request)
        return Hold(Reply(), seconds=self._random.uniform(0, 0.1))

    def _sometimes(self, errors):
        return self._random.choice(errors) if errors and self._random.random() < 0.5 else None


@contextmanager
def running_world(seed, *, embedded=False, sweeper=True, window=WINDOW, **settings):
    world = World(seed, window)
    chat = world.chat.url.replace("http:", "json:")
    notify = {"ASKRELAY_OWNER_NOTIFY": chat, "ASKRELAY_TEAM_NOTIFY": chat}
    settings = SETTINGS | notify | world.clock.env | settings | {"ASKRELAY_MAX_UNDECIDED": window}
    with ExitStack() as stack:
        run = stack.enter_context
        for part in (world.service, world.receiver, world.chat, world.clock):
            run(part)
        if embedded:
            world.relay = Relay(world.service, **settings)
        else:
            # A shutdown waits this long for a connection that fell silent while it was opening.
            world.postgres, world.redis = run(Postgres(authentication_timeout=10)), run(Redis())
            world.proxy = run(Proxy(world.postgres))
            world.relay = Relay.split(
                world.service, world.proxy, world.redis, workers=2, may_degrade=True, **settings
            )
        if not sweeper:
            world.relay.disable_sweeper()
        run(world.relay)
        for name in MEMBERS:
            added = world.relay.run("team", "add", name, "--json")
            world.tokens[name] = json.loads(added.stdout)["token"]
        yield world
