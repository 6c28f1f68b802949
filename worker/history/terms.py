"""Cutting text of any script into the terms by which asks are recalled.

The language is not known, so one rough rule serves for all. Terms are stored: a change here
needs a migration that indexes the asks again.
"""

import hashlib
import re
import unicodedata
from collections.abc import Container, Iterator
from functools import lru_cache
from itertools import pairwise

from worker.history.folding import plain

STEM_LETTERS = 6
SHORT_PROMPT = 300

_HAN = "\u3400-\u9fff\U00020000-\U0003134f"
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u30a1-\u30ff"  # Thai to Khmer, and katakana
_HIRAGANA = "\u3041-\u309f"
_RUN = re.compile(
    f"(?P<han>[{_HAN}]+)|(?P<unspaced>[{_UNSPACED}]+|[{_HIRAGANA}]{{2,}})"
    "|(?P<symbol>[a-z](?:\\+\\+|#)|[\u2600-\u27bf\U0001f300-\U0001faff])"  # C++, F# and emoji
    f"|(?P<hangul>[\uac00-\ud7a3]+)|[^\\W_{_HAN}{_UNSPACED}{_HIRAGANA}\uac00-\ud7a3]+"
)
_STEM = re.compile(
    "(?:ال)?(.{3,}?)(?:ing|e[dnr]|ion|ment|ure|abl|ly|al|[aeiouys]"
    "|[аеиоуыэюяьмх]|ов|ев|ть|ся|го|[αεηιουωσν]|ة|ات|ون|ين|ים|ות|ה)*"  # noqa: RUF001
)
_COMMON_WORDS = """
    a d e i l m n o s t y в и к о с у
    about after all also am an and any are as at be been before being best better between both but
    by can could did do does doing don for from get good had has have he her here him his how if
    in into is isn it its just ll me more most much must my new no not now of ok on one only or
    other our out over own prefer re say shall she should so some still such than that the their
    them then there these they think this those to too up us use ve very was we were what when
    where whether which while who whom whose why will with would yes you your
    cannot dont never without
    au aux avec ce ces cette dans de des devons doit du elle en est et faut il la le les ne non
    nous ou oui par pas pour que quel quelle qui sur un une vous
    al como con cual da debemos del el em es esta este las lo los na os para por se si um uma
    auf das dem den der die ein eine einen für im ist ja mit nein nicht oder soll sollen sollten
    und von welche welcher wir zu
    да для за из или как какой ли мы на нам не нет нужно по стоит что это
"""  # noqa: RUF001
_COMMON = frozenset(plain(_COMMON_WORDS).split())
_COMMON_UNSPACED = re.compile(
    "[我你他][们們]?|[应應][该該]|是否|[还還]是|可以|需要|要不要|什[么麼]|怎[么麼]|如何|更好"
    "|[哪这這那一][个個种種些]|[的了吗嗎呢吧是在和或把被给給]"
    "|でしょうか|[でま]すか?|す?べき|どちら|どれ|[こそど]の|する|して|ไหม|หรือ|ควร|เรา"
)
_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[A-Za-z]{3})(?=\d)")
_NEGATION = re.compile(r"n't\b|\b(?:no|never|cannot|without|dont)\b")
_SENTENCE_END = re.compile(r"(?<=[.!?؟])\s+|(?<=[。！？])|\n")  # noqa: RUF001


def terms(text: str) -> list[str]:
    """Each term once, in order. Words that say little are left out, unless that is all there is."""
    text = plain(text)
    telling = _cut(_COMMON_UNSPACED.sub(" ", text), leave_out=_COMMON)
    return list(dict.fromkeys(telling) or dict.fromkeys(text.strip("?!. \n").split()))


def phrases(text: str) -> set[str]:
    """Every word, however small, and every two in a row. They tell an ask from its opposite."""
    words = list(_cut(_NEGATION.sub(" not", plain(text)), leave_out=()))
    return {*words, *map(" ".join, pairwise(["", *words, ""]))}


def split_identifiers(text: str) -> str:
    """With `getHTTPStatus` as `get HTTP Status`, and `python3` as `python 3`."""
    return _JOINT.sub(" ", text)


def question_in(text: str) -> str:
    """A long text without its context: the sentences that ask something, or else the last."""
    if len(text) <= SHORT_PROMPT:
        return text
    sentences = _SENTENCE_END.split(text.strip())
    asked = [each for each in sentences if plain(each).endswith("?")] or sentences[-1:]
    if len(terms(" ".join(asked))) < 3:  # Such as "Which is better?"
        asked = [each for each in sentences if each not in asked][-1:] + asked
    return " ".join(asked)[-SHORT_PROMPT:]


def hashed(term: str) -> int:
    return int.from_bytes(hashlib.blake2b(term.encode(), digest_size=8).digest(), signed=True)


def _cut(text: str, leave_out: Container[str]) -> Iterator[str]:
    if not text.isascii():
        # Vowel signs would split a word, and are where the endings of Indic words differ.
        text = "".join(char for char in text if unicodedata.category(char)[0] != "M")
    for match in _RUN.finditer(text):
        run = match[0]
        if match.lastgroup == "han":
            yield from run
            yield from _slices(run, 2)
        elif match.lastgroup == "unspaced":
            yield from _slices(run, 3)
        elif match.lastgroup == "hangul":
            yield run[:2]
        elif not run.isalpha():
            yield run
        elif run not in leave_out:
            yield _stem(run[:30])


def _slices(run: str, size: int) -> list[str]:
    return [run[start : start + size] for start in range(max(1, len(run) - size + 1))]


@lru_cache(maxsize=4096)
def _stem(word: str) -> str:
    stem = match[1] if (match := _STEM.fullmatch(word)) else word
    if len(stem) > 3 and stem[-1] == stem[-2]:
        stem = stem[:-1]
    return stem[:STEM_LETTERS].replace("y", "i")
