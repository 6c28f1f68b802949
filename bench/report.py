"""The table, and what it was measured on."""

import math
import platform
import re
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import psutil

from tests.harness.programs import find

PACKAGES = ["askrelay", "celery", "sqlalchemy", "psycopg", "httpx", "dbos", "procrastinate"]


@dataclass(frozen=True)
class Row:
    measure: str
    figure: str


class Unmeasured(Exception):
    """The work that was being measured was not all done, so there is no figure."""


def expect(done: object, otherwise: str) -> None:
    if not done:
        raise Unmeasured(otherwise)


def percentile(values: Sequence[float], share: float) -> float:
    """By nearest rank: always a value that was measured."""
    return sorted(values)[math.ceil(share * len(values)) - 1]


def latencies(seconds: Sequence[float]) -> str:
    p50, p99 = (1000 * percentile(seconds, share) for share in (0.5, 0.99))
    return f"p50 {p50:.1f} ms, p99 {p99:.1f} ms of {len(seconds):,}"


def table(rows: Iterable[Row]) -> str:
    """Markdown, padded so that it also reads well in a terminal."""
    head = ["measure", "figure"]
    body = [[row.measure, row.figure] for row in rows]
    widths = [max(3, *map(len, column)) for column in zip(head, *body, strict=True)]
    lines = [head, ["-" * width for width in widths], *body]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def environment() -> str:
    memory = psutil.virtual_memory().total / 2**30
    hardware = f"{_processor()}, {psutil.cpu_count()} cores, {memory:.0f} GiB, {platform.system()}"
    versions = [f"Python {platform.python_version()}"]
    for name, program in [("Postgres", "postgres"), ("Redis", "redis-server")]:
        if path := find(program):
            said = subprocess.check_output([path, "--version"], text=True)
            versions.append(f"{name} {re.findall(r'[0-9]+[.][0-9.]+', said)[0]}")
    for name in PACKAGES:
        with suppress(PackageNotFoundError):
            versions.append(f"{name} {version(name)}")
    return f"{hardware}\n{', '.join(versions)}"


def _processor() -> str:
    with suppress(OSError, IndexError):
        return re.findall(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())[0]
    return platform.machine()
