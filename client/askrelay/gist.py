"""When two text answers count as the same one."""

import re
import unicodedata
from typing import Literal

_SENTENCE_ENDS = ".!?\u3002\u061f\u06d4\u0964 "
_MANY_MARKS = re.compile(r"((?:[^\w\x00-\x7f]|[\uff9e\uff9f]){32})")


def normalized(form: Literal["NFC", "NFD", "NFKC"], text: str) -> str:
    """In linear time. `unicodedata` is quadratic in a run of combining marks, so one is cut up."""
    pieces = [text] if text.isascii() else _MANY_MARKS.split(text)
    return "".join(unicodedata.normalize(form, piece) for piece in pieces)


def gist(text: str) -> str:
    """What is left of a text answer without case, Unicode form, spacing or a closing stop."""
    lower = normalized("NFKC", normalized("NFKC", text).casefold())
    spaced = " ".join(lower.split())
    return spaced.rstrip(_SENTENCE_ENDS) or spaced
