"""From what strangers sent to votes that can be counted and stored."""

from collections import defaultdict
from collections.abc import Iterable

from askrelay.models import Response
from askrelay.request import UNSTORABLE
from askrelay.text import unicode_form, visible


def clean(text: str) -> str:
    """Replace what the databases refuse: NUL and lone surrogates."""
    return UNSTORABLE.sub("\ufffd", text)


def valid_votes(responses: Iterable[object], options: list[str] | None) -> list[Response]:
    return [vote for response in responses if (vote := _vote(response, options))]


def first_seen(
    known: list[Response], times: list[float], votes: list[Response], now: float
) -> list[float] | None:
    """When a read first showed each vote. A new one can land anywhere, so they match by value."""
    if len(times) != len(known):
        return None
    earlier = defaultdict(list)
    for vote, at in zip(known, times, strict=True):
        earlier[vote].append(at)
    return [earlier[vote].pop(0) if earlier[vote] else now for vote in votes]


def spaced(text: str) -> str:
    """The text, whatever its spacing or Unicode form."""
    return " ".join(unicode_form("NFC", text).split())


def folded(text: str) -> str:
    """As `spaced`, and without its letter case."""
    return spaced(unicode_form("NFD", text).casefold())


def option_meant(text: str, options: list[str]) -> str | None:
    """The option that is spelled so, or else the only one that differs just in case or spacing."""
    for form in (str, spaced, folded):
        if alike := [each for each in options if form(each) == form(text)]:
            return alike[0] if len(alike) == 1 else None
    return None


def _vote(response: object, options: list[str] | None) -> Response | None:
    if not isinstance(response, dict):
        return None
    confidence = _int_within(response.get("confidence"), 1, 5)
    if options:
        index = _int_within(response.get("selected_option"), 0, len(options) - 1)
        if index is None:
            return None
        return Response(selected_option=index, answer=options[index], confidence=confidence)
    answer = response.get("answer")
    if not isinstance(answer, str) or not visible(answer).strip():
        return None
    return Response(answer=clean(answer), confidence=confidence)


def _int_within(value: object, low: int, high: int) -> int | None:
    # Not isinstance: the service echoes `true`, which Python would count as 1.
    return value if type(value) is int and low <= value <= high else None
