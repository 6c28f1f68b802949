"""A time of day that can be set, for the processes that are given its `env` and no others."""

import subprocess
import tempfile
from pathlib import Path

from tests.harness.process import Running
from tests.harness.programs import require


class Clock(Running):
    def __init__(self):
        show_library = [require("faketime"), "-m", "-f", "+0", "printenv", "LD_PRELOAD"]
        library = subprocess.check_output(show_library, text=True).strip()
        self._folder = tempfile.TemporaryDirectory(prefix="askrelay-clock-")
        self._file = Path(self._folder.name, "offset")
        self.env = {
            "LD_PRELOAD": library,
            "FAKETIME_TIMESTAMP_FILE": self._file,
            "FAKETIME_NO_CACHE": 1,
            "FAKETIME_DONT_FAKE_MONOTONIC": 1,
            "NO_FAKE_STAT": 1,
        }

    def start(self):
        self.set(0)

    def stop(self):
        self._folder.cleanup()

    def set(self, ahead):
        """Put it this many seconds ahead of the real time."""
        (new := self._file.with_suffix(".new")).write_text(f"{ahead:+d}\n")
        new.replace(self._file)
