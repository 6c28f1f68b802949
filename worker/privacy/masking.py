"""What strangers may read of an ask. A posted question is public for good."""

from askrelay.models import AskFields, Reason
from worker.privacy.sensitive import personal_data_in, secrets_in

REMOVED = "[removed]"
LONGEST_TEXT = 2000


def masked(text: str, mark: str = REMOVED) -> str:
    """The text with `mark` in place of each credential and card number."""
    kept, position = [], 0
    for start, end, _ in secrets_in(text):
        if start >= position:
            kept += [text[position:start], mark]
        position = max(position, end)
    return "".join(kept) + text[position:]


def public(fields: AskFields) -> AskFields:
    """The ask as it is sent to the service."""
    if not fields.mask:
        return fields
    options = fields.options and _public_options(fields.options)
    return fields.model_copy(update={"prompt": _fitted(fields.prompt), "options": options})


def warnings(fields: AskFields) -> list[Reason]:
    """What the caller should know about its text. A message names kinds, and never quotes."""
    texts = [fields.prompt, *(fields.options or ())]
    secrets = sorted({found.kind for text in texts for found in secrets_in(text)})
    personal = personal_data_in("\n".join(map(masked, texts) if secrets else texts))
    reasons = []
    if secrets and fields.mask:
        message = (
            f"what looks like {' and '.join(secrets)} is replaced by {REMOVED} in the public "
            'question; "mask": false sends the text as it is'
        )
        reasons.append(Reason(code="MASKED", message=message))
    if personal:
        message = f"the question holds what looks like {' and '.join(personal)}, and is public"
        reasons.append(Reason(code="PERSONAL_DATA", message=message))
    return reasons


def _fitted(text: str, suffix: str = "") -> str:
    """Masked, within the service's limit. Only a short password makes a text grow."""
    room = LONGEST_TEXT - len(suffix)
    if len(shown := masked(text)) > room:
        shown = masked(text, mark="*")
    return shown[:room] + suffix


def _public_options(options: list[str]) -> list[str]:
    """Options that masking made alike are told apart by their numbers."""
    shown = [_fitted(option) for option in options]
    alike = [text.strip() for text in shown]
    for index, option in enumerate(options):
        if shown[index] != option and alike.count(alike[index]) > 1:
            suffix = f" (option {index + 1})"
            while _fitted(option, suffix) in alike:
                suffix += "'"
            shown[index] = _fitted(option, suffix)
    return shown
