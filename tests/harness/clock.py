"""A time of day that can be set, for the Python processes that are given its `env` and no others.

libfaketime would do this for any program, but version 0.9.10 makes Python's `time.sleep` raise.
"""

import struct
import tempfile
from pathlib import Path

from tests.harness.process import Running

SITECUSTOMIZE = """
import mmap, os, struct, time
# Countdowns start from datetime.now(), which stays real, so their timer must keep the real time.
import kombu.asynchronous.timer

with open(os.path.join(os.path.dirname(__file__), "ahead"), "r+b") as file:
    ahead = mmap.mmap(file.fileno(), 0)
time.time = lambda real=time.time: real() + struct.unpack("d", ahead)[0]
"""


class Clock(Running):
    def __init__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="askrelay-clock-")
        self._ahead = Path(self._folder.name, "ahead")
        self.env = {"PYTHONPATH": self._folder.name}

    def start(self):
        Path(self._folder.name, "sitecustomize.py").write_text(SITECUSTOMIZE)
        self._ahead.write_bytes(struct.pack("d", 0))

    def stop(self):
        self._folder.cleanup()

    def set(self, ahead):
        """Put it this many seconds ahead of the real time."""
        with self._ahead.open("r+b") as file:
            file.write(struct.pack("d", ahead))
