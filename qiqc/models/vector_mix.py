"""Give one network its own mix of the vector files.

A run has one table of word vectors. With `vectors.combine = "concat"` each row holds every file's vector, as
[dimensions trained on the texts, first file, second file, ..., flags]. A network can then average those as it likes.
"""

import numpy as np

from qiqc.core.errors import QiqcError
from qiqc.data.vectors.flags import FLAGS
from qiqc.data.vectors.matrix import SPREAD
from qiqc.data.vectors.stream import rescaled
from qiqc.models.plan import Workload

VECTOR_MIX = "vector_mix"  # among a member's arrays, if it has one: the weight of each file


def mixed_width(weights: tuple[float, ...], workload: Workload, tuned: bool) -> int:
    """The length of a vector after mixing. Raises QiqcError if these vectors cannot be mixed so."""
    dims = workload.joined_dims
    if len(dims) < 2:
        raise QiqcError('vector_mix needs two or more --vectors, and vectors.combine = "concat".')
    if len(weights) != len(dims) or not any(weights):
        raise QiqcError(f"vector_mix = {list(weights)}: give one weight for each of the {len(dims)} vector files.")
    if len(set(dims)) > 1:
        raise QiqcError(f"vector_mix cannot average vectors of {' and '.join(map(str, dims))} dimensions.")
    if tuned:
        raise QiqcError("vector_mix cannot be used with tune_vectors. Drop one of the two.")
    return workload.dim - sum(dims[1:])


def mixed(vectors: np.ndarray, weights: np.ndarray, width: int) -> np.ndarray:
    """`vectors` [words, joined width] with their files averaged by `weights`: float16 [words, width]."""
    dim = (vectors.shape[1] - width) // (len(weights) - 1)
    own, files, flags = np.split(vectors, [width - FLAGS - dim, -FLAGS], axis=1)
    average = weights @ files.reshape(len(vectors), len(weights), dim)
    own = own / len(weights) ** 0.5  # Their length was set against that of all the files together.
    return np.hstack([own, rescaled(average, SPREAD * dim**0.5), flags])
