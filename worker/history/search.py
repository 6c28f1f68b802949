"""What `search=` looks through, and what it looks for."""

import re
from collections.abc import Iterable, Iterator

from askrelay.models import AskFields
from askrelay.request import without_password
from worker.history.folding import plain

SHORTEST_ID_PART = 4
"""Anything shorter is in many ids by chance."""
MADE_UP_KEY = re.compile(
    r"(celery:)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|file-[0-9a-f]{32}-\d+|console-[0-9a-f]{24}"
)
"""The idempotency keys that our clients make. Any number may be in one, so it is matched whole."""


def searched_ids(ask_id: str, question_id: str | None) -> str:
    return plain(f"{ask_id} {question_id or ''}")


def searched_text(fields: AskFields, said: Iterable[str | None]) -> str:
    """What the caller wrote and what people `said`, without the names of our fields."""
    written = [
        fields.prompt,
        fields.options,
        fields.fallback,
        fields.topic,
        [tag for tag in fields.audience if tag != "general"],
        fields.metadata,
        None if MADE_UP_KEY.fullmatch(fields.idempotency_key or "") else fields.idempotency_key,
        without_password(fields.callback_url),
        *said,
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
