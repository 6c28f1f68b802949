"""Votes drawn from real opinion polls, through the rules. The whole poll's choice is "right".

Each line of the file is like `{"counts": [12, 30]}`. An ask is read after every vote. Calibration
is the mean gap between `probability` and the share that was right, over ten bins of equal width.
A wrong guess is any of the other options, with equal chances.
"""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Annotated, NamedTuple, get_args

from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from askrelay.models import Stop
from askrelay.probability import votes_to_reach
from askrelay.request import AskRequest
from bench.lab import Lab
from bench.report import Row, Unmeasured, expect
from bench.sections.votes import after_each_answer

SIZES = (5, 9, 15)
WANTED = (0.8, 0.9, 0.95, 0.99)
GUESSES_RIGHT = (0.6, 0.7, 0.8)
BINS = 10


class Poll(BaseModel):
    counts: Annotated[list[NonNegativeInt], Field(min_length=2, max_length=10)]


class Draw(NamedTuple):
    options: tuple[str, ...]
    votes: tuple[str, ...]
    right: str
    guess: str | None = None


class Ending(NamedTuple):
    answered: bool
    answer_is_right: bool
    right_in_the_end: bool
    leader_is_right: bool
    probability: float | None
    waited_for: int


def run(lab: Lab) -> Iterator[Row]:
    if not lab.options.opinions:
        yield Row("how sure", "skipped: run `python -m bench sure --opinions JSONL`")
        return
    polls = _polls(lab.options.opinions)
    chance = random.Random(0)
    draws = [_draw(counts, chance) for counts in polls for _ in range(lab.size(25, 1))]
    option_counts = set(map(len, polls))
    for share in GUESSES_RIGHT:
        guessed = [each._replace(guess=_guess(each, share, chance)) for each in draws]
        endings = _endings(guessed, min_responses=5)
        yield Row(
            f"the default rule, with a guess that is right {share:.0%} of the time",
            f"{fmean(each.answer_is_right for each in endings):.1%} right at first, "
            f"{fmean(each.right_in_the_end for each in endings):.1%} after late votes, "
            f"{fmean(each.waited_for for each in endings):.1f} answers waited for",
        )
    errors = []
    for size in SIZES:
        reachable = [p for p in WANTED if all(votes_to_reach(p, n) <= size for n in option_counts)]
        rules = [("stop", each) for each in get_args(Stop)]
        for name, value in rules + [("min_probability", each) for each in reachable]:
            endings = _endings(draws, **{"min_responses": size, name: value})
            errors.append(calibration_error(endings))
            yield Row(f"`{name}` {value}, at most {size} responses", _summary(endings, errors[-1]))
    yield Row(
        f"calibration error, {len(draws):,} asks drawn from {len(polls):,} polls",
        f"{max(errors):.3f} under the worst rule, {fmean(errors):.3f} on average",
    )


def calibration_error(endings: Sequence[Ending]) -> float:
    """The mean gap between the probability given and the share right, in bins of equal width."""
    judged = [each for each in endings if each.probability is not None]
    gaps = defaultdict(float)
    for each in judged:
        gaps[min(int(each.probability * BINS), BINS - 1)] += each.probability - each.leader_is_right
    return sum(map(abs, gaps.values())) / max(len(judged), 1)


def _draw(counts: list[int], chance: random.Random) -> Draw:
    options = tuple(map(str, range(len(counts))))
    votes = chance.choices(options, counts, k=max(SIZES))
    return Draw(options, tuple(votes), options[counts.index(max(counts))])


def _guess(draw: Draw, share_right: float, chance: random.Random) -> str:
    wrong = [option for option in draw.options if option != draw.right]
    return draw.right if chance.random() < share_right else chance.choice(wrong)


def _endings(draws: Sequence[Draw], min_responses: int, **rule: object) -> list[Ending]:
    @cache
    def ending(draw: Draw) -> Ending:
        fields = {"options": list(draw.options), "fallback": draw.guess, **rule}
        request = AskRequest(prompt="?", min_responses=min_responses, **fields)
        states = after_each_answer(request, draw.votes)
        ask = next(each for each in states if each.settled)
        verdict, count = ask.verdict, ask.count
        *_, last = ask, *(states if draw.guess else ())
        right = (each == draw.right for each in (verdict.answer, last.verdict.answer, count.leader))
        return Ending(verdict.by_vote, *right, count.probability, count.total)

    return [ending(each._replace(votes=each.votes[:min_responses])) for each in draws]


def _summary(endings: Sequence[Ending], error: float) -> str:
    right = [each.leader_is_right for each in endings if each.answered]
    return (
        f"{len(right) / len(endings):.1%} answered, {fmean(right or [0]):.1%} of them right, "
        f"{fmean(each.waited_for for each in endings):.1f} answers waited for, "
        f"calibration error {error:.3f}"
    )


def _polls(path: Path) -> list[list[int]]:
    """Those with a single winner."""
    try:
        polls = [Poll.model_validate_json(line).counts for line in path.read_bytes().splitlines()]
    except OSError as error:
        raise Unmeasured(f"{path} cannot be read: {error.strerror}") from None
    except ValidationError:
        raise Unmeasured(f'{path} has a line that is not like {{"counts": [12, 30]}}') from None
    decided = [counts for counts in polls if counts.count(max(counts)) == 1]
    expect(decided, f"{path} has no poll with a single winner")
    return decided
