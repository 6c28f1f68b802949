"""When two text answers count as the same one."""

import unicodedata

_SENTENCE_ENDS = ".!?\u3002\u061f\u06d4\u0964 "


def gist(text: str) -> str:
    """What is left of a text answer without case, Unicode form, spacing or a closing stop."""
    lower = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    spaced = " ".join(lower.split())
    return spaced.rstrip(_SENTENCE_ENDS) or spaced
