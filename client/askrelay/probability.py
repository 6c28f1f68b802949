"""How sure a lead is: the chance that a large crowd would choose the leading option most.

The options' true shares have a Dirichlet prior, split evenly between them. After the votes, each
share is in proportion to a gamma variable, so the chance is that of one being the largest.
"""

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache

PRIOR_VOTES = 2
LEAST_VOTES = 3
"""Fewer votes than this never meet a `min_probability`."""


def probability(votes: Sequence[int]) -> float | None:
    """To four decimals, from each option's votes. None if no single option leads."""
    most, *others = sorted(votes, reverse=True)
    return _of_largest(most, tuple(others)) if most > others[0] else None


def votes_to_reach(wanted: float, options: int) -> int:
    """How many votes it takes if they are all for one option."""
    nobody = (0,) * (options - 1)
    return next(n for n in itertools.count(LEAST_VOTES) if _of_largest(n, nobody) >= wanted)


@lru_cache(maxsize=4096)
def _of_largest(most: int, others: tuple[int, ...]) -> float:
    """Integrates over the logarithm of the leader's variable, where the curve is a smooth bump."""
    prior = PRIOR_VOTES / (len(others) + 1)
    shape = most + prior
    step = 0.25 / math.sqrt(shape)
    total = 0.0
    for place in range(-56, 25):
        x = shape * math.exp(place * step)
        below = (_gamma_cdf(votes + prior, x) ** others.count(votes) for votes in set(others))
        total += math.exp(shape * math.log(x) - x - math.lgamma(shape)) * math.prod(below)
    return round(total * step, 4)


def _gamma_cdf(shape: float, x: float) -> float:
    term = total = math.exp(shape * math.log(x) - x - math.lgamma(shape + 1))
    while shape < x or term > 1e-12:
        shape += 1
        term *= x / shape
        total += term
    return total
