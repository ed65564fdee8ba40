"""What a network must state so that ONNX Runtime can score with it. It mirrors `qiqc.models.nn.body`."""

from typing import NamedTuple

import numpy as np

from qiqc.models.architecture import Architecture
from qiqc.models.onnx.graph import Graph, Value
from qiqc.models.training import Arrays


class Batch(NamedTuple):
    """One text to a row, padded on the right."""

    tokens: Value  # int64 [texts, steps], rows of the tables
    real: Value  # bool [texts, steps], false for padding


class OnnxBody:
    """One member's network. Its methods add their steps to a graph.

    Attributes:
        reads_padding: Whether texts of different lengths may share a batch.
        slots: The most `texts * steps` to score at once. Scoring is fastest while they stay in the processor's cache.
    """

    reads_padding = True
    slots = 2048

    def __init__(self, architecture: Architecture, arrays: Arrays) -> None:
        self.architecture = architecture
        self.arrays = arrays

    def project(self, graph: Graph, vectors: Value) -> list[Value]:
        """Do the work that depends on a word alone: `vectors` [words, dim] become tables, each with a row for each."""
        return [vectors]

    def summarise(self, graph: Graph, tables: list[Value], batch: Batch) -> Value:
        """The features of each text, [texts, width]. They must not depend on padding or on other texts."""
        raise NotImplementedError

    def logits(self, graph: Graph, tables: list[Value], batch: Batch) -> Value:
        """The output layer over `summarise`: [texts, outputs]."""
        return self.dense(graph, self.summarise(graph, tables, batch), "output")

    def dense(self, graph: Graph, x: Value, name: str) -> Value:
        """The dense layer of this `name`, for a matrix `x`."""
        return graph.Gemm(x, self.weight(f"{name}/kernel"), self.weight(f"{name}/bias"))

    def weight(self, name: str) -> np.ndarray:
        """An export may store its arrays in a smaller type, but they are always multiplied in float32."""
        return np.asarray(self.arrays[name], np.float32)
