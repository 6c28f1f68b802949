"""Run the benchmark several times, in turn with another checkout, and print each figure's median.

A machine's speed drifts from minute to minute, so one run cannot tell two versions apart. Any other
arguments go to `python -m bench`.
"""

import argparse
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import median_low

from bench.report import Row, environment, table
from tests.harness import ROOT

NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m bench.medians", description=__doc__, allow_abbrev=False
    )
    parser.add_argument("--runs", type=int, choices=[3, 5, 7], default=3)
    parser.add_argument(
        "--against", type=Path, metavar="DIR", help="a checkout where `make bench` has run"
    )
    options, arguments = parser.parse_known_args()
    checkouts = {"": (ROOT, sys.executable)}
    if other := options.against:
        checkouts[f" ({other.name})"] = other, other.absolute() / ".venv/bin/python"
    figures = defaultdict(lambda: defaultdict(list))
    for _ in range(options.runs):
        for label, (folder, python) in checkouts.items():
            for row in measure(folder, python, arguments):
                figures[row.measure][label].append(row.figure)
    rows = [
        Row(name + label, medians(runs))
        for name, each in figures.items()
        for label, runs in each.items()
    ]
    print(f"\n{table(rows)}\n\n{environment()}\nEach number is the median of {options.runs} runs.")


def measure(folder: Path, python: Path | str, arguments: Sequence[str]) -> list[Row]:
    run = subprocess.run(
        [python, "-m", "bench", *arguments], cwd=folder, stdout=subprocess.PIPE, text=True
    )
    if run.returncode:
        sys.exit(f"{run.stdout}the run in {folder} failed")
    _, _, *lines = re.findall(r"^\| (.*?) +\| (.*?) +\|$", run.stdout, re.MULTILINE)
    return [Row(*line) for line in lines]


def medians(figures: Sequence[str]) -> str:
    """Each number's median in its place, or every figure if their words differ."""
    if len({NUMBER.sub("", figure) for figure in figures}) > 1:
        return " / ".join(figures)
    columns = zip(*map(NUMBER.findall, figures), strict=True)
    middles = (median_low((float(it.replace(",", "")), it) for it in each)[1] for each in columns)
    return NUMBER.sub(lambda _: next(middles), figures[0])


if __name__ == "__main__":
    main()
