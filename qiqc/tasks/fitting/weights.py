"""The optimiser that every task's blend is fitted with."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from qiqc.tasks.blend import Blend

# It takes the weights and the bias, and gives a mean loss and its gradients by each of them.
type Loss = Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray, np.ndarray]]

SMALLEST_WEIGHT = 1e-3  # No model may be turned upside down.


def fit_weights(loss: Loss, models: list[str], biases: int) -> Blend:
    """A weight for each of `models`, and a bias of `biases` numbers, that minimise `loss`."""
    count = len(models)

    def flat_loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        value, weight_gradient, bias_gradient = loss(parameters[:count], parameters[count:])
        return float(value), np.concatenate([weight_gradient, bias_gradient])

    start = np.concatenate([np.full(count, 1 / count), np.zeros(biases)])
    bounds = [(SMALLEST_WEIGHT, None)] * count + [(None, None)] * biases
    best = lbfgs(flat_loss, start, bounds=bounds).tolist()
    return Blend(weights=dict(zip(models, best[:count], strict=True)), bias=best[count:])


def lbfgs(loss: Callable[[np.ndarray], tuple[float, np.ndarray]], start: np.ndarray, **options: Any) -> np.ndarray:
    """The minimum of a `loss` that also gives its gradient. The `options` are those of SciPy's `minimize`."""
    from scipy.optimize import minimize

    # The optimiser's matrices are tiny. On a busy machine, BLAS's threads wait for each other 20 times as long.
    with _thread_pools().limit(limits=1, user_api="blas"):
        return minimize(loss, start, jac=True, method="L-BFGS-B", **options).x


@functools.cache
def _thread_pools() -> Any:
    """Those of the libraries that are loaded by now. Finding them takes longer than a small fit."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
