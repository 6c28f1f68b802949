"""Sending a message, through Apprise. Its URLs are secrets, and no error quotes one."""

import asyncio
import hashlib
import logging
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from worker.errors import SetupError
from worker.messages import errcodes
from worker.messages.text import TITLE
from worker.messages.tries import Notified
from worker.outbound import time_limit

if TYPE_CHECKING:
    from apprise import Apprise

MAX_CALL_SECONDS = 15
THREADS_PER_TARGET = 64

Compose = Callable[[int], str]
"""Writes the message, in at most so many bytes."""


class Target:
    """One of the URLs in a setting such as `ASKRELAY_OWNER_NOTIFY`."""

    def __init__(self, setting: str, position: int, url: str) -> None:
        self._url = url
        if len(services := self._load()) != 1:
            raise SetupError(
                f"{setting}: URL {position} is not one that Apprise can use;"
                " `apprise --dry-run -vv -b test URL` says why"
            )
        self.name = f"target {position} ({services[0].service_name})"
        self.key = self._key_of("")
        self._room = services[0].body_maxlen - len(f"{TITLE}\r\n")
        errcodes.watch(services[0])
        # Apprise blocks, and a target that hangs must not take the threads of the others.
        self._threads = ThreadPoolExecutor(THREADS_PER_TARGET, thread_name_prefix="notifier")

    async def send(self, compose: Compose, reached: frozenset[str], seconds: float) -> Notified:
        loop = asyncio.get_running_loop()
        took_it: list[str] = []
        try:
            async with time_limit(loop.time() + seconds):
                why = await loop.run_in_executor(
                    self._threads, self._send, compose, reached, took_it
                )
        except TimeoutError:
            why = "timed out"
        if why:
            return Notified(frozenset(took_it), f"{self.name} {why}")
        return Notified(frozenset([self.key]))

    def _send(self, compose: Compose, reached: frozenset[str], took_it: list[str]) -> str | None:
        """What went wrong, if anything did."""
        # Loaded for each message, since a service's object is not safe to share between threads.
        apprise = self._load()
        self._skip_reached(apprise[0], reached, took_it)
        body, body_format = compose(self._room), "text"
        if apprise[0].resolve_format("text") == "markdown":
            # Apprise would escape the link's dots. The rest of the message is inert already.
            body, body_format = re.sub(r"https?://\S+", r"[this page](\g<0>)", body), "markdown"
        if result := apprise.notify(body, TITLE, body_format=body_format):
            return None
        said = " ".join(entry.message for entry in result.logs())
        if status := re.search(r"\berror=([1-5]\d\d)\b", said):
            return "refused the message" if status[1] == "200" else f"answered {status[1]}"
        if code := re.search(errcodes.LOGGED, said):
            return f"refused the message, with {code[0]}"
        return "could not be reached, or refused the message"

    def _skip_reached(self, service: Any, reached: frozenset[str], took_it: list[str]) -> None:
        """One URL can name several chats. Apprise remembers which took a message only in a call."""
        in_this_call, mark_in_this_call = service.is_delivered, service.mark_delivered

        def is_delivered(chat: object, per_message: bool = False) -> bool:
            return self._key_of(repr(chat)) in reached or bool(in_this_call(chat, per_message))

        def mark_delivered(chat: object, per_message: bool = False) -> None:
            mark_in_this_call(chat, per_message)
            # A bare object is Apprise's mark for one piece of a split message, whichever it is.
            if type(chat) is not object:
                took_it.append(self._key_of(repr(chat)))

        service.is_delivered, service.mark_delivered = is_delivered, mark_delivered

    def _key_of(self, chat: str) -> str:
        return hashlib.sha256(f"{self._url}{chat}".encode()).hexdigest()[:16]

    def _load(self) -> "Apprise":
        # Imported here since it takes about a second, and most relays have no target.
        from apprise import Apprise, AppriseAsset

        # Its log lines can quote parts of a URL, and whatever a target replied.
        logging.getLogger("apprise").propagate = False
        asset = AppriseAsset(app_id="askrelay", async_mode=False, service_timeout=0)
        return Apprise([self._url], asset=asset)


def check_targets(setting: str, urls: Sequence[str]) -> list[Target]:
    """Raises `SetupError` at a URL that cannot be used. It sends nothing."""
    return [Target(setting, position, url) for position, url in enumerate(urls, start=1)]


class Notifier:
    def __init__(self, setting: str, urls: Sequence[str], call_seconds: float) -> None:
        self._targets = check_targets(setting, urls)
        self._call_seconds = min(call_seconds, MAX_CALL_SECONDS)

    async def send(self, compose: Compose, reached: frozenset[str]) -> Notified:
        """Send to every target whose key is not in `reached`, all together."""
        left = [target for target in self._targets if target.key not in reached]
        tries = await asyncio.gather(
            *(each.send(compose, reached, self._call_seconds) for each in left)
        )
        errors = "; ".join(each.error for each in tries if each.error)
        return Notified(reached.union(*(each.reached for each in tries)), errors or None)
