"""What masking catches of made-up texts, and what it wrongly finds in real prose and code."""

import sysconfig
import time
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from pydoc_data.topics import topics
from random import Random

from askrelay import AskRequest
from askrelay.words import counted
from bench.lab import Lab
from bench.private_texts import HOSTILE, examples
from bench.report import Row, expect
from bench.tokens import BARE, LISTED, NAMED, UNLISTED, made_up, shows
from worker.privacy.masking import LONGEST_TEXT, REMOVED, masked, screen
from worker.privacy.personal import EMAIL


def run(lab: Lab) -> Iterator[Row]:
    each = lab.size(200, 5)
    yield caught("tokens with a listed beginning", LISTED, BARE, each)
    yield caught("other tokens", UNLISTED, BARE, each)
    yield caught("all tokens, after a name", LISTED + UNLISTED, NAMED, each)
    yield caught("passwords of 12 letters and digits, after a name", ["<a12>"], NAMED, 10 * each)
    yield from written_examples()

    prose = "\n".join(topics.values())
    yield false_alarms("Python's language reference", prose.splitlines())
    library = Path(sysconfig.get_path("stdlib"))
    files = [
        file
        for file in sorted(library.rglob("*.py"))
        if not {"site-packages", "test", "tests", "idle_test", "pydoc_data"}
        & set(file.relative_to(library).parts)
    ][:: lab.size(1, 50)]
    code = [line for file in files for line in file.read_text(errors="replace").splitlines()]
    yield false_alarms("Python's standard library", code)

    for length in (200, LONGEST_TEXT):
        texts = [prose[start : start + length] for start in range(0, 100 * length, length)]
        took = seconds_to_screen([text for text in texts if text.strip()])
        yield Row(f"CPU to screen {length:,} characters of prose", f"{1000 * took:.2f} ms")
    hostile = {piece: [(piece * LONGEST_TEXT)[:LONGEST_TEXT]] * each for piece in HOSTILE}
    took, piece = max((seconds_to_screen(texts), piece) for piece, texts in hostile.items())
    what = f"CPU to screen the slowest of {len(HOSTILE)} hostile texts, {piece!r} repeated"
    yield Row(what, f"{1000 * took:.2f} ms")


def shown(text: str) -> str:
    """What strangers read of a prompt, with no setting changed."""
    return screen(AskRequest(prompt=text), None).public.prompt


def seconds_to_screen(texts: list[str]) -> float:
    shown(texts[0])
    began = time.process_time()
    for text in texts:
        shown(text)
    return (time.process_time() - began) / len(texts)


def written_examples() -> Iterator[Row]:
    for kind, group in groupby(examples(), key=lambda example: example[0]):
        pairs = [(shown(text), wanted) for _, text, wanted in group]
        missed = sum(got.count(REMOVED) < wanted.count(REMOVED) for got, wanted in pairs)
        wrong = sum(got != wanted for got, wanted in pairs) - missed
        figure = f"{missed} missed and {wrong} wrongly masked, of {len(pairs)} texts"
        yield Row(f"examples: {kind}", figure)


def caught(what: str, shapes: list[str], places: list[str], each: int) -> Row:
    random, missed = Random(2), Counter[str]()
    for shape in shapes:
        for _ in range(each):
            token, secret = made_up(shape, random)
            missed[shape] += shows(masked(random.choice(places).format(token)), secret)
    total = len(shapes) * each
    figure = f"{1 - missed.total() / total:.1%} of {total:,}, in {counted(len(shapes), 'shape')}"
    if mostly := [shape for shape in shapes if missed[shape] > each / 2]:
        figure += f"; mostly missed: {', '.join(mostly)}"
    return Row(f"caught: {what}", figure)


def false_alarms(what: str, lines: list[str]) -> Row:
    """Every find counts as false, though a few are examples of passwords."""
    lines = [line for line in lines if line.strip()]
    expect(lines, f"{what} is not installed")
    asks = (AskRequest(prompt=line[:LONGEST_TEXT]) for line in lines)
    warned = [each.message for ask in asks for each in screen(ask, None).warnings]
    emails = sum(EMAIL in message for message in warned)
    figure = f"{len(warned) - emails} of {len(lines):,} lines, and {emails} with an email address"
    return Row(f"false alarms: {what}", figure)
