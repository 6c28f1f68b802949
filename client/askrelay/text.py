"""When two text answers count as the same one."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal

_SENTENCE_ENDS = ".!?\u3002\u061f\u06d4\u0964 "
_PLAIN_QUOTES = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b\u2039\u203a\u02bc\u00b4`", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f\u00ab\u00bb", '"')
)
_BLANK_GLYPHS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)
"""They show nothing, like the format characters, but Unicode files them as marks or letters."""
_MANY_MARKS = re.compile(r"((?:[^\w\x00-\x7f]|[\uff9e\uff9f]){32})")


def unicode_form(form: Literal["NFC", "NFD", "NFKC"], text: str) -> str:
    """In linear time. `unicodedata` is quadratic in a run of combining marks, so one is cut up."""
    pieces = [text] if text.isascii() else _MANY_MARKS.split(text)
    return "".join(unicodedata.normalize(form, piece) for piece in pieces)


def visible(text: str) -> str:
    """Without the characters that show nothing, such as a zero-width space."""
    shown = (char for char in _BLANK_GLYPHS.sub("", text) if unicodedata.category(char) != "Cf")
    return text if text.isascii() else "".join(shown)


@lru_cache(maxsize=256)
def normalized(text: str) -> str:
    """A text answer as it reads, whatever its case, quotes, spacing or closing stop."""
    lower = unicode_form(
        "NFKC", unicode_form("NFKC", visible(text).translate(_PLAIN_QUOTES)).casefold()
    )
    spaced = " ".join(lower.split())
    return spaced.rstrip(_SENTENCE_ENDS) or spaced
