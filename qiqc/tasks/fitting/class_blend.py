"""The blend for classes: a multinomial logistic regression with one weight for each model."""

import numpy as np

from qiqc.tasks.blend import Blend, LogitsByModel
from qiqc.tasks.fitting.weights import fit_weights
from qiqc.tasks.scoring.measurement import ratio

BIAS_PENALTY = 0.1  # This ridge holds the bias of a class that has no validation rows.
# With many classes and few rows of each, free biases would fit noise that new rows do not share.
FEW_ROWS_TO_A_CLASS = 50
FEW_ROWS_BIAS_PENALTY = 10.0
# As in Platt scaling, the targets are smoothed by about this many errors in all, so that a perfect fit claims no
# certainty. An error for each class would make a table with five rows of each far too timid.
IMAGINED_ERRORS = 2
BLOCK_CELLS = 1 << 17  # Rows are taken in blocks that fit the processor's cache, however many classes there are.


def fit_class_blend(by_model: LogitsByModel, targets: np.ndarray) -> Blend:
    """The blend under which the classes in `targets` are likeliest."""
    members = list(by_model.values())
    rows, classes = members[0].shape

    counts = np.bincount(targets, minlength=classes)
    smoothing = IMAGINED_ERRORS / classes / (counts[targets] + 2)
    on_every_class = smoothing / (classes - 1)  # [rows]
    on_true_class = 1 - smoothing - on_every_class  # [rows], on top of `on_every_class`

    # The targets enter the loss only through these sums, so they are never spelt out as [rows, classes].
    class_totals = np.bincount(targets, on_true_class, classes) + on_every_class.sum()
    logit_totals = np.array(
        [
            on_true_class @ logits[np.arange(rows), targets] + on_every_class @ logits.sum(axis=1, dtype=np.float64)
            for logits in members
        ]
    )
    block_rows = max(1, BLOCK_CELLS // classes)

    def loss(weights: np.ndarray, bias: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        penalty_gradient = _penalty_gradient(bias, counts)
        total = penalty_gradient @ bias / 2 - weights @ logit_totals - bias @ class_totals
        weight_gradient = -logit_totals
        bias_gradient = penalty_gradient - class_totals
        for start in range(0, rows, block_rows):
            block = np.stack([logits[start : start + block_rows] for logits in members], dtype=np.float64)
            blended = np.einsum("m,mrc->rc", weights, block) + bias
            largest = blended.max(axis=1, keepdims=True)
            probabilities = np.exp(blended - largest)
            sums = probabilities.sum(axis=1, keepdims=True)
            probabilities /= sums
            total += (largest + np.log(sums)).sum()
            weight_gradient += np.einsum("mrc,rc->m", block, probabilities)
            bias_gradient += probabilities.sum(axis=0)
        return total / rows, weight_gradient / rows, bias_gradient / rows

    return fit_weights(loss, list(by_model), classes)


def _penalty_gradient(bias: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The gradient of a ridge penalty on `bias`, given the number of rows of each class."""
    if len(counts) == 2 or counts.mean() >= FEW_ROWS_TO_A_CLASS:
        return BIAS_PENALTY * bias
    # The biases may still follow the classes' sizes, which is one number to learn and not one for each class.
    sizes = np.log1p(counts) - np.log1p(counts).mean()
    explained = sizes * ratio(sizes @ bias, sizes @ sizes)
    return BIAS_PENALTY * explained + FEW_ROWS_BIAS_PENALTY * (bias - explained)
