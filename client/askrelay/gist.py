"""When two text answers count as the same one."""

import unicodedata

_SENTENCE_ENDS = ".!?\u3002\u061f\u06d4\u0964 "
_PLAIN_QUOTES = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b\u2039\u203a\u02bc\u00b4`", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f\u00ab\u00bb", '"')
)


def gist(text: str) -> str:
    """A text answer without its case, Unicode form, style of quotes, spacing or closing stop."""
    text = text.translate(_PLAIN_QUOTES)
    lower = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    spaced = " ".join(lower.split())
    return spaced.rstrip(_SENTENCE_ENDS) or spaced
