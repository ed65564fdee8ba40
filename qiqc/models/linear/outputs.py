"""Fit every output of the linear model, as the task's loss asks, and keep the weights that matter."""

import numpy as np
from scipy import sparse

from qiqc.core.machine import cores
from qiqc.models.linear.solver import Problem, fit_ridge, fit_svm
from qiqc.models.threads import in_threads
from qiqc.models.training import TrainingData

DEFAULT_C = {"softmax": 0.5, "sigmoid": 0.07, "squared": 0.5}
DEFAULT_C_OF_ONE_SVM = 0.25
# All the SVMs together are fitted on negative rows with about this many non-zero features. That is every row of a
# small table, and makes a large one's time depend little on the number of classes.
NEGATIVE_ENTRIES = 100_000_000
MIN_NEGATIVES = 500
MAX_DENSE_WEIGHTS = 20_000_000
MAX_SPARSE_WEIGHTS = MAX_DENSE_WEIGHTS // 2  # Each is stored with its place, so they take as many bytes.


class Outputs:
    """The outputs that `data` asks for. `c` is the cost of an error, and None takes the default for the task."""

    def __init__(self, data: TrainingData, c: float | None) -> None:
        self.data = data
        self.loss = data.task.loss
        self.count: int = data.targets.shape[1]
        self.classes = data.targets.argmax(axis=1)
        # A softmax of two logits depends only on their difference, so the first stays 0 and one SVM is enough.
        self.is_one_svm = self.loss == "softmax" and self.count == 2
        self.fitted_count = 1 if self.is_one_svm else self.count
        self.c = c or (DEFAULT_C_OF_ONE_SVM if self.is_one_svm else DEFAULT_C[self.loss])

    def fit(self, features: sparse.csr_array, rows: np.ndarray) -> sparse.csr_array:
        """The weights [outputs, features], fitted on the `features` [rows, features] of these `rows` of the data."""
        costs = (self.c * self.data.weights[rows]).astype(np.float32)
        classes = self.classes[rows]
        entries_per_row = features.nnz / len(rows)
        negatives = max(MIN_NEGATIVES, int(NEGATIVE_ENTRIES / self.fitted_count / entries_per_row))

        def weights_of(output: int) -> np.ndarray:
            if self.loss == "squared":
                return fit_ridge(Problem(features, self.data.targets[rows, output], costs))
            if self.is_one_svm and output == 0:
                return np.zeros(features.shape[1], np.float32)
            if self.loss == "sigmoid":
                positive = self.data.targets[rows, output] > 0.5
                return fit_svm(Problem(features, _signs(positive), costs), negatives)
            positive = classes == output
            return fit_svm(Problem(features, _signs(positive), self._class_costs(costs, positive)), negatives)

        fitted = in_threads(lambda output: self._kept(weights_of(output)), range(self.count), cores())
        return sparse.vstack(fitted, format="csr")

    def mean(self, total: sparse.csr_array, shards: int) -> sparse.csr_array:
        """The mean weights [outputs, features], given the `total` of those of this many `shards`."""
        if shards == 1:
            return total
        means = [self._kept(total[[output]].toarray()[0] / shards) for output in range(self.count)]
        return sparse.vstack(means, format="csr")

    def are_dense(self, features: int) -> bool:
        """Whether every weight is kept, if there are this many `features`."""
        return features * self.count <= MAX_DENSE_WEIGHTS

    def _class_costs(self, costs: np.ndarray, positive: np.ndarray) -> np.ndarray:
        """Of many classes, each one's own rows cost as much in all. LinearSVC calls this `class_weight="balanced"`."""
        if self.is_one_svm or not positive.any():
            return costs
        balance = np.float32(len(positive) / self.count / positive.sum())
        return np.where(positive, balance * costs, costs)

    def _kept(self, weights: np.ndarray) -> sparse.csr_array:
        """One output's `weights` as a sparse row. If they cannot all be kept, it has the largest and the bias."""
        places = np.flatnonzero(weights)
        most = MAX_SPARSE_WEIGHTS // self.count
        if not self.are_dense(len(weights)) and len(places) > most:
            sizes = np.abs(weights[places])
            is_bias = places == len(weights) - 1
            places = places[(sizes >= np.partition(sizes, -most)[-most]) | is_bias]
        entries = (weights[places], places.astype(np.int32), np.array([0, len(places)], np.int32))
        return sparse.csr_array(entries, (1, len(weights)))


def _signs(positive: np.ndarray) -> np.ndarray:
    return np.where(positive, np.float32(1), np.float32(-1))
