"""`python -m bench.peers MODULE prepare | work NUMBER | enqueue`.

`enqueue` stays up, as a web process would, and takes lists of asks on `ENQUEUER_SOCKET`.
"""

import os
import sys
from importlib import import_module
from multiprocessing.connection import Listener

peer = import_module(f"bench.peers.{sys.argv[1]}")
match sys.argv[2:]:
    case ["prepare"]:
        peer.prepare()
    case ["work", number]:
        peer.work(int(number))
    case ["enqueue"]:
        with Listener(os.environ["ENQUEUER_SOCKET"]) as listener:
            print("listening")
            caller = listener.accept()
        with peer.enqueuer() as enqueue:
            while True:
                enqueue(caller.recv())
                caller.send("enqueued")
