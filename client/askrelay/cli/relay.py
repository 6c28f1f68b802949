"""Which relay the commands talk to, and how its refusals reach the terminal."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import cast

from dotenv import dotenv_values

from askrelay import AskRelayError, AsyncClient, Client, Unauthorized, Unavailable
from askrelay.cli.errors import CommandError
from askrelay.cli.terminal import plain
from askrelay.models import Status
from askrelay.settings import asking_for_the_sandbox

RETRY_FOR = 3
"""Someone at a terminal would rather hear soon that the relay is down. A wait still outlasts it."""


@dataclass(frozen=True, repr=False)
class Address:
    url: str | None
    api_key: str | None

    def async_client(self) -> AsyncClient:
        return AsyncClient(self.url, self.api_key, retry_for=RETRY_FOR)


def address() -> Address:
    try:
        saved = dotenv_values(".env", encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise CommandError(f".env cannot be read as UTF-8 text: {error}") from None
    given = {name.upper(): v.strip() for name, v in [*saved.items(), *os.environ.items()] if v}
    if asking_for_the_sandbox(given):
        os.environ["ASKRELAY_SANDBOX"] = "true"  # The client does not read `.env`.
    return Address(given.get("ASKRELAY_URL"), given.get("ASKRELAY_API_KEY"))


@contextmanager
def connected() -> Iterator[Client]:
    where = address()
    try:
        with Client(where.url, where.api_key, retry_for=RETRY_FOR) as client:
            yield client
    except AskRelayError as error:
        raise CommandError(plain(f"{error}{_hint(error, where)}")) from None


def status(text: str | None) -> Status | None:
    """Not checked here: the relay validates it, and its refusal lists the statuses."""
    return cast(Status, text.strip().lower()) if text else None


def _hint(error: AskRelayError, where: Address) -> str:
    if len(error.asks) == 1:
        return f" ({error.asks[0].id} was asked: do not ask it again)"
    if isinstance(error, Unavailable) and error.code is None:
        if where.url:
            return " (start one with `askrelay up`, or correct ASKRELAY_URL)"
        return " (start one with `askrelay up`; if it has another PORT or host, set ASKRELAY_URL)"
    if isinstance(error, Unauthorized) and not where.api_key:
        return " (this command reads its key from ASKRELAY_API_KEY)"
    return ""
