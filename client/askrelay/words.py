"""Counts, chances and lengths of time, as people read them."""


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or f'{one}s'}"


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def percent(probability: float) -> str:
    """A chance is never rounded up to a certainty."""
    return f"{min(probability, 0.99):.0%}"


def span(seconds: float, decimals: int = 0) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.{decimals}f} {unit}"
    return f"{max(seconds, 0):.0f} s"
