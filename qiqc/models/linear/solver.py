"""Fit one output of the linear model: a support vector machine (SVM), or a ridge regression.

Both minimise |w|^2 / 2 + sum_i cost_i * (y_i - w . x_i)^2. For the SVM, y is +1 or -1 and the sum leaves out the
rows with y_i * w . x_i >= 1. That is the squared hinge loss of scikit-learn's LinearSVC.

The method is the finite Newton method of Keerthi and DeCoste (JMLR 2005). LinearSVC draws from one random generator
for the whole process, so its fits in threads would differ from run to run. This one draws nothing.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

MAX_NEWTON_STEPS = 12
CONVERGED_DECREASE = 0.01  # Newton's method stops once a step lowers the objective by less than this share.
MAX_CG_STEPS = 40
SVM_CG_TOLERANCE = 0.2  # A rough step is enough, because the next one is taken on other rows.
RIDGE_CG_TOLERANCE = 0.02
PRECONDITIONER_STRENGTH = 0.1  # At 1 it is the Hessian's diagonal, which takes more steps on texts.
LINE_SEARCH_STEPS = 4
NEGATIVES_PER_POSITIVE = 2
# With fewer positives than this share, the bias starts near its usual answer, which saves steps.
RARE_SHARE = 0.3
RARE_BIAS = -0.9


class Problem(NamedTuple):
    features: sparse.csr_array  # float32 [rows, features]; the last column is all ones, and its weight is the bias
    targets: np.ndarray  # float32 [rows]
    costs: np.ndarray  # float32 [rows]


def fit_ridge(problem: Problem) -> np.ndarray:
    """The weights [features] of a ridge regression."""
    return _minimise(problem, np.zeros(problem.features.shape[1], np.float32), hinge=False)


def fit_svm(problem: Problem, negatives: int) -> np.ndarray:
    """The weights [features] of an SVM, fitted on the positive rows and on about this many `negatives`, or more.

    One class among hundreds is decided by the few other rows that resemble it, and the rest lie beyond the margin.
    So the SVM is fitted against the negatives most like the positives, and then again with those that it gets wrong.
    """
    features, targets, _ = problem
    positive = targets > 0
    weights = np.zeros(features.shape[1], np.float32)
    if not positive.any():
        weights[-1] = -1
        return weights
    if positive.mean() < RARE_SHARE:
        weights[-1] = RARE_BIAS
    negatives = max(negatives, NEGATIVES_PER_POSITIVE * int(positive.sum()))
    if 2 * negatives >= len(targets):  # Two fits on a part of the rows would take longer than one on them all.
        return _minimise(problem, weights, hinge=True)

    likeness = features @ features[positive].sum(axis=0)
    chosen = positive | _highest(likeness, negatives, among=~positive)
    weights = _fit_on_rows(problem, chosen, weights)

    scores = features @ weights
    inside_margin = scores > -1
    missed = _highest(scores, negatives // 2, among=~chosen)
    return _fit_on_rows(problem, positive | ((chosen | missed) & inside_margin), weights)


def _highest(scores: np.ndarray, count: int, among: np.ndarray) -> np.ndarray:
    """A mask of the `count` rows that score highest, `among` those of this mask."""
    candidates = np.flatnonzero(among)
    count = min(count, len(candidates))
    highest = np.zeros(len(scores), bool)
    highest[candidates[np.argpartition(scores[candidates], -count)[-count:]]] = True
    return highest


def _fit_on_rows(problem: Problem, chosen: np.ndarray, start: np.ndarray) -> np.ndarray:
    """An SVM on the `chosen` rows. They hold few of the features, and leaving the others out makes each step cheap."""
    rows = np.flatnonzero(chosen)
    columns, features = _without_empty_columns(problem.features[rows])
    smaller = Problem(features, problem.targets[rows], problem.costs[rows])
    weights = np.zeros_like(start)
    weights[columns] = _minimise(smaller, start[columns], hinge=True)
    return weights


def _without_empty_columns(matrix: sparse.csr_array) -> tuple[np.ndarray, sparse.csr_array]:
    used = np.zeros(matrix.shape[1], bool)
    used[matrix.indices] = True
    new_numbers = used.cumsum(dtype=matrix.indices.dtype) - 1
    shape = (matrix.shape[0], new_numbers[-1] + 1)
    return np.flatnonzero(used), sparse.csr_array((matrix.data, new_numbers[matrix.indices], matrix.indptr), shape)


def _minimise(problem: Problem, weights: np.ndarray, hinge: bool) -> np.ndarray:
    features, targets, costs = problem

    def counted_costs(scores: np.ndarray) -> np.ndarray:
        return costs * (targets * scores < 1) if hinge else costs

    scores = features @ weights
    objective = np.inf
    for _ in range(MAX_NEWTON_STEPS):
        active = np.flatnonzero(counted_costs(scores))
        rows = features if len(active) == len(targets) else features[active]
        errors = targets[active] - scores[active]
        tolerance = SVM_CG_TOLERANCE if hinge else RIDGE_CG_TOLERANCE
        direction = _newton_direction(rows, 2 * costs[active], errors, weights, tolerance)
        if not direction.any():
            break

        # The objective is piecewise quadratic along the direction, so Newton's method finds its minimum too.
        change = features @ direction
        step = 1.0
        for _ in range(LINE_SEARCH_STEPS):
            weighted_change = 2 * counted_costs(scores + step * change) * change
            descent = _dot(weighted_change, targets - scores) - _dot(weights, direction)
            step = descent / (_dot(weighted_change, change) + _dot(direction, direction))
        weights = weights + step * direction
        scores = scores + step * change

        previous = objective
        objective = _dot(weights, weights) / 2 + _dot(counted_costs(scores), (targets - scores) ** 2)
        if previous - objective < CONVERGED_DECREASE * objective:
            break
    return weights


def _newton_direction(
    rows: sparse.csr_array, curvatures: np.ndarray, errors: np.ndarray, weights: np.ndarray, tolerance: float
) -> np.ndarray:
    """Solve Hessian @ direction = -gradient by preconditioned conjugate gradients, to a relative `tolerance`.

    The Hessian is I + rows.T @ diag(curvatures) @ rows, and is never formed.
    """
    columns = rows.T
    squares = sparse.csc_array((rows.data**2, rows.indices, rows.indptr), columns.shape)
    preconditioner = 1 / (1 + PRECONDITIONER_STRENGTH * (squares @ curvatures))
    direction = np.zeros_like(weights)
    residual = columns @ (curvatures * errors) - weights
    search = preconditioner * residual
    remaining = _dot(residual, search)
    small_enough = tolerance**2 * remaining
    for _ in range(MAX_CG_STEPS):
        if remaining <= small_enough:
            break
        curved = search + columns @ (curvatures * (rows @ search))
        step = remaining / _dot(search, curved)
        direction += step * search
        residual -= step * curved
        preconditioned = preconditioner * residual
        previous = remaining
        remaining = _dot(residual, preconditioned)
        search = preconditioned + remaining / previous * search
    return direction


def _dot(a: np.ndarray, b: np.ndarray) -> float:
    """Unlike `a @ b`, this does not call BLAS, whose sums depend on the number of cores."""
    return float(np.einsum("i,i", a, b))
