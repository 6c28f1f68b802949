"""From what strangers sent to votes that can be counted and stored."""

import unicodedata
from collections.abc import Iterable

from askrelay.models import Response
from askrelay.request import UNSTORABLE

_SENTENCE_ENDS = ".!?\u3002\u061f\u06d4\u0964 "


def clean(text: str) -> str:
    """Replace what the databases refuse: NUL and lone surrogates."""
    return UNSTORABLE.sub("\ufffd", text)


def valid_votes(responses: Iterable[object], options: list[str] | None) -> list[Response]:
    return [vote for response in responses if (vote := _vote(response, options))]


def gist(text: str) -> str:
    """What is left of a text answer without case, Unicode form, spacing or a closing stop."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    spaced = " ".join(folded.split())
    return spaced.rstrip(_SENTENCE_ENDS) or spaced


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
    if not isinstance(answer, str) or not answer.strip():
        return None
    return Response(answer=clean(answer), confidence=confidence)


def _int_within(value: object, low: int, high: int) -> int | None:
    # Not isinstance: the service echoes `true`, which Python would count as 1.
    return value if type(value) is int and low <= value <= high else None
