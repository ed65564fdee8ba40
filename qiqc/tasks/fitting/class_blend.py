"""The blend for classes: a multinomial logistic regression with one weight for each model."""

import numpy as np

from qiqc.tasks.blend import Blend, LogitsByModel
from qiqc.tasks.fitting.weights import fit_weights

BIAS_PENALTY = 0.1  # This ridge holds the bias of a class that has no validation rows.
BLOCK_CELLS = 1 << 17  # Rows are taken in blocks that fit the processor's cache, however many classes there are.


def fit_class_blend(by_model: LogitsByModel, targets: np.ndarray) -> Blend:
    """The blend under which the classes in `targets` are likeliest."""
    members = list(by_model.values())
    rows, classes = members[0].shape

    # As in Platt scaling, a little label smoothing keeps a perfect fit from claiming certainty.
    smoothing = 1 / (np.bincount(targets, minlength=classes)[targets] + 2)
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
        total = BIAS_PENALTY * (bias @ bias) / 2 - weights @ logit_totals - bias @ class_totals
        weight_gradient = -logit_totals
        bias_gradient = BIAS_PENALTY * bias - class_totals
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
