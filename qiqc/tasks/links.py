"""From logits to probabilities."""

import numpy as np


def softmax(logits: np.ndarray) -> np.ndarray:
    """Probabilities in float64 that add up to 1 along the last axis."""
    exponentials = np.exp(logits - logits.max(axis=-1, keepdims=True), dtype=np.float64)
    exponentials /= exponentials.sum(axis=-1, keepdims=True)
    return exponentials


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """A probability in float64 for each logit by itself."""
    # Below -709 the exponential overflows to infinity, which gives the right answer, 0.
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-logits, dtype=np.float64))
