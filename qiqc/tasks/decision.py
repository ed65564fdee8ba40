"""From the members' logits to probabilities, and from those to classes."""

from dataclasses import dataclass

import numpy as np

from qiqc.tasks.metrics import softmax


@dataclass(frozen=True)
class Blend:
    """`softmax(sum of weight * logits + bias)`: it weighs the models and calibrates them in one step."""

    weights: dict[str, float]  # by model
    bias: list[float]  # by class

    def logits(self, by_model: dict[str, np.ndarray]) -> np.ndarray:
        weighted = (weight * by_model[model].astype(np.float64) for model, weight in self.weights.items())
        return sum(weighted, np.array(self.bias))

    def probabilities(self, by_model: dict[str, np.ndarray]) -> np.ndarray:
        return softmax(self.logits(by_model))


def fit_blend(by_model: dict[str, np.ndarray], labels: np.ndarray) -> Blend:
    """The blend under which the out-of-fold labels are likeliest."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    logits = np.stack(list(by_model.values()))  # [models, rows, classes]
    models, rows, classes = logits.shape
    # As in Platt scaling, a little doubt in each label keeps a perfect fit from claiming certainty.
    doubt = 1 / (np.bincount(labels, minlength=classes)[labels] + 2)
    targets = np.repeat(doubt[:, None] / (classes - 1), classes, axis=1)
    targets[np.arange(rows), labels] = 1 - doubt
    ridge = 0.1 / rows  # holds the bias of a class that has no validation rows

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights, bias = parameters[:models], parameters[models:]
        log_p = log_softmax(np.einsum("m,mrk->rk", weights, logits) + bias, axis=1)
        error = (np.exp(log_p) - targets) / rows
        gradient = np.concatenate([np.einsum("mrk,rk->m", logits, error), error.sum(axis=0) + ridge * bias])
        return float(-(targets * log_p).sum() / rows + ridge * bias @ bias / 2), gradient

    start = np.concatenate([np.full(models, 1 / models), np.zeros(classes)])
    bounds = [(1e-3, None)] * models + [(None, None)] * classes  # no model may be turned upside down
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x.tolist()
    return Blend(dict(zip(by_model, best[:models], strict=True)), best[models:])


def calibrated_loss(logits: np.ndarray, labels: np.ndarray) -> float:
    """The log loss once calibrated, so that neither overconfidence nor another mix of classes counts."""
    probabilities = fit_blend({"": logits}, labels).probabilities({"": logits})
    return float(-np.log(probabilities[np.arange(len(labels)), labels] + 1e-30).mean())


@dataclass(frozen=True)
class Rule:
    """Of two classes, the positive one from `threshold` up. Of more, the largest `probability * factor`."""

    threshold: float | None = None
    factors: list[float] | None = None

    def classes(self, probabilities: np.ndarray) -> np.ndarray:
        if self.threshold is not None:
            return (probabilities[:, 1] >= self.threshold).astype(np.int64)
        chosen: np.ndarray = (probabilities * (self.factors or 1)).argmax(axis=1)
        return chosen


def probability_columns(probabilities: np.ndarray, classes: list[str]) -> dict[str, np.ndarray]:
    """`probability` is the positive class's. Of more than two classes, each has a column."""
    rounded = np.asfortranarray(probabilities.round(8))  # each column in one piece
    if len(classes) == 2:
        return {"probability": rounded[:, 1]}
    return {f"probability_{name}": rounded[:, k] for k, name in enumerate(classes)}
