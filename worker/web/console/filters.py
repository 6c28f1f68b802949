"""How the templates word times, numbers and addresses."""

import hashlib
import json
import re
import time
from collections.abc import Callable
from datetime import datetime
from typing import Any

from askrelay import counting, words
from askrelay.outlook import outlook
from askrelay.text import normalized
from worker.asks.ask import utc

MOMENT_SECONDS = 10


def _seconds(moment: datetime | float) -> float:
    return moment.timestamp() if isinstance(moment, datetime) else moment


def _relative(moment: datetime | float) -> str:
    ahead = _seconds(moment) - time.time()
    return f"in {words.span(ahead)}" if ahead > 0 else f"{words.span(-ahead)} ago"


def _soon(moment: datetime) -> str:
    ahead = moment.timestamp() - time.time()
    if ahead < -MOMENT_SECONDS:
        return f"overdue by {words.span(-ahead)}"
    return f"in {words.span(ahead)}" if ahead >= 1 else "any moment now"


def _exactly(seconds: int) -> str:
    """Such as "2 min 30 s"."""
    parts = []
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60), ("s", 1)):
        count, seconds = divmod(seconds, size)
        if count:
            parts.append(f"{count} {unit}")
    return " ".join(parts) or "0 s"


FILTERS: dict[str, Callable[..., Any]] = {
    "chance": words.percent,
    "counted": words.counted,
    "cut": words.cut,
    "cut_apart": words.cut_apart,
    "cut_middle": words.cut_middle,
    "digest": lambda text: hashlib.sha256(normalized(text).encode()).hexdigest()[:16],
    "exactly": _exactly,
    "grouped": "{:,}".format,
    "leader": counting.leader,
    "outlook": lambda ask, queued=None: outlook(ask, _soon, queued),
    "percent": "{:.0%}".format,
    "pretty": lambda value: json.dumps(value, indent=2, ensure_ascii=False),
    "relative": _relative,
    "sentence": lambda text: f"{text[:1].upper()}{text[1:].removesuffix('.')}.",
    "soon": _soon,
    "span": words.span,
    "split_at_times": re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)").split,
    "utc": lambda moment: utc(_seconds(moment)),
}
