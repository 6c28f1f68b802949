"""Ports that stay free while a server is down.

Binding port 0 gives an ephemeral port, which any outgoing connection or parallel test may take
before the server binds it, or while it restarts. These come from below the ephemeral range, and
each is reserved for the life of this process by a lock on one byte of a shared file.
"""

import fcntl
import os
import random
import socket
import tempfile
import threading
from pathlib import Path

_ledger = os.open(
    Path(tempfile.gettempdir(), f"askrelay-ports-{os.getuid()}"), os.O_CREAT | os.O_RDWR, 0o600
)
_random = random.SystemRandom()
_tried = set()
_lock = threading.Lock()


def free_port(*offsets):
    """A reserved port. Those at `offsets` above it are reserved with it."""
    with _lock:
        for port in _random.sample(range(20000, 32000), 1000):
            if all(_reserve(port + offset) for offset in (0, *offsets)):
                return port
    raise OSError("no port is free")


def _reserve(port):
    if port in _tried:
        return False
    _tried.add(port)
    try:
        fcntl.lockf(_ledger, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
    except OSError:
        return False
    return True
