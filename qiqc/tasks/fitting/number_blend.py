"""The blend for numbers: a linear regression with one weight for each model."""

import numpy as np

from qiqc.tasks.blend import Blend, LogitsByModel
from qiqc.tasks.fitting.weights import fit_weights

ROUNDED_WITHIN = 1e-3  # standard deviations. The absolute error needs a gradient at zero too.


def fit_number_blend(by_model: LogitsByModel, standardised: np.ndarray, absolute: bool) -> Blend:
    """The blend with the least squared error, or `absolute` error, against `standardised` [rows, columns]."""
    logits = np.stack(list(by_model.values()), dtype=np.float64)  # [models, rows, columns]

    def loss(weights: np.ndarray, bias: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        errors = np.einsum("m,mrc->rc", weights, logits) + bias - standardised
        if absolute:
            losses = np.hypot(errors, ROUNDED_WITHIN)
            slopes = errors / losses
        else:
            losses = errors**2
            slopes = 2 * errors
        slopes /= errors.size
        return losses.mean(), np.einsum("mrc,rc->m", logits, slopes), slopes.sum(axis=0)

    return fit_weights(loss, list(by_model), standardised.shape[1])
