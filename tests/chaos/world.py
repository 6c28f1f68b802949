"""A relay with everything around it, each part open to faults."""

import random
from contextlib import ExitStack, contextmanager

from standardwebhooks import Webhook, WebhookVerificationError

from tests.harness import SECRET, After, Hold, Postgres, Receiver, Redis, Relay, Reply, Service

SETTINGS = {
    "ASKRELAY_POLL_SCHEDULE": "0.5,1,2",
    "ASKRELAY_LATE_SCHEDULE": "1,2",
    "ASKRELAY_WEBHOOK_RETRY_SCHEDULE": ",".join(["1"] * 100),
    # On, as they are by default, but far enough off that the run takes minutes and not days.
    "ASKRELAY_SUBMIT_LIMIT": "6000/60",
    "ASKRELAY_READ_LIMIT": "60000/60",
    "ASKRELAY_MAX_OPEN": "5000",
    "ASKRELAY_MAX_UNDECIDED": "5000",
}


class World:
    """Each of `service_errors` and `receiver_errors` lists what half of its calls meet just now.

    `taken` holds the webhooks that were answered 200, and `forged` those with a bad signature.
    `surprises` says what went wrong on the way, such as a process that exited by itself.
    """

    def __init__(self, relay, service, receiver, postgres, redis, seed):
        self.relay, self.service, self.receiver = relay, service, receiver
        self.postgres, self.redis = postgres, redis
        self.service_errors, self.receiver_errors = [], []
        self.taken, self.forged, self.surprises = [], [], []
        self.outages = []
        self._random = random.Random(seed)
        service.fault, receiver.fault = self._serve, self._receive

    def _serve(self, call):
        # Replies take a while, so that a fault is likely to find calls in flight.
        slowly = After(Hold(seconds=self._random.uniform(0.05, 0.3)))
        return self._sometimes(self.service_errors) or slowly

    def _receive(self, request):
        try:
            Webhook(SECRET).verify(request.body, dict(request.headers))
        except WebhookVerificationError:
            self.forged.append(request)
        if error := self._sometimes(self.receiver_errors):
            return error
        self.taken.append(request)
        return Hold(Reply(), seconds=self._random.uniform(0, 0.1))

    def _sometimes(self, errors):
        return self._random.choice(errors) if errors and self._random.random() < 0.5 else None


@contextmanager
def running_world(seed, *, embedded=False, sweeper=True, **settings):
    settings = SETTINGS | settings
    with ExitStack() as stack:
        run = stack.enter_context
        service, receiver = run(Service()), run(Receiver())
        if embedded:
            postgres = redis = None
            relay = Relay(service, **settings)
        else:
            postgres, redis = run(Postgres()), run(Redis())
            relay = Relay.split(service, postgres, redis, workers=2, may_degrade=True, **settings)
        if not sweeper:
            relay.disable_sweeper()
        yield World(run(relay), service, receiver, postgres, redis, seed)
