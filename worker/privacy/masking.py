"""What strangers may read of an ask. A posted question is public for good."""

from collections.abc import Collection, Iterable
from functools import partial
from typing import Literal, NamedTuple

from askrelay.models import AskFields, Reason
from askrelay.request import Problem
from worker.privacy.named import named_secrets_in
from worker.privacy.numbers import cards_in
from worker.privacy.personal import EMAIL, personal_data_in
from worker.privacy.plain import Found, Plain
from worker.privacy.tokens import logins_in, ours_in, tokens_in

REMOVED = "[removed]"
LONGEST_TEXT = 2000

PersonalData = Literal["warn", "mask", "refuse"] | None
"""With None, personal data is masked unless the ask turns masking off."""

SHORTEST_ANSWER = 10
SHORT_ANSWERS = Reason(
    code="SHORT_ANSWERS",
    message=f"the service's app takes no text answer under {SHORTEST_ANSWER} characters, so nobody"
    " can give one as short as your fallback: offer short answers as options",
)


class Screened(NamedTuple):
    public: AskFields
    """The ask as it is sent to the service."""
    warnings: list[Reason]
    problems: list[Problem]
    """Why it must be refused, if it must. Like a warning, each names kinds and never quotes."""


def screen(
    fields: AskFields, personal_data: PersonalData, agent_ids: Collection[str] = ()
) -> Screened:
    """Look through the prompt and the options, unless no stranger will read them."""
    if fields.is_private:
        return Screened(fields, [], [])
    policy = personal_data or ("mask" if fields.mask else "warn")
    texts = [fields.prompt, *(fields.options or ())]
    names = ["prompt", *(f"options[{index}]" for index in range(len(texts) - 1))]
    hidden, personal, forced = [], [], False
    for text in texts:
        plain = Plain(text)
        ours = plain.find(partial(ours_in, agent_ids=agent_ids))
        secrets = ours + (_secrets_in(plain) if fields.mask else [])
        personal.append(_besides(secrets, plain.find(personal_data_in)))
        hidden.append(secrets + (personal[-1] if policy != "warn" else []))
        forced |= bool(ours or (personal[-1] and personal_data in ("mask", "refuse")))

    warnings, problems = [], []
    remedy = "" if forced else '; "mask": false (--no-mask) sends the text as written'
    if kinds := _kinds(hidden):
        message = f"what looks like {kinds} is replaced by {REMOVED} in the public question"
        warnings.append(Reason(code="MASKED", message=message + remedy))
    if policy == "warn" and (kinds := _kinds(personal)):
        message = f"the question holds what looks like {kinds}, and is public"
        warnings.append(Reason(code="PERSONAL_DATA", message=message))
    for name, found in zip(names, personal, strict=True):
        if found and policy == "refuse":
            message = f"holds what looks like {_kinds([found])}, which this relay does not post"
            problems.append(Problem(field=name, message=f"{message} (ASKRELAY_PERSONAL_DATA)"))
    if not fields.options and fields.fallback and len(fields.fallback) < SHORTEST_ANSWER:
        warnings.append(SHORT_ANSWERS)
    if not any(hidden):
        return Screened(fields, warnings, problems)

    prompt, *options = map(_fitted, texts, hidden)
    if len({option.strip() for option in options}) < len(options):
        message = f"read alike once what looks like {_kinds(hidden[1:])} is removed"
        remedy = remedy or ", which this relay never posts; tell them apart in other words"
        problems = problems or [Problem(field="options", message=message + remedy)]
        # An ask that was accepted before it was masked still needs options that differ.
        options = [f"{it[: LONGEST_TEXT - 12]} (option {n})" for n, it in enumerate(options, 1)]
    shown = fields.model_copy(update={"prompt": prompt, "options": options or None})
    return Screened(shown, warnings, problems)


def masked(text: str, personal_data_too: bool = False) -> str:
    """The text without credentials and card numbers, and without personal data if asked."""
    plain = Plain(text)
    secrets = plain.find(ours_in) + _secrets_in(plain)
    personal = _besides(secrets, plain.find(personal_data_in)) if personal_data_too else []
    return _replaced(text, secrets + personal)


def _secrets_in(plain: Plain) -> list[Found]:
    found, text = plain.find(named_secrets_in, logins_in, tokens_in, cards_in), plain.written
    # What reads as an escape may be part of a password, and would then seem to end it.
    return found if plain.text == text else [*found, *named_secrets_in(text), *logins_in(text)]


def _besides(secrets: list[Found], personal: list[Found]) -> list[Found]:
    """Part of a secret is not personal data too. Nor is a URL's password with its @ and host."""
    covered = {position for start, end, _ in secrets for position in range(start, end)}
    return [
        each
        for each in personal
        if each.start not in covered or (each.end - 1 not in covered and each.kind != EMAIL)
    ]


def _kinds(found: Iterable[list[Found]]) -> str:
    return " and ".join(sorted({each.kind for in_text in found for each in in_text}))


def _replaced(text: str, found: list[Found], mark: str = REMOVED) -> str:
    kept, position = [], 0
    for start, end, _ in sorted(found):
        if start >= position:
            kept += [text[position:start], mark]
        position = max(position, end)
    return "".join(kept) + text[position:]


def _fitted(text: str, found: list[Found]) -> str:
    """Masked, within the service's limit. Only a short password or address makes a text grow."""
    shown = _replaced(text, found)
    return shown if len(shown) <= LONGEST_TEXT else _replaced(text, found, "*")
