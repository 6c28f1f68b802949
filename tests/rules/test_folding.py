# ruff: noqa: RUF001
"""What counts as the same word in a search."""

import re
import unicodedata

import pytest

from askrelay.text import normalized
from worker.asks.votes import folded
from worker.history.folding import plain


@pytest.mark.parametrize(
    ("written", "typed"),
    [
        ("Łódź, Ørsted, Đà Nẵng, Þór, œuvre", "lodz, orsted, da nang, thor, oeuvre"),
        ("Diyarbakır İzmir STRAẞE", "diyarbakir izmir strasse"),
        ("“don’t” — Hawaiʻi… −5", '"don\'t" - hawai`i... -5'),
        ("co\u00adoperate\u200b, Ｒｅｄｉｓ ٤٢", "cooperate, redis 42"),
        ("Ёлка Οδός", "елка οδοσ"),
        ("שָׁלוֹם", "שלום"),
        ("مُحَمَّـــد أحمد", "محمد احمد"),
        ("ｶﾞｲﾄﾞ " + unicodedata.normalize("NFD", "한국"), "ガイド 한국"),
    ],
)
def test_a_word_is_the_same_as_people_type_it(written, typed):
    assert plain(written) == typed


@pytest.mark.parametrize(
    ("one", "other"), [("买", "卖"), ("かき", "かぎ"), ("ปู", "ปี"), ("🦒", "🐘"), ("сон", "son")]
)
def test_words_that_only_sound_alike_stay_apart(one, other):
    assert plain(one) not in plain(other)


def test_text_that_a_release_folded_can_be_folded_again():
    """The migration starts from it."""
    text = " ".join(map(chr, [*range(1, 0x3400), *range(0xF900, 0x10000)]))
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)).upper().casefold()
    assert plain(unicodedata.normalize("NFC", bare)) == plain(text)


@pytest.mark.parametrize("marks", ["\u0315\u0316", "\u0e48\u0e38", "\u0315\uff9e", "\u0f73"])
@pytest.mark.parametrize("fold", [plain, folded, normalized])
def test_no_long_run_of_marks_is_sorted_at_once(fold, marks, monkeypatch):
    lengths, normalize = [], unicodedata.normalize
    monkeypatch.setattr(
        unicodedata,
        "normalize",
        lambda form, text: lengths.append(len(text)) or normalize(form, text),
    )
    assert fold(f"a{marks * 2000}").startswith("a")
    assert max(lengths, default=0) < 100
