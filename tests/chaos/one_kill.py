"""One kill -9 with 200 asks in flight: how many are stranded, and how many posted twice?"""

import random
import time

from tests.chaos import callers
from tests.chaos.checks import Evidence
from tests.chaos.orders import draw_orders
from tests.chaos.run import wait_for_rest
from tests.harness import eventually

ASKS = 200
SECONDS = 90


def run(world, seed, say=print):
    """The only worker is killed part-way through the submits, and started again at once."""
    worker, *spare = world.relay.workers or [world.relay.server]
    for each in spare:
        each.stop()
    orders = draw_orders(seed, ASKS, {"agrees": 1})
    posts = random.Random(seed).randrange(20, ASKS - 40)
    callers.place_batch(world, orders)
    eventually(lambda: len(world.service.questions) >= posts)
    worker.kill()
    killed_at = time.time()
    say(f"killed with {len(world.service.questions)} of {ASKS} questions posted")
    worker.start()
    asks, feed = wait_for_rest(world, killed_at + SECONDS - time.time())
    say(f"{time.time() - killed_at:.1f} s after the kill")
    return Evidence(world, asks, feed, followed=feed)
