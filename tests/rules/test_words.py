"""Long texts are cut so that a reader can still tell them apart."""

import pytest

from askrelay.words import cut, cut_apart

SAME = "Refund the whole order to the card that paid for it, and then "


def test_texts_that_are_short_or_differ_early_are_cut_as_any_other():
    texts = ["Yes", f"Always {SAME}", f"Never {SAME}", "Yes"]
    assert cut_apart(texts, 30) == {text: cut(text, 30) for text in texts}


@pytest.mark.parametrize("after", ["", SAME], ids=["at the end", "in the middle"])
def test_the_part_that_differs_is_kept(after):
    endings = ["close it", "keep it"]
    short = cut_apart([f"{SAME}{ending}{after}" for ending in endings], 40).values()
    for ending, shown in zip(endings, short, strict=True):
        assert shown.startswith("Refund the whole") and ending in shown and len(shown) <= 40


def test_texts_that_differ_in_several_far_places_are_numbered():
    texts = [f"{SAME}{first}{SAME}{second}" for first in "ab" for second in "12"]
    assert len(set(cut_apart(texts, 40).values())) == 4
