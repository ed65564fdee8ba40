"""Cuts that part an expected value into ordered levels with the best quadratic weighted kappa."""

import numpy as np

from qiqc.tasks.scoring.counts import kappa_of_means

SQUEEZES = np.linspace(1, 0.05, 39)
SHIFTS = np.array([0, -0.05, 0.05, -0.1, 0.1, -0.2, 0.2])  # in standard deviations of the expected value
ROWS_TO_FREE_A_CUT = 300  # With fewer rows for each cut, moving one by itself mostly fits noise.
PLACES_TRIED = 40
PASSES = 2


def best_cuts(ranks: np.ndarray, expected: np.ndarray, levels: int) -> np.ndarray:
    """`levels - 1` ascending cuts on the `expected` rank of each row, given the true `ranks` from 0.

    Expected values crowd towards their mean, and kappa is highest when the predictions spread as
    widely as the truth. So the cuts for plain rounding are first squeezed towards the mean together.
    """
    kappa = _Kappa(ranks, expected)
    mean = expected.mean()
    spread = expected.std()
    rounding = np.arange(levels - 1) + 0.5
    candidates = [mean + squeeze * (rounding - mean) + shift * spread for shift in SHIFTS for squeeze in SQUEEZES]
    cuts = max(candidates, key=kappa.of)

    if len(ranks) >= ROWS_TO_FREE_A_CUT * len(cuts):
        for _ in range(PASSES):
            for position in range(len(cuts)):
                cuts = max(_moves(cuts, position, kappa.expected), key=kappa.of)
    return cuts


def level_of(values: np.ndarray, cuts: list[float]) -> np.ndarray:
    """How many of `cuts` each of `values` reaches."""
    return np.searchsorted(cuts, values, side="right")


def _moves(cuts: np.ndarray, position: int, ascending: np.ndarray) -> list[np.ndarray]:
    """`cuts` as they are, and with the one at `position` moved to places between its neighbours."""
    edges = np.sort(np.concatenate([ascending[[0, -1]], cuts]))
    low = cuts[position - 1] if position > 0 else edges[0]
    high = cuts[position + 1] if position + 1 < len(cuts) else edges[-1]
    moves = [cuts]
    for place in np.linspace(low, high, PLACES_TRIED + 2)[1:-1]:
        moved = cuts.copy()
        moved[position] = place
        moves.append(moved)
    return moves


class _Kappa:
    """The kappa of any cuts, from running totals over the rows in order of their expected rank."""

    def __init__(self, ranks: np.ndarray, expected: np.ndarray) -> None:
        order = np.argsort(expected)
        self.expected = expected[order]
        self.rank_totals = np.append(0, ranks[order].cumsum())
        self.squares = float(np.square(ranks, dtype=np.float64).sum())

    def of(self, cuts: np.ndarray) -> float:
        rows = len(self.expected)
        edges = np.concatenate([[0], np.searchsorted(self.expected, cuts), [rows]])
        levels = np.arange(len(cuts) + 1)
        level_rows = np.diff(edges)
        level_totals = np.diff(self.rank_totals[edges])
        sums = [self.rank_totals[-1], levels @ level_rows, self.squares + levels**2 @ level_rows, levels @ level_totals]
        return float(kappa_of_means(np.array(sums) / rows))
