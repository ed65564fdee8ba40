"""The encoder of `qiqc.models.nn.encoder` in ONNX. Throughout, x is [texts * steps, dim]."""

import numpy as np

from qiqc.models.architecture import EncoderSizes
from qiqc.models.onnx.body import Batch, OnnxBody
from qiqc.models.onnx.graph import Graph, Value

MASKED = -1e9  # Added to an attention score, this makes its weight zero.


class OnnxEncoder(OnnxBody):
    slots = 384

    @property
    def sizes(self) -> EncoderSizes:
        assert isinstance(self.architecture.sizes, EncoderSizes)
        return self.architecture.sizes

    def summarise(self, graph: Graph, tables: list[Value], batch: Batch) -> Value:
        (vectors,) = tables
        grid = graph.Shape(batch.tokens)
        positions = graph.Slice(self.weight("encoder/positions"), [0], graph.Shape(batch.tokens, start=1))
        x = graph.Flatten(graph.Add(graph.Gather(vectors, batch.tokens), positions), axis=2)
        x = self._norm(graph, x, "encoder/norm")

        mask = graph.Unsqueeze(graph.Where(batch.real, 0.0, MASKED), [1, 2])  # [texts, 1, 1, steps]
        for number in range(self.sizes.layers):
            block = f"encoder/block{number}"
            x = self._norm(graph, graph.Add(x, self._attention(graph, x, grid, mask, block)), f"{block}/attended_norm")
            up = graph.Gelu(self.dense(graph, x, f"{block}/up"))
            x = self._norm(graph, graph.Add(x, self.dense(graph, up, f"{block}/down")), f"{block}/down_norm")

        states = graph.Reshape(x, graph.Concat(grid, [self.architecture.dim], axis=0))
        real = graph.Unsqueeze(graph.cast(batch.real, np.float32), [1])  # [texts, 1, steps]
        return graph.Flatten(graph.MatMul(graph.Div(real, graph.ReduceSum(real, [2])), states))

    def _attention(self, graph: Graph, x: Value, grid: Value, mask: Value, block: str) -> Value:
        head_dim = self.architecture.dim // self.sizes.heads
        by_head = graph.Concat(grid, [self.sizes.heads, head_dim], axis=0)

        def heads(name: str) -> Value:
            """[texts, heads, steps, head_dim]"""
            return graph.Transpose(graph.Reshape(self.dense(graph, x, f"{block}/{name}"), by_head), perm=[0, 2, 1, 3])

        scores = graph.MatMul(heads("query"), graph.Transpose(heads("key"), perm=[0, 1, 3, 2]))
        attention = graph.Softmax(graph.Add(graph.Mul(scores, head_dim**-0.5), mask))
        attended = graph.Transpose(graph.MatMul(attention, heads("value")), perm=[0, 2, 1, 3])
        return self.dense(graph, graph.Reshape(attended, [-1, self.architecture.dim]), f"{block}/attended")

    def _norm(self, graph: Graph, x: Value, name: str) -> Value:
        scale = self.weight(f"{name}/scale")
        return graph.LayerNormalization(x, scale, self.weight(f"{name}/bias"), epsilon=self.sizes.epsilon)
