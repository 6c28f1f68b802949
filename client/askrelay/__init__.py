"""Ask people a question through a relay, and get exactly one verdict."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from askrelay.client import AsyncClient, Client
    from askrelay.errors import (
        AskRelayError,
        Conflict,
        InvalidRequest,
        InvalidWebhook,
        NotFound,
        NotSettled,
        TooMany,
        Unauthorized,
        Unavailable,
    )
    from askrelay.fallback import LocalFallback
    from askrelay.models import Ask, Event, EventPage, Latest, Response, Result, TrackedEvent
    from askrelay.request import AskRequest
    from askrelay.webhooks import verify_webhook

__version__ = "0.4.0"

__all__ = [
    "Ask",
    "AskRelayError",
    "AskRequest",
    "AsyncClient",
    "Client",
    "Conflict",
    "Event",
    "EventPage",
    "InvalidRequest",
    "InvalidWebhook",
    "Latest",
    "LocalFallback",
    "NotFound",
    "NotSettled",
    "Response",
    "Result",
    "TooMany",
    "TrackedEvent",
    "Unauthorized",
    "Unavailable",
    "verify_webhook",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import on first use, so that `askrelay --help` waits for neither httpx nor pydantic."""
        if name in __all__:
            for home in ("models", "request", "errors", "fallback", "client", "webhooks"):
                if found := getattr(import_module(f"askrelay.{home}"), name, None):
                    return found
        raise AttributeError(f"module 'askrelay' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
