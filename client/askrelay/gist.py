"""When two text answers count as the same one."""

import re
import unicodedata
from typing import Literal

_SENTENCE_ENDS = ".!?\u3002\u061f\u06d4\u0964 "
_PLAIN_QUOTES = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b\u2039\u203a\u02bc\u00b4`", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f\u00ab\u00bb", '"')
)
_MANY_MARKS = re.compile(r"((?:[^\w\x00-\x7f]|[\uff9e\uff9f]){32})")


def normalized(form: Literal["NFC", "NFD", "NFKC"], text: str) -> str:
    """In linear time. `unicodedata` is quadratic in a run of combining marks, so one is cut up."""
    pieces = [text] if text.isascii() else _MANY_MARKS.split(text)
    return "".join(unicodedata.normalize(form, piece) for piece in pieces)


def gist(text: str) -> str:
    """A text answer without its case, Unicode form, style of quotes, spacing or closing stop."""
    lower = normalized("NFKC", normalized("NFKC", text.translate(_PLAIN_QUOTES)).casefold())
    spaced = " ".join(lower.split())
    return spaced.rstrip(_SENTENCE_ENDS) or spaced
