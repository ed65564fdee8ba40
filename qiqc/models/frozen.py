"""A linear head on a frozen encoder's sentence vectors. It is a model of its own, and where fine-tuning starts."""

import re
import time
from dataclasses import dataclass, replace

import numpy as np

from qiqc.models.training import OUTPUT_BIAS, OUTPUT_KERNEL, Arrays, Fitted, SentenceVectors, TrainingData
from qiqc.tasks.fitting.weights import lbfgs
from qiqc.tasks.links import sigmoid, softmax

# The inverse strength of the L2 penalty, as scikit-learn's C, for vectors that are centred and of mean length 1.
# With more classes, each must be told from closer neighbours, which takes larger weights.
LEAST_C, MOST_C = 1.5, 30.0
C_FOR_LABELS = 6.0
C_FOR_NUMBERS = 0.5
NAME_WEIGHT = 2.0  # a class's name counts as this many examples of it
MAX_ITERATIONS = 150


@dataclass(frozen=True)
class Examples:
    vectors: np.ndarray  # [rows, dim]
    targets: np.ndarray  # [rows, outputs]
    weights: np.ndarray  # [rows]


def fit_frozen(data: TrainingData, c: float | None) -> Fitted:
    """Only the head is returned. The rest of the member is the checkpoint, which is stored once for all folds."""
    started = time.monotonic()
    head = fit_head(data, c)
    valid_vectors = _sentences(data).of(data.valid_rows)
    return Fitted(
        arrays=head,
        rows_per_second=len(data.rows) / (time.monotonic() - started),
        valid_logits=valid_vectors @ head[OUTPUT_KERNEL] + head[OUTPUT_BIAS],
    )


def starting_from_head(data: TrainingData, head_rate: float, layer_decay: float) -> TrainingData:
    """Prepare to fine-tune from a fitted head, which keeps early gradients from wrecking the encoder's features.

    This is "linear probing, then fine-tuning" (Kumar, Raghunathan, Jones, Ma and Liang, ICLR 2022).

    Args:
        data: What the encoder will learn from.
        head_rate: The head's learning rate over the encoder's.
        layer_decay: The learning rate of each block over that of the block above it.
    """
    head = fit_head(data, None)
    factors = dict.fromkeys(head, head_rate)
    depths = {name: _depth(name) for name in data.pretrained}
    top = max(depths.values())
    factors |= {name: layer_decay ** (top - depth) for name, depth in depths.items()}
    return replace(data, pretrained=data.pretrained | head, rate_factors=factors)


def _depth(name: str) -> int:
    block = re.search(r"/block(\d+)/", name)
    return int(block[1]) + 1 if block else 0


def fit_head(data: TrainingData, c: float | None) -> Arrays:
    """The output layer with the least penalised loss on the training rows that have a sentence vector."""
    examples = _examples(data)
    centre = examples.vectors.mean(axis=0)
    centred = examples.vectors - centre
    scale = max(float(np.sqrt(np.mean(centred**2) * centred.shape[1])), 1e-6)
    standardised = replace(examples, vectors=centred / np.float32(scale))
    kernel, bias = _minimise(standardised, data.task.loss, c or _default_c(data))
    # The centring and scaling are folded into the layer, so that it reads the encoder's own vectors.
    kernel = kernel / scale
    return {OUTPUT_KERNEL: kernel.astype(np.float32), OUTPUT_BIAS: (bias - centre @ kernel).astype(np.float32)}


def _sentences(data: TrainingData) -> SentenceVectors:
    assert data.sentences, "a kind that reads pieces is given their sentence vectors"
    return data.sentences


def _examples(data: TrainingData) -> Examples:
    sentences = _sentences(data)
    rows = np.intersect1d(data.rows, sentences.rows)
    named = sentences.named_outputs
    return Examples(
        vectors=np.concatenate([sentences.of(rows), sentences.name_vectors]),
        targets=np.concatenate([data.targets[rows], np.eye(data.task.outputs, dtype=np.float32)[named]]),
        weights=np.concatenate([data.weights[rows], np.full(len(named), NAME_WEIGHT, np.float32)]),
    )


def _default_c(data: TrainingData) -> float:
    for_classes = min(MOST_C, max(LEAST_C, data.task.outputs - 0.5))
    return {"softmax": for_classes, "sigmoid": C_FOR_LABELS, "squared": C_FOR_NUMBERS}[data.task.loss]


def _minimise(examples: Examples, loss: str, c: float) -> tuple[np.ndarray, np.ndarray]:
    """The kernel [dim, outputs] and the bias [outputs] of a logistic or a ridge regression, by L-BFGS."""
    rows, dim = examples.vectors.shape
    inputs = np.hstack([examples.vectors, np.ones((rows, 1), np.float32)])  # the last column carries the bias
    row_weights = examples.weights[:, None]
    total_weight = float(row_weights.sum())

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        parameters = flat.reshape(dim + 1, -1)
        losses, errors = LOSSES[loss](inputs @ parameters.astype(np.float32), examples.targets)
        gradient = (inputs.T @ (row_weights * errors).astype(np.float32)).astype(np.float64)
        kernel = parameters[:-1]
        gradient[:-1] += kernel / c
        value = examples.weights @ losses + np.vdot(kernel, kernel) / (2 * c)
        return float(value) / total_weight, gradient.ravel() / total_weight

    start = np.zeros((dim + 1) * examples.targets.shape[1])
    options = {"maxiter": MAX_ITERATIONS, "gtol": 1e-5, "ftol": 1e-7}
    parameters = lbfgs(objective, start, options=options).reshape(dim + 1, -1)
    return parameters[:-1], parameters[-1]


# Each gives the loss of every row, and its gradient by the logits.


def _softmax_loss(logits: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    probabilities = softmax(logits)
    log_normaliser = logits.max(axis=1) - np.log(probabilities.max(axis=1))
    return log_normaliser - np.einsum("ro,ro->r", targets, logits), probabilities - targets


def _sigmoid_loss(logits: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    losses = np.logaddexp(0, logits) - targets * logits
    return losses.sum(axis=1, dtype=np.float64), sigmoid(logits) - targets


def _squared_loss(logits: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    errors = logits - targets
    return (errors**2).sum(axis=1, dtype=np.float64) / 2, errors


LOSSES = {"softmax": _softmax_loss, "sigmoid": _sigmoid_loss, "squared": _squared_loss}
