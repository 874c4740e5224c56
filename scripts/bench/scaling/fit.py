"""Finds the costs under which the model's step times are nearest to the measured ones."""

import math
from collections.abc import Iterator, Mapping
from itertools import combinations, product

from cost_model import ROUGH_COSTS, Costs, step_seconds
from setups import Setup


def neighbours(costs: Costs, factor: float) -> Iterator[Costs]:
    """With one or two costs scaled up or down. One alone can get stuck where phases tie."""
    for first, second in combinations(range(len(costs)), 2):
        for changes in product((1 / factor, 1, factor), repeat=2):
            scaled = list(costs)
            scaled[first] *= changes[0]
            scaled[second] *= changes[1]
            yield Costs(*scaled)


def fit_costs(measured: Mapping[Setup, float], cores: int) -> Costs:
    """Least squares of the logarithms, by a search in ever smaller steps."""

    def misfit(costs: Costs) -> float:
        return sum(
            math.log(step_seconds(setup, costs, cores) / seconds) ** 2
            for setup, seconds in measured.items()
        )

    best = ROUGH_COSTS
    factor = 2.0
    while factor > 1.001:
        nearest = min(neighbours(best, factor), key=misfit)
        if misfit(nearest) < misfit(best) - 1e-6:
            best = nearest
        else:
            factor = math.sqrt(factor)
    return best
