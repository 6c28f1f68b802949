"""Numbers that are known by how they are written, and by the check that a library has for them.

The libraries are imported late: most asks have no number, and need not wait for them.
"""

import re
from collections.abc import Iterator
from importlib import import_module
from itertools import count, pairwise

from worker.privacy import words
from worker.privacy.plain import Found

CARD, PHONE, ACCOUNT, ID = "a card number", "a phone number", "a bank account", "an id number"
MOST_CHECKS = 40
"""For one text. They are slow, so past this, what is written like a number is taken for one."""

_OTHER_NAME = re.compile(f"(?ix) (?:{words.OTHER_NUMBER}) {words.BETWEEN} $")
_QUANTITY = re.compile(
    r"""(?x) (?=[\d+$€£¥]) (?<![\w+)]) (?<![\d)][ .-]) (?:
        \d{4}[./-][01]?\d[./-][0-3]?\d | [0-3]?\d[./-][0-3]?\d[./-](?:19|20)\d\d  # a date
      | \d{1,3}(?:\.\d{1,3}){3} (?<!\.\d\d\.\d\d)  # an IP address
      | (?!\+(?:1|44)\.\d{10}\b) \+?[1-9](?:\d?\.\d{5,}|\d{5,}\.\d\d?)  # a coordinate, or a decimal
      | [$€£¥][ ]?\d[\d .]{0,20}\d | \+?[1-9]\d?(?:[ .]?\d{3})?(?:[ .]?000)+  # an amount
    ) (?![ .-]?\d(?!\d?:))"""
)
_START = re.compile(r"(?ai)(?<![\w+])(?<![\w+][.-])(?=[A-Z]{2} ?\d\d|(?:[ ()./+ー-]{0,3}\d){7})\S")
_FORMS = [
    (kind, standard, re.compile(rf"(?a)(?:{form})(?!(?!x\d)\w|[.-]\d)"))
    for kind, standard, form in (
        (ACCOUNT, "iban", r"(?:[A-Z]{2} ?|[a-z]{2})\d\d(?:[ .-]{0,2}(?:[A-Z\d]|[a-z]{4})){8,30}"),
        (ID, "", r"(?!000)\d{3}-\d\d-\d{4}"),
        (ID, "br.cpf", r"\d{3}\.\d{3}\.\d{3}-\d\d"),
        (ID, "cn.ric", r"\d{6}(?:19|20)\d{9}[\dX]"),
        (PHONE, "ZZ", r"\(?(?:\+ ?|(?:00|011)[ -]?)[1-9](?:[ ()./-]{0,3}\d){6,16}"),  # any region
        (PHONE, "US", r"(?:1[ .-])?(?:\([2-9]\d\d\)[ -]?|[2-9]\d\d[ .-])\d{3}[ .-]\d{4}"),
        (PHONE, "CN", r"1[3-9]\d[ -]?\d{4}[ -]?\d{4}"),
        (PHONE, "IN", r"[6-9]\d{4}[ -]\d{5}"),
        (PHONE, "BR", r"\(\d\d\) ?\d{4,5}[ -]\d{4}"),
        (PHONE, "RU", r"8[ -]?\(?\d{3}\)?[ -]?\d{3}[ -]\d\d[ -]\d\d"),
        (PHONE, "ES", r"[6-9]\d\d(?:[ .-]\d\d){3}"),
        (
            PHONE,
            "",
            r"(?!\d{5}-\d{4}\b)(\()?0[1-9]\d{0,3}(?(1)\))(?:[ ./ー-]+\d{2,8}){1,4}",
        ),
        (PHONE, "", r"[\d -]{9,16}(?= is (?:my|her|his|our) (?:phone|number|mobile|cell))"),
        (PHONE, "", r"(?!0123)0[1-9]\d{8,9}"),
    )
]
"""Each names its module in `stdnum`, or its region in `phonenumbers`. With neither, the form is
enough: so many regions' phone numbers begin with 0 that nearly any is valid in one of them."""
_CARD = re.compile(
    r"""(?ax) (?=\d{4}) (?<![A-Za-z0-9]) (?<!\d\.) (?<![A-Z]{2}\d\d[ ]) (?=
    ( \d{14,16} | \d{4}[ .-]{1,3}\d{6}[ .-]{1,3}\d{4,5} | (?:\d{4}[ .-]{1,3}){3}\d{3,4} )
    ( [ .-]?\d{3} )? (?![A-Za-z0-9]) )"""
)
_ISSUED = re.compile(
    r"(?:4\d|5[1-5]|2[2-7]|35|6[0245])\d{14}"  # Visa, Mastercard, Mir, JCB, Discover, UnionPay
    r"|3[47]\d{13}|3[068]\d{12}|62\d{17}"  # American Express, Diners Club, UnionPay
)


def without_quantities(text: str) -> str:
    """The same length, less what is plainly another kind of number."""
    return _QUANTITY.sub(lambda match: "~" * len(match[0]), text)


def known_by_form(text: str) -> Iterator[Found]:
    checks, position = count(), 0
    while begins := _START.search(text, position):
        start, position = begins.span()
        for kind, standard, written in _readings(text, start):
            if next(checks) >= MOST_CHECKS or _is_valid(standard, written):
                position = start + len(written)
                if "+" in written or not _has_another_name(text, start):
                    yield Found(start, position, kind)
                break


def cards_in(text: str) -> Iterator[Found]:
    for match in _CARD.finditer(text):
        # Three more digits end a long number, or, after a gap, are a security code.
        number, more = match[1], match[2] or ""
        readings = [number + more] if more.isdigit() or not more else [number + more, number]
        card, start = next(filter(_is_card, readings), None), match.start()
        if card and not (card.isdigit() and _has_another_name(text, start)):
            yield Found(start, start + len(card), CARD)


def _readings(text: str, start: int) -> Iterator[tuple[str, str, str]]:
    """The longest first, since a word or another number may follow after a space."""
    for kind, standard, form in _FORMS:
        if (match := form.match(text, start)) and not is_a_series(match[0]):
            ends = [gap.start() for gap in re.finditer(" |$", match[0]) if gap.start() > 7]
            yield from ((kind, standard, match[0][:end]) for end in reversed(ends))


def is_a_series(written: str) -> bool:
    """As in 320 768 1024, each is more than the last, and less than three times as much."""
    steps = written.split() if re.fullmatch(r"[1-9]\d*(?: [1-9]\d*){2,}", written) else []
    return bool(steps) and all(a < b < 3 * a for a, b in pairwise(map(int, steps)))


def _has_another_name(text: str, start: int) -> bool:
    return bool(_OTHER_NAME.search(text, max(start - 24, 0), start))


def _is_card(written: str) -> bool:
    return bool(_ISSUED.fullmatch(re.sub(r"\D", "", written))) and _is_valid("luhn", written)


def _is_valid(standard: str, written: str) -> bool:
    if not standard:
        return 9 <= sum(map(str.isdigit, written)) <= 12
    if standard.islower():
        terms = {"check_country": False} if standard == "iban" else {}
        module = import_module(f"stdnum.{standard}")
        return bool(module.is_valid(re.sub("[ .-]", "", written), **terms))
    import phonenumbers

    dialled = re.sub(r"^\(?0(?:0|11)", "+", written)
    try:
        number = phonenumbers.parse(dialled, standard)
    except phonenumbers.NumberParseException:
        return False
    if "+" in dialled and not re.match(rf"\D*{number.country_code}", dialled):
        return False  # No country code is written with a gap in it.
    # With a phone's punctuation, a full length is enough: it may be newer than the library.
    if re.search(r"[+(.-]|^00.* ", written) and len(str(number.national_number)) > 8:
        return phonenumbers.is_possible_number(number)
    return phonenumbers.is_valid_number(number)
