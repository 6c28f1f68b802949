"""The form for a new ask: from what was typed to a request, and from a refusal to its words."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import cast

from askrelay.request import AskRequest
from worker.errors import Invalid
from worker.web.bodies import validated

LABELS = {
    "prompt": "Question",
    "options": "Options",
    "fallback": "Fallback",
    "topic": "Topic",
    "voters": "Who votes",
    "min_probability": "How sure",
    "min_responses": "Votes wanted",
    "decide_within_seconds": "Decide within",
    "timeout_seconds": "Keep it open for",
    "ask_owner_seconds": "Wait for the owner",
    "owner_role": "The owner is asked",
    "reuse_within_seconds": "Reuse a question from the last",
    "stop": "Voting ends",
    "mask": "Secrets and personal data",
    "callback_url": "Callback URL",
}
AFTER_A_LABEL = {
    "float_type": "must be a number, such as 90%",
    "greater_than": "must be more than {gt}",
    "greater_than_equal": "must be at least {ge}",
    "int_type": "must be a whole number",
    "less_than_equal": "must be at most {le}",
    "literal_error": "must be {expected}",
    "string_too_long": "must have at most {max_length} characters",
    "string_too_short": "must not be blank",
}
"""By error type. Pydantic's own messages begin with "Input", where the form has a label."""

_TEXTS = "prompt", "fallback", "topic", "voters", "stop", "callback_url", "owner_role"
_NUMBERS = "min_responses", *(name for name in LABELS if name.endswith("_seconds"))
_DECIMAL = r"-?[0-9]{0,15}\.?[0-9]{1,15}"
_FIELD_NAME = re.compile(rf"\b(stop|{'|'.join(_NUMBERS)})\b")
"""The fields that a message about another field can name."""
_PREDICATE = re.compile("(is|must|needs|replaces|holds|read) ")
"""How a message begins if it goes on from the field's name, and is no sentence by itself."""


def read(form: Mapping[str, str]) -> AskRequest:
    """Raises `Invalid`, which `mistakes` puts into words."""
    options = [line.strip() for line in form.get("options", "").split("\n") if line.strip()]
    fields: dict[str, object] = {name: form.get(name) or None for name in _TEXTS}
    fields |= {name: _number(form.get(name, "")) for name in _NUMBERS}
    fields["options"] = options or None
    percent = _number(form.get("min_probability", "").rstrip("% "))
    fields["min_probability"] = round(percent / 100, 9) if isinstance(percent, float) else percent
    fields["mask"] = form.get("mask") != "off"
    # The same form sent twice is one ask. Changing it makes another.
    if nonce := form.get("nonce"):
        digest = hashlib.sha256(json.dumps([nonce, fields]).encode()).hexdigest()
        fields["idempotency_key"] = f"console-{digest[:24]}"
    return validated(AskRequest, fields, AFTER_A_LABEL)


def mistakes(error: Invalid) -> dict[str, str]:
    """A sentence for each field, which calls every field by its label."""
    sentences = {}
    for problem in cast(list[dict[str, str]], error.details["problems"]):
        name = problem["field"].partition("[")[0]
        message = _FIELD_NAME.sub(lambda named: f"“{LABELS[named[0]]}”", problem["message"])
        if name == "min_probability":
            message = re.sub(r"0\.\d+", lambda share: f"{float(share[0]):.0%}", message)
        sentences[name] = f"“{LABELS[name]}”{'' if _PREDICATE.match(message) else ':'} {message}."
    return sentences


def _number(text: str) -> float | str | None:
    """Anything else is left as it is, for the validation to refuse by name."""
    return float(text) if re.fullmatch(_DECIMAL, text) else text or None
