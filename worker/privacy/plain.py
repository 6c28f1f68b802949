"""Text as a person would read it, so that no rule has to know the many ways to write a thing."""

import html
import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple
from urllib.parse import unquote


class Found(NamedTuple):
    start: int
    end: int
    kind: str


_COLOUR = r"(?:\x1b|\\(?:x1b|u001b|033|e))\[[\d;]{0,20}m"
_ODD = re.compile(rf"{_COLOUR}|\\[nrt]|\\u[0-9a-fA-F]{{4}}|%[0-7][0-9a-fA-F]|&#?\w{{2,8}};|[^\0-~]")
_PIECE = re.compile(f"{_ODD.pattern}|.", re.DOTALL)
_ACCENT_OR_FILLER = re.compile("[\u0300-\u036f\u115f\u1160\u20e3\u3164\ufe00-\ufe0f\uffa0]")
_ALIKE = {"\u2212": "-", "\u2018": "'", "\u2019": "'"} | dict.fromkeys("“”„«»「」", '"')


class Plain:
    """It has no escapes, accents or invisible marks, and its digits and signs are ASCII ones."""

    def __init__(self, written: str) -> None:
        self.written, self.text = written, _ODD.sub(lambda piece: _read(piece[0]), written)

    def find(self, *finders: Callable[[str], Iterable[Found]]) -> list[Found]:
        """What these find in the plain text, and where it stands in what was written."""
        found = [each for finder in finders for each in finder(self.text)]
        if not found or self.text == self.written:
            return found
        pieces = _PIECE.findall(self.written)
        starts = list(accumulate(map(len, pieces), initial=0))
        source = [index for index, piece in enumerate(pieces) for _ in _read(piece)]
        return [Found(starts[source[a]], starts[source[b - 1] + 1], kind) for a, b, kind in found]


@lru_cache(maxsize=2**14)
def _read(piece: str) -> str:
    if re.fullmatch(_COLOUR, piece):
        return " "
    if len(piece) > 1:
        escaped = piece.startswith("\\")
        char = piece.encode().decode("unicode_escape") if escaped else html.unescape(unquote(piece))
        return _read(char) if len(char) == 1 else piece
    category = unicodedata.category(piece)
    if category == "Nd":
        return str(int(piece))
    if category in ("Cf", "Pd"):
        return "-" if category == "Pd" else ""
    bare = _ACCENT_OR_FILLER.sub("", unicodedata.normalize("NFKD", piece))
    # A raised digit is a footnote or a power, and no part of the number before it.
    return bare if bare.isascii() and category != "No" else _ALIKE.get(piece, piece)
