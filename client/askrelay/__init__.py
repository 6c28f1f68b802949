"""Ask people a question through a relay, and get exactly one verdict."""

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
from askrelay.models import Ask, Event, EventPage, Response, Result, TrackedEvent
from askrelay.request import AskRequest
from askrelay.webhooks import verify_webhook

__version__ = "0.1.0"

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
