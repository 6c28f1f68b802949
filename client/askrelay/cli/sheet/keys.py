"""Idempotency keys for a file's rows, so that running the file again asks nothing."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator

from askrelay.outgoing import FROM_THE_TEAM
from askrelay.request import AskRequest

PREFIX = "file-"


def keyed(asks: Iterable[AskRequest], run: str = "") -> Iterator[AskRequest]:
    """Key each row that has no key by what it asks, and by how many rows above it ask the same.

    The file's name, its format, the row's place and the user's own columns stay out of the key.
    So rows can be added, moved or mended between runs, and only the new and the changed are asked.
    """
    seen = Counter[str]()
    for ask in asks:
        if ask.idempotency_key is None:
            digest = fingerprint(ask, run)
            seen[digest] += 1
            yield with_key(ask, f"{PREFIX}{digest}-{seen[digest]}")
        else:
            yield ask


def with_key(ask: AskRequest, key: str) -> AskRequest:
    return ask.model_copy(update={"idempotency_key": key})


def fingerprint(ask: AskRequest, run: str = "") -> str:
    # Without defaults, so that a field added in a later version leaves old keys as they are.
    # Without the headers, so that a new token for the receiver asks nothing again.
    # Without the topic, which people never see, and which was once a column of the user's own.
    asked = ask.model_dump(exclude_defaults=True, exclude={"callback_headers", "topic"})
    if ask.voters == "team":  # The relay fills in what its row leaves out.
        asked["given"] = sorted(FROM_THE_TEAM & ask.model_fields_set)
    return hashlib.sha256(json.dumps([run, asked], sort_keys=True).encode()).hexdigest()[:32]
