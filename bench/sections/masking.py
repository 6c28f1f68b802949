"""What masking catches of made-up tokens, and what it wrongly finds in real prose and code."""

import sysconfig
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics
from random import Random

from askrelay import AskRequest
from askrelay.words import counted
from bench.lab import Lab
from bench.report import Row, expect
from bench.tokens import BARE, LISTED, NAMED, UNLISTED, made_up, shows
from worker.privacy.masking import LONGEST_TEXT, masked, screen
from worker.privacy.personal import personal_data_in
from worker.privacy.sensitive import secrets_in


def run(lab: Lab) -> Iterator[Row]:
    each = lab.size(200, 5)
    yield caught("tokens with a listed beginning", LISTED, BARE, each)
    yield caught("other tokens", UNLISTED, BARE, each)
    yield caught("all tokens, after a name", LISTED + UNLISTED, NAMED, each)
    yield caught("passwords of 12 letters and digits, after a name", ["<a12>"], NAMED, 10 * each)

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
        asks = [AskRequest(prompt=text) for text in texts if text.strip()]
        began = time.process_time()
        for ask in asks:
            screen(ask, "mask")
        took = (time.process_time() - began) / len(asks)
        yield Row(f"CPU to screen an ask of {length:,} characters", f"{1000 * took:.2f} ms")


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
    secrets = sum(bool(secrets_in(line)) for line in lines)
    phones = sum(any("phone" in each.kind for each in personal_data_in(line)) for line in lines)
    figure = f"{secrets} masked and {phones} with a phone number, of {len(lines):,} lines"
    return Row(f"false alarms: {what}", figure)
