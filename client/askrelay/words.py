"""Counts, chances, lengths of time and long texts, as people read them."""

from collections.abc import Iterable
from os.path import commonprefix


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or f'{one}s'}"


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def cut_middle(prompt: str, most: int) -> str:
    """A long prompt keeps its end too, since the question often follows the context."""
    end = most // 2
    return prompt if len(prompt) <= most else cut(prompt, most - end) + prompt[-end:]


def cut_apart(texts: Iterable[str], most: int) -> dict[str, str]:
    """Each text cut to about `most` characters, with the part kept that tells it from the rest."""
    distinct, half = dict.fromkeys(texts), most // 2
    short: dict[str, str] = {}
    for number, text in enumerate(distinct, 1):
        alike = (commonprefix([text, other]) for other in distinct if other != text)  # noqa: RUF071
        shared = max(map(len, alike), default=0)
        shown = cut(text, most)
        if len(text) > most and shared > most * 3 // 4:
            start = min(shared - half // 3, len(text) - half)
            shown = cut(text, most - half) + cut(text[start:], half)
        short[text] = f"{shown} ({number})" if shown in short.values() else shown
    return short


def percent(probability: float) -> str:
    """A chance is never rounded up to a certainty."""
    return f"{min(probability, 0.99):.0%}"


def span(seconds: float, decimals: int = 0) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.{decimals}f} {unit}"
    return f"{max(seconds, 0):.0f} s"
