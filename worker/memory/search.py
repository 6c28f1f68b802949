"""What `search=` looks through, and what it looks for."""

import re
import unicodedata
from collections.abc import Iterator

from askrelay.request import UNSTORABLE
from worker.asks.ask import AskState

SHORTEST_ID_PART = 4
"""Anything shorter is in many ids by chance."""

_ACCENTS = re.compile("[\u0300-\u036f]")


def plain(text: str) -> str:
    """With no letter case, accents or variant forms such as full-width letters."""
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).upper().casefold()
    return unicodedata.normalize("NFC", UNSTORABLE.sub(" ", bare))


def searched_ids(ask: AskState) -> str:
    return plain(f"{ask.id} {ask.question_id or ''}")


def searched_text(ask: AskState) -> str:
    """What the caller, the crowd and the owner wrote, without the names of our fields."""
    fields, result = ask.fields, ask.result
    written = [
        fields.prompt,
        fields.options,
        fields.fallback,
        [tag for tag in fields.audience if tag != "general"],
        fields.metadata,
        fields.idempotency_key,
        fields.callback_url,
        [response.answer for response in ask.responses],
        [result.answer, result.owner.note] if result and result.owner else None,
    ]
    return plain("\n".join(dict.fromkeys(_leaves(written))))


def sought(search: str) -> list[str]:
    """The words that an ask must all have, longest first. Pasted JSON loses its punctuation."""
    text = plain(search)
    words = {word.strip(":,{}[]") for word in text.replace('"', " ").split()} - {""}
    return sorted(words or text.split(), key=len, reverse=True)


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item)
    elif value is not None:
        yield str(value)
