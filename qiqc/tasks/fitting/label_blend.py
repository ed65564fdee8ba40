"""The blend for several labels: one mix of the models, then Platt scaling for each label."""

import numpy as np

from qiqc.tasks.blend import Blend, LogitsByModel
from qiqc.tasks.fitting.weights import fit_weights
from qiqc.tasks.links import sigmoid

# A label's own calibration has a normal prior around the shared one, with these standard deviations.
# A common label's rows outweigh the prior, and a rare label stays near it.
SCALE_SPREAD = 0.25
OFFSET_SPREAD = 1.0
SMALLEST_SCALE = 0.05  # No label may be turned upside down.

MAX_STEPS = 50
SETTLED = 1e-3  # Newton's method stops once no parameter moves by more than this.
LARGEST_STEP = np.array([0.5, 2.0])  # of a scale and of an offset. A longer step can overshoot.


def fit_label_blend(by_model: LogitsByModel, targets: np.ndarray) -> Blend:
    """The blend under which the indicators in `targets` [rows, labels] are likeliest."""
    smoothed = _smoothed(targets)
    shared = _fit_shared(by_model, smoothed)
    scales, offsets = _fit_each_label(shared.logits(by_model), smoothed)
    bias = scales * shared.bias[0] + offsets
    return Blend(weights=shared.weights, bias=bias.tolist(), scales=scales.tolist())


def _smoothed(targets: np.ndarray) -> np.ndarray:
    """Platt's targets, which keep a perfect fit from claiming certainty."""
    positives = targets.sum(axis=0)
    negatives = len(targets) - positives
    return np.where(targets == 1, (positives + 1) / (positives + 2), 1 / (negatives + 2))


def _fit_shared(by_model: LogitsByModel, smoothed: np.ndarray) -> Blend:
    """One logistic regression for the cells of all labels together, so its bias is one number."""
    logits = np.stack([member.ravel() for member in by_model.values()], dtype=np.float64)  # [models, cells]
    wanted = smoothed.ravel()

    def loss(weights: np.ndarray, bias: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        blended = np.einsum("m,mc->c", weights, logits) + bias
        softplus = np.maximum(blended, 0) + np.log1p(np.exp(-np.abs(blended)))
        errors = (sigmoid(blended) - wanted) / len(wanted)
        return (softplus - wanted * blended).mean(), np.einsum("mc,c->m", logits, errors), errors.sum(keepdims=True)

    return fit_weights(loss, list(by_model), biases=1)


def _fit_each_label(logits: np.ndarray, smoothed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A scale and an offset for each column of `logits` [rows, labels], by Newton's method on all at once."""
    labels = logits.shape[1]
    prior_mean = np.array([1.0, 0.0])
    prior_precision = np.array([SCALE_SPREAD, OFFSET_SPREAD]) ** -2
    parameters = np.tile(prior_mean, (labels, 1))  # [labels, 2]
    step_sizes = np.ones((labels, 1))
    previous_step = np.zeros((labels, 2))

    for _ in range(MAX_STEPS):
        probabilities = sigmoid(logits * parameters[:, 0] + parameters[:, 1])
        errors = probabilities - smoothed
        gradient = np.column_stack([(errors * logits).sum(axis=0), errors.sum(axis=0)])
        gradient += prior_precision * (parameters - prior_mean)

        curvature = probabilities * (1 - probabilities)
        weighted_logits = curvature * logits
        hessian = np.empty((labels, 2, 2))
        hessian[:, 0, 0] = (weighted_logits * logits).sum(axis=0)
        hessian[:, 0, 1] = hessian[:, 1, 0] = weighted_logits.sum(axis=0)
        hessian[:, 1, 1] = curvature.sum(axis=0)
        hessian += np.diag(prior_precision)

        step = np.linalg.solve(hessian, gradient[:, :, None])[:, :, 0]
        excess = np.abs(step / LARGEST_STEP).max(axis=1, keepdims=True)
        # A long step that turns back on the last one shows that the optimum is being jumped over.
        turned_back = (step * previous_step).sum(axis=1, keepdims=True) < 0
        step_sizes[turned_back & (excess > 1)] /= 2
        previous_step = step * step_sizes / np.maximum(excess, 1)
        moved = parameters - previous_step

        # At the smallest scale, only the offset is still free.
        stuck = moved[:, 0] < SMALLEST_SCALE
        offset_step = (gradient[:, 1] / hessian[:, 1, 1]).clip(-LARGEST_STEP[1], LARGEST_STEP[1])
        moved[stuck, 0] = SMALLEST_SCALE
        moved[stuck, 1] = (parameters[:, 1] - offset_step)[stuck]

        distance = np.abs(moved - parameters).max()
        parameters = moved
        if distance < SETTLED:
            break
    return parameters[:, 0], parameters[:, 1]
