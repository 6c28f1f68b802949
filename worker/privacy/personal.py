"""Finding email addresses and phone numbers in text, in linear time."""

import re
from collections.abc import Iterator

from worker.privacy.sensitive import Found, without_escapes

_LOCAL = r"[A-Za-z0-9_.+\u00c0-\u052f-]"
_EMAIL = re.compile(
    rf"(?:(?<!{_LOCAL})(?:{_LOCAL}{{1,20}}')?{_LOCAL}++|(?<=\w))(?:@|%40)"
    r"(?:[A-Za-z0-9\u00c0-\u024f-]+\.)+(?!png|jpe?g|webp)[A-Za-z]{2,}+(?!:\d|:[\w.~-]*/)"
)

_PLAIN_DIGITS = str.maketrans(
    {0xFF10 + digit: str(digit) for digit in range(10)}
    | dict.fromkeys((0xA0, 0x2009, 0x202F, 0x3000), " ")
    | dict.fromkeys((*range(0x2010, 0x2014), 0xFF0D), "-")
    | {0xFF08: "(", 0xFF09: ")", 0xFF0B: "+"}
)
_NUMBER = re.compile(
    r"""(?=[+(\d]) (?<![\w+]) (?<![\w+][.-]) (?:
        (?P<international> \(?\+[1-9] (?:[ ()./-]{0,3}\d){6,16} )
      | (?P<american> (?:1[ .-])? (?:\([2-9]\d\d\)[ ]?|[2-9]\d\d[ .-]) \d{3}[ .-]\d{4} )
      | (?P<chinese> 1[3-9]\d [ -]? \d{4} [ -]? \d{4} )
      | (?!\d\d[./-]\d\d[./-]\d{4}) (?P<trunk> \(?0[1-9]\d{0,3}\)? (?:[ ./-]\d{2,8}){1,4} )
      | (?P<other> \(?\d (?:[ ().-]{0,2}\d){6,11} )
    ) (?!(?!x\d{1,5}\b)\w|[.-]\d)""",
    re.ASCII | re.VERBOSE,
)
_LABEL = re.compile(
    r"(?i)(?:(?:phone|\btel|mobile|\bcell|\bcall|whatsapp)(?:[ _](?:number|no|is|me|us|at|on)){0,3}"
    r"|电话|手机号?)\W{0,5}$"
)
_REGION_OF_FORM: dict[str, list[str | None]] = {
    "international": [None],
    "american": ["US"],
    "chinese": ["CN"],
}
_REGIONS = ("US", "GB", "DE", "FR", "CN", "IN", "JP", "AU", "BR", "ES", "IT")
"""Where a number with no country code is looked for."""


def personal_data_in(text: str) -> list[Found]:
    found = list(_phone_numbers(without_escapes(text.replace("%2B", "  +"))))
    if "@" in text or "%40" in text:
        plain = "%40".join(map(without_escapes, text.split("%40")))
        found += [Found(*match.span(), "an email address") for match in _EMAIL.finditer(plain)]
    return sorted(found)


def _phone_numbers(text: str) -> Iterator[Found]:
    """The pattern says what is written like a phone number, and the library whether it is one."""
    text = text if text.isascii() else text.translate(_PLAIN_DIGITS)
    position = 0
    while match := _NUMBER.search(text, position):
        start, form = match.start(), match.lastgroup
        labelled = _LABEL.search(text, max(start - 30, 0), start)
        length = _length(match[0], form) if labelled or form != "other" else 0
        if length:
            yield Found(start, start + length, "a phone number")
        position = start + length if length else match.end() if form != "other" else start + 1


def _length(written: str, form: str | None) -> int:
    """How much of it is a phone number, since another number may follow after a space."""
    # Most asks have no number, and need not wait for this import or hold it in memory.
    import phonenumbers

    regions = _REGION_OF_FORM.get(form or "")
    ends = [len(written), *(gap.start() for gap in reversed([*re.finditer(" ", written)]))]
    checks = [phonenumbers.is_valid_number, *([phonenumbers.is_possible_number] if regions else [])]
    for check in checks:
        for end in ends:
            if sum(map(str.isdigit, written[:end])) < (9 if form == "trunk" else 7):
                break
            for region in regions or _REGIONS:
                try:
                    if check(phonenumbers.parse(written[:end], region)):
                        return end
                except phonenumbers.NumberParseException:
                    continue
    return 0
