"""Which relay the commands talk to, and how its refusals reach the terminal."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from pydantic import Field
from pydantic_settings import BaseSettings

from askrelay import AskRelayError, AsyncClient, Client, Unauthorized, Unavailable
from askrelay.models import Status
from worker.cli.calling.terminal import plain
from worker.errors import SetupError
from worker.settings import Settings

RETRY_FOR = 3
"""Someone at a terminal would rather hear soon that the relay is down. A wait still outlasts it."""


class Address(BaseSettings):
    """Apart from `Settings`, so that a bad server setting in `.env` does not stop a caller."""

    model_config = Settings.model_config

    url: str | None = Field(None, validation_alias="ASKRELAY_URL", repr=False)
    api_key: str | None = Field(None, validation_alias="ASKRELAY_API_KEY", repr=False)

    def async_client(self) -> AsyncClient:
        return AsyncClient(self.url, self.api_key, retry_for=RETRY_FOR)


def address() -> Address:
    try:
        return Address()
    except (OSError, UnicodeDecodeError) as error:
        raise SetupError(f".env cannot be read as UTF-8 text: {error}") from None


@contextmanager
def connected() -> Iterator[Client]:
    where = address()
    try:
        with Client(where.url, where.api_key, retry_for=RETRY_FOR) as client:
            yield client
    except AskRelayError as error:
        raise SetupError(plain(f"{error}{_hint(error, where)}")) from None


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
