"""Which relay the commands talk to, and how its refusals reach the terminal."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from dotenv import dotenv_values

from askrelay import AskRelayError, Client, Unauthorized, Unavailable
from askrelay.cli.errors import CommandError
from askrelay.cli.terminal import plain
from askrelay.settings import asking_for_the_sandbox

RETRY_FOR = 3
"""Someone at a terminal would rather hear soon that the relay is down. A wait still outlasts it."""


def address() -> tuple[str | None, str | None]:
    """The relay's URL and the key, from the environment or else `.env`."""
    try:
        saved = dotenv_values(".env", encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise CommandError(f".env cannot be read as UTF-8 text: {error}") from None
    given = {name.upper(): v.strip() for name, v in [*saved.items(), *os.environ.items()] if v}
    if asking_for_the_sandbox(given):
        os.environ["ASKRELAY_SANDBOX"] = "true"  # The client does not read `.env`.
    return given.get("ASKRELAY_URL"), given.get("ASKRELAY_API_KEY")


@contextmanager
def connected() -> Iterator[Client]:
    try:
        with Client(*address(), retry_for=RETRY_FOR) as client:
            yield client
    except AskRelayError as error:
        raise CommandError(plain(f"{error}{_hint(error)}")) from None


def _hint(error: AskRelayError) -> str:
    if len(error.asks) == 1:
        return f" ({error.asks[0].id} was asked: do not ask it again)"
    if isinstance(error, Unavailable) and error.code is None:
        return " (start one with the server's `askrelay up`, or set ASKRELAY_URL)"
    if isinstance(error, Unauthorized):
        return " (this command reads its key from ASKRELAY_API_KEY)"
    return ""
