"""Sending the owner a message, through Apprise. Its URLs are secrets, and no error quotes one."""

import asyncio
import hashlib
import logging
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from worker.errors import SetupError
from worker.outbound import time_limit
from worker.owner.text import TITLE
from worker.owner.tries import Notified

if TYPE_CHECKING:
    from apprise import Apprise

MAX_CALL_SECONDS = 15
THREADS_PER_TARGET = 64

Compose = Callable[[int], str]
"""Writes the message, in at most so many bytes."""


class Target:
    """One of the URLs in `ASKRELAY_OWNER_NOTIFY`."""

    def __init__(self, position: int, url: str) -> None:
        self._url = url
        if len(services := self._load()) != 1:
            raise SetupError(
                f"ASKRELAY_OWNER_NOTIFY: URL {position} is not one that Apprise can use;"
                " `apprise --dry-run -vv -b test URL` says why"
            )
        self.name = f"target {position} ({services[0].service_name})"
        self.key = hashlib.sha256(url.encode()).hexdigest()[:16]
        self._room = services[0].body_maxlen - len(f"{TITLE}\r\n")
        # Apprise blocks, and a target that hangs must not take the threads of the others.
        self._threads = ThreadPoolExecutor(THREADS_PER_TARGET, thread_name_prefix="notifier")

    async def send(self, compose: Compose, seconds: float) -> str | None:
        """What went wrong, if anything did."""
        loop = asyncio.get_running_loop()
        try:
            async with time_limit(loop.time() + seconds):
                return await loop.run_in_executor(self._threads, self._send, compose)
        except TimeoutError:
            return f"{self.name} timed out"

    def _send(self, compose: Compose) -> str | None:
        # Loaded for each message, since a service's object is not safe to share between threads.
        if result := self._load().notify(compose(self._room), TITLE, body_format="text"):
            return None
        said = " ".join(entry.message for entry in result.logs())
        if status := re.search(r"\berror=([1-5]\d\d)\b", said):
            return f"{self.name} answered {status[1]}"
        return f"{self.name} could not be reached, or refused the message"

    def _load(self) -> "Apprise":
        # Imported here since it takes about a second, and most relays have no target.
        from apprise import Apprise, AppriseAsset

        # Its log lines can quote parts of a URL, and whatever a target replied.
        logging.getLogger("apprise").propagate = False
        asset = AppriseAsset(app_id="askrelay", async_mode=False, service_timeout=0)
        return Apprise([self._url], asset=asset)


def check_targets(urls: Sequence[str]) -> list[Target]:
    """Raises `SetupError` at a URL that cannot be used. It sends nothing."""
    return [Target(position, url) for position, url in enumerate(urls, start=1)]


class Notifier:
    def __init__(self, urls: Sequence[str], call_seconds: float) -> None:
        self._targets = check_targets(urls)
        self._call_seconds = min(call_seconds, MAX_CALL_SECONDS)

    async def send(self, compose: Compose, reached: frozenset[str]) -> Notified:
        """Send to every target whose key is not in `reached`, all together."""
        left = [target for target in self._targets if target.key not in reached]
        errors = await asyncio.gather(*(each.send(compose, self._call_seconds) for each in left))
        took_it = (target.key for target, error in zip(left, errors, strict=True) if not error)
        return Notified(reached.union(took_it), "; ".join(filter(None, errors)) or None)
