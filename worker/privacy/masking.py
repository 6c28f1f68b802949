"""What strangers may read of an ask. A posted question is public for good."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from askrelay.models import AskFields, Reason
from askrelay.request import Problem
from worker.privacy.personal import personal_data_in
from worker.privacy.sensitive import Found, secrets_in

REMOVED = "[removed]"
LONGEST_TEXT = 2000

PersonalData = Literal["warn", "mask", "refuse"]


class Screened(NamedTuple):
    public: AskFields
    """The ask as it is sent to the service."""
    warnings: list[Reason]
    problems: list[Problem]
    """Why it must be refused, if it must. Like a warning, each names kinds and never quotes."""


def screen(fields: AskFields, personal_data: PersonalData) -> Screened:
    """Look through the prompt and the options, unless only the owner will read them."""
    if fields.owner_role == "only":
        return Screened(fields, [], [])
    texts = [fields.prompt, *(fields.options or ())]
    secrets = [secrets_in(text) if fields.mask else [] for text in texts]
    personal = [personal_data_in(_blanked(*each)) for each in zip(texts, secrets, strict=True)]
    hidden = secrets
    if personal_data != "warn":
        hidden = [sorted(one + other) for one, other in zip(secrets, personal, strict=True)]

    warnings, problems = [], []
    if kinds := _kinds(hidden if personal_data == "mask" else secrets):
        message = f"what looks like {kinds} is replaced by {REMOVED} in the public question"
        if hidden == secrets:
            message += '; "mask": false sends the text as it is'
        warnings.append(Reason(code="MASKED", message=message))
    if personal_data == "warn" and (kinds := _kinds(personal)):
        message = f"the question holds what looks like {kinds}, and is public"
        warnings.append(Reason(code="PERSONAL_DATA", message=message))
    for index, found in enumerate(personal):
        if found and personal_data == "refuse":
            field = f"options[{index - 1}]" if index else "prompt"
            message = f"holds what looks like {_kinds([found])}, which this relay does not post"
            problems.append(Problem(field=field, message=f"{message} (ASKRELAY_PERSONAL_DATA)"))

    if any(hidden):
        options = fields.options and _public_options(fields.options, hidden[1:])
        prompt = _fitted(fields.prompt, hidden[0])
        fields = fields.model_copy(update={"prompt": prompt, "options": options})
    return Screened(fields, warnings, problems)


def public(fields: AskFields, personal_data: PersonalData = "warn") -> AskFields:
    return screen(fields, personal_data).public


def warnings(fields: AskFields, personal_data: PersonalData = "warn") -> list[Reason]:
    return screen(fields, personal_data).warnings


def masked(text: str) -> str:
    """The text with each credential and card number removed."""
    return _replaced(text, secrets_in(text), REMOVED)


def _kinds(found: Iterable[list[Found]]) -> str:
    return " and ".join(sorted({each.kind for in_text in found for each in in_text}))


def _replaced(text: str, found: list[Found], mark: str) -> str:
    kept, position = [], 0
    for start, end, _ in found:
        if start >= position:
            kept += [text[position:start], mark]
        position = max(position, end)
    return "".join(kept) + text[position:]


def _blanked(text: str, found: list[Found]) -> str:
    """The same length, so that a password in a URL is not also taken for an email address."""
    for start, end, _ in found:
        text = text[:start] + "*" * (end - start) + text[end:]
    return text


def _fitted(text: str, found: list[Found], suffix: str = "") -> str:
    """Masked, within the service's limit. Only a short password or address makes a text grow."""
    room = LONGEST_TEXT - len(suffix)
    if len(shown := _replaced(text, found, REMOVED)) > room:
        shown = _replaced(text, found, "*")
    return shown[:room] + suffix


def _public_options(options: list[str], found: list[list[Found]]) -> list[str]:
    """Options that masking made alike are told apart by their numbers."""
    shown = list(map(_fitted, options, found))
    alike = [text.strip() for text in shown]
    for index, option in enumerate(options):
        if shown[index] != option and alike.count(alike[index]) > 1:
            suffix = f" (option {index + 1})"
            while _fitted(option, found[index], suffix) in alike:
                suffix += "'"
            shown[index] = _fitted(option, found[index], suffix)
    return shown
