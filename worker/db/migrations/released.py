"""What releases up to 0.3.0 stored as JSON, and how they judged it. None of this may change.

The released migrations read rows with these and not with today's models, which would take an old
row for a damaged one. They do mask and index text with today's functions, since what those give
has to match what today's code looks for.
"""

import hashlib
import json
import unicodedata
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

from askrelay.models import AskFields, Reason
from askrelay.text import normalized
from worker.privacy.masking import screen


class StoredFields(BaseModel):
    prompt: str
    options: list[str] | None
    type: Literal["text", "multiple_choice"]
    audience: list[Literal["technical", "product", "ethics", "creative", "general"]]
    min_responses: int
    timeout_seconds: int
    fallback: str | None
    decide_within_seconds: int | None
    stop: Literal["consensus", "decisive", "complete"]
    threshold: float
    quorum: int
    min_strength: Literal["weak", "strong"]
    callback_url: str | None
    metadata: dict[str, Any] | None
    idempotency_key: str | None
    ask_owner_seconds: int | None = None
    owner_role: Literal["backup", "final", "only"] = "backup"
    mask: bool = True
    topic: str | None = None

    def for_today(self) -> AskFields:
        """For the functions that mask and index. Nothing is validated, so no row can fail here."""
        return AskFields.model_construct(**dict(self))


class StoredResponse(BaseModel):
    selected_option: int | None = None
    answer: str
    confidence: int | None = None


class StoredReason(BaseModel):
    code: str
    message: str


class StoredOwnerAnswer(BaseModel):
    note: str | None
    answered_at: datetime


class StoredTallyRow(BaseModel):
    answer: str
    votes: int


class StoredResult(BaseModel):
    answer: str | None
    selected_option: int | None
    source: Literal["crowd", "fallback", "none"]
    strength: Literal["strong", "weak", "split", "insufficient"]
    tally: list[StoredTallyRow]
    probability: float | None = None
    owner: StoredOwnerAnswer | None = None

    @property
    def owners_words(self) -> list[str | None]:
        return [self.answer, self.owner.note] if self.owner else []


def public(fields: AskFields) -> AskFields:
    """With its secrets removed, and its personal data kept."""
    return screen(fields, "warn").public


def warnings(fields: AskFields) -> list[Reason]:
    return [it for it in screen(fields, "warn").warnings if it.code in ("MASKED", "PERSONAL_DATA")]


def question_key(caller: int, fields: StoredFields) -> str:
    options = fields.options or []
    alike = {_folded(option) for option in options}
    choices = sorted(alike if len(alike) == len(options) else options)
    question = [caller, _folded(fields.prompt), choices, sorted(set(fields.audience))]
    return hashlib.sha256(json.dumps(question).encode()).hexdigest()[:32]


def same_answer(fields: StoredFields, one: str | None, other: str | None) -> bool:
    if one is None or other is None:
        return False
    return one == other if fields.options else normalized(one) == normalized(other)


def against_guess(fields: StoredFields, result: StoredResult, answers: Sequence[str]) -> str:
    if not fields.fallback:
        return ""
    if not same_answer(fields, result.answer, fields.fallback):
        return "verdict"
    first = Counter(answers if fields.options else map(normalized, answers)).most_common(2)
    leads = len(first) == 1 or (first and first[0][1] > first[1][1])
    return "leader" if leads and not same_answer(fields, first[0][0], fields.fallback) else ""


def _folded(text: str) -> str:
    lower = unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())
    return " ".join(lower.split())
