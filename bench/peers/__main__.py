"""`python -m bench.peers MODULE prepare | work NUMBER | enqueue COUNT`."""

import os
import sys
import time
from importlib import import_module

from bench.peers.job import asks

peer = import_module(f"bench.peers.{sys.argv[1]}")
match sys.argv[2:]:
    case ["prepare"]:
        peer.prepare()
    case ["work", number]:
        peer.work(int(number))
    case ["enqueue", count]:
        batch = asks(int(count), os.environ["CALLBACK_URL"])
        before = time.process_time()
        peer.enqueue(batch)
        print(time.process_time() - before)
