"""What a section runs on: throwaway servers, started when first needed and always stopped."""

import argparse
import sys
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import psutil

from bench.ledger import Fakes
from tests.harness import ROOT, Postgres, Process, Redis, Relay, clean_env

T = TypeVar("T")

LIMITS_ON = dict.fromkeys(
    ["ASKRELAY_POLL_SCHEDULE", "ASKRELAY_SUBMIT_LIMIT", "ASKRELAY_READ_LIMIT", "ASKRELAY_MAX_OPEN"]
)
"""Settings that put back the product's own schedule and limits."""
HIGH_LIMITS = {
    "ASKRELAY_SUBMIT_LIMIT": "100000/3600",
    "ASKRELAY_READ_LIMIT": "1000000/3600",
    "ASKRELAY_MAX_OPEN": 100_000,
    "ASKRELAY_MAX_UNDECIDED": 0,
}
"""Every limit is checked and counted against, but none is reached."""


class Lab(ExitStack):
    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__()
        self.options = options

    def size(self, full: T, quick: T) -> T:
        return quick if self.options.quick else full

    @cached_property
    def folder(self) -> Path:
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="askrelay-bench-")))

    @cached_property
    def postgres(self) -> Postgres:
        """With Postgres's own defaults, where the tests' would skip the disk."""
        return self.enter_context(Postgres(fsync="on", shared_buffers="128MB"))

    @cached_property
    def redis(self) -> Redis:
        return self.enter_context(Redis())

    @cached_property
    def fakes(self) -> Fakes:
        fakes = Fakes()
        self.callback(fakes.close)
        server = self.enter_context(self.python("bench.fakes", fakes.port))
        server.wait_until(lambda: server.logged("listening"))
        return fakes

    def python(self, module: str, *args: object, **settings: object) -> Process:
        """A process that runs one of our modules, not yet started."""
        log = self.folder / "-".join(map(str, [module, *args]))
        command = [sys.executable, "-m", module, *args]
        return Process(command, log, cwd=ROOT, env=clean_env(self.folder, **settings))

    def relay(self, workers: int | None = 1, **settings: object) -> Relay:
        """On Postgres and Redis or, with `workers=None`, as `askrelay up`; not yet started.

        Limits are off and reads are 1 s apart, unless `settings` say otherwise.
        """
        usual = {"ASKRELAY_POLL_SCHEDULE": 1, "ASKRELAY_LATE_SCHEDULE": None}
        settings = dict.fromkeys(LIMITS_ON, 0) | usual | settings
        if workers is None:
            return Relay(self.fakes.url, **settings)
        self.redis.flush()
        return Relay.split(self.fakes.url, self.postgres, self.redis, workers=workers, **settings)


def cpu_seconds(processes: Iterable[Process]) -> float:
    """User and system time so far, with that of their children, living or gone."""
    total = 0.0
    for process in processes:
        parent = psutil.Process(process.pid)
        for member in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                used = member.cpu_times()
                total += used.user + used.system + used.children_user + used.children_system
    return total
