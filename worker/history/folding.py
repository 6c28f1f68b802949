"""Text as people type it when they look for it.

Folded text is stored: a change here needs a migration that indexes the asks again.
"""

import re
import unicodedata
from functools import lru_cache

from anyascii import anyascii

from askrelay.request import UNSTORABLE
from askrelay.text import unicode_form

_SPELLING = {0, 8, 9, *range(84, 133)}
"""Combining classes that are not accents: letters, and the signs of kana, Indic, Thai and so on."""
_NAMES = re.compile("LATIN|MODIFIER LETTER|MINUS SIGN|FRACTION SLASH|TATWEEL|SELECTOR|JOINER")


def plain(text: str) -> str:
    """With no letter case, accents, typographic punctuation or variant forms of a letter."""
    return unicode_form("NFC", text.translate({ord(char): _folded(char) for char in set(text)}))


@lru_cache(maxsize=20_000)
def _folded(char: str) -> str:
    parts = unicodedata.normalize("NFKD", UNSTORABLE.sub(" ", char))
    bare = "".join(part for part in parts if unicodedata.combining(part) in _SPELLING)
    return "".join(map(_typed, bare.upper().casefold())).lower()


def _typed(char: str) -> str:
    """Letters of other scripts stay: in ASCII, Chinese words that sound alike would be one."""
    kind, name = unicodedata.category(char), unicodedata.name(char, "")
    has_plain_form = kind[0] in "PZ" or kind in ("Cf", "Nd") or _NAMES.search(name)
    return anyascii(char) if has_plain_form else char
