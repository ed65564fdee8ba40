"""The RCNN in ONNX. `qiqc.models.nn.rcnn` has the equations that the comments refer to.

ONNX's own recurrent operators multiply every word's vector anew. A `Scan` can look that product up in a table.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from qiqc.models.architecture import RcnnSizes
from qiqc.models.onnx.body import Batch, OnnxBody
from qiqc.models.onnx.graph import Graph, Value

PADDING = -1  # Each table ends in a row for padding.
NEVER_THE_MAXIMUM = -1e30
SHUT = 1e4  # A gate with this input lets nothing new in.
SIDES = ("left", "right")


class Recurrent(NamedTuple):
    kernel: np.ndarray  # [context, gates * context]
    bias: np.ndarray  # Only the GRU has one.


def lstm_step(graph: Graph, word: Value, states: list[Value], recurrent: Recurrent) -> list[Value]:
    h, c = states
    i, f, g, o = graph.several(4, "Split", graph.Gemm(h, recurrent.kernel, word), axis=1, num_outputs=4)
    c = graph.Add(graph.Mul(graph.Sigmoid(f), c), graph.Mul(graph.Sigmoid(i), graph.Tanh(g)))
    return [graph.Mul(graph.Sigmoid(o), graph.Tanh(c)), c]


def gru_step(graph: Graph, word: Value, states: list[Value], recurrent: Recurrent) -> list[Value]:
    (h,) = states
    word_z, word_r, word_h = graph.several(3, "Split", word, axis=1, num_outputs=3)
    state_z, state_r, state_h = graph.several(3, "Split", graph.Gemm(h, *recurrent), axis=1, num_outputs=3)
    z = graph.Sigmoid(graph.Add(word_z, state_z))
    r = graph.Sigmoid(graph.Add(word_r, state_r))
    candidate = graph.Tanh(graph.Add(word_h, graph.Mul(r, state_h)))
    return [graph.Add(candidate, graph.Mul(z, graph.Sub(h, candidate)))]


def plain_step(graph: Graph, word: Value, states: list[Value], recurrent: Recurrent) -> list[Value]:
    (h,) = states
    return [graph.Tanh(graph.Gemm(h, recurrent.kernel, word))]


class Cell(NamedTuple):
    step: Callable[[Graph, Value, list[Value], Recurrent], list[Value]]  # Its first state is its output.
    states: int
    stored_name: str
    # The gates' inputs that leave a state of zeros as it is. With them, the right context starts at a text's last word.
    padding: tuple[float, ...]


CELLS = {
    "lstm": Cell(lstm_step, 2, "rnn/lstm_cell", (0, 0, 0, 0)),
    "gru": Cell(gru_step, 1, "rnn/gru_cell", (SHUT, 0, 0)),
    "plain": Cell(plain_step, 1, "rnn/simple_rnn_cell", (0,)),
}


class OnnxRcnn(OnnxBody):
    slots = 4096

    @property
    def sizes(self) -> RcnnSizes:
        assert isinstance(self.architecture.sizes, RcnnSizes)
        return self.architecture.sizes

    def project(self, graph: Graph, vectors: Value) -> list[Value]:
        """Each word's input to the gates of (1) and of (2), and its term in (4)."""
        tables = []
        for side in SIDES:
            input_bias = np.atleast_2d(self._cell_weight(side, "bias"))[0]
            gates = graph.Gemm(vectors, self._cell_weight(side, "kernel"), input_bias)
            tables.append(_with_row(graph, gates, np.repeat(CELLS[self.sizes.cell].padding, self.sizes.context)))
        word = self.dense(graph, vectors, "rcnn/word")
        return [*tables, _with_row(graph, word, np.full(self.sizes.latent, NEVER_THE_MAXIMUM))]

    def summarise(self, graph: Graph, tables: list[Value], batch: Batch) -> Value:
        """Equations (3) and (4) are a sum of three products. Each is added while its step is still in the cache."""
        left_table, right_table, word_table = tables
        left_mix, right_mix = np.split(self.weight("rcnn/mix"), 2)
        tokens = graph.Transpose(graph.Where(batch.real, batch.tokens, PADDING))  # [steps, texts]
        texts = graph.Shape(tokens, start=1)
        zeros = graph.ConstantOfShape(graph.Concat(texts, [self.sizes.context], axis=0))
        first_states = [zeros] * CELLS[self.sizes.cell].states

        # From the first word to the last: each word's own term, and that of its left context.
        step = Graph(outer=graph)
        states = [step.input(np.float32, ["texts", self.sizes.context]) for _ in first_states]
        token = step.input(np.int64, ["texts"])
        context = self._context(step, "left", states, step.Gather(left_table, token))
        step.output(step.Gemm(context, left_mix, step.Gather(word_table, token)))
        *_, two_terms = graph.scan(step, first_states, [tokens])  # [steps, texts, latent]

        # From the last word to the first: the term of its right context, and the maximum so far.
        step = Graph(outer=graph)
        states = [step.input(np.float32, ["texts", self.sizes.context]) for _ in first_states]
        maximum = step.input(np.float32, ["texts", self.sizes.latent])
        token = step.input(np.int64, ["texts"])
        terms = step.input(np.float32, ["texts", self.sizes.latent])
        context = self._context(step, "right", states, step.Gather(right_table, token))
        step.output(step.Max(maximum, step.Gemm(context, right_mix, terms)))
        lowest = graph.Expand(NEVER_THE_MAXIMUM, graph.Concat(texts, [self.sizes.latent], axis=0))
        *_, maximum = graph.scan(step, [*first_states, lowest], [tokens, two_terms], backwards=True)

        # Equation (5). tanh is increasing, so it need only be applied to each maximum.
        return graph.Tanh(maximum)

    def _context(self, step: Graph, side: str, before: list[Value], word: Value) -> Value:
        """One step of equation (1) or (2), [texts, context]. The states after it become the `step`'s outputs."""
        bias = np.atleast_2d(self._cell_weight(side, "bias"))[-1]
        recurrent = Recurrent(self._cell_weight(side, "recurrent_kernel"), bias)
        after = CELLS[self.sizes.cell].step(step, word, before, recurrent)
        for state in after:
            step.output(state)
        return after[0] if self.sizes.own_word else before[0]

    def _cell_weight(self, side: str, name: str) -> np.ndarray:
        return self.weight(f"rcnn/{side}/{CELLS[self.sizes.cell].stored_name}/{name}")


def _with_row(graph: Graph, table: Value, row: np.ndarray) -> Value:
    return graph.Concat(table, row[None].astype(np.float32), axis=0)
