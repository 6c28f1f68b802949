"""Real crowd votes, one at a time and in the file's order, through each stop rule.

The answers have the columns `question` and `answer`, and the truth has `question` and `truth`. An
ask with no answer from the crowd counts as not right.
"""

import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import get_args

from askrelay.models import AskFields, Stop
from askrelay.request import AskRequest
from bench.lab import Lab
from bench.report import Row, Unmeasured, expect
from bench.simulation import steps
from worker.asks.ask import AskState
from worker.asks.outcomes import Seen
from worker.asks.timing import Timing

SIZES = (5, 9)
TIMING = Timing(poll=(1,), late=(1,) * max(SIZES))


@dataclass(frozen=True)
class Replay:
    answer: str | None
    final_answer: str | None
    waited_for: int
    revised: bool


def run(lab: Lab) -> Iterator[Row]:
    if not lab.options.answers:
        yield Row("stop rules", "skipped: run `python -m bench votes --answers CSV --truth CSV`")
        return
    truths = dict(_pairs(lab.options.truth, "truth"))
    votes = defaultdict(list)
    for question, answer in _pairs(lab.options.answers, "answer"):
        votes[question].append(answer)
    options = sorted({answer for answers in votes.values() for answer in answers})
    expect(2 <= len(options) <= 10, f"there must be 2 to 10 different answers, not {len(options)}")
    for size in SIZES:
        usable = [(votes[each], truths[each]) for each in truths if len(votes[each]) >= size]
        expect(usable, f"no question has both a truth and {size} answers")
        for stop in get_args(Stop):
            fields = AskRequest(prompt="Which?", options=options, min_responses=size, stop=stop)
            replays = [(replay(fields, answers), truth) for answers, truth in usable]
            yield Row(f"`{stop}` at {size} responses, {len(usable)} questions", _summary(replays))


def replay(fields: AskFields, answers: list[str]) -> Replay:
    states = list(after_each_answer(fields, answers))
    ask, waited_for = states[-1], 1 + sum(not state.settled for state in states)
    first = states[waited_for - 1].verdict
    return Replay(first.answer, ask.verdict.answer, waited_for, ask.verdict != first)


def after_each_answer(fields: AskFields, answers: Sequence[str]) -> Iterator[AskState]:
    """Read the question after every answer, before it settles and after."""
    ask = steps.posted(steps.accepted(0, fields, 1, TIMING), 1, TIMING)
    responses = []
    for now, answer in enumerate(answers[: fields.min_responses], start=2):
        responses.append({"selected_option": fields.options.index(answer)})
        ask = steps.read(ask, Seen(responses), now, TIMING)
        yield ask


def _summary(replays: list[tuple[Replay, str]]) -> str:
    return (
        f"{fmean(each.answer == truth for each, truth in replays):.1%} right, "
        f"{fmean(each.answer is None for each, _ in replays):.1%} undecided, "
        f"{fmean(each.waited_for for each, _ in replays):.1f} answers waited for, "
        f"{fmean(each.revised for each, _ in replays):.1%} revised, "
        f"then {fmean(each.final_answer == truth for each, truth in replays):.1%} right"
    )


def _pairs(path: Path, column: str) -> list[tuple[str, str]]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = csv.DictReader(file, restval="")
            pairs = [(row["question"].strip(), row[column].strip()) for row in rows]
    except KeyError as missing:
        raise Unmeasured(f"{path} has no column {missing}") from None
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise Unmeasured(f"{path} cannot be read as UTF-8 CSV: {error}") from None
    expect(all(map(all, pairs)), f"{path} has a row with no question or no {column}")
    return pairs
