"""While a file's asks are waited for: where to answer each one, and what holds up the rest."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from askrelay import Ask, AskRelayError, Client
from askrelay.cli import relay, terminal
from askrelay.models import UNSETTLED
from askrelay.outlook import held_up, waits_for_owner

LOOK_EVERY = 2
LOOKED_AT = 100
"""Of the newest queued asks, and of the newest open ones."""


class Updates:
    def __init__(self, asks: Sequence[Ask]) -> None:
        self._ids = {ask.id for ask in asks}
        self._said: set[str] = set()
        self._waits: dict[str, str] = {}

    def fetch(self, client: Client) -> Iterator[str]:
        """The lines that have not been given yet."""
        newest = (ask for status in UNSETTLED for ask in client.list(status, limit=LOOKED_AT))
        asks = [ask for ask in newest if ask.id in self._ids]
        for ask in reversed(asks):
            for line in (
                ask.answer_url and f"{ask.id}  {terminal.invitation(ask)}",
                waits_for_owner(ask) and f"{ask.id}  {terminal.wait_line(ask)}",
            ):
                if line and line not in self._said:
                    self._said.add(line)
                    yield line
        for ask in held_up(asks):
            if (line := terminal.wait_line(ask)) != self._waits.get(ask.status):
                self._waits[ask.status] = line
                yield line


@contextmanager
def reporting(asks: Sequence[Ask], say: Callable[[str], None]) -> Iterator[None]:
    """The event feed is silent until an ask settles, so a thread looks at the others meanwhile."""
    news, over = Updates(asks), threading.Event()

    def report() -> None:
        # A client of its own, so that nobody has to wait for a look at a relay that hangs.
        with relay.connected() as client:
            while not over.wait(LOOK_EVERY):
                with suppress(AskRelayError):
                    for line in news.fetch(client):
                        if not over.is_set():
                            say(terminal.plain(line))

    thread = threading.Thread(target=report, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        # Exiting while it is loading certificates would crash the process inside OpenSSL.
        thread.join(LOOK_EVERY)
