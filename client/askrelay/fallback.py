"""What `decide(on_error="fallback")` returns when the relay gives no verdict."""

from collections.abc import Sequence
from typing import Self

from askrelay.errors import AskRelayError
from askrelay.models import Reason, Result


class LocalFallback(Result):
    """Your fallback, returned by the client itself. It says nothing about what people chose."""

    error: Reason
    ask_id: str | None
    """Set if the relay confirmed the ask, which may still get a verdict of its own."""

    @classmethod
    def after(cls, error: AskRelayError, fallback: str, options: Sequence[str] | None) -> Self:
        return cls(
            answer=fallback,
            selected_option=options.index(fallback) if options else None,
            source="fallback",
            by="fallback",
            overruled=False,
            note=None,
            revision=0,
            tally=[],
            leader=None,
            strength="insufficient",
            probability=None,
            summary="Your fallback stands. The relay gave no verdict.",
            simulated=False,
            error=Reason(code=error.code or "NO_VERDICT", message=str(error)),
            ask_id=error.asks[0].id if error.asks else None,
        )
