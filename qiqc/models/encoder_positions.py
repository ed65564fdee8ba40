"""The constants by which MPNet and ModernBERT tell positions apart, for the TensorFlow and the ONNX encoder alike."""

import numpy as np

BUCKETS = 32  # half for keys before the query, and half for keys after it
EXACT_DISTANCES = 8  # Each shorter distance has a bucket to itself.
FARTHEST = 128  # All longer distances share its bucket.


def distance_buckets() -> np.ndarray:
    """MPNet's bucket for each key's place less its query's, from -FARTHEST to FARTHEST."""

    def bucket(offset: int) -> int:
        distance = abs(offset)
        if distance >= EXACT_DISTANCES:
            # There are two buckets for each doubling. Integers keep the boundaries exact.
            half_doublings = (distance**2 // EXACT_DISTANCES**2).bit_length() - 1
            distance = min(EXACT_DISTANCES + half_doublings, BUCKETS // 2 - 1)
        return distance + (BUCKETS // 2 if offset > 0 else 0)

    return np.array([bucket(offset) for offset in range(-FARTHEST, FARTHEST + 1)])


def rotary_frequencies(base: float, head_dim: int) -> np.ndarray:
    """The radians for each position by which feature i turns with feature i + head_dim / 2: float32 [head_dim]."""
    frequencies = base ** -(np.arange(0, head_dim, 2) / head_dim)
    return np.tile(frequencies, 2).astype(np.float32)
