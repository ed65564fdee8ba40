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
        *gate_tables, word_table = tables
        tokens = graph.Transpose(graph.Where(batch.real, batch.tokens, PADDING))  # [steps, texts]

        # Equations (3) and (4), as a sum of three products: [steps * texts, latent].
        y2 = graph.Gather(word_table, graph.Reshape(tokens, [-1]))
        for side, table, w2 in zip(SIDES, gate_tables, np.split(self.weight("rcnn/mix"), 2), strict=True):
            context = self._context(graph, side, table, tokens)
            y2 = graph.Gemm(graph.Flatten(context, axis=2), w2, y2)

        # Equation (5). tanh is increasing, so it need only be applied to each maximum.
        y2 = graph.Reshape(y2, graph.Concat(graph.Shape(tokens), [self.sizes.latent], axis=0))
        return graph.Tanh(graph.ReduceMax(y2, [0], keepdims=0))

    def _context(self, graph: Graph, side: str, table: Value, tokens: Value) -> Value:
        """Equation (1) or (2): [steps, texts, context]."""
        cell = CELLS[self.sizes.cell]
        bias = np.atleast_2d(self._cell_weight(side, "bias"))[-1]
        recurrent = Recurrent(self._cell_weight(side, "recurrent_kernel"), bias)

        step = Graph(outer=graph)
        before = [step.input(np.float32, ["texts", self.sizes.context]) for _ in range(cell.states)]
        word = step.Gather(table, step.input(np.int64, ["texts"]))
        after = cell.step(step, word, before, recurrent)
        for state in after:
            step.output(state)
        step.output(after[0] if self.sizes.own_word else before[0])

        zeros = graph.ConstantOfShape(graph.Concat(graph.Shape(tokens, start=1), [self.sizes.context], axis=0))
        direction = [SIDES.index(side)]  # 1 is backwards
        *_, contexts = graph.several(
            cell.states + 1,
            "Scan",
            *[zeros] * cell.states,
            tokens,
            body=step.as_graph(),
            num_scan_inputs=1,
            scan_input_directions=direction,
            scan_output_directions=direction,
        )
        return contexts

    def _cell_weight(self, side: str, name: str) -> np.ndarray:
        return self.weight(f"rcnn/{side}/{CELLS[self.sizes.cell].stored_name}/{name}")


def _with_row(graph: Graph, table: Value, row: np.ndarray) -> Value:
    return graph.Concat(table, row[None].astype(np.float32), axis=0)
