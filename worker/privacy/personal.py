"""Email addresses, and numbers that the text names, which count even with a typing mistake."""

import re
from collections.abc import Iterator

from worker.privacy import numbers, words
from worker.privacy.numbers import ACCOUNT, ID, PHONE
from worker.privacy.plain import Found

EMAIL = "an email address"

_DIGITS = r"\d(?:\D{0,3}\d){3}"
_LETTER = r"A-Za-z0-9\u00c0-\u052f"
_EMAIL = re.compile(
    rf"""(?x) (?: (?<![{_LETTER}_.+-]) (?:[{_LETTER}_.+-]{{1,20}}')? [{_LETTER}_.+-]++ | (?<=\w) )
    (?: @ | [ ]?[(\[](?i:at)[)\]][ ]? ) (?: [{_LETTER}-]++ (?:\.|[ ]?[(\[](?i:dot)[)\]][ ]?) )+
    (?!png|jpe?g|webp|svg|gif) [A-Za-z\u0400-\u052f]{{2,}}+ (?!:\d|:[\w.~-]*/)"""
)
_NAMED = re.compile(
    rf"""(?ix) (?-i: (?<![A-Za-z])(?=\w) | (?<=[a-z][a-z])(?=[A-Z]) )  # where a word begins
    (?: (?P<phone>{words.PHONE}) | (?P<account>{words.ACCOUNT}) | {words.ID} ) {words.BETWEEN}
    (?<![a-z0-9]) (?P<number> (?(phone)
        (?:\(?\+[ ]?|\()? \d (?: (?:[ ()./ー-]{{0,3}} | (?:,|[ ]or|[ ]and)[ ](?=\d\d)) \d ){{6,40}}
      | (?-i: (?:[A-Z]{{1,4}}[ -]?)? (?=[A-Za-z]{{0,6}}\d) [A-Za-z0-9]{{1,34}}
          (?: [ ./-] (?:[A-Z]{{0,4}}\d[A-Z0-9]*|[A-Z]{{4}}(?=[ ]\d)|[A-HJ-Z](?![a-z])) ){{0,8}} )
    ) ) (?!(?!x\d)[a-z0-9])"""
)


def personal_data_in(text: str) -> Iterator[Found]:
    if re.search(r"@|[(\[](?i:at)[)\]]", text):
        yield from (Found(*match.span(), EMAIL) for match in _EMAIL.finditer(text))
    if re.search(_DIGITS, text):
        text = numbers.without_quantities(text)
        yield from numbers.known_by_form(text)
        for match in _NAMED.finditer(text):
            number = match["number"]
            if len(number) > 5 and re.search(_DIGITS, number) and not numbers.is_a_series(number):
                kind = PHONE if match["phone"] else ACCOUNT if match["account"] else ID
                yield Found(*match.span("number"), kind)
